/* Ties the events of an XLA trace to instructions, executions and runs. */
#pragma once

#include "base/options.h"
#include "model/strands.h"

/* Does all that follows, in order. Returns whether any event is left with no op. */
bool rft_link_xla(rft_trace *trace, const rft_options *options);

/* Moves the kernels of CUDA graphs, which name no instruction, to the ops that launched them. */
void rft_link_graph_kernels(rft_trace *trace);
/* Cuts an event short where a user of its result starts. The context is the trace. */
void rft_trim_to_users(rft_strand *strand, void *context);
/* Makes one execution of a CPU's sort and the copies of its operands. */
void rft_merge_sort_copies(rft_arena *arena, rft_trace *trace);
/* Charges a loop or a call only the time that its body's events leave. The context is the trace. */
void rft_charge_containers(rft_strand *strand, void *context);
/* Groups events into runs of their programs. `has_runless` if the trace leaves any without one. */
void rft_find_runs(rft_trace *trace, bool has_runless);
/* Finds when the host asked for each run, and sets apart the programs that the report is not on. */
void rft_find_dispatches(rft_trace *trace, const rft_options *options);
/* Pairs the starts and the dones of a TPU's transfers. */
void rft_find_flights(rft_trace *trace);
