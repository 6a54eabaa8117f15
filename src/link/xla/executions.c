/* Nothing in a trace says which kernels belong to one execution of an op. A stretch of one op's
 * events on one track is cut where its sequence of kernel names starts over. */
#include "base/id_index.h"
#include "link/xla/xla.h"

typedef RFT_VECTOR(uint32_t) indices;

/* What is known of one op on one device. */
typedef struct {
    uint32_t leader;                  /* the first kernel that it ever ran */
    uint32_t last_kernel, last_track; /* of its latest stretch */
} history;

typedef struct {
    const rft_trace *trace;
    rft_events events; /* of one strand */
    rft_arena *arena;
    indices *stretches;     /* the open one of each track */
    uint32_t *open_history; /* of the op of that stretch */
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

static void close_stretch(marker *m, indices *stretch) {
    if (!stretch->count)
        return;
    rft_event *events = m->events.items, *first = &events[stretch->items[0]];
    history *past = &m->histories.items[m->open_history[first->track]];
    uint32_t leader = past->leader, last_kernel = kernel_at(m, stretch, stretch->count - 1);
    /* One that ends as the one before it did is an execution, even if its first kernel was lost. */
    bool ends_alike = past->last_kernel == last_kernel && past->last_track == first->track;
    *past = (history){leader, last_kernel, first->track};
    first->starts_execution = first->kernel == leader || ends_alike;
    if (stretch->count == 1) {
        stretch->count = 0;
        return;
    }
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

static bool is_on_gpu(const rft_trace *trace, size_t track) {
    return rft_is_gpu(trace->devices.items[trace->tracks.items[track].device].clues.vendor);
}

static void mark_gpu_executions(rft_strand *strand, void *context) {
    const rft_trace *trace = context;
    rft_arena *arena = strand->arena;
    marker m = {.trace = trace,
                .events = strand->events,
                .arena = arena,
                .stretches = RFT_NEW(arena, indices, trace->tracks.count),
                .open_history = RFT_NEW(arena, uint32_t, trace->tracks.count)};
    bool *is_gpu_track = RFT_NEW(arena, bool, trace->tracks.count);
    for (size_t track = 0; track < trace->tracks.count; track++)
        is_gpu_track[track] = is_on_gpu(trace, track);
    RFT_EACH_TO_CHANGE (event, m.events) {
        indices *stretch = &m.stretches[event->track];
        event->starts_execution = !is_gpu_track[event->track];
        if (event->op == RFT_NONE || !is_gpu_track[event->track])
            continue;
        if (stretch->count && m.events.items[stretch->items[0]].op != event->op)
            close_stretch(&m, stretch);
        if (!stretch->count)
            m.open_history[event->track] = history_of(&m, event);
        RFT_PUSH(arena, *stretch, (uint32_t)(event - m.events.items));
    }
    for (size_t track = 0; track < trace->tracks.count; track++)
        close_stretch(&m, &m.stretches[track]);
}

/* An operand needs a copy unless it is a temporary that dies here. */
static size_t expected_sort_events(const rft_instruction *sort) {
    size_t events = 1;
    RFT_EACH (operand, sort->operands) {
        const rft_instruction *value = *operand;
        while (value->opcode == RFT_OP_BITCAST && value->users.count == 1 && value->operands.count)
            value = rft_operand(value, 0);
        events += value->users.count > 1 || rft_opcode_is_free(value->opcode);
    }
    return events;
}

/* The CPU copies a sort's operands and then sorts them in place, all under the sort's name. Any
 * other op of the same computation shows how often it ran; failing that, the graph does. */
static void merge_sort_copies(rft_trace *trace, rft_arena *arena) {
    bool has_sort = false;
    RFT_EACH (op, trace->ops)
        has_sort |= op->instruction && op->instruction->opcode == RFT_OP_SORT;
    if (!has_sort)
        return;
    size_t *events = RFT_NEW(arena, size_t, trace->ops.count),
           *per_execution = RFT_NEW(arena, size_t, trace->ops.count);
    rft_map sibling = {0}, seen = {0};
    RFT_EACH (event, trace->events)
        if (event->op != RFT_NONE &&
            trace->devices.items[rft_event_device(trace, event)].clues.vendor == RFT_CPU)
            events[event->op]++;
    for (uint32_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (events[i] && op->instruction && op->instruction->opcode != RFT_OP_SORT)
            *rft_map_slot(arena, &sibling,
                          rft_key_pair(op->program, op->instruction->parent->index)) = i;
    }
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (!events[i] || !op->instruction || op->instruction->opcode != RFT_OP_SORT)
            continue;
        uint32_t other =
            rft_map_get(&sibling, rft_key_pair(op->program, op->instruction->parent->index));
        per_execution[i] = other != RFT_NONE && events[i] % events[other] == 0
                               ? events[i] / events[other]
                               : expected_sort_events(op->instruction);
    }
    RFT_EACH (event, trace->events) {
        if (event->op == RFT_NONE || per_execution[event->op] < 2)
            continue;
        /* A new slot holds RFT_NONE, which steps to 0. */
        uint32_t *count =
            rft_map_slot(arena, &seen, rft_key_pair(rft_event_device(trace, event), event->op));
        event->starts_execution = ++*count % per_execution[event->op] == 0;
    }
}

void rft_mark_executions(rft_trace *trace) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    bool has_gpu = false;
    for (size_t track = 0; track < trace->tracks.count; track++)
        has_gpu |= is_on_gpu(trace, track);
    if (has_gpu)
        rft_each_strand(scratch, trace, trace->strands, mark_gpu_executions, NULL, trace);
    else
        merge_sort_copies(trace, scratch);
    rft_arena_free(scratch);
}
