/* Device events by name. */
#include "analysis/trace/sections.h"

static const rft_column columns[] = {
    {"name", RFT_TEXT, RFT_SHOWN, "of a kernel, copy or fill", .merge = RFT_KEY},
    {"category", RFT_TEXT, RFT_SHOWN, "the kind of work", .merge = RFT_WITH_MOST},
    {"count", RFT_INTEGER, RFT_SHOWN, "events", .merge = RFT_SUM},
    {"time_s", RFT_REAL, RFT_SHOWN, "all of them", .merge = RFT_SUM},
    {"time_share", RFT_REAL, RFT_SHOWN, "of all events' time"},
    {"min_s", RFT_REAL, RFT_SHOWN, "the shortest", .merge = RFT_LEAST},
    {"max_s", RFT_REAL, RFT_SHOWN, "the longest", .merge = RFT_MOST},
};

const rft_schema rft_kernels_table = {"trace",
                                      "kernels",
                                      "A row for each name. Every device event counts once.",
                                      RFT_COLUMNS(columns),
                                      .order = "time_s",
                                      .direction = RFT_DESCENDING};

static rft_category category_of(const rft_trace *trace, const rft_event *event) {
    rft_category by_name = trace->kernel_categories.items[event->kernel];
    if (event->activity == RFT_COPYING)
        return RFT_COPY;
    if (by_name == RFT_FILL || by_name == RFT_COMMUNICATION)
        return by_name;
    rft_category by_op = trace->ops.items[event->op].category;
    return by_op == RFT_OTHER || (by_op == RFT_CUSTOM_CALL && by_name) ? by_name : by_op;
}

void rft_fill_kernels(const rft_context *context) {
    const rft_trace *trace = context->trace;
    const rft_kernel_total *totals = context->kernels;
    rft_table *table = rft_report_add_table(context->report, &rft_kernels_table);
    for (uint32_t i = 0; i < trace->kernel_categories.count; i++) {
        if (!totals[i].count)
            continue;
        rft_row row = rft_table_add_row(table);
        rft_set_text(row, "name", rft_strings_at(&trace->kernel_names, i));
        rft_set_text(row, "category", rft_category_name(category_of(trace, totals[i].longest)));
        rft_set_integer(row, "count", totals[i].count);
        rft_set_number(row, "time_s", totals[i].time_ps / RFT_PS_PER_S);
        rft_set_number(row, "time_share", totals[i].time_ps / context->event_time_ps);
        rft_set_number(row, "min_s", rft_seconds(totals[i].min_ps));
        rft_set_number(row, "max_s", rft_seconds(totals[i].max_ps));
    }
    rft_table_sort(table, "time_s", RFT_DESCENDING);
}
