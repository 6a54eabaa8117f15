/* Time by program. */
#include <math.h>

#include "analysis/trace/sections.h"

static const rft_column columns[] = {
    {"name", RFT_TEXT, RFT_SHOWN, "which two programs may share", .merge = RFT_KEY},
    {"runs", RFT_INTEGER, RFT_SHOWN, "on all devices", .merge = RFT_SUM},
    {"runs_per_step", RFT_REAL, RFT_SHOWN, "in the window, on the device that runs it most",
     .merge = RFT_MOST},
    {"time_s", RFT_REAL, RFT_SHOWN, "of all its ops", .merge = RFT_SUM},
    {"time_share", RFT_REAL, RFT_SHOWN, "of all events' time"},
    {"window_s", RFT_REAL, RFT_SHOWN, "the part in the window, as in ops", .merge = RFT_SUM},
    {"span_s", RFT_REAL, RFT_DETAIL, "of its runs, each from its first event to its last",
     .merge = RFT_SUM},
    {"run_s", RFT_REAL, RFT_SHOWN, "the mean of those"},
    {"flops", RFT_REAL, RFT_SHOWN, "of the ops that have a cost, over all runs", .merge = RFT_SUM},
};

static void derive(rft_row row) {
    rft_set_number(row, "run_s", rft_row_number(row, "span_s") / rft_row_number(row, "runs"));
}

const rft_schema rft_programs_table = {"trace",
                                       "programs",
                                       "A row for each XLA program that ran.",
                                       RFT_COLUMNS(columns),
                                       .order = "time_s",
                                       .direction = RFT_DESCENDING,
                                       .keeps_repeats = true,
                                       .derive = derive};

typedef struct {
    double runs, most_window_runs, span_ps, time_ps, window_ps, flops;
    bool has_cost;
} program_total;

static void add_runs(const rft_context *context, program_total *totals) {
    const rft_trace *trace = context->trace;
    rft_map window_runs = {0};
    for (size_t i = 0; i < trace->runs.count; i++) {
        if (context->runs[i] == RFT_RUN_UNSELECTED)
            continue;
        const rft_program_run *run = &trace->runs.items[i];
        program_total *total = &totals[run->program];
        total->runs++;
        total->span_ps += (double)(run->end_ps - run->start_ps);
        if (context->runs[i] == RFT_RUN_OUTSIDE)
            continue;
        /* A new slot holds RFT_NONE, which steps to 0. */
        uint32_t earlier =
            ++*rft_map_slot(context->arena, &window_runs, rft_key_pair(run->program, run->device));
        total->most_window_runs = fmax(total->most_window_runs, earlier + 1.0);
    }
}

static void add_ops(const rft_context *context, program_total *totals) {
    for (size_t i = 0; i < context->trace->ops.count; i++) {
        const rft_op_total *op = &context->ops[i];
        uint32_t program = context->trace->ops.items[i].program;
        if (program == RFT_NONE || !op->event_count)
            continue;
        totals[program].time_ps += op->sum.time_ps;
        totals[program].window_ps += op->sum.window_ps;
        totals[program].flops += (double)op->sum.count * op->cost.flops;
        totals[program].has_cost |= op->cost.basis != RFT_UNKNOWN && !op->contains_others;
    }
}

void rft_fill_programs(const rft_context *context) {
    const rft_trace *trace = context->trace;
    rft_table *table = rft_report_add_table(context->report, &rft_programs_table);
    if (!trace->runs.count)
        return;
    program_total *totals = RFT_NEW(context->arena, program_total, trace->programs.count);
    add_runs(context, totals);
    add_ops(context, totals);
    for (size_t i = 0; i < trace->programs.count; i++) {
        const program_total *total = &totals[i];
        if (!(total->runs > 0))
            continue;
        rft_row row = rft_table_add_row(table);
        rft_set_text(row, "name", trace->programs.items[i].name);
        rft_set_number(row, "runs", total->runs);
        rft_set_number(row, "runs_per_step",
                       total->most_window_runs / (double)context->whole_steps);
        rft_set_number(row, "time_s", total->time_ps / RFT_PS_PER_S);
        rft_set_number(row, "time_share", total->time_ps / context->event_time_ps);
        rft_set_number(row, "window_s", total->window_ps / RFT_PS_PER_S);
        rft_set_number(row, "span_s", total->span_ps / RFT_PS_PER_S);
        rft_set_number(row, "flops", total->has_cost ? total->flops : NAN);
        derive(row);
    }
    rft_table_sort(table, "time_s", RFT_DESCENDING);
}
