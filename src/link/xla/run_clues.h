/* What tells one run of a program from the next, where the trace's events do not say. */
#pragma once

#include "model/strands.h"

typedef enum { RFT_RUNS_AS_RECORDED, RFT_RUNS_BY_HOST_CALLS, RFT_RUNS_BY_SCHEDULE } rft_run_method;

/* Those that no program's method needs are NULL. */
typedef struct {
    rft_run_method *methods;   /* for each program */
    const uint32_t *enclosing; /* for each call: the span around it, counted from 1 */
    const bool *is_once;       /* for each op: whether it runs once in each run */
    const uint32_t *places;    /* for each op: where it, or the loop around it, is scheduled */
} rft_run_clues;

rft_run_clues rft_find_run_clues(rft_arena *arena, const rft_trace *trace, bool is_gpu);

static inline uint32_t rft_event_program(const rft_trace *trace, const rft_event *event) {
    return event->op == RFT_NONE ? RFT_NONE : trace->ops.items[event->op].program;
}

static inline bool rft_is_in_entry(const rft_op *op) {
    return op->instruction && !op->instruction->parent->caller;
}
