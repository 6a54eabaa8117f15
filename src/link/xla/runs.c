/* A run is what the trace says it is: by a CPU's run ids, by the range around a GPU's launches, or
 * by the host's call around them. Failing all of those, it follows from the program's schedule. */
#include "base/sort.h"
#include "link/xla/run_clues.h"
#include "link/xla/xla.h"

typedef RFT_VECTOR(rft_program_run) run_list;

/* A run, and the number that its events have for it while their strand is worked on. */
typedef struct {
    rft_program_run run;
    uint32_t strand, number;
} found_run;

typedef struct {
    const rft_trace *trace;
    rft_run_clues clues;
    bool *runs_once; /* for each op: in a run, however many launches it takes */
    rft_arena *arena;
    RFT_VECTOR(found_run) found;
    uint32_t *places[RFT_MOST_STRANDS]; /* in the trace's runs, for each number */
} finder;

/* The work on one strand. */
typedef struct {
    const rft_trace *trace;
    const rft_run_clues *clues;
    rft_arena *arena;
    rft_events events;
    run_list added; /* numbered on from the trace's own */
} grouper;

static uint32_t add_run(grouper *g, uint32_t program, uint32_t device) {
    RFT_PUSH(g->arena, g->added, (rft_program_run){.program = program, .device = device});
    return (uint32_t)(g->trace->runs.count + g->added.count - 1);
}

static void group_by_host_calls(grouper *g) {
    rft_map run_by_span = {0}, open_run = {0};
    RFT_EACH_TO_CHANGE (event, g->events) {
        uint32_t program = rft_event_program(g->trace, event);
        if (program == RFT_NONE || g->clues->methods[program] != RFT_RUNS_BY_HOST_CALLS)
            continue;
        uint32_t device = rft_event_device(g->trace, event);
        uint32_t span = event->launch == RFT_NONE ? 0 : g->clues->enclosing[event->launch];
        uint32_t *open = rft_map_slot(g->arena, &open_run, rft_key_pair(device, program));
        /* An event whose launch was lost stays with its neighbours. */
        uint32_t *run = span ? rft_map_slot(g->arena, &run_by_span,
                                            rft_hash_mix(span) ^ rft_key_pair(device, program))
                             : open;
        if (*run == RFT_NONE)
            *run = add_run(g, program, device);
        event->run = *open = *run;
    }
}

typedef struct {
    uint32_t run;
    size_t last_once; /* the latest event of an op that runs once */
} progress;

/* A run need not open with an op that runs once. What lies before `opener` in the schedule, and
 * came since the last such op, is already the new run's. */
static void take_over_opening(const grouper *g, const progress *ended, size_t opener) {
    const uint32_t *places = g->clues->places;
    const rft_event *first = &g->events.items[opener];
    if (places[first->op] == RFT_NONE)
        return;
    for (size_t i = ended->last_once + 1; i < opener; i++) {
        rft_event *event = &g->events.items[i];
        if (event->run == ended->run && places[event->op] < places[first->op])
            event->run = first->run;
    }
}

/* A run ends where an op that runs once in each comes round again. */
static void group_by_schedule(grouper *g) {
    const rft_trace *trace = g->trace;
    RFT_VECTOR(progress) open = {0};
    rft_map open_by_key = {0};
    rft_id_index last_run_of_op = {0};
    RFT_EACH_TO_CHANGE (event, g->events) {
        size_t i = (size_t)(event - g->events.items);
        uint32_t program = rft_event_program(trace, event), device = rft_event_device(trace, event);
        if (program == RFT_NONE || g->clues->methods[program] != RFT_RUNS_BY_SCHEDULE)
            continue;
        uint32_t *index = rft_map_slot(g->arena, &open_by_key, rft_key_pair(device, program));
        if (*index == RFT_NONE) {
            *index = (uint32_t)open.count;
            RFT_PUSH(g->arena, open, (progress){.run = add_run(g, program, device)});
        }
        progress *current = &open.items[*index];
        event->run = current->run;
        if (!g->clues->is_once[event->op] || !event->starts_execution)
            continue;
        uint32_t *seen_in = rft_id_slot(g->arena, &last_run_of_op, rft_op_on_device(trace, event));
        if (*seen_in == current->run) {
            event->run = add_run(g, program, device);
            take_over_opening(g, current, i);
        }
        *current = (progress){.run = event->run, .last_once = i};
        *seen_in = event->run;
    }
}

static void count_once_in_a_run(uint32_t *last_run, rft_event *event) {
    event->starts_execution = *last_run == RFT_NONE || event->run > *last_run;
    if (event->starts_execution)
        *last_run = event->run;
}

static rft_program_run run_opened_by(const grouper *g, const rft_event *event) {
    size_t recorded = g->trace->runs.count;
    rft_program_run run = event->run < recorded ? g->trace->runs.items[event->run]
                                                : g->added.items[event->run - recorded];
    run.start_ps = run.end_ps = run.dispatch_ps = event->start_ps;
    run.dispatch = RFT_NONE;
    return run;
}

/* Numbers the strand's runs by their first events, and gives each its span and its time. */
static run_list measure_runs(const grouper *g, const bool *runs_once) {
    const rft_trace *trace = g->trace;
    run_list ordered = {0};
    rft_id_index last_run_of_op = {0};
    uint32_t *place = RFT_NEW(g->arena, uint32_t, trace->runs.count + g->added.count); /* from 1 */
    RFT_EACH_TO_CHANGE (event, g->events) {
        if (event->run == RFT_NONE)
            continue;
        if (!place[event->run]) {
            RFT_PUSH(g->arena, ordered, run_opened_by(g, event));
            place[event->run] = (uint32_t)ordered.count;
        }
        event->run = place[event->run] - 1;
        rft_program_run *run = &ordered.items[event->run];
        run->time_ps += (double)event->time_ps;
        if (rft_event_end_ps(event) > run->end_ps)
            run->end_ps = rft_event_end_ps(event);
        if (event->op != RFT_NONE && runs_once[event->op])
            count_once_in_a_run(
                rft_id_slot(g->arena, &last_run_of_op, rft_op_on_device(trace, event)), event);
    }
    return ordered;
}

static void find_in_strand(rft_strand *strand, void *context) {
    const finder *f = context;
    grouper g = {f->trace, &f->clues, strand->arena, strand->events};
    if (f->clues.enclosing)
        group_by_host_calls(&g);
    if (f->clues.is_once)
        group_by_schedule(&g);
    run_list runs = measure_runs(&g, f->runs_once);
    strand->result = RFT_KEEP(strand->arena, runs);
}

static void take_runs(rft_strand *strand, void *context) {
    finder *f = context;
    const run_list *runs = strand->result;
    f->places[strand->index] = RFT_NEW(f->arena, uint32_t, runs->count);
    for (uint32_t i = 0; i < runs->count; i++)
        RFT_PUSH(f->arena, f->found, (found_run){runs->items[i], (uint32_t)strand->index, i});
}

static bool starts_earlier(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const found_run *)a)->run.start_ps < ((const found_run *)b)->run.start_ps;
}

static void renumber(rft_strand *strand, void *context) {
    const uint32_t *places = ((const finder *)context)->places[strand->index];
    RFT_EACH_TO_CHANGE (event, strand->events)
        if (event->run != RFT_NONE)
            event->run = places[event->run];
}

void rft_find_runs(rft_trace *trace, bool has_runless) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    const rft_device_clues *device = rft_trace_clues(trace);
    bool is_gpu = device && rft_is_gpu(device->vendor);
    finder f = {trace, .runs_once = RFT_NEW(scratch, bool, trace->ops.count), .arena = scratch};
    if (has_runless)
        f.clues = rft_find_run_clues(scratch, trace, is_gpu);
    for (size_t i = 0; is_gpu && i < trace->ops.count; i++)
        f.runs_once[i] = rft_is_in_entry(&trace->ops.items[i]);
    rft_each_strand(scratch, trace, trace->strands, find_in_strand, take_runs, &f);
    RFT_SORT(scratch, f.found, starts_earlier);
    trace->runs.count = 0;
    RFT_EACH (found, f.found) {
        f.places[found->strand][found->number] = (uint32_t)trace->runs.count;
        RFT_PUSH(trace->arena, trace->runs, found->run);
    }
    if (trace->strands.count > 1)
        rft_each_strand(scratch, trace, trace->strands, renumber, NULL, &f);
    rft_arena_free(scratch);
}
