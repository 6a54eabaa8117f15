/* Picks the host's calls that bear on why a device waits, and settles what each one means. */
#include "base/sort.h"
#include "base/threads.h"
#include "link/stages.h"

/* A launch takes microseconds. One that takes this long loads code, or is held up in the driver. */
static const int64_t shortest_stall_ps = INT64_C(5) * 1000 * 1000 * 1000;
/* JAX moves scalars and steps through generators of its own, in far less time than this. */
static const int64_t shortest_input_ps = INT64_C(100) * 1000 * 1000;
/* A smaller copy is over at once, so a host that waits in it waits for the work before it. */
static const int64_t least_input_bytes = INT64_C(64) * 1024;

typedef struct {
    rft_trace *trace;
    rft_map copy_by_launch;
    /* Of the thread at hand. */
    RFT_VECTOR(rft_host_span) spans;
    int64_t open_until_ps[RFT_HOST_ROLE_COUNT];
} picker;

static rft_host_role role_if_stalled(const rft_host_call *call) {
    return call->duration_ps >= shortest_stall_ps ? RFT_HOST_STALL : RFT_HOST_NO_ROLE;
}

static rft_host_role role_of_copy(const picker *p, uint32_t index) {
    const rft_trace *trace = p->trace;
    const rft_host_call *call = &trace->calls.items[index];
    rft_detail copy = *rft_detail_at(trace, call->detail);
    uint32_t launched = rft_map_get(&p->copy_by_launch, index);
    if (launched != RFT_NONE) {
        const rft_event *event = &trace->events.items[launched];
        rft_copy_direction direction = rft_direction_of(rft_kernel_name(trace, event));
        copy.direction = direction ? direction : copy.direction;
        copy.bytes = copy.bytes ? copy.bytes : rft_detail_at(trace, event->detail)->bytes;
    }
    if (copy.direction == RFT_TO_HOST || (copy.bytes && copy.bytes < least_input_bytes))
        return RFT_HOST_SYNC;
    if (copy.direction == RFT_ON_DEVICE || copy.direction == RFT_BETWEEN_DEVICES)
        return role_if_stalled(call);
    return RFT_HOST_TRANSFER;
}

/* JAX's frames have no folder, so those inside one of its own are taken to be its own too. */
static void enter_library(picker *p, const rft_host_call *call) {
    if (rft_call_end_ps(call) > p->open_until_ps[RFT_HOST_LIBRARY])
        p->open_until_ps[RFT_HOST_LIBRARY] = rft_call_end_ps(call);
}

static rft_host_role role_of_long_call(picker *p, const rft_host_call *call,
                                       const rft_host_name *name) {
    if (name->form == RFT_RUNTIME_CALL)
        return role_if_stalled(call);
    if (name->role == RFT_HOST_WRAPPER)
        return RFT_HOST_NO_ROLE;
    if (name->role == RFT_HOST_LIBRARY)
        enter_library(p, call);
    bool is_users = name->form == RFT_FRAME && name->adds.source.file &&
                    call->start_ps >= p->open_until_ps[RFT_HOST_LIBRARY];
    return is_users ? RFT_HOST_USER_CODE : RFT_HOST_OTHER_CODE;
}

static rft_host_role role_of(picker *p, uint32_t index) {
    const rft_host_call *call = &p->trace->calls.items[index];
    const rft_host_name *name = rft_call_name(p->trace, call);
    switch (name->role) {
    case RFT_HOST_NO_ROLE:
    case RFT_HOST_LIBRARY:
    case RFT_HOST_WRAPPER:
        return call->duration_ps < RFT_SHORTEST_NOTABLE_PS ? RFT_HOST_NO_ROLE
                                                           : role_of_long_call(p, call, name);
    case RFT_HOST_INPUT:
    case RFT_HOST_TRANSFER:
        if (call->duration_ps < shortest_input_ps)
            return RFT_HOST_NO_ROLE;
        if (name->role == RFT_HOST_TRANSFER)
            enter_library(p, call);
        return name->form == RFT_RUNTIME_CALL ? role_of_copy(p, index) : name->role;
    case RFT_HOST_DISPATCH:
    case RFT_HOST_COMPILE:
    case RFT_HOST_SYNC:
        enter_library(p, call);
        return name->role;
    case RFT_HOST_BATCH:
    case RFT_HOST_REPLAY:
        return RFT_HOST_NO_ROLE;
    case RFT_HOST_CAPTURE:
        return role_if_stalled(call);
    default:
        return name->role;
    }
}

/* A jitted call is recorded twice, one inside the other; and .item() calls a sync. */
static bool repeats_outer(picker *p, const rft_host_call *call, rft_host_role role) {
    if (role == RFT_HOST_USER_CODE || role == RFT_HOST_OTHER_CODE)
        return false;
    if (rft_call_end_ps(call) <= p->open_until_ps[role])
        return true;
    p->open_until_ps[role] = rft_call_end_ps(call);
    return false;
}

static rft_status pick_from_thread(rft_job *job, void *context, rft_error *error) {
    picker *p = job->result = RFT_KEEP(job->arena, *(const picker *)context);
    const rft_trace *trace = p->trace;
    uint32_t thread_index = (uint32_t)job->index;
    (void)error;
    const rft_thread *thread = &trace->threads.items[thread_index];
    for (size_t role = 0; role < RFT_HOST_ROLE_COUNT; role++)
        p->open_until_ps[role] = INT64_MIN;
    for (uint32_t i = thread->first_call; i < thread->first_call + thread->call_count; i++) {
        const rft_host_call *call = &trace->calls.items[i];
        RFT_REACH(call);
        rft_host_role role = role_of(p, i);
        if (!role || repeats_outer(p, call, role))
            continue;
        const rft_host_name *name = rft_call_name(trace, call);
        rft_position source =
            role == RFT_HOST_USER_CODE
                ? name->adds.source
                : trace->sites.items[rft_detail_at(trace, call->detail)->site].source;
        RFT_PUSH(job->arena, p->spans,
                 (rft_host_span){.start_ps = call->start_ps,
                                 .end_ps = rft_call_end_ps(call),
                                 .name = name->text,
                                 .role = role,
                                 .thread = thread_index,
                                 .call = i,
                                 .source = source});
    }
    return RFT_OK;
}

static rft_status take_spans(rft_job *job, void *context, rft_error *error) {
    const picker *p = job->result;
    (void)context;
    (void)error;
    RFT_EACH (span, p->spans)
        RFT_PUSH(p->trace->arena, p->trace->spans, *span);
    return RFT_OK;
}

static bool span_precedes(const void *first, const void *second, const void *context) {
    const rft_host_span *a = first, *b = second;
    (void)context;
    return a->start_ps != b->start_ps ? a->start_ps < b->start_ps : a->end_ps > b->end_ps;
}

static bool names_a_copy(const rft_trace *trace) {
    RFT_EACH (name, trace->host_names)
        if (name->role == RFT_HOST_TRANSFER && name->form == RFT_RUNTIME_CALL)
            return true;
    return false;
}

void rft_link_spans(rft_trace *trace) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    picker p = {.trace = trace};
    size_t searched = names_a_copy(trace) ? trace->events.count : 0;
    for (uint32_t i = 0; i < searched; i++) {
        const rft_event *event = &trace->events.items[i];
        if (event->activity == RFT_COPYING && event->launch != RFT_NONE &&
            rft_event_launch(trace, event)->duration_ps >= shortest_input_ps)
            *rft_map_slot(scratch, &p.copy_by_launch, event->launch) = i;
    }
    rft_run_sure_jobs(scratch, &(rft_jobs){trace->threads.count, rft_trace_workers(trace),
                                           pick_from_thread, take_spans, &p});
    RFT_SORT(scratch, trace->spans, span_precedes);
    rft_arena_free(scratch);
}
