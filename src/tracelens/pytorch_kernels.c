/* The sheets with a row for each kind of kernel. They list every kernel, linked or not, so their
 * percentages are of the span of every GPU event. */
#include <math.h>

#include "tracelens/pytorch_view.h"

/* Rows of a sheet, and the durations of each row's kernels. */
typedef struct {
    const rft_torch_view *view;
    rft_table *sheet;
    rft_strings keys;
    rft_buffer key;
    RFT_VECTOR(rft_sheet_sample) durations_us;
} tally;

static tally tally_new(const rft_torch_view *view, const char *name) {
    return (tally){.view = view,
                   .sheet = rft_sheet_new(view->context->report, name),
                   .key = {.arena = view->arena}};
}

static double duration_us(const rft_event *event) {
    return (double)event->duration_ps / RFT_PS_PER_US;
}

static int64_t stream_of(const rft_trace *trace, const rft_event *event) {
    return trace->tracks.items[event->track].id;
}

/* Counts the event under these keys. True if they are new: `row` is then the caller's to label. */
static bool count_under(tally *t, const rft_event *event, const char *const *texts, size_t count,
                        int64_t number, rft_row *row) {
    rft_arena *arena = t->view->arena;
    t->key.length = 0;
    rft_put_slice(&t->key, (rft_slice){(const char *)&number, sizeof number});
    for (size_t i = 0; i < count; i++) {
        rft_put_slice(&t->key, rft_slice_of(texts[i]));
        rft_put_char(&t->key, '\0');
    }
    uint32_t index = rft_strings_add(arena, &t->keys, rft_buffer_slice(&t->key));
    bool is_new = index == t->durations_us.count;
    if (is_new) {
        RFT_PUSH(arena, t->durations_us, (rft_sheet_sample){0});
        *row = rft_table_add_row(t->sheet);
    }
    rft_sheet_sample_add(arena, &t->durations_us.items[index], duration_us(event));
    return is_new;
}

static rft_sheet_statistics statistics_of(const tally *t, size_t row) {
    return rft_sheet_statistics_of(t->view->arena, &t->durations_us.items[row]);
}

static void put_longest_first(const tally *t, const char *column) {
    if (t->sheet->row_count)
        rft_table_sort(t->sheet, column, RFT_DESCENDING);
}

static double percent_of_span(const rft_torch_view *view, double time_us) {
    rft_span extent = view->context->extent;
    return 100 * time_us * RFT_PS_PER_US / (double)(extent.end_ps - extent.start_ps);
}

/* All NULL if the kernel has no launch. */
static rft_launcher parent_of(rft_torch_view *view, const rft_event *event) {
    if (event->launch == RFT_NONE)
        return (rft_launcher){0};
    uint32_t node = view->node_of_event[event - view->trace->events.items];
    rft_event_list first = rft_torch_own_events(view, node);
    first.count = first.count > 0;
    rft_launcher parent = rft_torch_launcher(view, node, first);
    if (!rft_torch_call(view, node))
        parent.category = rft_contains(parent.name, "GraphLaunch") ? "graph" : "runtime";
    return parent;
}

void rft_torch_add_kernel_summary(rft_torch_view *view) {
    const rft_trace *trace = view->trace;
    bool has_operators = trace->operator_calls.count > 0;
    tally t = tally_new(view, "kernel_summary");
    double total_us = 0;
    RFT_EACH_OF_MANY (event, trace->events) {
        if (!event->is_kernel)
            continue;
        rft_launcher parent = parent_of(view, event);
        const char *keys[] = {parent.category, has_operators ? parent.name : NULL,
                              rft_strings_at(&trace->kernel_names, event->kernel)};
        rft_row row;
        total_us += duration_us(event);
        if (!count_under(&t, event, keys, RFT_COUNT(keys), stream_of(trace, event), &row))
            continue;
        rft_sheet_set_text(row, "Parent op category", keys[0]);
        if (has_operators)
            rft_sheet_set_text(row, "Parent cpu_op", keys[1]);
        rft_sheet_set_text(row, "Kernel name", keys[2]);
        rft_sheet_set_integer(row, "Kernel stream", stream_of(trace, event));
    }
    for (rft_row row = {t.sheet, 0}; row.index < t.sheet->row_count; row.index++) {
        rft_sheet_statistics us = statistics_of(&t, row.index);
        rft_sheet_set_statistics(row, "Kernel duration (µs)", "sum|count|mean|min|max", &us);
        rft_sheet_set_number(row, "Percent of kernels time (%)", 100 * us.sum / total_us);
        rft_sheet_set_number(row, "Percent of total time (%)", percent_of_span(view, us.sum));
    }
    put_longest_first(&t, "Kernel duration (µs)_sum");
}

static bool is_short(const rft_torch_view *view, const rft_event *event) {
    return event->is_kernel && duration_us(event) < view->settings->short_kernel_us;
}

/* As NumPy bins them: by the edges as they are rounded, and with the last bin closed. */
static void add_histogram(const rft_torch_view *view, rft_table *sheet,
                          const rft_sheet_sample *values) {
    rft_sheet_statistics us = rft_sheet_statistics_of(view->arena, values);
    size_t bins = values->count ? (size_t)view->settings->histogram_bins : 0;
    double margin = us.min == us.max ? 0.5 : 0, low = us.min - margin, high = us.max + margin;
    double *edges = RFT_NEW(view->arena, double, bins + 1);
    int64_t *counts = RFT_NEW(view->arena, int64_t, bins);
    for (size_t i = 0; i < bins; i++)
        edges[i] = low + (double)i * ((high - low) / (double)bins);
    edges[bins] = high;
    RFT_EACH_OF_MANY (event, view->trace->events) {
        if (!is_short(view, event))
            continue;
        double value = duration_us(event);
        size_t bin = (size_t)fmin((value - low) / (high - low) * (double)bins, (double)bins - 1);
        bin -= bin > 0 && value < edges[bin];
        counts[bin + (bin + 1 < bins && value >= edges[bin + 1])]++;
    }
    rft_sheet_declare(sheet, "bin_start|bin_end|count", "rri");
    for (size_t i = 0; i < bins; i++) {
        rft_row row = rft_table_add_row(sheet);
        rft_sheet_set_number(row, "bin_start", edges[i]);
        rft_sheet_set_number(row, "bin_end", edges[i + 1]);
        rft_sheet_set_integer(row, "count", counts[i]);
    }
}

void rft_torch_add_short_kernels(rft_torch_view *view) {
    static const char *const columns[] = {"Parent cpu_op", "Input dims", "Input strides",
                                          "Concrete Inputs", "Kernel name"};
    const rft_trace *trace = view->trace;
    size_t skipped = trace->operator_calls.count ? 0 : RFT_COUNT(columns) - 1;
    rft_table *histogram = rft_sheet_new(view->context->report, "short_kernel_histogram");
    tally t = tally_new(view, "short_kernels_summary");
    rft_sheet_sample all_us = {0};
    for (size_t i = skipped; i < RFT_COUNT(columns); i++)
        rft_sheet_declare(t.sheet, columns[i], "t");
    rft_sheet_declare(t.sheet,
                      "Short Kernel duration (µs) sum|Short Kernel count|"
                      "Short Kernel duration (µs) mean|"
                      "Short Kernel duration (µs) percent of total time",
                      "rirr");
    RFT_EACH_OF_MANY (event, trace->events) {
        if (!is_short(view, event))
            continue;
        rft_launcher parent = parent_of(view, event);
        const char *keys[] = {parent.name, parent.arguments.dims, parent.arguments.strides,
                              parent.arguments.values,
                              rft_strings_at(&trace->kernel_names, event->kernel)};
        rft_row row;
        rft_sheet_sample_add(view->arena, &all_us, duration_us(event));
        if (count_under(&t, event, keys + skipped, RFT_COUNT(keys) - skipped, 0, &row))
            for (size_t i = skipped; i < RFT_COUNT(keys); i++)
                rft_sheet_set_text(row, columns[i], keys[i]);
    }
    add_histogram(view, histogram, &all_us);
    for (rft_row row = {t.sheet, 0}; row.index < t.sheet->row_count; row.index++) {
        rft_sheet_statistics us = statistics_of(&t, row.index);
        rft_sheet_set_number(row, "Short Kernel duration (µs) sum", us.sum);
        rft_sheet_set_integer(row, "Short Kernel count", (int64_t)us.count);
        rft_sheet_set_number(row, "Short Kernel duration (µs) mean", us.mean);
        rft_sheet_set_number(row, "Short Kernel duration (µs) percent of total time",
                             percent_of_span(view, us.sum));
    }
    put_longest_first(&t, "Short Kernel duration (µs) sum");
    rft_sheet_keep_top(t.sheet, (size_t)view->settings->top_short_kernels);
}
