/* A linked trace's events lie in strands, one after another. A strand holds all the events of one
 * or more devices, in order of time, so most work on it needs nothing of the others. */
#pragma once

#include "model/event_merge.h"

enum { RFT_MOST_STRANDS = 16 };

/* Moves the events into strands, of which none is empty. Equal events keep their order. */
void rft_form_strands(rft_trace *trace);

/* One strand, as a job has it. */
typedef struct {
    size_t index;
    rft_events events;
    rft_arena *arena; /* as an rft_job's */
    void *result;     /* from `work` to `collect` */
} rft_strand;

typedef void (*rft_strand_step)(rft_strand *strand, void *context);

/* Runs `work` on several strands at a time, and `collect`, unless it is NULL, on the calling thread
 * and in their order. `arena` is the calling thread's. See base/threads.h. */
void rft_each_strand(rft_arena *arena, const rft_trace *trace, rft_event_lists strands,
                     rft_strand_step work, rft_strand_step collect, void *context);
