#include "export/page/stretch.h"

#include "analysis/replay/meetings.h"
#include "base/sort.h"

/* With more, a view of everything would be all but a blur, and the steps serve. */
enum { MOST_EVENTS_OF_ALL = 1000 * 1000, MOST_REPLAYED_EVENTS = 400 * 1000 };

/* A step of the job, at the length that it has in its slowest process. */
typedef struct {
    int64_t number, length_ps;
    const char *phase; /* of a server; else NULL */
} job_step;

typedef RFT_VECTOR(job_step) job_steps;

static rft_span span_of_step(const rft_context *context, size_t index) {
    const rft_step *step = &context->trace->steps.items[index];
    return (rft_span){step->gap_start_ps, step->end_ps};
}

static int64_t number_of_step(const rft_kept_trace *kept, size_t index) {
    return rft_job_step_number(kept->context->trace, index, kept->earlier_steps);
}

/* For each step, a key that it shares with the same step of the other processes. Annotations may
 * give one number twice. */
static uint64_t *keys_of_steps(rft_arena *arena, const rft_kept_trace *kept) {
    const rft_trace *trace = kept->context->trace;
    uint64_t *keys = RFT_NEW(arena, uint64_t, trace->steps.count);
    rft_map repeats = {0};
    for (size_t i = 0; i < trace->steps.count; i++) {
        uint64_t number = (uint64_t)number_of_step(kept, i);
        keys[i] = rft_hash_mix(number) + ++*rft_map_slot(arena, &repeats, number);
    }
    return keys;
}

typedef struct {
    rft_arena *arena;
    const rft_kept_traces *kept;
    job_steps steps;
    uint32_t **job_step_of; /* for each trace and each of its steps; RFT_NONE outside the window */
    RFT_VECTOR(uint32_t) by_length;
    rft_stretches chosen;
} chooser;

static void gather_steps(chooser *c, size_t index, rft_map *step_by_key) {
    const rft_kept_trace *kept = &c->kept->all.items[index];
    const rft_context *context = kept->context;
    const uint64_t *keys = keys_of_steps(c->arena, kept);
    c->job_step_of[index] = RFT_NEW(c->arena, uint32_t, context->trace->steps.count);
    for (size_t i = 0; i < context->trace->steps.count; i++) {
        const rft_step *step = &context->trace->steps.items[i];
        int64_t length_ps = rft_span_length_ps(span_of_step(context, i));
        c->job_step_of[index][i] = RFT_NONE;
        if (i < context->first_step || i >= context->end_step || step->is_cut_off || length_ps <= 0)
            continue;
        uint32_t *known = rft_map_slot(c->arena, step_by_key, keys[i]);
        if (*known == RFT_NONE) {
            *known = (uint32_t)c->steps.count;
            RFT_PUSH(c->arena, c->by_length, *known);
            RFT_PUSH(c->arena, c->steps,
                     (job_step){.number = number_of_step(kept, i),
                                .phase = step->batch ? rft_batch_phase(step->batch) : NULL});
        }
        c->job_step_of[index][i] = *known;
        if (length_ps > c->steps.items[*known].length_ps)
            c->steps.items[*known].length_ps = length_ps;
    }
}

static bool is_shorter(const void *a, const void *b, const void *context) {
    const job_step *steps = context;
    return steps[*(const uint32_t *)a].length_ps < steps[*(const uint32_t *)b].length_ps;
}

/* Of a process's recordings, one stands for it: the longest. */
static void add_member(chooser *c, rft_stretch *stretch, size_t trace, uint32_t step,
                       rft_span span) {
    const rft_kept_trace *kept = &c->kept->all.items[trace];
    rft_stretch_member member = {trace, kept->context, kept->host,    kept->earlier_steps,
                                 step,  span,          -span.start_ps};
    RFT_EACH (other, stretch->members) {
        if (!rft_equals(other->host, member.host))
            continue;
        if (rft_span_length_ps(span) > rft_span_length_ps(other->span))
            *other = member;
        return;
    }
    RFT_PUSH(c->arena, stretch->members, member);
}

static void add_step(chooser *c, uint32_t step, const char *title) {
    rft_stretch stretch = {
        .title = title, .is_step = true, .step_number = c->steps.items[step].number};
    for (size_t trace = 0; trace < c->kept->all.count; trace++) {
        const rft_context *context = c->kept->all.items[trace].context;
        for (uint32_t i = 0; c->job_step_of[trace] && i < context->trace->steps.count; i++)
            if (c->job_step_of[trace][i] == step)
                add_member(c, &stretch, trace, i, span_of_step(context, i));
    }
    RFT_PUSH(c->arena, c->chosen, stretch);
}

/* Adds the median step of a phase, which may be NULL. Returns whether that is the slowest of all.
 */
static bool add_typical(chooser *c, const char *phase) {
    RFT_VECTOR(uint32_t) own = {0};
    RFT_EACH (step, c->by_length) {
        const char *its = c->steps.items[*step].phase;
        if (phase ? rft_equals(its, phase) : !its)
            RFT_PUSH(c->arena, own, *step);
    }
    if (!own.count)
        return false;
    uint32_t median = own.items[(own.count - 1) / 2];
    add_step(c, median,
             rft_format(c->arena, "%s %s%sstep", own.count > 1 ? "Typical" : "The",
                        phase ? phase : "", phase ? " " : ""));
    return median == RFT_LAST(c->by_length);
}

static void add_whole(chooser *c) {
    rft_stretch whole = {.title = "Whole trace"};
    size_t events = 0, with_events = 0;
    int64_t longest_ps = 0;
    for (size_t trace = 0; trace < c->kept->all.count; trace++) {
        const rft_context *context = c->kept->all.items[trace].context;
        if (!context || !context->events.count)
            continue;
        rft_span span = rft_span_length_ps(context->window) > 0
                            ? rft_span_around(context->extent, context->window)
                            : context->extent;
        add_member(c, &whole, trace, RFT_NONE, span);
        events += context->events.count;
        with_events++;
        longest_ps = rft_span_length_ps(span) > longest_ps ? rft_span_length_ps(span) : longest_ps;
        if (context->selection->has_steps)
            whole.title = "All chosen steps";
    }
    if (whole.members.count < with_events)
        whole.title = "Longest recording";
    bool is_one_step = c->steps.count == 1 && longest_ps <= c->steps.items[0].length_ps;
    if (longest_ps > 0 && !is_one_step && (!c->chosen.count || events <= MOST_EVENTS_OF_ALL))
        RFT_PUSH(c->arena, c->chosen, whole);
}

rft_stretches rft_choose_stretches(rft_arena *arena, const rft_report *report) {
    static const char *const phases[] = {"decode", "prefill", "mixed", NULL};
    chooser c = {.arena = arena,
                 .kept = report->kept,
                 .job_step_of = RFT_NEW(arena, uint32_t *, report->kept->all.count)};
    rft_map step_by_key = {0};
    for (size_t i = 0; i < c.kept->all.count; i++)
        if (c.kept->all.items[i].context && c.kept->all.items[i].context->events.count)
            gather_steps(&c, i, &step_by_key);
    rft_sort(arena, c.by_length.items, c.by_length.count, sizeof(uint32_t), is_shorter,
             c.steps.items);
    bool has_slowest = !c.steps.count;
    for (size_t i = 0; i < RFT_COUNT(phases); i++)
        has_slowest |= add_typical(&c, phases[i]);
    if (!has_slowest)
        add_step(&c, RFT_LAST(c.by_length), "Slowest step");
    add_whole(&c);
    return c.chosen;
}

/* As `--steps` would replay it, since the report's own replay may be of other steps. */
static const rft_replay_part *part_of(rft_arena *arena, const rft_stretch_member *member,
                                      size_t most_events) {
    rft_context narrowed = *member->context;
    narrowed.arena = arena;
    if (member->step != RFT_NONE) {
        narrowed.first_step = member->step;
        narrowed.end_step = member->step + 1;
        narrowed.whole_steps = 1;
        narrowed.window = rft_span_within(member->span, narrowed.window);
    }
    return rft_replay_part_of(
        arena, &narrowed,
        &(rft_replay_wishes){.what_if = &(rft_what_if){0}, .most_events = most_events});
}

static void start_at_zero(rft_stretch *stretch) {
    rft_span all = {INT64_MAX, INT64_MIN};
    RFT_EACH (member, stretch->members)
        all = rft_span_around(all, (rft_span){member->span.start_ps + member->shift_ps,
                                              member->span.end_ps + member->shift_ps});
    RFT_EACH (member, stretch->members)
        member->shift_ps -= all.start_ps;
    stretch->length_ps = rft_span_length_ps(all);
}

void rft_replay_stretch(rft_arena *arena, rft_stretch *stretch) {
    size_t count = stretch->members.count;
    RFT_VECTOR(const rft_replay_part *) parts = {0};
    RFT_EACH (member, stretch->members) {
        const rft_replay_part *part = part_of(arena, member, MOST_REPLAYED_EVENTS / count);
        if (part)
            RFT_PUSH(arena, parts, part);
    }
    if (parts.count == count) {
        rft_replay *replay = rft_replay_new(arena, parts.items, count);
        rft_meetings meetings = rft_find_meetings(arena, parts.items, count);
        rft_path backwards = rft_replay_path(arena, replay, false);
        for (size_t i = 0; i < count; i++)
            stretch->members.items[i].shift_ps = meetings.shifts_ps[i];
        for (size_t i = backwards.count; i-- > 0;)
            RFT_PUSH(arena, stretch->path, backwards.items[i]);
        stretch->is_path_partial = rft_replay_is_of_a_sample(replay);
    }
    start_at_zero(stretch);
}
