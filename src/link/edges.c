/* What each event waited for. A sync waits for what had been launched on a stream when it was
 * marked, or else called. */
#include "link/stages.h"
#include "model/record.h"
#include "model/strands.h"

typedef struct {
    int64_t launch_ps;
    uint32_t event;
} queued;

/* A stream's events, which run in the order of their launches. */
typedef RFT_VECTOR(queued) queue;

static queue *find_queues(rft_arena *arena, const rft_trace *trace) {
    queue *queues = RFT_NEW(arena, queue, trace->tracks.count);
    for (uint32_t i = 0; i < trace->events.count; i++) {
        const rft_event *event = &trace->events.items[i];
        queue *own = &queues[event->track];
        int64_t launch_ps = own->count ? RFT_LAST(*own).launch_ps : INT64_MIN;
        if (event->launch != RFT_NONE && rft_event_launch(trace, event)->start_ps > launch_ps)
            launch_ps = rft_event_launch(trace, event)->start_ps;
        RFT_PUSH(arena, *own, (queued){.launch_ps = launch_ps, .event = i});
    }
    return queues;
}

static size_t launched_by(const queue *events, int64_t time_ps) {
    size_t low = 0, high = events->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (events->items[middle].launch_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Of several streams' last events, the one that ends last. */
static uint32_t awaited_by(const rft_trace *trace, const queue *queues, const rft_sync *sync) {
    int64_t marked_ps =
        trace->calls.items[sync->marker == RFT_NONE ? sync->call : sync->marker].start_ps;
    bool is_on_one = sync->awaited_track != RFT_NONE;
    size_t end = is_on_one ? sync->awaited_track + 1 : trace->tracks.count;
    const rft_event *awaited = NULL;
    for (size_t track = is_on_one ? sync->awaited_track : 0; track < end; track++) {
        size_t count = trace->tracks.items[track].device == sync->device
                           ? launched_by(&queues[track], marked_ps)
                           : 0;
        const rft_event *last =
            count ? &trace->events.items[queues[track].items[count - 1].event] : NULL;
        if (last && (!awaited || rft_event_end_ps(last) > rft_event_end_ps(awaited)))
            awaited = last;
    }
    return awaited ? (uint32_t)(awaited - trace->events.items) : RFT_NONE;
}

typedef struct {
    rft_event *event;
    int64_t early_ps;
} early_launch;

typedef RFT_VECTOR(early_launch) early_launches;

/* From Hopper on, a kernel may be launched early, and then waits on the device for the one before
 * it. A slight overlap is only the clocks' doing. */
static void find_early_launches(rft_strand *strand, void *context) {
    const int64_t least_ps = INT64_C(1000) * 1000;
    const rft_trace *trace = context;
    early_launches *found = strand->result = RFT_NEW(strand->arena, early_launches, 1);
    int64_t *ends_ps = RFT_NEW(strand->arena, int64_t, trace->tracks.count);
    for (size_t track = 0; track < trace->tracks.count; track++)
        ends_ps[track] = -2 * RFT_LATEST_PS;
    RFT_EACH_OF_MANY (event, strand->events) {
        int64_t early_ps = ends_ps[event->track] - event->start_ps;
        if (early_ps >= event->duration_ps)
            continue;
        ends_ps[event->track] = rft_event_end_ps(event);
        if (early_ps >= least_ps && early_ps >= event->duration_ps / 10)
            RFT_PUSH(strand->arena, *found, (early_launch){event, early_ps});
    }
}

static void record_early_launches(rft_strand *strand, void *context) {
    rft_trace *trace = context;
    RFT_EACH (found, *(early_launches *)strand->result) {
        rft_detail detail = *rft_detail_at(trace, found->event->detail);
        detail.early_ps = found->early_ps;
        found->event->detail = rft_record_detail(trace, &detail);
    }
}

static void link_syncs(rft_arena *scratch, rft_trace *trace) {
    const queue *queues = find_queues(scratch, trace);
    RFT_EACH (sync, trace->syncs) {
        rft_edge edge = {
            .awaited = awaited_by(trace, queues, sync), .event = RFT_NONE, .call = sync->call};
        if (sync->waiting_track != RFT_NONE) {
            const queue *waiting = &queues[sync->waiting_track];
            size_t next = launched_by(waiting, trace->calls.items[sync->call].start_ps);
            if (next == waiting->count)
                continue;
            edge.event = waiting->items[next].event;
            edge.call = RFT_NONE;
        }
        if (edge.awaited != RFT_NONE)
            RFT_PUSH(trace->arena, trace->edges, edge);
    }
}

void rft_link_edges(rft_trace *trace) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    const rft_device_clues *clues = rft_trace_clues(trace);
    if (clues && rft_is_gpu(clues->vendor))
        rft_each_strand(scratch, trace, trace->strands, find_early_launches, record_early_launches,
                        trace);
    if (trace->syncs.count)
        link_syncs(scratch, trace);
    rft_arena_free(scratch);
}
