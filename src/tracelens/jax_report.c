/* The sheets of TraceLens' standard JAX report. */
#include <math.h>

#include "base/units.h"
#include "base/utf8.h"
#include "tracelens/jax_view.h"
#include "tracelens/sheet_literal.h"
#include "tracelens/sheet_summary.h"

static void add_timeline(const rft_jax_view *view) {
    rft_table *sheet = rft_sheet_new(view->context->report, "gpu_timeline");
    rft_sheet_declare(sheet, "type|time ms|percent|gpu_pid", "trri");
    RFT_EACH (gpu, view->gpus) {
        rft_row row = {sheet, sheet->row_count};
        rft_sheet_add_timeline(sheet, &gpu->timeline, false);
        for (; row.index < sheet->row_count; row.index++)
            rft_sheet_set_integer(row, "gpu_pid", gpu->pid);
    }
}

static rft_sheet_kernel shown_kernel(const rft_jax_view *view, const rft_jax_kernel *kernel) {
    return (rft_sheet_kernel){.name = rft_jax_kernel_name(view, kernel),
                              .duration_us = kernel->duration_us};
}

/* A sheet with a row for each kernel. Its columns never move, since they are the report's bulk. */
static rft_table *new_kernel_sheet(const rft_jax_view *view, const char *name, size_t row_count,
                                   bool has_bytes) {
    rft_table *sheet = rft_sheet_new(view->context->report, name);
    rft_sheet_declare(sheet,
                      "name|UID|op category|total_direct_kernel_time|total_subtree_kernel_time|"
                      "direct_kernel_count|pid|tid|Input Dims|Input type|Input Strides|"
                      "Concrete Inputs|kernel_details|GPU_kernel_launch_latency",
                      "titrriiitttttr");
    if (has_bytes)
        rft_sheet_declare(sheet, "total_input_bytes", "i");
    RFT_EACH (column, sheet->columns)
        RFT_RESERVE(sheet->arena, column->cells, row_count);
    return sheet;
}

/* Kernels of one op and duration share the text of their details. There can be nearly as many texts
 * as kernels, so only the recent ones are looked up, in a cache of a fixed size. */
enum { CACHED_DETAILS = 1 << 16 };
typedef struct {
    struct {
        rft_jax_kernel kernel;
        const char *text;
    } recent[CACHED_DETAILS];
    rft_buffer spelt;
} details_cache;

static void set_details(const rft_jax_view *view, rft_row row, const rft_jax_kernel *kernel,
                        details_cache *cache) {
    uint64_t hash = rft_hash_bytes(&kernel->duration_us, sizeof kernel->duration_us);
    size_t slot = rft_hash_mix(hash ^ rft_key_pair(kernel->op, kernel->name)) % CACHED_DETAILS;
    rft_jax_kernel *known = &cache->recent[slot].kernel;
    const char **text = &cache->recent[slot].text;
    if (!*text || known->op != kernel->op || known->name != kernel->name ||
        known->duration_us != kernel->duration_us) {
        rft_buffer *spelt = &cache->spelt;
        spelt->length = 0;
        rft_put(spelt, "[{'name': ");
        rft_put_python_text(spelt, rft_jax_kernel_name(view, kernel));
        rft_put(spelt, ", 'dur': ");
        rft_put_python_real(spelt, kernel->duration_us);
        rft_put(spelt, view->ops[kernel->op].details);
        rft_put(spelt, "}]");
        if (!rft_utf8_is_valid(spelt->bytes, spelt->length)) {
            rft_set_text(row, "kernel_details", spelt->bytes);
            return;
        }
        *known = *kernel;
        *text = rft_copy_slice(row.table->arena, rft_buffer_slice(spelt));
    }
    rft_table_find_column(row.table, "kernel_details")->cells.items[row.index] =
        (rft_value){.type = RFT_TEXT, .text = *text};
}

static void set_kernel(const rft_jax_view *view, rft_row row, const rft_jax_kernel *kernel,
                       details_cache *cache) {
    const rft_trace *trace = view->context->trace;
    const char *name = rft_jax_kernel_name(view, kernel);
    rft_set_text(row, "name", name);
    rft_set_integer(row, "UID", kernel->uid);
    rft_set_text(row, "op category", rft_jax_category_name(kernel->category));
    rft_set_number(row, "total_direct_kernel_time", kernel->duration_us);
    rft_set_number(row, "total_subtree_kernel_time", kernel->duration_us);
    rft_set_integer(row, "direct_kernel_count", 1);
    rft_set_integer(row, "pid", rft_jax_pid(trace, kernel->track));
    rft_set_integer(row, "tid", trace->tracks.items[kernel->track].id);
    rft_sheet_set_arguments(row, &view->ops[kernel->op].arguments);
    set_details(view, row, kernel, cache);
    rft_set_number(row, "GPU_kernel_launch_latency", kernel->latency_us);
}

static const rft_table *add_kernels(const rft_jax_view *view) {
    rft_table *sheet = new_kernel_sheet(view, "kernel_launchers", view->kernels.count, false);
    rft_arena *scratch = rft_arena_new(view->context->arena);
    details_cache *cache = RFT_NEW(scratch, details_cache, 1);
    cache->spelt.arena = scratch;
    RFT_EACH (kernel, view->kernels)
        set_kernel(view, rft_table_add_row(sheet), kernel, cache);
    rft_arena_free(scratch);
    return sheet;
}

/* These are rows of `all`, whose texts they share: both sheets live as long as the report. */
static void add_xla_kernels(const rft_jax_view *view, const rft_table *all) {
    size_t count = 0;
    RFT_EACH (kernel, view->kernels)
        count += kernel->category == RFT_JAX_UNCATEGORIZED;
    rft_table *sheet = new_kernel_sheet(view, "df_xla_perf", count, true);
    for (size_t i = 0; i < view->kernels.count; i++) {
        const rft_jax_kernel *kernel = &view->kernels.items[i];
        if (kernel->category != RFT_JAX_UNCATEGORIZED)
            continue;
        rft_row row = rft_table_add_row(sheet);
        for (size_t column = 0; column < all->columns.count; column++)
            sheet->columns.items[column].cells.items[row.index] =
                all->columns.items[column].cells.items[i];
        rft_set_number(row, "total_input_bytes", view->ops[kernel->op].input_bytes);
    }
}

static size_t count_gpus(const rft_jax_view *view, bool is_xla_alone) {
    const rft_trace *trace = view->context->trace;
    bool *is_counted = RFT_NEW(view->context->arena, bool, trace->devices.count);
    size_t count = 0;
    RFT_EACH (kernel, view->kernels) {
        uint32_t device = trace->tracks.items[kernel->track].device;
        if (is_counted[device] || (is_xla_alone && kernel->category != RFT_JAX_UNCATEGORIZED))
            continue;
        is_counted[device] = true;
        count++;
    }
    return count ? count : 1;
}

static void add_launcher_sheets(const rft_jax_view *view) {
    const rft_context *context = view->context;
    rft_summary_style style = {
        .arena = context->arena, .report = context->report, .gpu_count = count_gpus(view, false)};
    rft_summary_style xla_style = style;
    xla_style.gpu_count = count_gpus(view, true);
    rft_summary *by_name = rft_summary_new(&style, RFT_BY_NAME);
    rft_summary *by_category = rft_summary_new(&style, RFT_BY_CATEGORY);
    rft_summary *by_arguments = rft_summary_new(&style, RFT_BY_ARGUMENTS);
    rft_summary *by_stem = rft_summary_new(&xla_style, RFT_BY_NAME);
    const char **stems = rft_jax_name_stems(context->arena, context->trace);
    RFT_EACH (kernel, view->kernels) {
        rft_sheet_kernel shown = shown_kernel(view, kernel);
        shown.more = view->ops[kernel->op].details;
        rft_launcher launcher = {.name = shown.name,
                                 .category = rft_jax_category_name(kernel->category),
                                 .direct_us = kernel->duration_us,
                                 .subtree_us = kernel->duration_us,
                                 .uid = kernel->uid,
                                 .kernels = &shown,
                                 .kernel_count = 1,
                                 .arguments = view->ops[kernel->op].arguments};
        rft_summary_add(by_name, &launcher);
        rft_summary_add(by_category, &launcher);
        rft_summary_add(by_arguments, &launcher);
        launcher.name = stems[kernel->name];
        if (kernel->category == RFT_JAX_UNCATEGORIZED)
            rft_summary_add(by_stem, &launcher);
    }
    const rft_table *kernels = add_kernels(view);
    rft_summary_finish(by_name, "kernel_launchers_summary");
    rft_summary_finish(by_category, "kernel_launchers_summary_by_category");
    rft_summary_finish(by_arguments, "kernel_launchers_unique_args");
    add_xla_kernels(view, kernels);
    rft_summary_finish(by_stem, "xla_summary");
}

/* Attention goes where its longest kernel does. A convolution stays one even if that is a GEMM. */
static rft_jax_category sheet_of(const rft_jax_op *op, const rft_jax_kernel *longest) {
    if (op->model != RFT_ATTENTION)
        return op->model == RFT_GEMM ? RFT_JAX_GEMM : RFT_JAX_CONV;
    if (longest->category == RFT_JAX_FA_V3 || longest->category == RFT_JAX_TE)
        return longest->category;
    return op->cost->contraction->attributes->attention.backward ? RFT_JAX_FA_BWD : RFT_JAX_FA_FWD;
}

static void add_model_sheets(const rft_jax_view *view, const rft_sheet_arch *arch) {
    const rft_trace *trace = view->context->trace;
    rft_arena *scratch = rft_arena_new(view->context->arena);
    rft_model_sheet sheets[RFT_JAX_TE + 1];
    RFT_VECTOR(rft_sheet_kernel) kernels = {0};
    RFT_VECTOR(const rft_sheet_work *) works = {0};
    rft_map work_by_kernel = {0};
    for (size_t i = 0; i < RFT_COUNT(sheets); i++)
        sheets[i] = (rft_model_sheet){.arena = scratch, .arch = arch};
    const char **processes = RFT_NEW(scratch, const char *, trace->devices.count);
    for (uint32_t i = 0; i < trace->devices.count; i++)
        processes[i] = rft_format(scratch, "/device:%s", rft_device_label(view->context, i));
    RFT_EACH_OF_MANY (call, view->calls) {
        const rft_jax_kernel *longest = &view->kernels.items[call->longest];
        const rft_jax_op *op = &view->ops[longest->op];
        const rft_track *track = &trace->tracks.items[longest->track];
        const char *name = rft_jax_kernel_name(view, longest);
        uint32_t *work =
            rft_map_slot(scratch, &work_by_kernel, rft_key_pair(longest->op, longest->name));
        if (*work == RFT_NONE) {
            *work = (uint32_t)works.count;
            RFT_PUSH(scratch, works, rft_jax_work_of(scratch, op, name));
        }
        kernels.count = 0;
        for (uint32_t i = call->first; i != RFT_NONE; i = view->kernels.items[i].next)
            RFT_PUSH(scratch, kernels, shown_kernel(view, &view->kernels.items[i]));
        rft_launcher launcher = {.name = name,
                                 .uid = longest->uid,
                                 .direct_us = call->time_us,
                                 .kernels = kernels.items,
                                 .kernel_count = kernels.count,
                                 .process_name = processes[track->device],
                                 .process_label = "Unknown",
                                 .thread_name = track->name,
                                 .arguments = op->arguments};
        rft_model_sheet_add(&sheets[sheet_of(op, longest)], &launcher, works.items[*work]);
    }
    for (rft_jax_category i = 0; i < RFT_COUNT(sheets); i++)
        if (sheets[i].rows.count)
            rft_model_sheet_finish(&sheets[i], view->context->report, rft_jax_sheet_name(i));
    rft_arena_free(scratch);
}

/* Transformer Engine's own category is mostly norms and casts, for which no model is expected. */
static void note_unmodelled(const rft_jax_view *view) {
    rft_arena *arena = view->context->arena;
    const rft_jax_kernel *longest = NULL;
    double count = 0, time_us = 0;
    RFT_EACH (kernel, view->kernels) {
        if (kernel->category >= RFT_JAX_TE || view->ops[kernel->op].model != RFT_OTHER)
            continue;
        count++;
        time_us += kernel->duration_us;
        if (!longest || kernel->duration_us > longest->duration_us)
            longest = kernel;
    }
    if (longest)
        rft_notice(view->context->report, RFT_INFO, RFT_NOTICE_UNMODELLED_OPS,
                   "The op_ sheets leave out %s of GEMMs, convolutions or attention, taking %s, "
                   "whose sizes the trace does not give. The longest is %.200s.",
                   rft_show_count(arena, count, "kernel"), rft_show_seconds(arena, time_us / 1e6),
                   rft_jax_kernel_name(view, longest));
}

void rft_fill_jax_sheets(const rft_jax_view *view, const rft_sheet_arch *arch) {
    add_timeline(view);
    rft_jax_add_averages(view, false);
    add_launcher_sheets(view);
    add_model_sheets(view, arch);
    note_unmodelled(view);
}
