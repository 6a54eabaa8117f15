#include "analysis/replay/builder.h"

#include <math.h>

#include "analysis/trace/op_names.h"

uint32_t *rft_node_slot(const rft_builder *b, const rft_event *event) {
    for (size_t i = 0; i < b->events.count; i++) {
        const rft_events *own = &b->events.items[i];
        if (event >= own->items && event < own->items + own->count)
            return &b->node_of_event[i][event - own->items];
    }
    return NULL;
}

uint32_t rft_node_of(const rft_builder *b, uint32_t event) {
    const uint32_t *slot =
        event == RFT_NONE ? NULL : rft_node_slot(b, &b->trace->events.items[event]);
    return slot ? *slot : RFT_NONE;
}

uint32_t rft_last_ended(const rft_builder *b, uint32_t device, int64_t time_ps) {
    const rft_indices *ended = &b->by_end[device];
    size_t low = 0, high = ended->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (b->nodes.items[ended->items[middle]].span.end_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? ended->items[low - 1] : RFT_NONE;
}

uint32_t rft_add_task(rft_builder *b, rft_span span, uint32_t purpose, uint32_t device) {
    RFT_PUSH(b->part->arena, b->part->tasks,
             (rft_replay_task){.span = span, .purpose = purpose, .device = device});
    return (uint32_t)b->part->tasks.count - 1;
}

rft_replay_link *rft_add_link(rft_builder *b, uint32_t before, uint32_t after) {
    RFT_PUSH(b->part->arena, b->part->links,
             (rft_replay_link){.before = before, .after = after, .purpose = RFT_NONE});
    return &RFT_LAST(b->part->links);
}

uint32_t rft_add_piece(rft_builder *b, uint32_t last, rft_span span, uint32_t purpose) {
    int64_t opening_ps = b->part->span.start_ps;
    /* What the host did before the window is over, and no change makes it shorter. */
    if (span.start_ps < opening_ps && purpose != RFT_NONE) {
        last = rft_add_piece(b, last, rft_span_within(span, (rft_span){span.start_ps, opening_ps}),
                             RFT_NONE);
        span.start_ps = opening_ps;
    }
    if (rft_span_length_ps(span) <= 0)
        return last;
    uint32_t piece = rft_add_task(b, span, purpose, b->part->tasks.items[last].device);
    rft_add_link(b, last, piece);
    return piece;
}

static uint32_t add_purpose(rft_builder *b, rft_purpose purpose, rft_position source) {
    rft_arena *arena = b->part->arena;
    purpose.name = rft_copy(arena, purpose.name);
    purpose.label = rft_copy(arena, purpose.label);
    purpose.source = rft_position_text(arena, source);
    RFT_PUSH(arena, b->part->purposes, purpose);
    return (uint32_t)b->part->purposes.count - 1;
}

/* The op is taken to reach the same share of either roof. NaN if one is unknown. */
static double factor_of_device(const rft_builder *b, const rft_op_total *total) {
    double own_s = rft_roof_of(b->wishes->recorded_on, &total->cost).time_s;
    return own_s > 0 ? total->roof.time_s / own_s : NAN;
}

uint32_t rft_purpose_of_event(rft_builder *b, const rft_event *event) {
    static const rft_path_kind kinds[] = {[RFT_COMPUTING] = RFT_PATH_COMPUTE,
                                          [RFT_COMMUNICATING] = RFT_PATH_COMMUNICATION,
                                          [RFT_COPYING] = RFT_PATH_COPY,
                                          [RFT_CONTAINING] = RFT_PATH_COMPUTE};
    const rft_op_total *total = &b->context->ops[event->op];
    double scaled = b->wishes->recorded_on ? factor_of_device(b, total) : 1;
    b->part->event_ps += (double)event->time_ps;
    if (isnan(scaled))
        b->part->unscaled_ps += (double)event->time_ps;
    uint64_t key = rft_hash_mix(rft_key_pair(event->op, event->site)) + event->activity;
    uint32_t *known = rft_map_slot(b->arena, &b->purpose_by_key, key);
    if (*known != RFT_NONE)
        return *known;
    const rft_op *op = &b->trace->ops.items[event->op];
    rft_purpose purpose = {.kind = kinds[event->activity],
                           .name = op->name,
                           .label = rft_op_label(b->arena, op, total),
                           .op_key = rft_op_key(b->arena, b->trace, op),
                           .factor = isnan(scaled) ? 1 : scaled};
    for (size_t i = 0; i < b->wishes->what_if->count; i++)
        if (b->matches[i].ops && rft_event_matches(&b->matches[i], event)) {
            purpose.factor *= b->wishes->what_if->items[i].factor;
            b->part->matched_words |= UINT64_C(1) << i;
        }
    return *known = add_purpose(b, purpose, op->origin.source);
}

static double factor_of_cause(rft_builder *b, rft_wait_cause cause) {
    double factor = 1;
    for (size_t i = 0; i < b->wishes->what_if->count; i++)
        if (b->wishes->what_if->items[i].causes & 1U << cause)
            factor *= b->wishes->what_if->items[i].factor;
    return factor;
}

uint32_t rft_purpose_of_wait(rft_builder *b, rft_wait_cause cause, rft_culprit blamed,
                             uint32_t next) {
    bool is_launch = cause == RFT_WAIT_LAUNCH || cause == RFT_WAIT_QUEUED;
    uint32_t op =
        cause == RFT_WAIT_LAUNCH && next != RFT_NONE ? b->nodes.items[next].event->op : RFT_NONE;
    if (is_launch || cause == RFT_WAIT_OUTSIDE_STEPS)
        blamed = (rft_culprit){0};
    uint64_t key = rft_hash_mix(rft_hash_mix(rft_key_pair(cause, op)) + rft_culprit_hash(blamed));
    uint32_t *known = rft_map_slot(b->arena, &b->purpose_by_key, key);
    if (*known != RFT_NONE)
        return *known;
    rft_purpose purpose = {.kind = is_launch ? RFT_PATH_LAUNCH : RFT_PATH_HOST,
                           .cause = cause,
                           .name = rft_culprit_name(b->arena, cause, blamed),
                           .factor = factor_of_cause(b, cause)};
    rft_position source = rft_culprit_source(cause, blamed);
    if (op != RFT_NONE) {
        purpose.name = b->trace->ops.items[op].name;
        purpose.label = rft_op_label(b->arena, &b->trace->ops.items[op], &b->context->ops[op]);
        source = b->trace->ops.items[op].origin.source;
    }
    return *known = add_purpose(b, purpose, source);
}

rft_stretch rft_next_stretch(const rft_builder *b, rft_span *rest) {
    const rft_host_time *host = &b->context->host;
    size_t index = rft_host_segment_after(host, rest->start_ps);
    const rft_host_segment *next =
        index < host->segments.count ? &host->segments.items[index] : NULL;
    rft_stretch stretch = {.span = *rest};
    if (next && next->span.start_ps <= rest->start_ps)
        stretch = (rft_stretch){.span = rft_span_within(next->span, *rest), .segment = next};
    else if (next && next->span.start_ps < rest->end_ps)
        stretch.span.end_ps = next->span.start_ps;
    rest->start_ps = stretch.span.end_ps;
    return stretch;
}

uint32_t rft_purpose_of_stretch(rft_builder *b, rft_stretch stretch, uint32_t next) {
    const rft_host_time *host = &b->context->host;
    rft_wait_cause cause = RFT_WAIT_LAUNCH;
    rft_culprit blamed = {0};
    if (stretch.segment) {
        cause = rft_cause_of(stretch.segment);
        blamed = (rft_culprit){.call = stretch.segment->call, .frame = stretch.segment->frame};
    } else if (rft_span_length_ps(stretch.span) >= RFT_LONG_SILENCE_PS) {
        cause = RFT_WAIT_HOST;
        blamed.frame = rft_host_frame_around(host, stretch.span);
    }
    if (host->is_harness && !rft_is_compile(cause) && cause != RFT_WAIT_CALLBACK &&
        (next == RFT_NONE || b->nodes.items[next].opens_run))
        cause = RFT_WAIT_OUTSIDE_STEPS;
    return rft_purpose_of_wait(b, cause, blamed, next);
}
