#include "analysis/trace/context.h"

#include <math.h>

#include "analysis/trace/stated_cost.h"
#include "analysis/trace/totals.h"

static rft_span span_of(const rft_event *event) {
    return (rft_span){event->start_ps, rft_event_end_ps(event)};
}

static void finish_devices(rft_context *context) {
    const rft_trace *trace = context->trace;
    if (context->events.count)
        context->extent = span_of(&context->events.items[0]);
    for (size_t i = 0; i < trace->devices.count; i++) {
        const rft_device_time *device = &context->devices[i];
        context->has_communication |= device->communicating.count > 0;
        if (device->busy.count)
            context->extent = rft_span_around(context->extent, device->extent);
    }
    if (!rft_sets_programs_apart(trace))
        return;
    RFT_EACH_OF_MANY (event, trace->events)
        if (rft_is_set_apart(trace, event))
            rft_spans_add(context->arena,
                          &context->devices[rft_event_device(trace, event)].set_apart,
                          span_of(event));
}

static size_t within(int64_t index, size_t count) {
    if (index < 0)
        return 0;
    return (uint64_t)index < count ? (size_t)index : count;
}

static void choose_window(rft_context *context) {
    const rft_trace *trace = context->trace;
    const rft_selection *selection = context->selection;
    context->first_step =
        within(selection->has_steps ? selection->first_step : 0, trace->steps.count);
    context->end_step =
        within(selection->has_steps ? selection->end_step : INT64_MAX, trace->steps.count);
    for (size_t i = context->first_step; i < context->end_step; i++)
        context->whole_steps += !trace->steps.items[i].is_cut_off;
    rft_span range = context->extent;
    if (context->first_step < context->end_step) {
        range.start_ps = trace->steps.items[context->first_step].gap_start_ps;
        range.end_ps = context->end_step < trace->steps.count
                           ? trace->steps.items[context->end_step - 1].end_ps
                           : trace->window_end_ps;
    }
    context->window =
        rft_span_within((rft_span){trace->window_start_ps, trace->window_end_ps}, range);
}

/* With steps, the devices that do them share one window. One that only takes a copy does not, and
 * with no steps each device has its own. */
static void fit_devices_to_window(rft_context *context) {
    const rft_trace *trace = context->trace;
    unsigned work = 0;
    for (size_t i = 0; i < trace->devices.count; i++)
        work |= context->devices[i].activities & ~(1U << RFT_COPYING);
    for (size_t i = 0; i < trace->devices.count; i++) {
        rft_device_time *device = &context->devices[i];
        device->is_in_window =
            device->activities && (!trace->steps.count || !work || device->activities & work);
        if (!device->is_in_window)
            continue;
        device->window =
            trace->steps.count ? context->window : rft_span_within(device->extent, context->window);
        if (!context->selection->words)
            device->extent = rft_span_around(device->extent, device->window);
    }
}

bool rft_op_is_half(const rft_op *op) {
    return rft_ends_with(op->opcode, "-start") || rft_ends_with(op->opcode, "-done");
}

static rft_cost cost_of_op(const rft_context *context, const rft_op *op, rft_module_costs **costs) {
    rft_cost cost = {.basis = RFT_UNKNOWN};
    if (op->instruction) {
        if (!costs[op->program])
            costs[op->program] =
                rft_cost_module(context->arena, context->trace->programs.items[op->program].module);
        cost = costs[op->program]->instructions[op->instruction->index];
    }
    /* A TPU records the whole of a copy on both its start and its done. */
    if (cost.basis != RFT_UNKNOWN || !op->has_recorded_cost || rft_ends_with(op->opcode, "-done"))
        return cost;
    if (op->is_stand_in)
        return (rft_cost){.bytes = op->recorded_bytes, .basis = RFT_EXACT};
    return (rft_cost){.flops = op->recorded_flops,
                      .matmul_flops = op->category == RFT_CONVOLUTION ? op->recorded_flops : 0,
                      .bytes = op->recorded_bytes,
                      .basis = RFT_ESTIMATED,
                      .dtype = cost.dtype ? cost.dtype : RFT_BF16};
}

/* Some events time a link, or only the launch of a transfer or the wait for it. */
static rft_roof roof_of_op(const rft_context *context, const rft_op *op, const rft_cost *cost) {
    if (op->category == RFT_COMMUNICATION)
        return (rft_roof){.bound = RFT_COMMUNICATION_BOUND, .time_s = NAN};
    bool may_cross = rft_crosses_link(op->direction) || (op->is_stand_in && !op->direction);
    if (op->category == RFT_COPY && (may_cross || rft_op_is_half(op)))
        return (rft_roof){.bound = RFT_MEMORY_BOUND, .time_s = NAN};
    if (rft_op_is_half(op) && !rft_is_gpu(rft_trace_clues(context->trace)->vendor))
        return (rft_roof){.bound = RFT_UNBOUND, .time_s = NAN};
    return rft_roof_of(context->device, cost);
}

rft_context *rft_context_new(rft_arena *arena, const rft_trace *trace, const rft_device *device,
                             const rft_selection *selection, rft_report *report) {
    static const rft_selection everything = {0};
    rft_context *context = RFT_NEW(arena, rft_context, 1);
    *context =
        (rft_context){.arena = arena,
                      .trace = trace,
                      .device = device,
                      .report = report,
                      .selection = selection ? selection : &everything,
                      .ops = RFT_NEW(arena, rft_op_total, trace->ops.count),
                      .kernels = RFT_NEW(arena, rft_kernel_total, trace->kernel_categories.count),
                      .runs = RFT_NEW(arena, uint8_t, trace->runs.count),
                      .devices = RFT_NEW(arena, rft_device_time, trace->devices.count)};
    context->events = rft_select_events(arena, trace, context->selection, &context->strands);
    context->host = rft_host_time_of(arena, trace);
    rft_add_up_events(context);
    finish_devices(context);
    choose_window(context);
    fit_devices_to_window(context);
    rft_module_costs **costs = RFT_NEW(arena, rft_module_costs *, trace->programs.count);
    for (size_t i = 0; i < trace->ops.count; i++) {
        rft_op_total *total = &context->ops[i];
        if (!total->event_count)
            continue;
        if (!total->contains_others)
            total->cost = cost_of_op(context, &trace->ops.items[i], costs);
        if (trace->ops.items[i].stated)
            total->cost = rft_with_stated_cost(context, &trace->ops.items[i], total, total->cost);
        total->roof = roof_of_op(context, &trace->ops.items[i], &total->cost);
    }
    return context;
}

double rft_headroom_s(const rft_event_sum *sum, const rft_roof *roof) {
    double above_s =
        (sum->time_ps - sum->early_ps) / RFT_PS_PER_S - (double)sum->count * roof->time_s;
    return above_s < 0 ? 0 : above_s;
}

const char *rft_device_label(const rft_context *context, uint32_t device) {
    const rft_trace_device *known = &context->trace->devices.items[device];
    const char *kind = known->clues.vendor == RFT_CPU ? "CPU" : "TPU";
    return rft_format(context->arena, "%s:%lld", rft_is_gpu(known->clues.vendor) ? "GPU" : kind,
                      (long long)known->ordinal);
}

const rft_instruction *rft_op_collective(const rft_op *op) {
    return op->instruction ? rft_collective_in(op->instruction) : NULL;
}

const char *rft_collective_type(rft_arena *arena, const rft_op *op) {
    const rft_instruction *work = rft_op_collective(op);
    if (!work)
        return op->collective ? op->collective->kind : NULL;
    const char *type = work->opcode_name;
    return rft_ends_with(type, "-start")
               ? rft_copy_slice(arena, (rft_slice){type, strlen(type) - strlen("-start")})
               : type;
}

const char *rft_op_module_name(const rft_trace *trace, const rft_op *op) {
    const char *name = op->program == RFT_NONE ? "" : trace->programs.items[op->program].name;
    return *name ? name : NULL;
}
