/* The planes of TPU cores. */
#include "read/xplane/reader.h"

static void read_source(rft_trace *trace, rft_slice text, rft_position *source) {
    const char *colon = rft_find_last(text.at, ':', text.length);
    size_t length = colon ? (size_t)(colon - text.at) : 0;
    if (length &&
        rft_parse_integer((rft_slice){colon + 1, text.length - length - 1}, &source->line))
        source->file = rft_trace_text(trace, (rft_slice){text.at, length});
}

static rft_category category_named(const char *name) {
    static const struct {
        const char *part;
        rft_category category;
    } parts[] = {{"all-", RFT_COMMUNICATION},
                 {"reduce-scatter", RFT_COMMUNICATION},
                 {"collective", RFT_COMMUNICATION},
                 {"convolution", RFT_CONVOLUTION},
                 {"copy", RFT_COPY},
                 {"data formatting", RFT_COPY},
                 {"custom-call", RFT_CUSTOM_CALL},
                 {"reduce", RFT_REDUCTION},
                 {"loop fusion", RFT_ELEMENTWISE},
                 {"sort", RFT_SORT}};
    if (rft_is_one_of(rft_slice_of(name), "while|conditional|call"))
        return RFT_CONTROL_FLOW;
    for (size_t i = 0; i < RFT_COUNT(parts); i++)
        if (rft_contains(name, parts[i].part))
            return parts[i].category;
    return RFT_OTHER;
}

void rft_describe_tpu_op(rft_trace *trace, rft_op *op, rft_slice name_stack, rft_slice source,
                         rft_slice category) {
    name_stack.length -= name_stack.length && name_stack.at[name_stack.length - 1] == ':';
    if (name_stack.length)
        op->origin = rft_origin_of_name_stack(trace->arena, rft_trace_text(trace, name_stack));
    read_source(trace, source, &op->origin.source);
    if (category.length)
        op->opcode = rft_trace_text(trace, category);
    op->category = category_named(op->opcode);
}

static void describe_op(rft_trace *trace, const rft_stats *stats, rft_op *op) {
    rft_describe_tpu_op(trace, op, rft_stat_text(stats, RFT_STAT_FRAMEWORK_OP),
                        rft_stat_text(stats, RFT_STAT_SOURCE),
                        rft_stat_text(stats, RFT_STAT_HLO_CATEGORY));
    /* "flops" is rescaled to the nominal peak; "model_flops" is 0 where the two are equal. */
    op->recorded_flops = rft_stat_real(stats, RFT_STAT_MODEL_FLOPS);
    if (op->recorded_flops <= 0)
        op->recorded_flops = rft_stat_real(stats, RFT_STAT_FLOPS);
    op->recorded_bytes = rft_stat_real(stats, RFT_STAT_BYTES_ACCESSED);
    op->has_recorded_cost = op->recorded_flops >= 0 && op->recorded_bytes > 0;
}

/* An event's name is the instruction's whole text: "%copy.1 = f32[8] copy(...)". */
static rft_slice instruction_name(const rft_event_type *type) {
    rft_slice rest = type->name, name = rest;
    if (!rft_slice_starts(rest, "%"))
        return type->display_name.length ? type->display_name : name;
    rft_split(&rest, ' ', &name);
    return (rft_slice){name.at + 1, name.length - 1};
}

static void add_event(rft_xplane_reader *reader, const rft_line *line, uint32_t track,
                      const rft_plane_event *found) {
    rft_trace *trace = reader->trace;
    rft_event_type *type = found->type;
    if (type->meaning == RFT_NONE) {
        size_t known = trace->ops.count;
        type->kernel = rft_record_kernel(trace, instruction_name(type));
        type->meaning =
            rft_trace_op(trace, rft_xplane_program(reader, &found->stats), instruction_name(type));
        if (type->meaning >= known)
            describe_op(trace, &found->stats, &trace->ops.items[type->meaning]);
    }
    /* The times as aligned to the host drift, and can lose a short op altogether. */
    uint64_t offset_ps = rft_stat_bits(&found->stats, RFT_STAT_DEVICE_OFFSET);
    uint64_t duration_ps = rft_stat_bits(&found->stats, RFT_STAT_DEVICE_DURATION);
    bool has_device_clock = rft_has_stat(&found->stats, RFT_STAT_DEVICE_OFFSET) &&
                            rft_has_stat(&found->stats, RFT_STAT_DEVICE_DURATION) &&
                            offset_ps < RFT_LONGEST_PS && duration_ps < RFT_LONGEST_PS;
    int64_t start_ps = has_device_clock ? line->start_ps + (int64_t)offset_ps : found->start_ps;
    rft_record_event(trace, track, type->kernel, start_ps,
                     has_device_clock ? (int64_t)duration_ps : found->duration_ps)
        ->op = type->meaning;
}

static void add_events(rft_line *line, void *context) {
    rft_xplane_reader *reader = context;
    uint32_t track = (uint32_t)reader->trace->tracks.count - 1;
    RFT_EXPECT_GROWTH(&line->plane->filled[0], reader->trace->events);
    for (rft_plane_event found; rft_line_next(line, &found);)
        add_event(reader, line, track, &found);
}

/* Every other line repeats this one's time, or adds detail to it. */
static void read_line(rft_xplane_reader *reader, rft_plane *plane, uint32_t device,
                      const char *wanted, const char *track_name) {
    RFT_EACH (walk, plane->lines) {
        rft_line line = rft_line_open(plane, *walk);
        if (!rft_slice_is(line.name, wanted))
            continue;
        rft_record_track(reader->trace, device, line.id, rft_slice_of(track_name));
        rft_line_read(&line, add_events, reader);
    }
}

/* Ops name their program by its id alone. */
static void name_programs(rft_xplane_reader *reader, const rft_plane *plane) {
    RFT_EACH (type, plane->event_types) {
        rft_slice name;
        uint64_t id;
        if (type->meaning != RFT_NONE || !rft_split_program_name(type->name, &name, &id))
            continue;
        uint32_t program = rft_map_get(&reader->program_by_id, id);
        if (program != RFT_NONE)
            reader->trace->programs.items[program].name = rft_trace_text(reader->trace, name);
    }
}

void rft_read_tpu_plane(rft_xplane_reader *reader, rft_plane *plane, int64_t ordinal) {
    rft_trace *trace = reader->trace;
    uint32_t device = rft_record_device(trace, false, ordinal);
    trace->devices.items[device].clues = (rft_device_clues){
        .vendor = RFT_TPU,
        .name = rft_trace_text(trace, rft_stat_text(plane->stats, RFT_STAT_TPU_NAME)),
        .bf16_flops_per_s = 1e12 * rft_stat_real(plane->stats, RFT_STAT_PEAK_TERAFLOPS),
        .bytes_per_s = 1e9 * rft_stat_real(plane->stats, RFT_STAT_PEAK_GIGABYTES),
    };
    read_line(reader, plane, device, "XLA Ops", "XLA Ops");
    name_programs(reader, plane);
}

void rft_read_sparse_core_plane(rft_xplane_reader *reader, rft_plane *plane, int64_t ordinal,
                                const char *name) {
    uint32_t device = rft_record_device(reader->trace, false, ordinal);
    reader->trace->devices.items[device].clues.vendor = RFT_TPU;
    read_line(reader, plane, device, "Sparse Core Ops", name);
}
