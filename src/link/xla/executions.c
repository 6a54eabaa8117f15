/* Nothing in a trace says which kernels belong to one execution of an op. A stretch of one op's
 * events on one track is cut where its sequence of kernel names starts over. */
#include "link/xla/executions.h"

typedef RFT_VECTOR(uint32_t) indices;

/* What is known of one op on one device. */
typedef struct {
    uint32_t leader;                  /* the first kernel that it ever ran */
    uint32_t last_kernel, last_track; /* of its latest stretch */
} history;

typedef struct {
    indices stretch;      /* the open one */
    uint32_t op, history; /* of that */
    bool is_on_gpu;
} track_state;

typedef struct rft_marker {
    const rft_trace *trace;
    rft_events events; /* of one strand */
    rft_arena *arena;
    track_state *tracks;
    rft_map
        sole_op; /* by track and program; SEVERAL if there is more than one. Made on first use */
    RFT_VECTOR(history) histories;
    rft_id_index history_index; /* by device and op */
    indices borders;
} marker;

enum { SEVERAL = RFT_NONE - 1 };

static uint32_t kernel_at(const marker *m, const indices *stretch, size_t i) {
    return m->events.items[stretch->items[i]].kernel;
}

/* The shortest period of the names, by the border array of Knuth, Morris and Pratt. */
static size_t period_of(marker *m, const indices *stretch) {
    m->borders.count = 0;
    RFT_PUSH(m->arena, m->borders, 0);
    for (size_t i = 1; i < stretch->count; i++) {
        uint32_t border = m->borders.items[i - 1];
        while (border && kernel_at(m, stretch, border) != kernel_at(m, stretch, i))
            border = m->borders.items[border - 1];
        RFT_PUSH(m->arena, m->borders,
                 border + (kernel_at(m, stretch, border) == kernel_at(m, stretch, i)));
    }
    size_t period = stretch->count - RFT_LAST(m->borders);
    return 2 * period <= stretch->count ? period : stretch->count;
}

static bool has_several_ops(marker *m, uint32_t track, uint32_t program) {
    const rft_trace *trace = m->trace;
    for (size_t i = m->sole_op.count ? m->events.count : 0; i < m->events.count; i++) {
        const rft_event *event = &m->events.items[i];
        if (event->op == RFT_NONE)
            continue;
        uint32_t *sole = rft_map_slot(
            m->arena, &m->sole_op, rft_key_pair(event->track, trace->ops.items[event->op].program));
        *sole = *sole == RFT_NONE || *sole == event->op ? event->op : SEVERAL;
    }
    return rft_map_get(&m->sole_op, rft_key_pair(track, program)) == SEVERAL;
}

/* A library call outside any loop, among other ops, cannot run twice in a row. */
static bool runs_once_at_a_time(marker *m, const rft_event *event) {
    const rft_op *op = &m->trace->ops.items[event->op];
    return op->instruction && op->instruction->opcode != RFT_OP_FUSION &&
           op->instruction->parent == m->trace->programs.items[op->program].module->entry &&
           op->category != RFT_COMMUNICATION && op->category != RFT_COPY &&
           has_several_ops(m, event->track, op->program);
}

static void cut_stretch(marker *m, const indices *stretch, uint32_t leader) {
    rft_event *events = m->events.items, *first = &events[stretch->items[0]];
    size_t period = runs_once_at_a_time(m, first) ? stretch->count : period_of(m, stretch);
    size_t leaders = 0;
    for (size_t i = 0; i < stretch->count; i++)
        leaders += kernel_at(m, stretch, i) == leader;
    /* Dropped events break the period; the first kernel's return still shows most executions. */
    bool is_irregular = period == stretch->count && leaders > 3 && !runs_once_at_a_time(m, first);
    /* Any other with no leader is the part of an execution that ran on another stream. */
    for (size_t i = 0; leaders && i < stretch->count; i++)
        events[stretch->items[i]].starts_execution =
            is_irregular ? kernel_at(m, stretch, i) == leader : i % period == 0;
}

static inline void close_stretch(marker *m, track_state *track) {
    indices *stretch = &track->stretch;
    if (!stretch->count)
        return;
    rft_event *first = &m->events.items[stretch->items[0]];
    history *past = &m->histories.items[track->history];
    uint32_t last_kernel = kernel_at(m, stretch, stretch->count - 1);
    /* One that ends as the one before it did is an execution, even if its first kernel was lost. */
    bool ends_alike = past->last_kernel == last_kernel && past->last_track == first->track;
    past->last_kernel = last_kernel;
    past->last_track = first->track;
    first->starts_execution = first->kernel == past->leader || ends_alike;
    if (stretch->count > 1)
        cut_stretch(m, stretch, past->leader);
    stretch->count = 0;
}

static uint32_t history_of(marker *m, const rft_event *event) {
    uint32_t *index = rft_id_slot(m->arena, &m->history_index, rft_op_on_device(m->trace, event));
    if (*index == RFT_NONE) {
        *index = (uint32_t)m->histories.count;
        RFT_PUSH(m->arena, m->histories, (history){event->kernel, RFT_NONE, RFT_NONE});
    }
    return *index;
}

rft_marker *rft_marker_new(const rft_trace *trace, const rft_strand *strand) {
    marker m = {trace, strand->events, strand->arena,
                RFT_NEW(strand->arena, track_state, trace->tracks.count)};
    for (size_t i = 0; i < trace->tracks.count; i++)
        m.tracks[i].is_on_gpu =
            rft_is_gpu(trace->devices.items[trace->tracks.items[i].device].clues.vendor);
    return RFT_KEEP(strand->arena, m);
}

void rft_mark_event(rft_marker *m, rft_event *event) {
    track_state *track = &m->tracks[event->track];
    event->starts_execution = !track->is_on_gpu;
    if (event->op == RFT_NONE || !track->is_on_gpu)
        return;
    if (track->op != event->op)
        close_stretch(m, track);
    if (!track->stretch.count) {
        track->op = event->op;
        track->history = history_of(m, event);
    }
    RFT_PUSH(m->arena, track->stretch, (uint32_t)(event - m->events.items));
}

void rft_marker_finish(rft_marker *m) {
    for (size_t i = 0; i < m->trace->tracks.count; i++)
        close_stretch(m, &m->tracks[i]);
}
