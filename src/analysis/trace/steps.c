/* Steps: those that the user annotated, or else the cycles of programs that repeat. */
#include <math.h>

#include "analysis/trace/sections.h"
#include "analysis/trace/stated_cost.h"

static const rft_column columns[] = {
    {"host", RFT_TEXT, RFT_DETAIL, "the machine that recorded it", .merge = RFT_WITH_MOST},
    {"step", RFT_INTEGER, RFT_SHOWN, "the annotation's number, or else a count from 0",
     .merge = RFT_KEY},
    {"name", RFT_TEXT, RFT_SHOWN, "of the annotation or the program, or a server's phase",
     .merge = RFT_KEY},
    {"inferred", RFT_BOOLEAN, RFT_SHOWN, "there were no annotations", .merge = RFT_KEY},
    {"cut_off", RFT_BOOLEAN, RFT_SHOWN,
     "it has under half the usual events, at an end of the trace, and is outside the window",
     .merge = RFT_WITH_MOST},
    {"start_s", RFT_REAL, RFT_DETAIL, "from the first device event", .merge = RFT_WITH_MOST},
    {"time_s", RFT_REAL, RFT_SHOWN, "until the work that it launched ended", .merge = RFT_MOST},
    {"gap_s", RFT_REAL, RFT_SHOWN, "between the step before and this one", .merge = RFT_WITH_MOST},
    {"busy_s", RFT_REAL, RFT_SHOWN,
     "of that time and the gap, with any event running; the mean over devices"},
    {"devices", RFT_INTEGER, RFT_DETAIL, "behind that mean", .merge = RFT_SUM},
    {"device_busy_s", RFT_REAL, RFT_DETAIL, "the sum over them", .merge = RFT_SUM},
    {"events", RFT_INTEGER, RFT_DETAIL, "that it launched, or that ran in its gap",
     .merge = RFT_SUM},
    {"flops", RFT_REAL, RFT_SHOWN, "of the ops that have a cost, on all devices", .merge = RFT_SUM},
    {"tokens", RFT_INTEGER, RFT_SHOWN, "that a server took in", .merge = RFT_WITH_MOST},
    {"roof_s", RFT_REAL, RFT_DETAIL, "what a server's ops would take one device at their roofs",
     .merge = RFT_WITH_MOST},
};

static void derive(rft_row row) {
    rft_set_number(row, "busy_s",
                   rft_row_number(row, "device_busy_s") / fmax(1, rft_row_number(row, "devices")));
}

const rft_schema rft_steps_table = {
    "trace",
    "steps",
    "A row for each step. With several processes, its times are the slowest one's.",
    RFT_COLUMNS(columns),
    .order = "step",
    .keeps_repeats = true,
    .derive = derive,
    .filtering = RFT_FILTER_NEEDS_EVENTS};

typedef struct {
    size_t events;
    double flops, roof_s;
} step_total;

static double count_devices(const rft_context *context) {
    double devices = 0;
    for (size_t i = 0; i < context->trace->devices.count; i++)
        devices += context->devices[i].is_in_window;
    return devices;
}

/* The mean, over the devices that do the steps. */
static double mean_s(const rft_context *context, rft_span span,
                     int64_t (*measure)(const rft_device_time *, rft_span)) {
    double total_ps = 0;
    for (size_t i = 0; i < context->trace->devices.count; i++)
        if (context->devices[i].is_in_window)
            total_ps += (double)measure(&context->devices[i], span);
    return total_ps / fmax(1, count_devices(context)) / RFT_PS_PER_S;
}

static int64_t busy_ps(const rft_device_time *device, rft_span span) {
    return rft_spans_within_ps(&device->busy, span);
}

static double length_s(const rft_context *context, rft_span span) {
    return rft_seconds(rft_span_length_ps(span)) - mean_s(context, span, rft_set_apart_ps);
}

static void set_times(const rft_context *context, rft_row row, const rft_step *step) {
    rft_set_number(row, "start_s", rft_seconds(step->start_ps - context->extent.start_ps));
    rft_set_number(row, "time_s", length_s(context, (rft_span){step->start_ps, step->end_ps}));
    if (step != context->trace->steps.items)
        rft_set_number(row, "gap_s",
                       length_s(context, (rft_span){step->gap_start_ps, step->start_ps}));
    double busy_s = mean_s(context, (rft_span){step->gap_start_ps, step->end_ps}, busy_ps);
    rft_set_number(row, "busy_s", busy_s);
    rft_set_number(row, "devices", count_devices(context));
    rft_set_number(row, "device_busy_s", busy_s * count_devices(context));
}

static double roof_s_of(const rft_context *context, const rft_event *event) {
    double roof_s = context->ops[event->op].roof.time_s;
    if (!event->starts_execution || isnan(roof_s))
        return 0;
    if (!context->ops[event->op].varied_count)
        return roof_s;
    rft_cost cost = rft_event_cost(context, event);
    return fmax(0, rft_roof_of(context->device, &cost).time_s);
}

typedef struct {
    const rft_context *context;
    step_total *totals;
} adder;

static void add_up_strand(rft_strand *strand, void *shared) {
    const rft_context *context = ((const adder *)shared)->context;
    step_total *totals = strand->result =
        RFT_NEW(strand->arena, step_total, context->trace->steps.count);
    RFT_EACH_OF_MANY (event, strand->events) {
        if (event->step == RFT_NONE)
            continue;
        totals[event->step].events++;
        totals[event->step].flops += rft_event_flops(context, event);
        if (context->trace->batches.count)
            totals[event->step].roof_s += roof_s_of(context, event);
    }
}

static void join_totals(rft_strand *strand, void *shared) {
    const adder *a = shared;
    const step_total *own = strand->result;
    for (size_t i = 0; i < a->context->trace->steps.count; i++) {
        a->totals[i].events += own[i].events;
        a->totals[i].flops += own[i].flops;
        a->totals[i].roof_s += own[i].roof_s;
    }
}

void rft_fill_steps(const rft_context *context) {
    const rft_trace *trace = context->trace;
    rft_table *table = rft_report_add_table(context->report, &rft_steps_table);
    step_total *totals = RFT_NEW(context->arena, step_total, trace->steps.count);
    bool has_flops = false;
    if (trace->steps.count)
        rft_each_strand(context->arena, trace, context->strands, add_up_strand, join_totals,
                        &(adder){context, totals});
    for (size_t i = 0; i < trace->steps.count; i++)
        has_flops |= totals[i].flops > 0;
    for (size_t i = context->first_step; i < context->end_step; i++) {
        const rft_step *step = &trace->steps.items[i];
        if (context->selection->words && !context->events.count)
            break;
        rft_row row = rft_table_add_row(table);
        rft_set_text(row, "host", trace->host);
        rft_set_integer(row, "step", step->number);
        rft_set_text(row, "name", step->name);
        rft_set_boolean(row, "inferred", trace->are_steps_inferred);
        rft_set_boolean(row, "cut_off", step->is_cut_off);
        set_times(context, row, step);
        rft_set_integer(row, "events", (int64_t)totals[i].events);
        rft_set_number(row, "flops", has_flops ? totals[i].flops : NAN);
        if (step->batch)
            rft_set_number(row, "tokens", rft_batch_tokens(step->batch));
        if (totals[i].roof_s > 0)
            rft_set_number(row, "roof_s", totals[i].roof_s / fmax(1, count_devices(context)));
    }
}
