/* Ops added up by scope and by source line. */
#include <math.h>

#include "analysis/trace/sections.h"

/* clang-format off */
#define TOTAL_COLUMNS \
    {"time_s", RFT_REAL, RFT_SHOWN, "of all its ops", .merge = RFT_SUM}, \
    {"time_share", RFT_REAL, RFT_SHOWN, "of all events' time"}, \
    {"window_s", RFT_REAL, RFT_DETAIL, "the part in the window, as in ops", .merge = RFT_SUM}, \
    {"forward_s", RFT_REAL, RFT_SHOWN, "the part in a gradient's forward pass", .merge = RFT_SUM}, \
    {"backward_s", RFT_REAL, RFT_SHOWN, "the part in the backward pass", .merge = RFT_SUM}, \
    {"recompute_s", RFT_REAL, RFT_SHOWN, "the forward pass, run again", .merge = RFT_SUM}, \
    {"flops", RFT_REAL, RFT_DETAIL, "done by the ops that have a cost", .merge = RFT_SUM}, \
    {"bytes", RFT_REAL, RFT_DETAIL, "moved by the ops that have a cost", .merge = RFT_SUM}, \
    {"headroom_s", RFT_REAL, RFT_SHOWN, "time above the ops' roofs", .merge = RFT_SUM}
/* clang-format on */

static const rft_column scope_columns[] = {
    {"scope", RFT_TEXT, RFT_SHOWN, "its path; null for ops outside any scope", .merge = RFT_KEY},
    {"depth", RFT_INTEGER, RFT_DETAIL, "1 for an outermost scope"},
    {"self_s", RFT_REAL, RFT_DETAIL, "the time outside its inner scopes", .merge = RFT_SUM},
    TOTAL_COLUMNS,
};

static const rft_column source_columns[] = {
    {"source", RFT_TEXT, RFT_SHOWN, "file:line; null for ops that have none", .merge = RFT_KEY},
    {"function", RFT_TEXT, RFT_SHOWN, "around that line"},
    {"inferred_s", RFT_REAL, RFT_DETAIL, "the time of ops that took the line from a neighbour",
     .merge = RFT_SUM},
    TOTAL_COLUMNS,
};

const rft_schema rft_scopes_table = {"trace",
                                     "scopes",
                                     "A row for each named scope, with all that is inside it.",
                                     RFT_COLUMNS(scope_columns),
                                     .order = "time_s",
                                     .direction = RFT_DESCENDING};
const rft_schema rft_sources_table = {"trace",
                                      "sources",
                                      "A row for each source line.",
                                      RFT_COLUMNS(source_columns),
                                      .order = "time_s",
                                      .direction = RFT_DESCENDING};

typedef struct {
    double time_ps, window_ps, phase_ps[RFT_RECOMPUTE + 1], marked_ps;
    double flops, bytes, headroom_s; /* NaN until an op has one */
    const char *function;
} group;

typedef struct {
    rft_strings names;
    RFT_VECTOR(group) totals;
} groups;

/* What one op did from one call site. Only in PyTorch does an op have several. */
typedef struct {
    const rft_origin *origin;
    const rft_op_total *whole;
    rft_event_sum sum;
} part;

typedef RFT_VECTOR(part) parts;

static parts parts_of(const rft_context *context) {
    const rft_trace *trace = context->trace;
    parts all = {0};
    rft_map by_key = {0};
    if (!rft_is_eager(trace)) {
        for (size_t op = 0; op < trace->ops.count; op++)
            if (context->ops[op].event_count)
                RFT_PUSH(context->arena, all,
                         (part){.origin = &trace->ops.items[op].origin,
                                .whole = &context->ops[op],
                                .sum = context->ops[op].sum});
        return all;
    }
    RFT_EACH_OF_MANY (event, context->events) {
        uint32_t *index =
            rft_map_slot(context->arena, &by_key, rft_key_pair(event->op, event->site));
        if (*index == RFT_NONE) {
            *index = (uint32_t)all.count;
            RFT_PUSH(context->arena, all,
                     (part){.origin = &trace->sites.items[event->site],
                            .whole = &context->ops[event->op]});
        }
        rft_event_sum_add(&all.items[*index].sum, trace, event);
    }
    return all;
}

static void add_known(double *total, double value) {
    if (!isnan(value))
        *total = isnan(*total) ? value : *total + value;
}

static group *add_op(const rft_context *context, groups *all, rft_slice name, const part *op) {
    const rft_cost *cost = &op->whole->cost;
    uint32_t index = rft_strings_add(context->arena, &all->names, name);
    if (index == all->totals.count)
        RFT_PUSH(context->arena, all->totals,
                 (group){.flops = NAN, .bytes = NAN, .headroom_s = NAN});
    group *total = &all->totals.items[index];
    total->time_ps += op->sum.time_ps;
    total->window_ps += op->sum.window_ps;
    total->phase_ps[op->origin->phase] += op->sum.time_ps;
    add_known(&total->headroom_s, rft_headroom_s(&op->sum, &op->whole->roof));
    if (cost->basis != RFT_UNKNOWN) {
        add_known(&total->flops, (double)op->sum.count * cost->flops);
        add_known(&total->bytes, (double)op->sum.count * cost->bytes);
    }
    return total;
}

static rft_row add_row(const rft_context *context, rft_table *table, const groups *all,
                       uint32_t index) {
    const group *sum = &all->totals.items[index];
    const char *name = rft_strings_at(&all->names, index);
    rft_row row = rft_table_add_row(table);
    rft_set_text(row, rft_table_column_name(table, 0), *name ? name : NULL);
    rft_set_number(row, "time_s", sum->time_ps / RFT_PS_PER_S);
    rft_set_number(row, "time_share", sum->time_ps / context->event_time_ps);
    rft_set_number(row, "window_s", sum->window_ps / RFT_PS_PER_S);
    rft_set_number(row, "forward_s", sum->phase_ps[RFT_FORWARD] / RFT_PS_PER_S);
    rft_set_number(row, "backward_s", sum->phase_ps[RFT_BACKWARD] / RFT_PS_PER_S);
    rft_set_number(row, "recompute_s", sum->phase_ps[RFT_RECOMPUTE] / RFT_PS_PER_S);
    rft_set_number(row, "flops", sum->flops);
    rft_set_number(row, "bytes", sum->bytes);
    rft_set_number(row, "headroom_s", sum->headroom_s);
    return row;
}

void rft_fill_scopes(const rft_context *context) {
    enum { DEEPEST = 64 };
    groups all = {0};
    parts ops = parts_of(context);
    RFT_EACH (op, ops) {
        rft_slice path = rft_slice_of(op->origin->scope);
        for (size_t length = 1, depth = 0; length < path.length && depth < DEEPEST; length++)
            if (path.at[length] == '/' && ++depth)
                add_op(context, &all, (rft_slice){path.at, length}, op);
        add_op(context, &all, path, op)->marked_ps += op->sum.time_ps;
    }
    rft_table *table = rft_report_add_table(context->report, &rft_scopes_table);
    for (uint32_t i = 0; i < all.totals.count; i++) {
        rft_row row = add_row(context, table, &all, i);
        int64_t depth = 1;
        for (const char *at = rft_strings_at(&all.names, i); *at; at++)
            depth += *at == '/';
        rft_set_integer(row, "depth", depth);
        rft_set_number(row, "self_s", all.totals.items[i].marked_ps / RFT_PS_PER_S);
    }
    rft_table_sort(table, "time_s", RFT_DESCENDING);
}

void rft_fill_sources(const rft_context *context) {
    groups all = {0};
    parts ops = parts_of(context);
    RFT_EACH (op, ops) {
        const rft_origin *origin = op->origin;
        group *sum = add_op(context, &all,
                            rft_slice_of(rft_position_text(context->arena, origin->source)), op);
        sum->function = sum->function ? sum->function : origin->source.function;
        sum->marked_ps += origin->is_inferred ? op->sum.time_ps : 0;
    }
    rft_table *table = rft_report_add_table(context->report, &rft_sources_table);
    for (uint32_t i = 0; i < all.totals.count; i++) {
        rft_row row = add_row(context, table, &all, i);
        rft_set_text(row, "function", all.totals.items[i].function);
        rft_set_number(row, "inferred_s", all.totals.items[i].marked_ps / RFT_PS_PER_S);
    }
    rft_table_sort(table, "time_s", RFT_DESCENDING);
}
