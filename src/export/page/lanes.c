#include "export/page/lanes.h"

#include "base/sort.h"

enum {
    MOST_PROCESSES = 8,
    MOST_DEVICES = 16,
    MOST_THREADS = 32,
    DEVICE_LANES = RFT_LANE_FLIGHTS + 1
};

/* One device in full is worth more than all of them in a blur. */
static const double weight_of_first = 36, weight_of_path = 2;

typedef struct {
    rft_arena *arena;
    const rft_stretch *stretch;
    rft_lanes lanes;
    size_t devices_each, threads_each; /* of a process */
    bool has_first;
} builder;

static rft_span own_span(const builder *b, const rft_stretch_member *member) {
    return (rft_span){-member->shift_ps, b->stretch->length_ps - member->shift_ps};
}

static bool overlaps(rft_span span, int64_t start_ps, int64_t end_ps) {
    return start_ps < span.end_ps && (end_ps > span.start_ps || start_ps == span.start_ps);
}

static void add_lane(builder *b, rft_lane lane) {
    if (lane.items.count)
        RFT_PUSH(b->arena, b->lanes.all, lane);
}

typedef struct {
    uint32_t index;
    double claim;
} candidate;

static bool has_more_claim(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const candidate *)a)->claim > ((const candidate *)b)->claim;
}

/* Which `most` of `count` have the greatest claims above 0. It adds the others to `left_out`. */
static bool *choose(rft_arena *arena, const double *claims, size_t count, size_t most,
                    size_t *left_out) {
    RFT_VECTOR(candidate) all = {0};
    bool *is_chosen = RFT_NEW(arena, bool, count);
    for (uint32_t i = 0; i < count; i++)
        if (claims[i] > 0)
            RFT_PUSH(arena, all, (candidate){i, claims[i]});
    RFT_SORT(arena, all, has_more_claim);
    for (size_t i = 0; i < all.count && i < most; i++)
        is_chosen[all.items[i].index] = true;
    *left_out += all.count > most ? all.count - most : 0;
    return is_chosen;
}

static rft_lane *fill_device_lanes(builder *b, const rft_stretch_member *member) {
    const rft_trace *trace = member->context->trace;
    const rft_events *events = &member->context->events;
    rft_span span = own_span(b, member);
    rft_lane *lanes = RFT_NEW(b->arena, rft_lane, trace->devices.count * DEVICE_LANES);
    RFT_EACH (strand, member->context->strands) {
        RFT_EACH (event, *strand) {
            if (event->start_ps >= span.end_ps)
                break;
            if (overlaps(span, event->start_ps, rft_event_end_ps(event)))
                RFT_PUSH(
                    b->arena,
                    lanes[rft_event_device(trace, event) * DEVICE_LANES + event->activity].items,
                    (uint32_t)(event - events->items));
        }
    }
    for (uint32_t i = 0; i < trace->flights.count; i++) {
        const rft_event *start = &trace->events.items[trace->flights.items[i].start],
                        *done = &trace->events.items[trace->flights.items[i].done];
        if (member->context->ops[done->op].event_count &&
            overlaps(span, start->start_ps, rft_event_end_ps(done)))
            RFT_PUSH(b->arena,
                     lanes[rft_event_device(trace, done) * DEVICE_LANES + RFT_LANE_FLIGHTS].items,
                     i);
    }
    return lanes;
}

static bool has_lower_ordinal(const void *a, const void *b, const void *context) {
    const rft_trace_device *devices = context;
    return devices[*(const uint32_t *)a].ordinal < devices[*(const uint32_t *)b].ordinal;
}

static void add_devices(builder *b, const rft_stretch_member *member, const rft_lane *lanes) {
    static const rft_lane_kind order[] = {RFT_LANE_LOOPS, RFT_LANE_COMPUTE, RFT_LANE_COMMUNICATION,
                                          RFT_LANE_COPIES, RFT_LANE_FLIGHTS};
    const rft_trace *trace = member->context->trace;
    RFT_VECTOR(uint32_t) busy = {0};
    for (uint32_t device = 0; device < trace->devices.count; device++) {
        size_t items = 0;
        for (size_t kind = 0; kind < DEVICE_LANES; kind++)
            items += lanes[(size_t)device * DEVICE_LANES + kind].items.count;
        if (items)
            RFT_PUSH(b->arena, busy, device);
    }
    rft_sort(b->arena, busy.items, busy.count, sizeof *busy.items, has_lower_ordinal,
             trace->devices.items);
    if (busy.count > b->devices_each) {
        b->lanes.devices_left_out += busy.count - b->devices_each;
        busy.count = b->devices_each;
    }
    RFT_EACH (device, busy) {
        for (size_t i = 0; i < RFT_COUNT(order); i++)
            add_lane(b,
                     (rft_lane){.kind = order[i],
                                .member = member,
                                .owner = *device,
                                .weight = b->has_first ? 1 : weight_of_first,
                                .items = lanes[(size_t)*device * DEVICE_LANES + order[i]].items});
        b->has_first = true;
    }
}

static rft_lane lane_of_thread(builder *b, const rft_stretch_member *member, uint32_t index) {
    const rft_trace *trace = member->context->trace;
    const rft_thread *thread = &trace->threads.items[index];
    rft_span span = own_span(b, member);
    rft_lane lane = {.kind = RFT_LANE_HOST, .member = member, .owner = index, .weight = 1};
    for (uint32_t i = thread->first_call; i < thread->first_call + thread->call_count &&
                                          trace->calls.items[i].start_ps < span.end_ps;
         i++)
        if (overlaps(span, trace->calls.items[i].start_ps, rft_call_end_ps(&trace->calls.items[i])))
            RFT_PUSH(b->arena, lane.items, i);
    return lane;
}

/* A thread that feeds the device, or that it may wait for, comes before any that is merely busy. */
static double claim_of_thread(const rft_trace *trace, const rft_lane *lane) {
    const double of_a_role = 1e6;
    double claim = (double)lane->items.count;
    RFT_EACH (i, lane->items) {
        const rft_host_name *name = rft_call_name(trace, &trace->calls.items[*i]);
        if (name->form == RFT_RUNTIME_CALL || (name->role && name->role < RFT_HOST_LIBRARY))
            claim += of_a_role;
    }
    return claim;
}

static void add_threads(builder *b, const rft_stretch_member *member) {
    const rft_trace *trace = member->context->trace;
    rft_lane *lanes = RFT_NEW(b->arena, rft_lane, trace->threads.count);
    double *claims = RFT_NEW(b->arena, double, trace->threads.count);
    for (uint32_t i = 0; i < trace->threads.count; i++) {
        lanes[i] = lane_of_thread(b, member, i);
        claims[i] = claim_of_thread(trace, &lanes[i]);
    }
    const bool *is_chosen =
        choose(b->arena, claims, trace->threads.count, b->threads_each, &b->lanes.threads_left_out);
    for (size_t i = 0; i < trace->threads.count; i++)
        if (is_chosen[i])
            add_lane(b, lanes[i]);
}

static void add_overview(builder *b) {
    const rft_stretch_member *first = b->stretch->members.items;
    rft_lane steps = {.kind = RFT_LANE_STEPS, .member = first, .weight = 1};
    rft_lane path = {.kind = RFT_LANE_PATH, .member = first, .weight = weight_of_path};
    for (size_t i = first->context->first_step;
         !b->stretch->is_step && i < first->context->end_step; i++)
        RFT_PUSH(b->arena, steps.items, (uint32_t)i);
    for (uint32_t i = 0; i < b->stretch->path.count; i++)
        RFT_PUSH(b->arena, path.items, i);
    add_lane(b, steps);
    add_lane(b, path);
}

rft_lanes rft_lanes_of(rft_arena *arena, const rft_stretch *stretch) {
    size_t count = stretch->members.count, shown = count < MOST_PROCESSES ? count : MOST_PROCESSES;
    builder b = {.arena = arena,
                 .stretch = stretch,
                 .devices_each = MOST_DEVICES / shown,
                 .threads_each = MOST_THREADS / shown};
    double *path_ps = RFT_NEW(arena, double, count);
    for (size_t i = 0; i < count; i++)
        path_ps[i] = 1;
    RFT_EACH (piece, stretch->path)
        path_ps[piece->part] += (double)rft_span_length_ps(piece->span);
    const bool *is_shown = choose(arena, path_ps, count, shown, &b.lanes.processes_left_out);
    add_overview(&b);
    for (size_t i = 0; i < count; i++) {
        if (!is_shown[i])
            continue;
        add_threads(&b, &stretch->members.items[i]);
        add_devices(&b, &stretch->members.items[i],
                    fill_device_lanes(&b, &stretch->members.items[i]));
    }
    return b.lanes;
}
