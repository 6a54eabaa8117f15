#include "analysis/trace/device_time.h"

/* `busy` holds `working`, which holds `computing`. A narrower set is kept only from the first event
 * that it leaves out, and until then is the same as the wider. */
static void set_apart(rft_arena *arena, rft_spans *narrower, const rft_spans *wider) {
    if (narrower->items)
        return;
    narrower->capacity = wider->capacity + 1;
    narrower->items = RFT_NEW(arena, rft_span, narrower->capacity);
    narrower->count = wider->count;
    if (wider->count)
        memcpy(narrower->items, wider->items, wider->count * sizeof *wider->items);
}

void rft_device_time_add_other(rft_arena *arena, rft_device_time *device, rft_span span,
                               rft_activity activity) {
    if (activity == RFT_CONTAINING) {
        set_apart(arena, &device->working, &device->busy);
        return;
    }
    set_apart(arena, &device->computing, device->working.items ? &device->working : &device->busy);
    rft_spans_add(arena, activity == RFT_COPYING ? &device->copying : &device->communicating, span);
}

void rft_device_time_finish(rft_arena *arena, rft_device_time *device) {
    if (!device->busy.count)
        return;
    device->extent = (rft_span){device->busy.items[0].start_ps, RFT_LAST(device->busy).end_ps};
    rft_spans_finish(arena, &device->busy);
    rft_spans_finish(arena, &device->working);
    rft_spans_finish(arena, &device->computing);
    if (!device->working.items)
        device->working = device->busy;
    if (!device->computing.items)
        device->computing = device->working;
}

int64_t rft_set_apart_ps(const rft_device_time *device, rft_span span) {
    return rft_spans_uncovered_within_ps(&device->set_apart, &device->busy, span);
}

rft_time_split rft_split_time(const rft_device_time *device, rft_span span) {
    int64_t busy_ps = rft_spans_within_ps(&device->busy, span);
    rft_time_split split = {
        .total_ps = span.end_ps - span.start_ps - rft_set_apart_ps(device, span),
        .exposed_comm_ps =
            rft_spans_uncovered_within_ps(&device->communicating, &device->computing, span)};
    if (device->copying.count)
        split.exposed_copy_ps = rft_spans_within_ps(&device->working, span) -
                                rft_spans_within_ps(&device->computing, span) -
                                split.exposed_comm_ps;
    split.compute_ps = busy_ps - split.exposed_comm_ps - split.exposed_copy_ps;
    split.idle_ps = split.total_ps - busy_ps;
    return split;
}
