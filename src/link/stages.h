/* The linker's stages, in their order. Those for one framework are in xla/ and torch/. */
#pragma once

#include "link/link.h"

/* Puts events in strands, and each thread's calls and the memory events in order of time. Ops that
 * ran on the host beside an accelerator's are dropped, since they would be held to the
 * accelerator's roof. */
void rft_link_order(rft_trace *trace, rft_report *report);
/* Lists a server's forward passes. */
void rft_link_batches(rft_trace *trace);
/* The one that the host was in; NULL if none. */
const rft_batch *rft_batch_at(const rft_trace *trace, int64_t time_ps);
/* Works out what each frame and annotation adds to a call site. */
void rft_link_frames(rft_trace *trace);
/* Picks the host's calls that bear on why a device waits. */
void rft_link_spans(rft_trace *trace);
/* Gives an op to each event that has none, and a direction to each op that copies. */
void rft_link_stand_ins(rft_trace *trace, bool may_lack_ops);
/* Turns the recorded syncs into edges, and finds the kernels that wait on their own stream. */
void rft_link_edges(rft_trace *trace);
/* Finds the steps and the window. */
void rft_link_steps(rft_trace *trace);
/* A part of that: starts the window after a stall that the profiler's own start caused. */
void rft_leave_out_profiler_stall(rft_arena *arena, rft_trace *trace);

/* Steps that follow from the order of a trace's runs. */
typedef struct {
    const char *name; /* of the main program */
    size_t count;
    uint32_t *step_of_run; /* RFT_NONE outside the loop */
} rft_cycle;

rft_cycle rft_find_cycle(rft_arena *arena, const rft_trace *trace);
