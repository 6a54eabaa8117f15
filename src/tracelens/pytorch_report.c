#include "tracelens/pytorch_report.h"

#include <math.h>

#include "base/sort.h"
#include "base/units.h"
#include "tracelens/pytorch_view.h"
#include "tracelens/sheet_collectives.h"
#include "tracelens/sheet_timeline.h"

/* A trace with no launches at all would otherwise have no timeline. */
static bool is_on_timeline(const rft_torch_view *view, const rft_event *event) {
    return event->launch != RFT_NONE || view->settings->includes_unlinked || !view->linked_count;
}

static void note_left_out(const rft_torch_view *view) {
    const rft_trace *trace = view->trace;
    rft_arena *arena = view->arena;
    double unlinked_count = 0, unlinked_ps = 0, replayed_ps = 0;
    RFT_EACH_OF_MANY (event, trace->events) {
        if (!is_on_timeline(view, event)) {
            unlinked_count++;
            unlinked_ps += (double)event->duration_ps;
        } else if (rft_is_replayed(trace, event) && !event->is_inferred) {
            replayed_ps += (double)event->duration_ps;
        }
    }
    if (unlinked_count > 0)
        rft_notice(view->context->report, RFT_INFO, RFT_NOTICE_UNLINKED,
                   "gpu_timeline and the operator sheets leave out what has no recorded launch: "
                   "%.0f of %s, taking %s. --include_unlinked_kernels puts them in the timeline.",
                   unlinked_count, rft_show_count(arena, (double)trace->events.count, "GPU event"),
                   rft_show_seconds(arena, unlinked_ps / RFT_PS_PER_S));
    if (replayed_ps > 0 && !trace->has_captures)
        rft_notice(view->context->report, RFT_INFO, RFT_NOTICE_UNMODELLED_OPS,
                   "Graphs replay kernels that take %s, and have no operators. Give the trace of "
                   "their capture to rooftrace tracelens pytorch-inference --capture_folder.",
                   rft_show_seconds(arena, replayed_ps / RFT_PS_PER_S));
}

/* What the other part computes hides this part's communication and copies too. */
static void add_timeline_part(const rft_torch_view *view, rft_table *sheet, bool is_recompute) {
    rft_timeline_sum own = {.short_gap_us = view->settings->micro_idle_us}, with_all_compute = own;
    rft_event_walk walk = rft_walk_in_time(view->arena, view->trace->strands);
    for (const rft_event *event; (event = rft_next_in_time(&walk));) {
        if (!is_on_timeline(view, event))
            continue;
        bool is_own = rft_torch_is_recomputed(view->trace, event) == is_recompute;
        if (is_own)
            rft_timeline_add(&own, event, event->activity);
        if (is_own || event->activity == RFT_COMPUTING)
            rft_timeline_add(&with_all_compute, event, event->activity);
    }
    if (!own.busy.has_begun)
        return;
    rft_sheet_timeline part = rft_timeline_of(&own), seen = rft_timeline_of(&with_all_compute);
    part.exposed_comm_ps = seen.exposed_comm_ps;
    part.exposed_memcpy_ps = seen.exposed_memcpy_ps;
    part.busy_ps = part.computation_ps + part.exposed_comm_ps + part.exposed_memcpy_ps;
    part.idle_ps = part.total_ps - part.busy_ps;
    rft_row row = {sheet, sheet->row_count};
    rft_sheet_add_timeline(sheet, &part, false);
    for (; row.index < sheet->row_count; row.index++)
        rft_sheet_set_boolean(row, "is_recompute", is_recompute);
}

static void add_timeline(const rft_torch_view *view) {
    rft_table *sheet = rft_sheet_new(view->context->report, "gpu_timeline");
    if (view->settings->splits_by_recompute && view->trace->events.count) {
        add_timeline_part(view, sheet, false);
        add_timeline_part(view, sheet, true);
        return;
    }
    rft_timeline_sum sum = {.short_gap_us = view->settings->micro_idle_us};
    rft_event_walk walk = rft_walk_in_time(view->arena, view->trace->strands);
    for (const rft_event *event; (event = rft_next_in_time(&walk));)
        if (is_on_timeline(view, event))
            rft_timeline_add(&sum, event, event->activity);
    rft_sheet_timeline whole = rft_timeline_of(&sum);
    rft_sheet_add_timeline(sheet, &whole, false);
}

static void add_launcher_sheets(rft_torch_view *view) {
    rft_summary_style style = rft_torch_style(view);
    rft_summary *by_category = rft_summary_new(&style, RFT_BY_CATEGORY);
    rft_summary *by_name = rft_summary_new(&style, RFT_BY_NAME);
    rft_summary *by_arguments = rft_summary_new(&style, RFT_BY_ARGUMENTS);
    for (uint32_t node = 0; node < view->nodes.count; node++) {
        if (!view->nodes.items[node].own_count)
            continue;
        rft_launcher launcher = rft_torch_launcher(view, node, rft_torch_own_events(view, node));
        launcher.subtree_us = rft_torch_time_us(view, rft_torch_all_events(view, node));
        rft_summary_add(by_category, &launcher);
        rft_summary_add(by_name, &launcher);
        rft_summary_add(by_arguments, &launcher);
    }
    rft_summary_finish(by_category, "ops_summary_by_category");
    rft_summary_finish(by_name, "ops_summary");
    rft_sheet_keep_top(rft_summary_finish(by_arguments, "ops_unique_args"),
                       (size_t)view->settings->top_ops);
}

typedef struct {
    rft_torch_sheet sheet;
    uint32_t described; /* the call with the name and the arguments */
    uint32_t timed;     /* the call with the events: the same, or its backward pass */
    uint32_t position;
} model_call;

typedef RFT_VECTOR(model_call) model_calls;

static void add_part(rft_torch_view *view, rft_model_sheet *sheet, uint32_t described,
                     rft_torch_part part, rft_event_list events) {
    rft_launcher call = rft_torch_launcher(view, described, events);
    call.arguments = view->signatures[rft_torch_call(view, described)->signature].lists;
    if (part == RFT_UP_PRODUCT || part == RFT_DOWN_PRODUCT)
        call.name = rft_torch_product_name(part);
    rft_model_sheet_add(sheet, &call, rft_torch_work(view, described, part, events));
}

static void add_model_call(rft_torch_view *view, rft_model_sheet *sheet, const model_call *call) {
    uint32_t node = call->described;
    if (!view->nodes.items[node].is_split) {
        add_part(view, sheet, node, node == call->timed ? RFT_WHOLE_CALL : RFT_BACKWARD_PASS,
                 rft_torch_all_events(view, call->timed));
        return;
    }
    for (rft_torch_part part = RFT_UP_PRODUCT; part <= RFT_DOWN_PRODUCT; part++)
        add_part(view, sheet, node, part, rft_torch_product_event(view, node, part));
}

/* The others have wrappers, as layer_norm is of native_layer_norm and a library's GEMM is of mm,
 * which would count the same kernels again. A node of autograd is recorded twice too. */
static bool lists_nested_calls(rft_torch_sheet sheet) {
    return sheet == RFT_SHEET_CONV_FWD || sheet == RFT_SHEET_CONV_BWD ||
           sheet == RFT_SHEET_BINARY || sheet == RFT_SHEET_UNARY || sheet == RFT_SHEET_REDUCE_FWD;
}

static rft_torch_sheet sheet_of(const rft_torch_view *view, uint32_t described, uint32_t timed) {
    const rft_torch_model *model = rft_torch_model_at(view, described);
    if (!model || view->nodes.items[timed].is_captured)
        return RFT_SHEET_NONE;
    if (view->nodes.items[described].is_split)
        return RFT_SHEET_MOE_UNFUSED;
    return described == timed ? model->sheet : rft_torch_backward_sheet(model);
}

static model_calls find_model_calls(const rft_torch_view *view) {
    uint32_t *sheets_around = RFT_NEW(view->arena, uint32_t, view->nodes.count);
    model_calls found = {0};
    for (uint32_t node = 0; node < view->nodes.count; node++) {
        uint32_t parent = view->nodes.items[node].parent;
        uint32_t forward = rft_torch_differentiated(view, node);
        uint32_t described = forward == RFT_NONE ? node : forward;
        rft_torch_sheet sheet = sheet_of(view, described, node);
        sheets_around[node] = parent == RFT_NONE ? 0 : sheets_around[parent];
        if (sheet == RFT_SHEET_NONE || sheets_around[node] >> sheet & 1)
            continue;
        sheets_around[node] |= (uint32_t)!lists_nested_calls(sheet) << sheet;
        uint32_t signature = rft_torch_call(view, described)->signature;
        if (view->trace->signatures.items[signature].arguments.count)
            RFT_PUSH(view->arena, found,
                     (model_call){sheet, described, node, rft_torch_position(view, described)});
    }
    rft_release(sheets_around, view->nodes.count, sizeof *sheets_around);
    return found;
}

static bool is_earlier_in_file(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const model_call *)a)->position < ((const model_call *)b)->position;
}

static void add_model_sheets(rft_torch_view *view) {
    const rft_pytorch_settings *settings = view->settings;
    model_calls calls = find_model_calls(view);
    RFT_SORT(view->arena, calls, is_earlier_in_file);
    rft_model_sheet sheets[RFT_SHEET_NONE];
    for (rft_torch_sheet i = 0; i < RFT_SHEET_NONE; i++)
        sheets[i] = (rft_model_sheet){.arena = view->arena,
                                      .arch = &settings->arch,
                                      .is_pytorch = true,
                                      .splits_by_recompute = settings->splits_by_recompute,
                                      .splits_by_kernels = settings->splits_by_kernels};
    RFT_EACH (call, calls)
        add_model_call(view, &sheets[call->sheet], call);
    for (rft_torch_sheet i = 0; i < RFT_SHEET_NONE; i++)
        rft_sheet_keep_top(
            rft_model_sheet_finish(&sheets[i], view->context->report, rft_torch_sheet_name(i)),
            (size_t)settings->top_model_rows);
}

void rft_fill_pytorch_sheets(const rft_context *context, const rft_pytorch_settings *settings) {
    rft_arena *scratch = rft_arena_new(context->arena);
    rft_torch_view *view = rft_torch_view_new(scratch, context, settings);
    note_left_out(view);
    add_timeline(view);
    if (context->trace->operator_calls.count) {
        add_launcher_sheets(view);
        rft_torch_add_unified_summary(view);
        add_model_sheets(view);
    }
    if (settings->has_kernel_summary)
        rft_torch_add_kernel_summary(view);
    rft_sheets_drop_empty(context->report);
    if (settings->has_short_kernels)
        rft_torch_add_short_kernels(view);
    if (settings->has_collectives && context->trace->operator_calls.count) {
        rft_collective_runs runs = {0};
        int64_t rank = context->trace->process.rank;
        rft_find_collective_runs(scratch, context->trace, rank < 0 ? 0 : rank, &runs);
        if (runs.count)
            rft_summarise_collective_runs(context->report, "coll_analysis", &runs);
    }
    rft_arena_free(scratch);
}
