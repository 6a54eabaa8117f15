#include "analysis/trace/totals.h"

/* Of one strand. */
typedef struct {
    rft_arena *spans_arena;
    rft_op_total *ops;
    rft_kernel_total *kernels;
    rft_device_time *devices;
    double inferred_ps;
} totals;

static void add_to_op(rft_op_total *total, const rft_trace *trace, const rft_event *event) {
    rft_event_sum_add(&total->sum, trace, event);
    total->event_count++;
    const rft_stated_cost *own = rft_detail_at(trace, event->detail)->stated;
    if (own) {
        total->varied_count++;
        total->varied_flops += own->flops;
        total->varied_bytes += own->bytes;
    }
    if (event->activity == RFT_COMPUTING && !event->is_outside)
        total->computing_ps += (double)event->time_ps;
    total->contains_others |= event->activity == RFT_CONTAINING;
    if (event->time_ps >= total->longest_ps) {
        total->longest_ps = event->time_ps;
        total->main_kernel = event->kernel;
    }
}

static void join_op(rft_op_total *total, const rft_op_total *more) {
    total->sum.count += more->sum.count;
    total->sum.window_count += more->sum.window_count;
    total->sum.time_ps += more->sum.time_ps;
    total->sum.early_ps += more->sum.early_ps;
    total->sum.window_ps += more->sum.window_ps;
    total->sum.outside_ps += more->sum.outside_ps;
    total->event_count += more->event_count;
    total->varied_count += more->varied_count;
    total->varied_flops += more->varied_flops;
    total->varied_bytes += more->varied_bytes;
    total->computing_ps += more->computing_ps;
    total->contains_others |= more->contains_others;
    if (more->longest_ps >= total->longest_ps) {
        total->longest_ps = more->longest_ps;
        total->main_kernel = more->main_kernel;
    }
}

static inline void add_to_kernel(rft_kernel_total *total, rft_kernel_total more) {
    if (!total->count || more.min_ps < total->min_ps)
        total->min_ps = more.min_ps;
    if (!total->count || more.max_ps > total->max_ps) {
        total->max_ps = more.max_ps;
        total->longest = more.longest;
    }
    total->count += more.count;
    total->time_ps += more.time_ps;
}

static void add_up_strand(rft_strand *strand, void *shared) {
    const rft_context *context = shared;
    const rft_trace *trace = context->trace;
    /* The others are joined to the first, which is finished by then. */
    totals own = {rft_arena_new(strand->arena), context->ops, context->kernels,
                  RFT_NEW(strand->arena, rft_device_time, trace->devices.count)};
    if (strand->index) {
        own.ops = RFT_NEW(strand->arena, rft_op_total, trace->ops.count);
        own.kernels = RFT_NEW(strand->arena, rft_kernel_total, trace->kernel_categories.count);
    }
    size_t likely_spans = strand->events.count / (trace->devices.count / trace->strands.count);
    RFT_EACH_OF_MANY (event, strand->events) {
        rft_device_time *device = &own.devices[rft_event_device(trace, event)];
        if (!device->busy.count)
            RFT_RESERVE(own.spans_arena, device->busy, likely_spans);
        rft_device_time_add(own.spans_arena, device,
                            (rft_span){event->start_ps, rft_event_end_ps(event)}, event->activity);
        device->activities |= (uint8_t)(!event->is_outside << event->activity);
        if (event->is_inferred)
            own.inferred_ps += (double)event->time_ps;
        add_to_op(&own.ops[event->op], trace, event);
        add_to_kernel(
            &own.kernels[event->kernel],
            (rft_kernel_total){1, event->time_ps, event->time_ps, (double)event->time_ps, event});
        if (event->run != RFT_NONE && !context->runs[event->run])
            context->runs[event->run] = event->is_outside ? RFT_RUN_OUTSIDE : RFT_RUN_IN_WINDOW;
    }
    for (size_t i = 0; i < trace->devices.count; i++)
        rft_device_time_finish(own.spans_arena, &own.devices[i]);
    strand->result = RFT_KEEP(strand->arena, own);
}

static void join_totals(rft_strand *strand, void *shared) {
    rft_context *context = shared;
    const totals *own = strand->result;
    rft_arena_move(own->spans_arena, context->arena);
    for (size_t i = 0; i < context->trace->devices.count; i++)
        if (own->devices[i].busy.count)
            context->devices[i] = own->devices[i];
    for (size_t i = 0; strand->index && i < context->trace->ops.count; i++)
        if (own->ops[i].event_count)
            join_op(&context->ops[i], &own->ops[i]);
    for (size_t i = 0; strand->index && i < context->trace->kernel_categories.count; i++)
        if (own->kernels[i].count)
            add_to_kernel(&context->kernels[i], own->kernels[i]);
    context->inferred_ps += own->inferred_ps;
}

void rft_add_up_events(rft_context *context) {
    rft_each_strand(context->arena, context->trace, context->strands, add_up_strand, join_totals,
                    context);
    for (size_t i = 0; i < context->trace->ops.count; i++)
        context->event_time_ps += context->ops[i].sum.time_ps;
}
