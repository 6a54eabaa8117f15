/* What the tables of a trace report are made from: the trace, and totals that several share. */
#pragma once

#include "analysis/trace/device_time.h"
#include "analysis/trace/host_time.h"
#include "analysis/trace/selection.h"
#include "cost/roofline.h"
#include "report/report.h"

#define RFT_PS_PER_S 1e12

/* Events added up. Sums of picoseconds are doubles, which cannot overflow. */
typedef struct {
    size_t count, window_count; /* executions */
    double time_ps;
    double early_ps;  /* of that, spent behind an earlier kernel on the same stream */
    double window_ps; /* in the window, less that */
    double outside_ps;
} rft_event_sum;

/* One op, over all devices. */
typedef struct {
    rft_event_sum sum;
    double computing_ps; /* of its time in the window, in events that compute */
    size_t event_count;
    size_t varied_count; /* executions that have a cost of their own, and their sums */
    double varied_flops, varied_bytes;
    int64_t longest_ps;
    uint32_t main_kernel; /* of its longest event */
    bool contains_others; /* its body's rows carry the work */
    rft_cost cost;        /* of one execution */
    rft_roof roof;
} rft_op_total;

/* The events of one name. */
typedef struct {
    int64_t count, min_ps, max_ps;
    double time_ps;
    const rft_event *longest;
} rft_kernel_total;

/* Where a run's first selected event lies. */
typedef enum { RFT_RUN_UNSELECTED, RFT_RUN_IN_WINDOW, RFT_RUN_OUTSIDE } rft_run_place;

typedef struct {
    rft_arena *arena;
    const rft_trace *trace;
    const rft_device *device; /* NULL if unknown */
    rft_report *report;
    const rft_selection *selection;
    rft_events events;           /* those that are selected */
    rft_event_lists strands;     /* of those */
    size_t first_step, end_step; /* the steps that are */
    size_t whole_steps;          /* of those, the ones that make up the window */
    bool has_communication;
    rft_op_total *ops;         /* for each op of the trace */
    rft_kernel_total *kernels; /* for each of its kernels */
    uint8_t *runs;             /* an rft_run_place for each of its runs */
    rft_device_time *devices;  /* for each device of the trace; `busy` is empty if it did nothing */
    rft_span extent;           /* from the first event to the last */
    rft_span window;
    rft_host_time host;
    double event_time_ps, inferred_ps;
} rft_context;

/* `selection` may be NULL. */
rft_context *rft_context_new(rft_arena *arena, const rft_trace *trace, const rft_device *device,
                             const rft_selection *selection, rft_report *report);

static inline double rft_seconds(int64_t ps) {
    return (double)ps / RFT_PS_PER_S;
}

static inline void rft_event_sum_add(rft_event_sum *sum, const rft_trace *trace,
                                     const rft_event *event) {
    double early_ps =
        event->detail == RFT_NONE ? 0 : (double)trace->details.items[event->detail].early_ps;
    sum->count += event->starts_execution;
    sum->time_ps += (double)event->time_ps;
    sum->early_ps += early_ps;
    if (event->is_outside) {
        sum->outside_ps += (double)event->time_ps;
        return;
    }
    sum->window_count += event->starts_execution;
    sum->window_ps += (double)event->time_ps - early_ps;
}

/* What one event adds to the FLOPs done. */
static inline double rft_event_flops(const rft_context *context, const rft_event *event) {
    if (!event->starts_execution)
        return 0;
    const rft_stated_cost *own = rft_detail_at(context->trace, event->detail)->stated;
    return own ? own->flops : context->ops[event->op].cost.flops;
}

/* Time above the roof, over all executions. NaN if there is no roof. */
double rft_headroom_s(const rft_event_sum *sum, const rft_roof *roof);
/* "GPU:0". */
const char *rft_device_label(const rft_context *context, uint32_t device);
/* NULL if the op belongs to no program. */
const char *rft_op_module_name(const rft_trace *trace, const rft_op *op);
/* The HLO collective that `op` is, starts, ends or holds; NULL if none. */
const rft_instruction *rft_op_collective(const rft_op *op);
/* As HLO names it, such as "all-reduce"; NULL if unknown. */
const char *rft_collective_type(rft_arena *arena, const rft_op *op);
/* Whether the op's events cover only the start of its work, or the wait for its end. */
bool rft_op_is_half(const rft_op *op);
