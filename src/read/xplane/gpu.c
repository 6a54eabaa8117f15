/* The planes of NVIDIA and AMD GPUs. */
#include "read/xplane/reader.h"

static rft_device_clues read_clues(rft_trace *trace, const rft_plane *plane) {
    const rft_stats *stats = plane->stats;
    const char *maker = rft_trace_text(trace, rft_stat_text(stats, RFT_STAT_VENDOR));
    rft_vendor vendor = rft_contains_any_case(maker, "amd") ? RFT_AMD : RFT_VENDOR_UNKNOWN;
    return (rft_device_clues){
        .vendor = rft_contains_any_case(maker, "nvidia") ? RFT_NVIDIA : vendor,
        .name = rft_trace_text(trace, rft_stat_text(stats, RFT_STAT_GPU_NAME)),
        .major = (uint8_t)rft_stat_bits(stats, RFT_STAT_CAPABILITY_MAJOR),
        .minor = (uint8_t)rft_stat_bits(stats, RFT_STAT_CAPABILITY_MINOR),
        .units = rft_stat_real(stats, RFT_STAT_CORE_COUNT),
        .clock_hz = 1000 * rft_stat_real(stats, RFT_STAT_CLOCK_KHZ),
        .memory_bytes = rft_stat_real(stats, RFT_STAT_MEMORY_SIZE),
        .bytes_per_s = rft_stat_real(stats, RFT_STAT_BANDWIDTH),
    };
}

/* TensorFlow without XLA names its op "scope/name:Type". */
static uint32_t framework_op(rft_trace *trace, const rft_stats *stats) {
    rft_slice text = rft_stat_text(stats, RFT_STAT_FRAMEWORK_OP);
    if (!text.length)
        text = rft_stat_text(stats, RFT_STAT_OUTER_ANNOTATION);
    const char *colon = rft_find_last(text.at, ':', text.length);
    if (!colon || colon == text.at || colon == text.at + text.length - 1)
        return RFT_NONE;
    rft_slice name = {text.at, (size_t)(colon - text.at)};
    uint32_t index = rft_trace_op(trace, RFT_NONE, name);
    rft_op *op = &trace->ops.items[index];
    if (!op->opcode) {
        op->opcode = rft_trace_text(trace, (rft_slice){colon + 1, text.length - name.length - 1});
        op->origin = rft_origin_of_name_stack(trace->arena, op->name);
        op->origin.primitive = op->opcode;
    }
    return index;
}

static uint32_t op_of(rft_xplane_reader *reader, const rft_plane_event *found) {
    const rft_stats *stats = &found->stats;
    rft_trace *trace = reader->trace;
    size_t known = trace->ops.count;
    uint32_t op = rft_xplane_op(reader, found);
    if (op == RFT_NONE)
        return framework_op(trace, stats);
    /* It stands in for the HLO's, should that be missing. */
    if (op >= known && rft_has_stat(stats, RFT_STAT_NAME_STACK))
        trace->ops.items[op].origin = rft_origin_of_name_stack(
            trace->arena, rft_trace_text(trace, rft_stat_text(stats, RFT_STAT_NAME_STACK)));
    return op;
}

/* The plane's stats are pairs of a child's id and its parent's, and have no names. */
void rft_read_range_plane(rft_xplane_reader *reader, rft_wire_walk plane) {
    enum { PLANE_STATS = 6 };
    for (rft_field stat; rft_walk_next(&plane, &stat);) {
        if (stat.number != PLANE_STATS || !rft_walk_load(&plane, &stat))
            continue;
        uint64_t parent = rft_field_member(&stat, RFT_XSTAT_SIGNED).value |
                          rft_field_member(&stat, RFT_XSTAT_UNSIGNED).value;
        if (!parent)
            continue;
        *rft_id_slot(reader->scratch, &reader->parent_of_range,
                     rft_field_member(&stat, RFT_XSTAT_ID).value) =
            (uint32_t)reader->parent_ranges.count;
        RFT_PUSH(reader->scratch, reader->parent_ranges, parent);
    }
}

/* The outermost annotation around a launch is one execution of a program. */
static uint32_t run_of_range(rft_xplane_reader *reader, const rft_event *event, uint64_t range) {
    enum { DEEPEST = 64 };
    rft_trace *trace = reader->trace;
    uint32_t program = trace->ops.items[event->op].program, parent;
    int depth = 0;
    for (; depth < DEEPEST && (parent = rft_id_get(&reader->parent_of_range, range)) != RFT_NONE;
         depth++)
        range = reader->parent_ranges.items[parent];
    if (!depth || program == RFT_NONE)
        return RFT_NONE;
    uint32_t device = rft_event_device(trace, event);
    uint32_t *run = rft_map_slot(reader->scratch, &reader->run_by_range,
                                 rft_hash_mix(range) ^ rft_key_pair(device, program));
    if (*run == RFT_NONE) {
        *run = (uint32_t)trace->runs.count;
        RFT_PUSH(trace->arena, trace->runs,
                 (rft_program_run){.program = program, .device = device});
    }
    return *run;
}

static uint32_t detail_of_copy(rft_xplane_reader *reader, rft_slice text) {
    uint32_t index = rft_strings_add(reader->scratch, &reader->copy_texts, text);
    if (index == reader->copy_details.count) {
        rft_detail detail = rft_detail_of_copy(text);
        RFT_PUSH(reader->scratch, reader->copy_details, rft_record_detail(reader->trace, &detail));
    }
    return reader->copy_details.items[index];
}

/* What all events with the same type and the same telling stats have in common. */
typedef struct {
    uint32_t kernel, op, detail;
    rft_activity activity;
    bool has_range;
} event_kind;

static const rft_stat telling_stats[] = {
    RFT_STAT_HLO_OP,           RFT_STAT_HLO_MODULE,     RFT_STAT_PROGRAM_ID, RFT_STAT_FRAMEWORK_OP,
    RFT_STAT_OUTER_ANNOTATION, RFT_STAT_MEMCPY_DETAILS, RFT_STAT_GRAPH_NODE, RFT_STAT_GRAPH_ID};

typedef struct {
    rft_xplane_reader *reader;
    rft_arena *arena;
    uint32_t track;
    RFT_VECTOR(event_kind) kinds;
    rft_map kind_by_hash;
} gpu_reader;

static event_kind work_out_kind(rft_xplane_reader *reader, const rft_plane_event *found) {
    rft_trace *trace = reader->trace;
    const rft_stats *stats = &found->stats;
    event_kind kind = {.kernel = rft_type_kernel(trace, found->type), .detail = RFT_NONE};
    kind.op = op_of(reader, found);
    kind.activity = rft_activity_of_kernel(trace, kind.kernel);
    if (rft_has_stat(stats, RFT_STAT_MEMCPY_DETAILS)) {
        kind.activity = RFT_COPYING;
        kind.detail = detail_of_copy(reader, rft_stat_text(stats, RFT_STAT_MEMCPY_DETAILS));
    }
    if (rft_stat_bits(stats, RFT_STAT_GRAPH_NODE))
        kind.detail =
            rft_record_graph_node(trace, kind.detail, rft_stat_bits(stats, RFT_STAT_GRAPH_NODE));
    /* A graph's kernels may bear the range in which it was built, on every replay. */
    kind.has_range = reader->parent_ranges.count && kind.op != RFT_NONE &&
                     !rft_stat_bits(stats, RFT_STAT_GRAPH_ID);
    return kind;
}

static event_kind kind_of(gpu_reader *gpu, const rft_plane_event *found) {
    enum { MOST_REMEMBERED = 1 << 17 };
    uint32_t known =
        found->scanned ? rft_map_get(&gpu->kind_by_hash, found->scanned->kind) : RFT_NONE;
    if (known != RFT_NONE)
        return gpu->kinds.items[known];
    event_kind kind = work_out_kind(gpu->reader, found);
    if (found->scanned && gpu->kinds.count < MOST_REMEMBERED) {
        *rft_map_slot(gpu->arena, &gpu->kind_by_hash, found->scanned->kind) =
            (uint32_t)gpu->kinds.count;
        RFT_PUSH(gpu->arena, gpu->kinds, kind);
    }
    return kind;
}

static void add_events(rft_line *line, void *context) {
    gpu_reader *gpu = context;
    rft_trace *trace = gpu->reader->trace;
    RFT_EXPECT_GROWTH(&line->plane->filled[0], trace->events);
    for (rft_plane_event found; rft_line_next(line, &found);) {
        event_kind kind = kind_of(gpu, &found);
        rft_event *event =
            rft_record_event(trace, gpu->track, kind.kernel, found.start_ps, found.duration_ps);
        event->op = kind.op;
        event->detail = kind.detail;
        event->activity = kind.activity;
        if (rft_has_stat(&found.stats, RFT_STAT_CORRELATION_ID))
            event->launch = rft_correlated_call(
                trace, rft_scanned_stat(&found, RFT_STAT_CORRELATION_ID, RFT_NUMBER_CORRELATION));
        if (kind.has_range && rft_has_stat(&found.stats, RFT_STAT_SCOPE_RANGE))
            event->run = run_of_range(
                gpu->reader, event,
                rft_scanned_stat(&found, RFT_STAT_SCOPE_RANGE, RFT_NUMBER_SCOPE_RANGE));
    }
}

void rft_read_gpu_plane(rft_xplane_reader *reader, rft_plane *plane, int64_t ordinal) {
    rft_trace *trace = reader->trace;
    uint32_t device = rft_record_device(trace, false, ordinal);
    trace->devices.items[device].clues = read_clues(trace, plane);
    gpu_reader gpu = {reader, plane->arena};
    for (size_t i = 0; i < RFT_COUNT(telling_stats); i++)
        plane->telling_stats |= UINT64_C(1) << telling_stats[i];
    RFT_EACH (walk, plane->lines) {
        rft_line line = rft_line_open(plane, *walk);
        /* Every other line is derived from these, and would count the same time again. */
        if (!rft_slice_starts(line.name, "Stream #"))
            continue;
        gpu.track = rft_record_track(trace, device, line.id, line.name);
        rft_line_read(&line, add_events, &gpu);
    }
}
