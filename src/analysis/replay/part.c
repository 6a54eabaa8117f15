#include "analysis/replay/builder.h"
#include "analysis/trace/collective_runs.h"
#include "base/sort.h"

/* A sample is no larger than it must be, since a large trace is to be read quickly. */
enum { SAMPLE_EVENTS = 20000, FEWEST_SAMPLE_STEPS = 3 };

/* Those that start in the span, for each strand. */
static rft_event_lists events_within(const rft_builder *b, rft_span span) {
    rft_event_lists found = {0};
    RFT_EACH (strand, b->trace->strands) {
        size_t first = rft_events_before(*strand, span.start_ps);
        RFT_PUSH(
            b->arena, found,
            (rft_events){strand->items + first, rft_events_before(*strand, span.end_ps) - first});
    }
    return found;
}

/* The busiest strand's share of a sample, from its middle. */
static rft_span middle_of(rft_event_lists window, size_t count) {
    const rft_events *busiest = window.items;
    RFT_EACH (strand, window)
        busiest = strand->count > busiest->count ? strand : busiest;
    size_t taken = busiest->count * SAMPLE_EVENTS / count;
    const rft_event *first = busiest->items + (busiest->count - taken) / 2;
    return (rft_span){first->start_ps, first[taken].start_ps};
}

/* Whole steps from the middle of the window, or with no steps its middle events. */
static rft_span sample_of(const rft_context *context, rft_event_lists window, size_t count) {
    const rft_trace *trace = context->trace;
    size_t steps = context->end_step - context->first_step;
    if (!steps)
        return middle_of(window, count);
    size_t taken = (size_t)((double)steps * SAMPLE_EVENTS / (double)count);
    if (taken < FEWEST_SAMPLE_STEPS)
        taken = steps < FEWEST_SAMPLE_STEPS ? steps : FEWEST_SAMPLE_STEPS;
    const rft_step *first = &trace->steps.items[context->first_step + (steps - taken) / 2];
    return rft_span_within((rft_span){first->gap_start_ps, first[taken - 1].end_ps},
                           context->window);
}

static void choose_span(rft_builder *b) {
    rft_replay_part *part = b->part;
    part->span = b->context->window;
    rft_event_lists window = events_within(b, part->span);
    size_t count = 0;
    RFT_EACH (strand, window)
        count += strand->count;
    if (count > b->wishes->most_events && count > SAMPLE_EVENTS + 1) {
        rft_span sample = sample_of(b->context, window, count);
        part->is_sample = rft_span_length_ps(sample) > 0 &&
                          rft_span_length_ps(sample) < rft_span_length_ps(part->span);
        part->span = part->is_sample ? sample : part->span;
    }
    b->events = part->is_sample ? events_within(b, part->span) : window;
    /* With --steps, the first of them may have started before the one before it ended. */
    for (size_t i = 0; i < b->events.count; i++) {
        rft_events *own = &b->events.items[i];
        while (own->items > b->trace->strands.items[i].items &&
               rft_event_end_ps(own->items - 1) > part->span.start_ps)
            *own = (rft_events){own->items - 1, own->count + 1};
    }
}

typedef struct {
    int64_t end_ps;
    uint32_t purpose;
} container;

typedef RFT_VECTOR(container) containers;

static uint32_t container_at(containers *open, int64_t time_ps) {
    while (open->count && RFT_LAST(*open).end_ps <= time_ps)
        open->count--;
    return open->count ? RFT_LAST(*open).purpose : RFT_NONE;
}

static void add_node(rft_builder *b, const rft_event *event, uint32_t around, bool *has_run) {
    rft_span span = {event->start_ps + rft_detail_at(b->trace, event->detail)->early_ps,
                     rft_event_end_ps(event)};
    rft_node node = {.event = event,
                     .span = rft_span_within(span, b->part->span),
                     .device = rft_event_device(b->trace, event),
                     .request = RFT_NONE,
                     .container = around,
                     .opens_run = event->run != RFT_NONE && !has_run[event->run]};
    if (node.span.start_ps > b->part->span.end_ps)
        node.span.start_ps = node.span.end_ps = b->part->span.end_ps;
    if (node.opens_run)
        has_run[event->run] = true;
    node.first_task = node.last_task =
        rft_add_task(b, node.span, rft_purpose_of_event(b, event), node.device);
    *rft_node_slot(b, event) = (uint32_t)b->nodes.count;
    RFT_PUSH(b->arena, b->by_end[node.device], (uint32_t)b->nodes.count);
    RFT_PUSH(b->arena, b->nodes, node);
}

static bool ends_earlier(const void *first, const void *second, const void *context) {
    const rft_node *nodes = context;
    return nodes[*(const uint32_t *)first].span.end_ps <
           nodes[*(const uint32_t *)second].span.end_ps;
}

static void add_nodes(rft_builder *b) {
    const rft_trace *trace = b->trace;
    containers *open = RFT_NEW(b->arena, containers, trace->devices.count);
    bool *has_run = RFT_NEW(b->arena, bool, trace->runs.count);
    b->by_end = RFT_NEW(b->arena, rft_indices, trace->devices.count);
    size_t count = 0;
    for (size_t i = 0; i < b->events.count; i++) {
        b->node_of_event[i] = RFT_NEW(b->arena, uint32_t, b->events.items[i].count);
        memset(b->node_of_event[i], 0xFF, b->events.items[i].count * sizeof(uint32_t));
        count += b->events.items[i].count;
    }
    RFT_RESERVE(b->arena, b->nodes, count);
    RFT_RESERVE(b->arena, b->requests, count);
    rft_event_walk walk = rft_walk_in_time(b->arena, b->events);
    for (const rft_event *event; (event = rft_next_in_time(&walk));) {
        containers *own = &open[rft_event_device(trace, event)];
        uint32_t around = container_at(own, event->start_ps);
        if (event->is_outside || !b->context->ops[event->op].event_count)
            continue;
        if (event->activity == RFT_CONTAINING)
            RFT_PUSH(b->arena, *own,
                     (container){.end_ps = rft_event_end_ps(event),
                                 .purpose = rft_purpose_of_event(b, event)});
        else
            add_node(b, event, around, has_run);
    }
    for (size_t device = 0; device < trace->devices.count; device++)
        rft_sort(b->arena, b->by_end[device].items, b->by_end[device].count, sizeof(uint32_t),
                 ends_earlier, b->nodes.items);
}

/* Makes a node's start a point of its own, so that its work can be made to wait for more. */
static void split_start(rft_builder *b, rft_node *node) {
    node->first_task = rft_add_task(b, (rft_span){node->span.start_ps, node->span.start_ps},
                                    RFT_NONE, node->device);
    rft_add_link(b, node->first_task, node->last_task);
}

/* A done that had to wait shows how long its transfer took, which runs beside the ops between. */
static void add_flights(rft_builder *b) {
    const int64_t shortest_wait_ps = INT64_C(2) * 1000 * 1000;
    RFT_EACH (flight, b->trace->flights) {
        uint32_t start = rft_node_of(b, flight->start), done = rft_node_of(b, flight->done);
        if (start == RFT_NONE || done == RFT_NONE)
            continue;
        rft_node *waiter = &b->nodes.items[done];
        rft_span under_way = {b->nodes.items[start].span.end_ps, waiter->span.end_ps};
        if (rft_span_length_ps(waiter->span) < shortest_wait_ps ||
            under_way.start_ps > waiter->span.start_ps)
            continue;
        split_start(b, waiter);
        rft_replay_task *end = &b->part->tasks.items[waiter->last_task];
        uint32_t purpose = end->purpose;
        end->span.start_ps = end->span.end_ps;
        rft_add_link(b, rft_add_piece(b, b->nodes.items[start].last_task, under_way, purpose),
                     waiter->last_task);
    }
}

/* Ranks that ran a collective a different number of times in a step do not meet in it. */
static void add_meetings(rft_builder *b) {
    const rft_trace *trace = b->trace;
    const rft_collective **of_op = RFT_NEW(b->arena, const rft_collective *, trace->ops.count);
    RFT_VECTOR(uint64_t) own_series = {0};
    rft_map last_index = {0};
    RFT_EACH (node, b->nodes) {
        const rft_event *event = node->event;
        if (event->activity != RFT_COMMUNICATING || node->first_task != node->last_task)
            continue;
        if (!of_op[event->op])
            of_op[event->op] = rft_describe_collective(b->context, &trace->ops.items[event->op]);
        bool is_half = rft_op_is_half(&trace->ops.items[event->op]) &&
                       !rft_is_gpu(rft_event_vendor(trace, event));
        if (of_op[event->op]->is_one_way || is_half)
            continue;
        uint64_t series = rft_collective_series(trace, of_op[event->op], event);
        RFT_PUSH(b->arena, own_series, rft_hash_mix(series) + node->device);
        uint32_t index = ++*rft_map_slot(b->arena, &last_index, RFT_LAST(own_series));
        split_start(b, node);
        RFT_PUSH(b->part->arena, b->part->meetings,
                 (rft_meeting){.key = rft_hash_mix(series) + index,
                               .arrival = node->first_task,
                               .transfer = node->last_task,
                               .group_size = of_op[event->op]->group_size});
    }
    for (size_t i = 0; i < own_series.count; i++) {
        uint64_t *key = &b->part->meetings.items[i].key;
        *key = rft_hash_mix(*key) + rft_map_get(&last_index, own_series.items[i]);
    }
}

rft_replay_part *rft_replay_part_of(rft_arena *parent, const rft_context *context,
                                    const rft_replay_wishes *wishes) {
    const rft_trace *trace = context->trace;
    if (context->selection->words || context->selection->has_programs ||
        rft_span_length_ps(context->window) <= 0)
        return NULL;
    rft_arena *arena = rft_arena_new(parent);
    rft_replay_part *part = RFT_NEW(arena, rft_replay_part, 1);
    *part = (rft_replay_part){.arena = arena,
                              .host = rft_copy(arena, trace->host),
                              .window_ps = (double)rft_span_length_ps(context->window)};
    for (uint32_t device = 0; device < trace->devices.count; device++)
        RFT_PUSH(arena, part->devices, rft_copy(arena, rft_device_label(context, device)));
    rft_builder b = {.arena = rft_arena_new(arena),
                     .context = context,
                     .trace = trace,
                     .wishes = wishes,
                     .part = part};
    b.matches = RFT_NEW(b.arena, rft_matches, wishes->what_if->count);
    for (size_t i = 0; i < wishes->what_if->count; i++)
        if (!wishes->what_if->items[i].causes)
            b.matches[i] = rft_match_words(b.arena, trace, &wishes->what_if->items[i].word, 1);
    choose_span(&b);
    add_nodes(&b);
    add_flights(&b);
    add_meetings(&b);
    rft_link_devices(&b, rft_link_host(&b));
    rft_arena_free(b.arena);
    return part;
}
