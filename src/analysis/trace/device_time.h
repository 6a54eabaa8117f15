/* When one device did what. */
#pragma once

#include "model/trace.h"
#include "stats/spans.h"

/* A zeroed one is empty. */
typedef struct {
    rft_spans busy, computing, communicating, copying;
    rft_spans working;   /* those three together: `busy` also holds the gaps inside loops */
    rft_spans set_apart; /* with another program running, which is no time of this report's */
    rft_span extent;     /* from its first event to its last, and the window if it works in that */
    rft_span window;     /* what the summary covers of it */
    uint8_t activities;  /* in the window: a bit for each rft_activity */
    bool is_in_window;
} rft_device_time;

/* The part of rft_device_time_add for all but computing. */
void rft_device_time_add_other(rft_arena *arena, rft_device_time *device, rft_span span,
                               rft_activity activity);

/* Events come in order of time, and the device is finished after the last. */
static inline void rft_device_time_add(rft_arena *arena, rft_device_time *device, rft_span span,
                                       rft_activity activity) {
    if (activity != RFT_COMPUTING)
        rft_device_time_add_other(arena, device, span, activity);
    else if (device->computing.items)
        rft_spans_add(arena, &device->computing, span);
    if (activity != RFT_CONTAINING && device->working.items)
        rft_spans_add(arena, &device->working, span);
    rft_spans_add(arena, &device->busy, span);
}

void rft_device_time_finish(rft_arena *arena, rft_device_time *device);

/* The last four add up to the first. */
typedef struct {
    int64_t total_ps, compute_ps, exposed_comm_ps, exposed_copy_ps, idle_ps;
} rft_time_split;

rft_time_split rft_split_time(const rft_device_time *device, rft_span span);
/* The part of `span` in which only programs that are set apart ran. */
int64_t rft_set_apart_ps(const rft_device_time *device, rft_span span);
