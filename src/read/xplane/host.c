/* The host's plane: steps, launches, memory events and the spans that explain a device's waits. */
#include "read/xplane/cpu.h"

/* What a name means: one of these, or POOL plus an rft_pool_signal. */
enum { NOTHING, CALL, CALL_IF_LONG, MEMORY, POOL };

static uint32_t meaning_of(rft_slice name) {
    if (rft_slice_starts(name, "end: "))
        return POOL + RFT_POOL_MARKER;
    if (rft_slice_is(name, "ThreadpoolListener::Record"))
        return POOL + RFT_POOL_RECORD;
    if (rft_slice_is(name, "ThreadpoolListener::StartRegion"))
        return POOL + RFT_POOL_START;
    if (rft_slice_is(name, "ThunkExecutor::Execute (wait for completion)"))
        return POOL + RFT_POOL_RUN_WAIT;
    if (rft_slice_is(name, "ThreadpoolListener::StopRegion") ||
        rft_slice_starts(name, "ThunkExecutor::Execute"))
        return POOL + RFT_POOL_STOP;
    if (rft_is_one_of(name, "MemoryAllocation|MemoryDeallocation"))
        return MEMORY;
    rft_host_role role = rft_host_role_of(name);
    if (role == RFT_HOST_NO_ROLE)
        return rft_slice_starts(name, "$") ? CALL_IF_LONG : NOTHING;
    return role == RFT_HOST_LIBRARY || role == RFT_HOST_WRAPPER ? CALL_IF_LONG : CALL;
}

static void add_memory_event(rft_trace *trace, const rft_plane *plane,
                             const rft_plane_event *found) {
    const rft_stats *stats = &found->stats;
    rft_slice allocator = rft_stat_text(stats, RFT_STAT_ALLOCATOR);
    if (!rft_has_stat(stats, RFT_STAT_BYTES_ALLOCATED))
        return;
    if (!allocator.length)
        allocator = rft_slice_of(
            rft_format(plane->arena, "TPU_%llu",
                       (unsigned long long)rft_stat_bits(stats, RFT_STAT_INDEX_ON_HOST)));
    RFT_PUSH(trace->arena, trace->memory_events,
             (rft_memory_event){found->start_ps, rft_trace_text(trace, allocator),
                                (int64_t)rft_stat_bits(stats, RFT_STAT_BYTES_ALLOCATED),
                                (int64_t)rft_stat_bits(stats, RFT_STAT_BYTES_RESERVED)});
}

static inline uint32_t add_call(rft_trace *trace, const rft_plane_event *found,
                                rft_call_form form) {
    rft_event_type *type = found->type;
    if (type->host_name == RFT_NONE || trace->host_names.items[type->host_name].form != form)
        type->host_name = rft_record_host_name(trace, form, type->name);
    return rft_record_call(trace, (rft_host_call){.start_ps = found->start_ps,
                                                  .duration_ps = found->duration_ps,
                                                  .name = type->host_name,
                                                  .detail = RFT_NONE});
}

static void add_step(rft_trace *trace, const rft_plane_event *found) {
    rft_detail detail = rft_no_detail;
    detail.step_number = (int64_t)rft_stat_bits(&found->stats, RFT_STAT_STEP_NUMBER);
    uint32_t call = add_call(trace, found, RFT_STEP_ANNOTATION);
    trace->calls.items[call].detail = rft_record_detail(trace, &detail);
}

/* Most of a host's events explain nothing, and would take more memory than the devices' own. */
static void add_other_event(rft_trace *trace, rft_cpu_reader *cpu, const rft_plane *plane,
                            const rft_plane_event *found) {
    rft_event_type *type = found->type;
    if (type->meaning == RFT_NONE)
        type->meaning = meaning_of(type->name);
    if (type->meaning >= POOL)
        rft_cpu_add_signal(cpu, (rft_pool_signal)(type->meaning - POOL), found);
    else if (type->meaning == MEMORY)
        add_memory_event(trace, plane, found);
    else if (type->meaning == CALL ||
             (type->meaning == CALL_IF_LONG && found->duration_ps >= RFT_SHORTEST_NOTABLE_PS))
        add_call(trace, found, rft_slice_starts(type->name, "$") ? RFT_FRAME : RFT_ANNOTATION);
}

typedef struct {
    rft_trace *trace;
    rft_cpu_reader *cpu;
} host_reader;

static void add_events(rft_line *line, void *context) {
    rft_trace *trace = ((const host_reader *)context)->trace;
    rft_cpu_reader *cpu = ((const host_reader *)context)->cpu;
    RFT_EXPECT_GROWTH(&line->plane->filled[0], trace->events);
    RFT_EXPECT_GROWTH(&line->plane->filled[1], trace->calls);
    for (rft_plane_event found; rft_line_next(line, &found);) {
        const rft_stats *stats = &found.stats;
        /* On AMD a launch has an hlo_op too, and is no op. */
        if (rft_has_stat(stats, RFT_STAT_CORRELATION_ID))
            rft_record_correlation(
                trace, rft_scanned_stat(&found, RFT_STAT_CORRELATION_ID, RFT_NUMBER_CORRELATION),
                add_call(trace, &found, RFT_RUNTIME_CALL));
        else if (rft_has_stat(stats, RFT_STAT_HLO_OP))
            rft_cpu_add_op(cpu, &found);
        else if (rft_has_stat(stats, RFT_STAT_STEP_NUMBER) && rft_has_stat(stats, RFT_STAT_IS_ROOT))
            add_step(trace, &found);
        else
            add_other_event(trace, cpu, line->plane, &found);
    }
}

void rft_read_host_plane(rft_xplane_reader *reader, rft_plane *plane) {
    rft_trace *trace = reader->trace;
    host_reader host = {trace, rft_cpu_begin(reader, plane)};
    RFT_EACH (walk, plane->lines) {
        rft_line line = rft_line_open(plane, *walk);
        rft_record_thread(trace,
                          (rft_thread){.name = rft_trace_text(trace, line.name), .id = line.id});
        rft_cpu_begin_line(host.cpu, &line);
        rft_line_read(&line, add_events, &host);
    }
    rft_cpu_finish(host.cpu);
}
