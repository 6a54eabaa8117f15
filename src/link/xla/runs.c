/* A run is what the trace says it is: by a CPU's run ids, by the range around a GPU's launches, or
 * by the host's call around them. Failing all of those, it follows from the program's schedule. */
#include "base/sort.h"
#include "link/xla/run_clues.h"
#include "link/xla/xla.h"

/* A run, and the number by which its strand's events know it until the runs are put in order. */
typedef struct {
    rft_program_run run;
    uint32_t strand, number;
} found_run;

typedef RFT_VECTOR(found_run) found_runs;

typedef struct {
    rft_trace *trace;
    rft_arena *arena;
    rft_run_clues clues;
    bool *runs_once; /* for each op: in a run, however many launches it takes */
    found_runs found;
    /* For each strand and number: the place among the trace's runs. */
    RFT_VECTOR(uint32_t) places[RFT_MOST_STRANDS];
} finder;

/* How far one program has come on one device. */
typedef struct {
    uint32_t program, device, run;
    size_t last_once; /* the latest event of an op that runs once */
} progress;

/* The grouping of one strand's events. */
typedef struct {
    const rft_trace *trace;
    const rft_run_clues *clues;
    rft_strand *strand;
    found_runs runs;
    uint32_t *recorded; /* for each of the trace's runs: its number, counted from 1 */
    RFT_VECTOR(progress) open;
    progress *latest; /* of those; NULL at first */
    rft_map open_by_key, run_by_span;
    rft_id_index last_run_of_op;
} grouper;

static uint32_t add_run(grouper *g, uint32_t program, uint32_t device, const rft_event *first) {
    uint32_t number = (uint32_t)g->runs.count;
    rft_program_run run = {program, device, .start_ps = first->start_ps, .dispatch = RFT_NONE};
    RFT_PUSH(g->strand->arena, g->runs, (found_run){run, (uint32_t)g->strand->index, number});
    return number;
}

static void keep_recorded(grouper *g, rft_event *event) {
    const rft_program_run *run = &g->trace->runs.items[event->run];
    uint32_t *number = &g->recorded[event->run];
    if (!*number)
        *number = 1 + add_run(g, run->program, run->device, event);
    event->run = *number - 1;
}

static progress *progress_of(grouper *g, uint32_t program, uint32_t device) {
    if (g->latest && g->latest->program == program && g->latest->device == device)
        return g->latest;
    uint32_t *index =
        rft_map_slot(g->strand->arena, &g->open_by_key, rft_key_pair(device, program));
    if (*index == RFT_NONE) {
        *index = (uint32_t)g->open.count;
        RFT_PUSH(g->strand->arena, g->open, (progress){program, device, RFT_NONE});
    }
    return g->latest = &g->open.items[*index];
}

/* An event whose launch was lost stays with its neighbours. */
static void group_by_host_call(grouper *g, progress *current, rft_event *event) {
    uint32_t span = event->launch == RFT_NONE ? 0 : g->clues->enclosing[event->launch];
    uint32_t *run = &current->run;
    if (span)
        run = rft_map_slot(g->strand->arena, &g->run_by_span,
                           rft_hash_mix(span) ^ rft_key_pair(current->device, current->program));
    if (*run == RFT_NONE)
        *run = add_run(g, current->program, current->device, event);
    event->run = current->run = *run;
}

/* A run need not open with an op that runs once. What lies before `opener` in the schedule, and
 * came since the last such op, is already the new run's. */
static void take_over_opening(const grouper *g, const progress *ended, rft_event *opener) {
    const uint32_t *places = g->clues->places;
    if (places[opener->op] == RFT_NONE)
        return;
    for (rft_event *event = opener - 1; event > g->strand->events.items + ended->last_once;
         event--) {
        if (event->run != ended->run || places[event->op] >= places[opener->op])
            continue;
        event->run = opener->run;
        g->runs.items[opener->run].run.start_ps = event->start_ps;
    }
}

/* A run ends where an op that runs once in each comes round again. */
static void group_by_schedule(grouper *g, progress *current, rft_event *event) {
    if (current->run == RFT_NONE)
        current->run = add_run(g, current->program, current->device, event);
    event->run = current->run;
    if (!g->clues->is_once[event->op] || !event->starts_execution)
        return;
    uint32_t *seen_in =
        rft_id_slot(g->strand->arena, &g->last_run_of_op, rft_op_on_device(g->trace, event));
    if (*seen_in == current->run) {
        event->run = add_run(g, current->program, current->device, event);
        take_over_opening(g, current, event);
    }
    current->last_once = (size_t)(event - g->strand->events.items);
    *seen_in = current->run = event->run;
}

static void group_strand(rft_strand *strand, void *context) {
    const finder *f = context;
    const rft_trace *trace = f->trace;
    grouper g = {trace, &f->clues, strand,
                 .recorded = RFT_NEW(strand->arena, uint32_t, trace->runs.count)};
    RFT_EACH_TO_CHANGE (event, strand->events) {
        uint32_t program = f->clues.methods ? rft_event_program(trace, event) : RFT_NONE;
        rft_run_method method =
            program == RFT_NONE ? RFT_RUNS_AS_RECORDED : f->clues.methods[program];
        if (method == RFT_RUNS_AS_RECORDED) {
            if (event->run != RFT_NONE)
                keep_recorded(&g, event);
            continue;
        }
        progress *current = progress_of(&g, program, rft_event_device(trace, event));
        if (method == RFT_RUNS_BY_HOST_CALLS)
            group_by_host_call(&g, current, event);
        else
            group_by_schedule(&g, current, event);
    }
    strand->result = RFT_KEEP(strand->arena, g.runs);
}

static void take_runs(rft_strand *strand, void *context) {
    finder *f = context;
    RFT_EACH (found, *(found_runs *)strand->result) {
        RFT_PUSH(f->arena, f->found, *found);
        RFT_PUSH(f->arena, f->places[strand->index], RFT_NONE);
    }
}

static bool starts_earlier(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const found_run *)a)->run.start_ps < ((const found_run *)b)->run.start_ps;
}

static void put_in_order(finder *f) {
    rft_trace *trace = f->trace;
    RFT_SORT(f->arena, f->found, starts_earlier);
    trace->runs.count = 0;
    RFT_EACH (found, f->found) {
        f->places[found->strand].items[found->number] = (uint32_t)trace->runs.count;
        found->run.end_ps = found->run.dispatch_ps = found->run.start_ps;
        RFT_PUSH(trace->arena, trace->runs, found->run);
    }
}

static void count_once_in_a_run(uint32_t *last_run, rft_event *event) {
    event->starts_execution = *last_run == RFT_NONE || event->run > *last_run;
    if (event->starts_execution)
        *last_run = event->run;
}

/* Gives events their runs' places, and runs their ends and times. Those are added up in a copy,
 * since other threads have the neighbouring runs. */
static void measure_runs(rft_strand *strand, void *context) {
    const finder *f = context;
    const rft_trace *trace = f->trace;
    const uint32_t *places = f->places[strand->index].items;
    size_t count = f->places[strand->index].count;
    rft_program_run *runs = RFT_NEW(strand->arena, rft_program_run, count);
    rft_id_index last_run_of_op = {0};
    for (size_t i = 0; i < count; i++)
        runs[i] = trace->runs.items[places[i]];
    RFT_EACH_TO_CHANGE (event, strand->events) {
        if (event->run == RFT_NONE)
            continue;
        rft_program_run *run = &runs[event->run];
        run->time_ps += (double)event->time_ps;
        run->end_ps = rft_later_ps(run->end_ps, rft_event_end_ps(event));
        event->run = places[event->run];
        if (event->op != RFT_NONE && f->runs_once[event->op])
            count_once_in_a_run(
                rft_id_slot(strand->arena, &last_run_of_op, rft_op_on_device(trace, event)), event);
    }
    for (size_t i = 0; i < count; i++)
        trace->runs.items[places[i]] = runs[i];
}

void rft_find_runs(rft_trace *trace, bool has_runless) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    const rft_device_clues *device = rft_trace_clues(trace);
    bool is_gpu = device && rft_is_gpu(device->vendor);
    finder f = {trace, scratch, .runs_once = RFT_NEW(scratch, bool, trace->ops.count)};
    if (has_runless)
        f.clues = rft_find_run_clues(scratch, trace, is_gpu);
    for (size_t i = 0; is_gpu && i < trace->ops.count; i++)
        f.runs_once[i] = rft_is_in_entry(&trace->ops.items[i]);
    rft_each_strand(scratch, trace, trace->strands, group_strand, take_runs, &f);
    put_in_order(&f);
    rft_each_strand(scratch, trace, trace->strands, measure_runs, NULL, &f);
    rft_arena_free(scratch);
}
