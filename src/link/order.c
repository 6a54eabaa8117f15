#include "base/sort.h"
#include "base/threads.h"
#include "base/units.h"
#include "link/stages.h"
#include "model/strands.h"

static void drop_host_ops(rft_trace *trace, rft_report *report) {
    bool has_cpu = false, has_accelerator_events = false;
    RFT_EACH (device, trace->devices)
        has_cpu |= device->clues.vendor == RFT_CPU;
    for (size_t i = trace->events.count;
         has_cpu && trace->devices.count > 1 && !has_accelerator_events && i-- > 0;)
        has_accelerator_events = rft_event_vendor(trace, &trace->events.items[i]) != RFT_CPU;
    if (!has_accelerator_events)
        return;
    size_t kept = 0;
    RFT_EACH_OF_MANY (event, trace->events)
        if (rft_event_vendor(trace, event) != RFT_CPU)
            trace->events.items[kept++] = *event;
    if (kept < trace->events.count)
        rft_notice(report, RFT_INFO, RFT_NOTICE_HOST_OPS,
                   "%s ran on the CPU backend beside the accelerator. The tables leave them out.",
                   rft_show_count(trace->arena, (double)(trace->events.count - kept), "op"));
    trace->events.count = kept;
    trace->ends_are_upper_bounds = false;
}

static void drop_warm_up(rft_trace *trace) {
    if (!rft_names_role(trace, RFT_HOST_WARM_UP))
        return;
    int64_t end_ps = INT64_MIN;
    RFT_EACH_OF_MANY (call, trace->calls)
        if (rft_call_name(trace, call)->role == RFT_HOST_WARM_UP)
            end_ps = rft_call_end_ps(call);
    size_t kept = 0;
    RFT_EACH_OF_MANY (event, trace->events)
        if ((event->launch == RFT_NONE ? event->start_ps
                                       : rft_event_launch(trace, event)->start_ps) >= end_ps)
            trace->events.items[kept++] = *event;
    trace->events.count = kept;
}

/* Of two that start together, the longer may contain the other. */
static bool call_precedes(const rft_host_call *a, const rft_host_call *b) {
    return a->start_ps != b->start_ps ? a->start_ps < b->start_ps : a->duration_ps > b->duration_ps;
}

typedef struct {
    rft_host_call call;
    uint32_t recorded_at;
} moved_call;

static bool moved_call_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return call_precedes(&((const moved_call *)a)->call, &((const moved_call *)b)->call);
}

typedef struct {
    const rft_trace *trace;
    bool *is_unsorted; /* for each thread */
} order_check;

static rft_status check_thread(rft_job *job, void *context, rft_error *error) {
    const order_check *check = context;
    const rft_thread *thread = &check->trace->threads.items[job->index];
    const rft_host_call *calls = check->trace->calls.items;
    size_t i = (size_t)thread->first_call + 1,
           end = (size_t)thread->first_call + thread->call_count;
    (void)error;
    for (; i < end && !call_precedes(&calls[i], &calls[i - 1]); i++)
        RFT_REACH(&calls[i]);
    check->is_unsorted[job->index] = i < end;
    return RFT_OK;
}

static void sort_thread(rft_arena *arena, rft_trace *trace, const rft_thread *thread,
                        uint32_t *places) {
    moved_call *moved = RFT_NEW(arena, moved_call, thread->call_count);
    uint32_t first = thread->first_call;
    for (uint32_t i = 0; i < thread->call_count; i++)
        moved[i] = (moved_call){.call = trace->calls.items[first + i], .recorded_at = first + i};
    rft_sort(arena, moved, thread->call_count, sizeof *moved, moved_call_precedes, NULL);
    for (uint32_t i = 0; i < thread->call_count; i++) {
        trace->calls.items[first + i] = moved[i].call;
        places[moved[i].recorded_at] = first + i;
    }
    rft_release(moved, thread->call_count, sizeof *moved);
}

static void follow_call(const uint32_t *places, uint32_t *call) {
    if (*call != RFT_NONE)
        *call = places[*call];
}

static void sort_calls(rft_trace *trace) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    uint32_t *places = NULL; /* an xplane's lines are mostly in order, and never need it */
    order_check check = {trace, RFT_NEW(scratch, bool, trace->threads.count)};
    rft_run_sure_jobs(scratch, &(rft_jobs){trace->threads.count, rft_trace_workers(trace),
                                           check_thread, .context = &check});
    RFT_EACH (thread, trace->threads) {
        if (!check.is_unsorted[thread - trace->threads.items])
            continue;
        if (!places) {
            places = RFT_NEW(scratch, uint32_t, trace->calls.count);
            for (uint32_t i = 0; i < trace->calls.count; i++)
                places[i] = i;
        }
        sort_thread(scratch, trace, thread, places);
    }
    if (places) {
        RFT_EACH_TO_CHANGE (event, trace->events)
            follow_call(places, &event->launch);
        RFT_EACH (sync, trace->syncs) {
            follow_call(places, &sync->call);
            follow_call(places, &sync->marker);
        }
    }
    rft_arena_free(scratch);
}

static bool memory_event_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const rft_memory_event *)a)->time_ps < ((const rft_memory_event *)b)->time_ps;
}

void rft_link_order(rft_trace *trace, rft_report *report) {
    /* Ids have served, and would point at calls that have moved. */
    rft_id_index *ids = &trace->call_by_correlation;
    rft_release(ids->values, ids->length, sizeof *ids->values);
    *ids = (rft_id_index){0};
    drop_host_ops(trace, report);
    drop_warm_up(trace);
    sort_calls(trace);
    rft_form_strands(trace);
    RFT_SORT(trace->arena, trace->memory_events, memory_event_precedes);
}
