/* Each device's idle time, split by cause. docs/findings.md gives the reasoning. */
#include <math.h>

#include "analysis/trace/causes.h"
#include "analysis/trace/sections.h"

static const rft_column columns[] = {
    {"host", RFT_TEXT, RFT_DETAIL, "the machine that recorded it", .merge = RFT_WITH_MOST},
    {"device", RFT_TEXT, RFT_SHOWN, "kind and ordinal, as GPU:0", .merge = RFT_KEY},
    {"cause", RFT_TEXT, RFT_SHOWN,
     "input, transfer, host, allocator, runtime, launch, sync, compile, recompile, callback, "
     "queued or outside_steps",
     .merge = RFT_KEY},
    {"name", RFT_TEXT, RFT_SHOWN, "of the host's call, where the trace shows one",
     .merge = RFT_KEY},
    {"source", RFT_TEXT, RFT_SHOWN, "of that call, or else of the op that waited the longest",
     .merge = RFT_KEY},
    {"source_inferred", RFT_BOOLEAN, RFT_DETAIL, "the line is that op's", .merge = RFT_KEY},
    {"in_program", RFT_BOOLEAN, RFT_DETAIL,
     "true for launches between two ops of one run of a program", .merge = RFT_KEY},
    {"count", RFT_INTEGER, RFT_SHOWN, "waits", .merge = RFT_SUM},
    {"time_s", RFT_REAL, RFT_SHOWN, "all of them", .merge = RFT_SUM},
    {"window_s", RFT_REAL, RFT_DETAIL, "the part in the window", .merge = RFT_SUM},
    {"longest_s", RFT_REAL, RFT_SHOWN, "the longest", .merge = RFT_MOST},
};

const rft_schema rft_waits_table = {"trace",
                                    "waits",
                                    "Why each device was idle. A device's rows add up to its idle "
                                    "time. A report that leaves out some ops or programs has none.",
                                    RFT_COLUMNS(columns),
                                    .order = "time_s",
                                    .direction = RFT_DESCENDING,
                                    .filtering = RFT_FILTER_NEEDS_EVENTS};

typedef struct {
    uint32_t device;
    rft_wait_cause why;
    rft_culprit blamed;
    const rft_event *last_waiter, *longest_waiter;
    int64_t count, time_ps, window_ps, current_ps, longest_ps;
} wait;

typedef RFT_VECTOR(wait) wait_list;

typedef struct {
    const rft_event *latest; /* the event that ends last, so far */
    int64_t idle_from_ps;
    /* How far ahead the host would be, had it not waited for the device in `sync`. */
    int64_t lead_ps;
    rft_culprit sync;
    uint32_t usual_wait[RFT_WAIT_CAUSE_COUNT]; /* counted from 1: the last with no culprit, as most
                                                  have */
} device_state;

typedef struct {
    const rft_context *context;
    rft_arena *arena;
    rft_host_time host;
    device_state *devices;
    wait_list waits;
    rft_map wait_by_key;
} tally;

/* One stretch of idle time, wholly inside the window or outside it. */
typedef struct {
    rft_span span;
    uint32_t device;
    const rft_event *before, *waiter; /* on either side of it; NULL at an end of the trace */
    bool is_outside;
} gap;

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static bool is_caused_by_harness(rft_wait_cause why) {
    return why == RFT_WAIT_SYNC || why == RFT_WAIT_HOST || why == RFT_WAIT_INPUT ||
           why == RFT_WAIT_TRANSFER;
}

static uint32_t find_wait(tally *t, uint32_t device, rft_wait_cause why, rft_culprit blamed) {
    uint64_t key = rft_culprit_hash(blamed) ^ rft_key_pair(device, why);
    uint32_t *index = rft_map_slot(t->arena, &t->wait_by_key, key);
    if (*index == RFT_NONE) {
        *index = (uint32_t)t->waits.count;
        RFT_PUSH(t->arena, t->waits, (wait){.device = device, .why = why, .blamed = blamed});
    }
    return *index;
}

static inline wait *wait_for(tally *t, uint32_t device, rft_wait_cause why, rft_culprit blamed) {
    uint32_t *usual = &t->devices[device].usual_wait[why], index = *usual - 1;
    if (blamed.call || blamed.frame)
        index = find_wait(t, device, why, blamed);
    else if (!*usual)
        *usual = 1 + (index = find_wait(t, device, why, blamed));
    return &t->waits.items[index];
}

static inline __attribute__((always_inline)) void charge(tally *t, const gap *g, rft_wait_cause why,
                                                         rft_culprit blamed, int64_t time_ps) {
    if (time_ps <= 0)
        return;
    if ((t->host.is_harness && is_caused_by_harness(why)) ||
        (g->is_outside && !rft_is_compile(why))) {
        why = RFT_WAIT_OUTSIDE_STEPS;
        blamed = (rft_culprit){0};
    }
    wait *sum = wait_for(t, g->device, why, blamed);
    /* One gap may hold several compiles, and one compile several gaps. */
    bool is_new = !sum->count || (rft_is_compile(why) ? sum->blamed.call != blamed.call
                                                      : sum->last_waiter != g->waiter);
    sum->blamed = blamed;
    sum->count += is_new;
    sum->time_ps += time_ps;
    sum->window_ps += g->is_outside ? 0 : time_ps;
    sum->current_ps = is_new ? time_ps : sum->current_ps + time_ps;
    sum->last_waiter = g->waiter;
    if (sum->current_ps > sum->longest_ps) {
        sum->longest_ps = sum->current_ps;
        sum->longest_waiter = g->waiter;
    }
}

/* Whether the host had already asked for the work when the device fell idle. */
static inline bool was_queued(const rft_trace *trace, const gap *g) {
    const rft_event *event = g->waiter;
    if (!event)
        return false;
    if (event->launch != RFT_NONE)
        return rft_call_end_ps(rft_event_launch(trace, event)) <= g->span.start_ps ||
               (g->before && event->launch == g->before->launch);
    return !rft_is_gpu(rft_event_vendor(trace, event)) && event->run != RFT_NONE &&
           trace->runs.items[event->run].dispatch_ps < g->span.start_ps;
}

static bool is_in_program(const gap *g) {
    return g->before && g->waiter && g->waiter->run != RFT_NONE && g->before->run == g->waiter->run;
}

/* Not every wait for the device leaves an event. A copy's launch may outlast the copy; and a host
 * that was silent while the device worked, and speaks up as soon as it stops, was waiting. */
static int64_t unrecorded_sync_ps(const tally *t, const gap *g, int64_t silent_ps) {
    const rft_event *event = g->waiter;
    if (event && event->activity == RFT_COPYING && event->launch != RFT_NONE) {
        const rft_host_call *launch = rft_event_launch(t->context->trace, event);
        if (rft_call_end_ps(launch) >= rft_event_end_ps(event))
            return g->span.start_ps - launch->start_ps;
    }
    if (!t->host.has_dispatches || !g->before)
        return 0;
    size_t next = rft_host_segment_after(&t->host, g->span.start_ps);
    if (!next || next == t->host.segments.count ||
        t->host.segments.items[next].span.start_ps < g->span.start_ps)
        return 0;
    int64_t before_ps = g->span.start_ps - t->host.segments.items[next - 1].span.end_ps;
    return before_ps >= RFT_LONG_SILENCE_PS / 2 && before_ps / 4 >= silent_ps ? before_ps : 0;
}

/* A loop that did not wait for each call would launch the next while this one ran. */
static int64_t harness_sync_ps(const tally *t, const gap *g) {
    if (!g->before || g->before->run == RFT_NONE)
        return INT64_MAX;
    const rft_program_run *run = &t->context->trace->runs.items[g->before->run];
    return run->end_ps - run->start_ps;
}

/* What is left of a gap once the host's calls in it are charged. */
typedef struct {
    int64_t launching_ps, silent_ps;
} leftover;

static leftover charge_host_calls(tally *t, const gap *g, bool is_handed_over) {
    device_state *device = &t->devices[g->device];
    leftover left = {.silent_ps = rft_span_length_ps(g->span)};
    for (size_t i = rft_host_segment_after(&t->host, g->span.start_ps);
         i < t->host.segments.count && t->host.segments.items[i].span.start_ps < g->span.end_ps;
         i++) {
        const rft_host_segment *segment = &t->host.segments.items[i];
        rft_wait_cause why = rft_cause_of(segment);
        rft_culprit blamed = {.call = segment->call, .frame = segment->frame};
        int64_t part_ps = rft_span_length_ps(rft_span_within(segment->span, g->span));
        if (is_handed_over && !rft_holds_up_queued_work(why) &&
            !(why == RFT_WAIT_RUNTIME && is_in_program(g)))
            continue;
        left.silent_ps -= part_ps;
        if (why == RFT_WAIT_LAUNCH) {
            left.launching_ps += part_ps;
            continue;
        }
        /* The gap may also hold the start of the next sync, which has cost no lead yet. */
        if (why == RFT_WAIT_SYNC && segment->call != device->sync.call &&
            segment->call->start_ps < g->span.start_ps) {
            device->lead_ps = g->span.start_ps - segment->call->start_ps;
            device->sync = blamed;
        }
        /* A sync that lasts long after the device has stopped is held up by the runtime, whose own
         * threads may still have to launch what it waits for. */
        int64_t own_ps = why == RFT_WAIT_SYNC ? least(part_ps, RFT_LONG_SILENCE_PS) : part_ps;
        charge(t, g, why, blamed, own_ps);
        charge(t, g,
               g->waiter && g->waiter->launch != RFT_NONE && t->host.has_dispatches
                   ? RFT_WAIT_LAUNCH
                   : RFT_WAIT_QUEUED,
               (rft_culprit){0}, part_ps - own_ps);
    }
    return left;
}

static void explain_unqueued(tally *t, const gap *g) {
    device_state *device = &t->devices[g->device];
    leftover left = charge_host_calls(t, g, false);
    int64_t blocked_ps =
        t->host.is_harness ? harness_sync_ps(t, g) : unrecorded_sync_ps(t, g, left.silent_ps);
    if (blocked_ps > 0) {
        device->lead_ps = blocked_ps;
        device->sync = (rft_culprit){0};
    }
    if (left.silent_ps >= RFT_LONG_SILENCE_PS)
        charge(t, g, RFT_WAIT_HOST,
               (rft_culprit){.frame = rft_host_frame_around(&t->host, g->span)}, left.silent_ps);
    else
        left.launching_ps += left.silent_ps;
    int64_t hidden_ps = least(left.launching_ps, device->lead_ps);
    device->lead_ps -= hidden_ps;
    charge(t, g, RFT_WAIT_SYNC, device->sync, hidden_ps);
    charge(t, g, RFT_WAIT_LAUNCH, (rft_culprit){0}, left.launching_ps - hidden_ps);
}

/* Inline, since most events follow a short gap in which they were queued. */
static inline __attribute__((always_inline)) void explain(tally *t, const gap *g) {
    bool is_queued = was_queued(t->context->trace, g);
    if (!is_queued && !is_in_program(g)) {
        explain_unqueued(t, g);
        return;
    }
    int64_t left_ps = rft_span_length_ps(g->span);
    if (left_ps >= RFT_LONG_SILENCE_PS / 10)
        left_ps = charge_host_calls(t, g, true).silent_ps;
    charge(t, g, is_queued ? RFT_WAIT_QUEUED : RFT_WAIT_LAUNCH_IN_PROGRAM, (rft_culprit){0},
           left_ps);
}

static inline __attribute__((always_inline)) void
explain_idle_time(tally *t, uint32_t index, int64_t until_ps, const rft_event *waiter) {
    const device_state *device = &t->devices[index];
    rft_span idle = {device->idle_from_ps, until_ps}, window = t->context->devices[index].window;
    gap g = {.span = idle, .device = index, .before = device->latest, .waiter = waiter};
    if (idle.start_ps >= window.start_ps && idle.end_ps <= window.end_ps) {
        explain(t, &g);
        return;
    }
    const rft_span parts[] = {{INT64_MIN, window.start_ps}, window, {window.end_ps, INT64_MAX}};
    for (size_t i = 0; i < RFT_COUNT(parts); i++) {
        g.span = rft_span_within(idle, parts[i]);
        g.is_outside = i != 1;
        if (rft_span_length_ps(g.span) > 0)
            explain(t, &g);
    }
}

static void add_row(const rft_context *context, rft_table *table, const wait *sum) {
    rft_position source = rft_culprit_source(sum->why, sum->blamed);
    bool is_inferred = !source.file && sum->longest_waiter && sum->why != RFT_WAIT_OUTSIDE_STEPS;
    if (is_inferred)
        source = context->trace->sites.items[sum->longest_waiter->site].source;
    rft_row row = rft_table_add_row(table);
    rft_set_text(row, "host", context->trace->host);
    rft_set_text(row, "device", rft_device_label(context, sum->device));
    rft_set_text(row, "cause", rft_cause_name(sum->why));
    rft_set_text(row, "name", rft_culprit_name(context->arena, sum->why, sum->blamed));
    rft_set_text(row, "source", rft_position_text(context->arena, source));
    if (source.file)
        rft_set_boolean(row, "source_inferred", is_inferred);
    if (sum->why == RFT_WAIT_LAUNCH_IN_PROGRAM)
        rft_set_boolean(row, "in_program", true);
    rft_set_integer(row, "count", sum->count);
    rft_set_number(row, "time_s", rft_seconds(sum->time_ps));
    rft_set_number(row, "window_s", rft_seconds(sum->window_ps));
    rft_set_number(row, "longest_s", rft_seconds(sum->longest_ps));
}

typedef struct {
    const rft_context *context;
    rft_table *table;
} filler;

static void explain_strand(rft_strand *strand, void *shared) {
    const rft_context *context = ((const filler *)shared)->context;
    const rft_trace *trace = context->trace;
    tally t = {.context = context,
               .arena = strand->arena,
               .host = context->host,
               .devices = RFT_NEW(strand->arena, device_state, trace->devices.count)};
    for (size_t i = 0; i < trace->devices.count; i++)
        t.devices[i].idle_from_ps = context->devices[i].extent.start_ps;
    RFT_EACH_OF_MANY (event, strand->events) {
        uint32_t index = rft_event_device(trace, event);
        device_state *device = &t.devices[index];
        if (event->start_ps > device->idle_from_ps)
            explain_idle_time(&t, index, event->start_ps, event);
        if (rft_event_end_ps(event) >= device->idle_from_ps) {
            device->latest = event;
            device->idle_from_ps = rft_event_end_ps(event);
        }
    }
    for (uint32_t i = 0; i < trace->devices.count; i++)
        if (t.devices[i].latest && context->devices[i].extent.end_ps > t.devices[i].idle_from_ps)
            explain_idle_time(&t, i, context->devices[i].extent.end_ps, NULL);
    strand->result = RFT_KEEP(strand->arena, t.waits);
}

static void add_rows(rft_strand *strand, void *shared) {
    const filler *f = shared;
    RFT_EACH (sum, *(wait_list *)strand->result)
        add_row(f->context, f->table, sum);
}

void rft_fill_waits(const rft_context *context) {
    filler f = {context, rft_report_add_table(context->report, &rft_waits_table)};
    if (context->selection->words || context->selection->has_programs ||
        rft_sets_programs_apart(context->trace))
        return;
    rft_each_strand(context->arena, context->trace, context->strands, explain_strand, add_rows, &f);
    rft_table_sort(f.table, "time_s", RFT_DESCENDING);
}
