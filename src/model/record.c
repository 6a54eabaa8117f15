#include "model/record.h"

rft_trace *rft_trace_new(rft_arena *parent) {
    rft_arena *arena = rft_arena_new(parent);
    rft_trace *trace = RFT_NEW(arena, rft_trace, 1);
    trace->arena = arena;
    trace->process = (rft_process){.rank = -1, .world_size = -1, .id = -1};
    return trace;
}

rft_trace *rft_trace_like(rft_arena *parent, const rft_trace *model) {
    rft_trace *trace = rft_trace_new(parent);
    rft_arena *arena = trace->arena;
    trace->process = model->process;
    trace->framework = model->framework;
    trace->sole_group_size = model->sole_group_size;
    RFT_EACH (name, model->kernel_names.all)
        rft_strings_add(arena, &trace->kernel_names, *name);
    RFT_EACH (category, model->kernel_categories)
        RFT_PUSH(arena, trace->kernel_categories, *category);
    RFT_EACH (device, model->devices)
        RFT_PUSH(arena, trace->devices, *device);
    RFT_EACH (track, model->tracks)
        RFT_PUSH(arena, trace->tracks, *track);
    RFT_EACH (name, model->host_names)
        RFT_PUSH(arena, trace->host_names, *name);
    RFT_EACH (signature, model->signatures)
        RFT_PUSH(arena, trace->signatures, *signature);
    RFT_EACH (collective, model->collectives)
        RFT_PUSH(arena, trace->collectives, *collective);
    return trace;
}

uint32_t rft_record_kernel(rft_trace *trace, rft_slice name) {
    uint32_t kernel = rft_strings_add(trace->arena, &trace->kernel_names, name);
    if (kernel == trace->kernel_categories.count)
        RFT_PUSH(trace->arena, trace->kernel_categories,
                 rft_category_of_kernel(trace->arena, &trace->kernel_patterns,
                                        rft_strings_at(&trace->kernel_names, kernel)));
    return kernel;
}

uint32_t rft_record_device(rft_trace *trace, bool is_cpu, int64_t ordinal) {
    uint32_t *index =
        rft_map_slot(trace->arena, &trace->device_by_key, (uint64_t)ordinal << 1 | is_cpu);
    if (*index == RFT_NONE) {
        *index = (uint32_t)trace->devices.count;
        RFT_PUSH(trace->arena, trace->devices,
                 (rft_trace_device){.ordinal = ordinal,
                                    .clues.vendor = is_cpu ? RFT_CPU : RFT_VENDOR_UNKNOWN});
    }
    return *index;
}

static rft_host_role role_of(rft_call_form form, rft_slice text) {
    if (form == RFT_STEP_ANNOTATION)
        return RFT_HOST_STEP;
    /* Only JAX's spelling of a frame is listed. */
    if (form == RFT_STACK || (form == RFT_FRAME && !rft_slice_starts(text, "$")))
        return RFT_HOST_NO_ROLE;
    return rft_host_role_of(text);
}

uint32_t rft_record_host_name(rft_trace *trace, rft_call_form form, rft_slice text) {
    uint32_t id = rft_strings_add(trace->arena, &trace->texts, text);
    uint32_t *index = rft_map_slot(trace->arena, &trace->host_name_by_key, rft_key_pair(form, id));
    if (*index == RFT_NONE) {
        *index = (uint32_t)trace->host_names.count;
        RFT_PUSH(trace->arena, trace->host_names,
                 (rft_host_name){.text = rft_strings_at(&trace->texts, id),
                                 .form = form,
                                 .role = role_of(form, text)});
    }
    return *index;
}

uint32_t rft_record_track(rft_trace *trace, uint32_t device, int64_t id, rft_slice name) {
    if (trace->tracks.count < (size_t)1 << RFT_TRACK_BITS)
        RFT_PUSH(trace->arena, trace->tracks,
                 (rft_track){.device = device, .id = id, .name = rft_trace_text(trace, name)});
    return (uint32_t)trace->tracks.count - 1;
}

uint32_t rft_record_detail(rft_trace *trace, const rft_detail *detail) {
    RFT_PUSH(trace->arena, trace->details, *detail);
    return (uint32_t)trace->details.count - 1;
}

void rft_record_thread(rft_trace *trace, rft_thread thread) {
    thread.first_call = (uint32_t)trace->calls.count;
    thread.call_count = 0;
    RFT_PUSH(trace->arena, trace->threads, thread);
}

/* Its direction is left to the event's name, which every version gives. */
rft_detail rft_detail_of_copy(rft_slice text) {
    rft_detail detail = rft_no_detail;
    for (rft_slice item, key; rft_split(&text, ' ', &item);)
        if (rft_split(&item, ':', &key) && rft_is_one_of(key, "size|num_bytes") &&
            (!rft_parse_integer(item, &detail.bytes) || detail.bytes < 0))
            detail.bytes = 0;
    return detail;
}

uint32_t rft_record_graph_node(rft_trace *trace, uint32_t detail, uint64_t id) {
    /* The graph's own number lies above the low 32 bits. */
    uint32_t *index =
        rft_map_slot(trace->arena, &trace->detail_by_node, rft_key_pair(detail, (uint32_t)id));
    if (*index == RFT_NONE) {
        rft_detail own = *rft_detail_at(trace, detail);
        own.graph_node = (uint32_t)id;
        *index = rft_record_detail(trace, &own);
    }
    return *index;
}
