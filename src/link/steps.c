/* The steps, and the window that they make up. docs/traces.md gives the rules. */
#include "base/sort.h"
#include "link/stages.h"
#include "model/strands.h"

/* A step as the host saw it. */
typedef struct {
    int64_t host_start_ps, host_end_ps;
} extent;

/* What a step launched. */
typedef struct {
    int64_t start_ps, end_ps;
    size_t events;
} work;

/* How the events of one strand, or of all, fell into the steps. */
typedef struct {
    work *steps;
    int64_t last_end_ps;
    bool has_strays; /* events of no step */
} assignment;

typedef struct {
    rft_trace *trace;
    rft_arena *arena;
    RFT_VECTOR(extent) extents; /* for each step */
    rft_cycle cycle;
    assignment all;
} finder;

static void find_annotated(finder *f) {
    rft_trace *trace = f->trace;
    RFT_EACH (span, trace->spans) {
        /* Of nested annotations, the outer is the step. */
        if (span->role != RFT_HOST_STEP ||
            (f->extents.count && span->end_ps <= RFT_LAST(f->extents).host_end_ps))
            continue;
        int64_t number = rft_detail_at(trace, trace->calls.items[span->call].detail)->step_number;
        RFT_PUSH(trace->arena, trace->steps, (rft_step){.name = span->name, .number = number});
        RFT_PUSH(f->arena, f->extents,
                 (extent){.host_start_ps = span->start_ps, .host_end_ps = span->end_ps});
    }
}

static void find_batches(finder *f) {
    rft_trace *trace = f->trace;
    RFT_EACH (batch, trace->batches) {
        RFT_PUSH(trace->arena, trace->steps,
                 (rft_step){.name = rft_batch_phase(batch),
                            .number = batch - trace->batches.items,
                            .batch = batch});
        RFT_PUSH(f->arena, f->extents,
                 (extent){.host_start_ps = batch->start_ps, .host_end_ps = batch->end_ps});
    }
}

static void infer(finder *f) {
    rft_trace *trace = f->trace;
    f->cycle = rft_find_cycle(f->arena, trace);
    trace->are_steps_inferred = f->cycle.count > 0;
    for (size_t i = 0; i < f->cycle.count; i++) {
        RFT_PUSH(trace->arena, trace->steps,
                 (rft_step){.name = f->cycle.name, .number = (int64_t)i});
        RFT_PUSH(f->arena, f->extents, (extent){0});
    }
}

static int64_t asked_for_ps(const rft_trace *trace, const rft_event *event) {
    if (event->launch != RFT_NONE)
        return rft_event_launch(trace, event)->start_ps;
    return event->run != RFT_NONE ? trace->runs.items[event->run].dispatch_ps : event->start_ps;
}

/* Dispatch is asynchronous, so an event belongs to the step that asked for it. */
static uint32_t step_of(const finder *f, const rft_event *event, uint32_t likely) {
    if (f->trace->are_steps_inferred)
        return event->run == RFT_NONE ? RFT_NONE : f->cycle.step_of_run[event->run];
    const extent *all = f->extents.items;
    int64_t asked_ps = asked_for_ps(f->trace, event);
    if (likely != RFT_NONE && all[likely].host_start_ps <= asked_ps &&
        asked_ps < all[likely].host_end_ps)
        return likely;
    size_t low = 0, high = f->extents.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].host_start_ps <= asked_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low && asked_ps <= all[low - 1].host_end_ps ? (uint32_t)low - 1 : RFT_NONE;
}

static bool is_left_out(const rft_trace *trace, const rft_event *event) {
    return event->run != RFT_NONE &&
           rft_is_left_out(&trace->programs.items[trace->runs.items[event->run].program]);
}

static void add_work(work *sum, work more) {
    sum->start_ps = sum->events ? rft_earlier_ps(sum->start_ps, more.start_ps) : more.start_ps;
    sum->end_ps = sum->events ? rft_later_ps(sum->end_ps, more.end_ps) : more.end_ps;
    sum->events += more.events;
}

static assignment no_assignment(rft_arena *arena, const finder *f) {
    return (assignment){RFT_NEW(arena, work, f->extents.count), .last_end_ps = INT64_MIN};
}

static void assign_strand(rft_strand *strand, void *context) {
    const finder *f = context;
    assignment own = no_assignment(strand->arena, f);
    uint32_t step = RFT_NONE;
    RFT_EACH_TO_CHANGE (event, strand->events) {
        own.last_end_ps = rft_later_ps(own.last_end_ps, rft_event_end_ps(event));
        event->is_outside = is_left_out(f->trace, event);
        if (event->is_outside)
            continue;
        event->step = step = step_of(f, event, step);
        if (step == RFT_NONE)
            own.has_strays = true;
        else
            add_work(&own.steps[step], (work){event->start_ps, rft_event_end_ps(event), 1});
    }
    strand->result = RFT_KEEP(strand->arena, own);
}

static void join_assignments(rft_strand *strand, void *context) {
    finder *f = context;
    const assignment *own = strand->result;
    f->all.last_end_ps = rft_later_ps(f->all.last_end_ps, own->last_end_ps);
    f->all.has_strays |= own->has_strays;
    for (size_t i = 0; i < f->extents.count; i++)
        if (own->steps[i].events)
            add_work(&f->all.steps[i], own->steps[i]);
}

static void assign_events(finder *f) {
    f->all = no_assignment(f->arena, f);
    rft_each_strand(f->arena, f->trace, f->trace->strands, assign_strand, join_assignments, f);
}

/* A step that was launched early starts when the one before it ends. */
static void lay_out(const finder *f) {
    const rft_trace *trace = f->trace;
    for (size_t i = 0; i < trace->steps.count; i++) {
        const extent *own = &f->extents.items[i];
        rft_step *step = &trace->steps.items[i];
        const work *done = &f->all.steps[i];
        bool has_work = done->events > 0, is_inferred = trace->are_steps_inferred;
        int64_t start_ps = is_inferred && has_work ? done->start_ps : own->host_start_ps;
        int64_t end_ps = is_inferred ? start_ps : own->host_end_ps;
        step->gap_start_ps = i ? step[-1].end_ps : start_ps;
        step->start_ps = rft_later_ps(start_ps, step->gap_start_ps);
        step->end_ps =
            rft_later_ps(step->start_ps, has_work ? rft_later_ps(end_ps, done->end_ps) : end_ps);
    }
}

static bool is_less(const void *a, const void *b, const void *context) {
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

/* The higher of the middle two. */
static int64_t median(rft_arena *arena, int64_t *values, size_t count) {
    rft_sort(arena, values, count, sizeof *values, is_less, NULL);
    return count ? values[count / 2] : 0;
}

/* A trace may begin or end inside a step, and the profiler may be left on for idle ones. */
static void mark_cut_off(const finder *f) {
    rft_step *steps = f->trace->steps.items;
    const work *done = f->all.steps;
    size_t first = 0, end = f->extents.count, busy_count = 0;
    int64_t *counts = RFT_NEW(f->arena, int64_t, end);
    for (size_t i = 0; i < end; i++)
        if (done[i].events)
            counts[busy_count++] = (int64_t)done[i].events;
    size_t usual = (size_t)median(f->arena, counts, busy_count);
    if (!usual)
        return;
    while (!done[first].events)
        steps[first++].is_cut_off = true;
    while (!done[end - 1].events)
        steps[--end].is_cut_off = true;
    steps[first].is_cut_off = 2 * done[first].events < usual;
    steps[end - 1].is_cut_off = 2 * done[end - 1].events < usual;
}

static void find_recorded_span(rft_trace *trace, int64_t last_end_ps) {
    bool is_stated = trace->end_ps > 0;
    if (trace->events.count) {
        int64_t first_ps = rft_first_start_ps(trace->strands);
        trace->start_ps = is_stated ? rft_earlier_ps(0, first_ps) : first_ps;
        trace->end_ps = is_stated ? rft_later_ps(trace->end_ps, last_end_ps) : last_end_ps;
    }
    RFT_EACH (span, trace->spans) {
        trace->start_ps = rft_earlier_ps(trace->start_ps, span->start_ps);
        trace->end_ps = rft_later_ps(trace->end_ps, span->end_ps);
    }
}

static bool has_run_within(const rft_trace *trace, int64_t start_ps, int64_t end_ps) {
    for (size_t i = trace->runs.count; i-- > 0 && trace->runs.items[i].start_ps >= start_ps;)
        if (trace->runs.items[i].start_ps < end_ps)
            return true;
    return false;
}

/* Of the programs that ran before the first step. */
static int64_t earlier_end_ps(const finder *f) {
    int64_t end_ps = -2 * RFT_LATEST_PS;
    rft_event_walk walk = rft_walk_in_time(f->arena, f->trace->strands);
    for (const rft_event *event; (event = rft_next_in_time(&walk));) {
        if (event->is_outside)
            continue;
        if (event->step != RFT_NONE)
            break;
        if (event->run != RFT_NONE)
            end_ps = rft_later_ps(end_ps, rft_event_end_ps(event));
    }
    return end_ps;
}

/* Inferred steps run from kernel to kernel, and so have one gap too few. Where the recording has
 * room for it, before the first step or else after the last, the usual gap is added. */
static void add_missing_gap(const finder *f) {
    rft_trace *trace = f->trace;
    rft_step *steps = trace->steps.items, *last = &RFT_LAST(trace->steps);
    size_t gap_count = trace->steps.count - 1;
    if (!gap_count || steps[0].is_cut_off)
        return;
    int64_t *gaps_ps = RFT_NEW(f->arena, int64_t, gap_count);
    for (size_t i = 0; i < gap_count; i++)
        gaps_ps[i] = steps[i + 1].start_ps - steps[i + 1].gap_start_ps;
    int64_t usual_ps = median(f->arena, gaps_ps, gap_count);
    int64_t before_ps = steps[0].start_ps - trace->start_ps,
            after_ps = trace->end_ps - last->end_ps;
    bool is_quiet_before =
        steps[0].start_ps - rft_earlier_ps(usual_ps, before_ps) >= earlier_end_ps(f);
    bool fits_before = 2 * before_ps >= usual_ps && is_quiet_before;
    bool fits_after = 2 * after_ps >= usual_ps && !last->is_cut_off &&
                      !has_run_within(trace, last->end_ps, last->end_ps + usual_ps);
    /* Copies after the last step show that the gap lies there. */
    if (fits_after && (!fits_before || (f->all.last_end_ps > last->end_ps &&
                                        rft_first_start_ps(trace->strands) >= steps[0].start_ps)))
        trace->window_end_ps += rft_earlier_ps(usual_ps, after_ps);
    else if (fits_before)
        trace->window_start_ps = steps[0].gap_start_ps -= rft_earlier_ps(usual_ps, before_ps);
}

/* Work between two steps takes its time from the one that follows. */
static void settle_events(rft_strand *strand, void *context) {
    const rft_trace *trace = context;
    const rft_step *steps = trace->steps.items, *next = steps, *last = &RFT_LAST(trace->steps);
    RFT_EACH_TO_CHANGE (event, strand->events) {
        while (next < last && next->end_ps <= event->start_ps)
            next++;
        bool is_within =
            event->start_ps >= trace->window_start_ps && event->start_ps < trace->window_end_ps;
        if (event->step == RFT_NONE && is_within && !event->is_outside)
            event->step = (uint32_t)(next - steps);
        event->is_outside |= event->step == RFT_NONE || steps[event->step].is_cut_off;
    }
}

static void span_whole_steps(rft_trace *trace) {
    bool has_begun = false;
    RFT_EACH (step, trace->steps) {
        if (step->is_cut_off)
            continue;
        if (!has_begun)
            trace->window_start_ps = step->gap_start_ps;
        trace->window_end_ps = step->end_ps;
        has_begun = true;
    }
}

static int64_t first_inside_ps(const finder *f) {
    rft_event_walk walk = rft_walk_in_time(f->arena, f->trace->strands);
    for (const rft_event *event; (event = rft_next_in_time(&walk));)
        if (!event->is_outside)
            return event->start_ps;
    return rft_first_start_ps(f->trace->strands);
}

static bool has_work(const finder *f) {
    for (size_t i = 0; i < f->extents.count; i++)
        if (f->all.steps[i].events)
            return true;
    return false;
}

void rft_link_steps(rft_trace *trace) {
    finder f = {.trace = trace, .arena = rft_arena_new(trace->arena)};
    find_batches(&f);
    if (!trace->steps.count)
        find_annotated(&f);
    if (!trace->steps.count)
        infer(&f);
    assign_events(&f);
    /* Annotations that hold none of the work are not its steps. */
    if (trace->events.count && trace->steps.count && !has_work(&f)) {
        trace->steps.count = f.extents.count = 0;
        infer(&f);
        assign_events(&f);
    }
    find_recorded_span(trace, f.all.last_end_ps);
    if (trace->steps.count) {
        lay_out(&f);
        mark_cut_off(&f);
        span_whole_steps(trace);
    } else if (trace->events.count) {
        trace->window_start_ps = first_inside_ps(&f);
        trace->window_end_ps = f.all.last_end_ps;
    }
    if (trace->are_steps_inferred)
        add_missing_gap(&f);
    rft_leave_out_profiler_stall(f.arena, trace);
    if (trace->steps.count &&
        (f.all.has_strays || trace->steps.items[0].is_cut_off || RFT_LAST(trace->steps).is_cut_off))
        rft_each_strand(f.arena, trace, trace->strands, settle_events, NULL, trace);
    rft_arena_free(f.arena);
}
