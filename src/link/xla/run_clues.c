#include "link/xla/run_clues.h"

#include "base/sort.h"

/* For each call, the span of `role` around it, counted from 1. NULL if there is no such span. */
static uint32_t *find_enclosing(rft_arena *arena, const rft_trace *trace, rft_host_role role) {
    uint32_t *enclosing = NULL;
    for (uint32_t i = 0; i < trace->spans.count; i++) {
        const rft_host_span *span = &trace->spans.items[i];
        if (span->role != role)
            continue;
        if (!enclosing)
            enclosing = RFT_NEW(arena, uint32_t, trace->calls.count);
        const rft_thread *thread = &trace->threads.items[span->thread];
        for (uint32_t call = span->call; call < thread->first_call + thread->call_count &&
                                         trace->calls.items[call].start_ps < span->end_ps;
             call++)
            enclosing[call] = i + 1;
    }
    return enclosing;
}

/* What the events of one op show. */
typedef struct {
    size_t executions;
    int64_t first_enclosed_ps, last_bare_ps; /* starts of those launched in a span, and outside */
    bool has_runless;
} sighting;

typedef struct {
    const rft_trace *trace;
    const uint32_t *enclosing;
    sighting *ops;
} surveyor;

static sighting *new_sightings(rft_arena *arena, size_t count) {
    sighting *all = RFT_NEW(arena, sighting, count);
    for (size_t i = 0; i < count; i++)
        all[i] = (sighting){.first_enclosed_ps = INT64_MAX, .last_bare_ps = INT64_MIN};
    return all;
}

static void add_sighting(sighting *sum, const sighting *more) {
    sum->executions += more->executions;
    sum->has_runless |= more->has_runless;
    sum->first_enclosed_ps = rft_earlier_ps(sum->first_enclosed_ps, more->first_enclosed_ps);
    sum->last_bare_ps = rft_later_ps(sum->last_bare_ps, more->last_bare_ps);
}

static void survey_strand(rft_strand *strand, void *context) {
    const surveyor *s = context;
    sighting *ops = strand->result = new_sightings(strand->arena, s->trace->ops.count);
    RFT_EACH_OF_MANY (event, strand->events) {
        if (event->op == RFT_NONE)
            continue;
        sighting *own = &ops[event->op];
        own->executions += event->starts_execution;
        own->has_runless |= event->run == RFT_NONE;
        if (!s->enclosing || event->launch == RFT_NONE)
            continue;
        if (!s->enclosing[event->launch])
            own->last_bare_ps = event->start_ps;
        else if (own->first_enclosed_ps == INT64_MAX)
            own->first_enclosed_ps = event->start_ps;
    }
}

static void join_surveys(rft_strand *strand, void *context) {
    const surveyor *s = context;
    const sighting *own = strand->result;
    for (size_t i = 0; i < s->trace->ops.count; i++)
        add_sighting(&s->ops[i], &own[i]);
}

/* A trace may open on a run that was launched before it, so those first events may lack a call. */
static rft_run_method method_for(const sighting *program) {
    if (!program->has_runless)
        return RFT_RUNS_AS_RECORDED;
    bool is_covered = program->first_enclosed_ps < INT64_MAX &&
                      program->last_bare_ps <= program->first_enclosed_ps;
    return is_covered ? RFT_RUNS_BY_HOST_CALLS : RFT_RUNS_BY_SCHEDULE;
}

typedef struct {
    uint32_t program;
    size_t count;
} tally;

static bool tally_precedes(const void *first, const void *second, const void *context) {
    const tally *a = first, *b = second;
    (void)context;
    return a->program != b->program ? a->program < b->program : a->count < b->count;
}

/* For each program, the count of executions that the most of `ops` have; of equals, the least. */
static size_t *find_usual_counts(rft_arena *arena, const rft_trace *trace, tally *ops,
                                 size_t op_count) {
    size_t *usual = RFT_NEW(arena, size_t, trace->programs.count),
           *most = RFT_NEW(arena, size_t, trace->programs.count);
    rft_sort(arena, ops, op_count, sizeof *ops, tally_precedes, NULL);
    for (size_t first = 0, end; first < op_count; first = end) {
        for (end = first + 1; end < op_count && !tally_precedes(&ops[first], &ops[end], NULL);)
            end++;
        if (end - first > most[ops[first].program]) {
            most[ops[first].program] = end - first;
            usual[ops[first].program] = ops[first].count;
        }
    }
    return usual;
}

/* Such ops lie in the entry computation, and do not run as several launches, which would make them
 * at least twice as frequent as the rest. Without the HLO, they are those that ran least often. */
static bool *find_once_per_run(rft_arena *arena, const rft_trace *trace, const sighting *seen) {
    size_t *least = RFT_NEW(arena, size_t, trace->programs.count);
    RFT_VECTOR(tally) entry_ops = {0};
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (op->program == RFT_NONE || !seen[i].executions)
            continue;
        if (!least[op->program] || seen[i].executions < least[op->program])
            least[op->program] = seen[i].executions;
        if (rft_is_in_entry(op))
            RFT_PUSH(arena, entry_ops,
                     (tally){.program = op->program, .count = seen[i].executions});
    }
    const size_t *usual = find_usual_counts(arena, trace, entry_ops.items, entry_ops.count);
    bool *once = RFT_NEW(arena, bool, trace->ops.count);
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (op->program == RFT_NONE)
            continue;
        once[i] = usual[op->program]
                      ? rft_is_in_entry(op) && seen[i].executions < 2 * usual[op->program]
                      : seen[i].executions == least[op->program];
    }
    return once;
}

static uint32_t *find_places(rft_arena *arena, const rft_trace *trace) {
    uint32_t *places = RFT_NEW(arena, uint32_t, trace->ops.count);
    rft_map place_of = {0};
    for (uint32_t i = 0; i < trace->programs.count; i++) {
        const rft_module *module = trace->programs.items[i].module;
        for (uint32_t place = 0;
             module && module->is_scheduled && place < module->entry->schedule.count; place++)
            *rft_map_slot(arena, &place_of,
                          rft_key_pair(i, module->entry->schedule.items[place]->index)) = place;
    }
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_instruction *outer = trace->ops.items[i].instruction;
        while (outer && outer->parent->caller)
            outer = outer->parent->caller;
        places[i] =
            outer ? rft_map_get(&place_of, rft_key_pair(trace->ops.items[i].program, outer->index))
                  : RFT_NONE;
    }
    return places;
}

rft_run_clues rft_find_run_clues(rft_arena *arena, const rft_trace *trace, bool is_gpu) {
    surveyor s = {trace, .ops = new_sightings(arena, trace->ops.count)};
    if (is_gpu)
        s.enclosing = find_enclosing(arena, trace, RFT_HOST_EXECUTION);
    if (is_gpu && !s.enclosing)
        s.enclosing = find_enclosing(arena, trace, RFT_HOST_DISPATCH);
    rft_each_strand(arena, trace, trace->strands, survey_strand, join_surveys, &s);
    sighting *programs = new_sightings(arena, trace->programs.count);
    for (size_t i = 0; i < trace->ops.count; i++)
        if (trace->ops.items[i].program != RFT_NONE)
            add_sighting(&programs[trace->ops.items[i].program], &s.ops[i]);
    rft_run_clues clues = {RFT_NEW(arena, rft_run_method, trace->programs.count)};
    for (size_t i = 0; i < trace->programs.count; i++) {
        clues.methods[i] = method_for(&programs[i]);
        if (clues.methods[i] == RFT_RUNS_BY_HOST_CALLS)
            clues.enclosing = s.enclosing;
        if (clues.methods[i] == RFT_RUNS_BY_SCHEDULE && !clues.is_once) {
            clues.is_once = find_once_per_run(arena, trace, s.ops);
            clues.places = find_places(arena, trace);
        }
    }
    return clues;
}
