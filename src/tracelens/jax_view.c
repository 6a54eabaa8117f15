#include "tracelens/jax_view.h"

#include <math.h>
#include <strings.h>

#include "base/sort.h"

static const struct {
    const char *name, *sheet, *keywords[5];
} categories[] = {
    {"GEMM", "op_gemm", {"Cijk", "gemm", "nvjet", "cublasLt"}},
    {"FA BWD",
     "op_fa_bwd",
     {"FmhaBwd", "flash_bprop", "ck_fused_attn::dk_dv_reduce_thd", "fmha_bwd"}},
    {"FA FWD", "op_fa_fwd", {"FmhaFwd", "flash_fprop", "fmha_fwd"}},
    {"FA V3", "op_fa_v3", {"kernel_func"}},
    {"Conv", "op_conv", {"conv_", "conv.", "conv-"}},
    {"TE", "op_te", {"transformer_engine", "te_fused_attn"}},
    {"Communication rccl/nccl", NULL, {"rccl", "nccl"}},
    {"Uncategorized Events/XLA", NULL, {NULL}},
};

const char *rft_jax_category_name(rft_jax_category category) {
    return categories[category].name;
}

const char *rft_jax_sheet_name(rft_jax_category category) {
    return categories[category].sheet;
}

static rft_jax_category category_by_keyword(const char *name) {
    for (rft_jax_category category = 0; category < RFT_JAX_UNCATEGORIZED; category++)
        for (const char *const *keyword = categories[category].keywords; *keyword; keyword++)
            if (rft_contains(name, *keyword))
                return category;
    return RFT_JAX_UNCATEGORIZED;
}

/* Where no keyword matches, as on a CPU or a TPU, the instruction still says what it is. */
static rft_jax_category category_by_model(const rft_jax_op *op) {
    if (op->model == RFT_ATTENTION)
        return op->cost->contraction->attributes->attention.backward ? RFT_JAX_FA_BWD
                                                                     : RFT_JAX_FA_FWD;
    return op->model == RFT_GEMM          ? RFT_JAX_GEMM
           : op->model == RFT_CONVOLUTION ? RFT_JAX_CONV
                                          : RFT_JAX_UNCATEGORIZED;
}

typedef struct {
    rft_jax_category category; /* by the keywords in its name */
    bool is_known, is_kept;
} op_entry;

typedef struct {
    rft_jax_view *view;
    rft_arena *arena;
    const rft_trace *trace;
    const rft_options *options;
    op_entry *ops;
    rft_jax_category *kernel_categories;
} builder;

#define FILTER "kernel_metadata_keyword_filters"

static const op_entry *entry_of(const builder *b, const rft_event *event) {
    op_entry *entry = &b->ops[event->op];
    if (entry->is_known)
        return entry;
    const rft_op *op =
        b->trace->ops.items[event->op].is_stand_in ? NULL : &b->trace->ops.items[event->op];
    rft_jax_op *shown = &b->view->ops[event->op];
    *shown = rft_jax_op_of(b->view->context, op ? event->op : RFT_NONE);
    *entry =
        (op_entry){.category = category_by_keyword(op && op->program != RFT_NONE ? op->name : NULL),
                   .is_known = true,
                   .is_kept = !rft_option_count(b->options, FILTER)};
    for (const rft_option *word = NULL; (word = rft_option_next(b->options, FILTER, word));)
        entry->is_kept |= word->text && rft_contains(shown->metadata, word->text);
    return entry;
}

static rft_jax_category category_of(const builder *b, const rft_event *event) {
    const op_entry *op = entry_of(b, event);
    rft_jax_category by_name = b->kernel_categories[event->kernel];
    if (event->activity == RFT_COMMUNICATING)
        return RFT_JAX_COMMUNICATION;
    if (by_name == RFT_JAX_FA_BWD || by_name == RFT_JAX_FA_FWD || by_name == RFT_JAX_FA_V3)
        return by_name;
    if (op->category != RFT_JAX_UNCATEGORIZED)
        return op->category;
    return by_name != RFT_JAX_UNCATEGORIZED ? by_name : category_by_model(&b->view->ops[event->op]);
}

/* TraceLens takes a JAX trace's memsets for copies, and a PyTorch trace's for compute. */
static rft_activity activity_of(const rft_trace *trace, const rft_event *event) {
    bool is_memset = trace->kernel_categories.items[event->kernel] == RFT_FILL &&
                     strncasecmp(rft_strings_at(&trace->kernel_names, event->kernel), "memset",
                                 strlen("memset")) == 0;
    return is_memset && !rft_equals(trace->framework, "pytorch") ? RFT_COPYING : event->activity;
}

int64_t rft_jax_pid(const rft_trace *trace, uint32_t track) {
    int64_t ordinal = trace->devices.items[trace->tracks.items[track].device].ordinal;
    return ordinal < INT64_MAX ? ordinal + 1 : ordinal;
}

static bool pid_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const rft_jax_gpu *)a)->pid < ((const rft_jax_gpu *)b)->pid;
}

static void find_timelines(const builder *b) {
    rft_timeline_sum *sums = RFT_NEW(b->arena, rft_timeline_sum, b->trace->devices.count);
    uint32_t *tracks = RFT_NEW(b->arena, uint32_t, b->trace->devices.count);
    for (size_t i = 0; i < b->trace->devices.count; i++)
        sums[i].short_gap_us = NAN;
    RFT_EACH_OF_MANY (event, b->trace->events) {
        uint32_t device = rft_event_device(b->trace, event);
        tracks[device] = event->track;
        if (entry_of(b, event)->is_kept)
            rft_timeline_add(&sums[device], event, activity_of(b->trace, event));
    }
    for (size_t i = 0; i < b->trace->devices.count; i++) {
        if (!sums[i].busy.has_begun)
            continue;
        rft_jax_gpu gpu = {rft_jax_pid(b->trace, tracks[i]), rft_timeline_of(&sums[i])};
        b->view->working_gpu_count += gpu.timeline.computation_ps > 0;
        RFT_PUSH(b->arena, b->view->gpus, gpu);
    }
    RFT_SORT(b->arena, b->view->gpus, pid_precedes);
}

/* Calls are found in order of time, and the kernels are then listed stream by stream. */
typedef struct {
    uint32_t call, last_kernel;
} open_call;

static void add_to_call(const builder *b, open_call *open, uint32_t index) {
    rft_jax_view *view = b->view;
    const rft_jax_kernel *kernel = &view->kernels.items[index];
    if (open->call == RFT_NONE) {
        open->call = (uint32_t)view->calls.count;
        RFT_PUSH(b->arena, view->calls, (rft_jax_call){index, index, 0});
    } else {
        view->kernels.items[open->last_kernel].next = index;
    }
    rft_jax_call *call = &view->calls.items[open->call];
    call->time_us += kernel->duration_us;
    if (kernel->duration_us > view->kernels.items[call->longest].duration_us)
        call->longest = index;
    open->last_kernel = index;
}

static bool is_kernel(const builder *b, const rft_event *event) {
    rft_activity activity = activity_of(b->trace, event);
    return entry_of(b, event)->is_kept && activity != RFT_COPYING && activity != RFT_CONTAINING;
}

/* Where a stream's next event and next kernel go. */
typedef struct {
    uint32_t uid, kernel;
} place;

static place *lay_out_streams(const builder *b, rft_arena *scratch) {
    size_t tracks = b->trace->tracks.count;
    place *places = RFT_NEW(scratch, place, tracks + 1);
    RFT_EACH_OF_MANY (event, b->trace->events) {
        places[event->track + 1].uid++;
        places[event->track + 1].kernel += is_kernel(b, event);
    }
    for (size_t i = 1; i <= tracks; i++) {
        places[i].uid += places[i - 1].uid;
        places[i].kernel += places[i - 1].kernel;
    }
    b->view->kernels.count = b->view->kernels.capacity = places[tracks].kernel;
    b->view->kernels.items = RFT_NEW(b->arena, rft_jax_kernel, places[tracks].kernel);
    return places;
}

static bool call_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const rft_jax_call *)a)->first < ((const rft_jax_call *)b)->first;
}

static void find_kernels(const builder *b) {
    rft_arena *scratch = rft_arena_new(b->arena);
    place *places = lay_out_streams(b, scratch);
    RFT_VECTOR(open_call) open = {0};
    rft_map open_by_op = {0};
    RFT_EACH_OF_MANY (event, b->trace->events) {
        uint32_t uid = places[event->track].uid++, *slot = NULL;
        if (b->view->ops[event->op].model != RFT_OTHER) {
            slot = rft_map_slot(scratch, &open_by_op,
                                rft_key_pair(rft_event_device(b->trace, event), event->op));
            if (*slot == RFT_NONE) {
                *slot = (uint32_t)open.count;
                RFT_PUSH(scratch, open, (open_call){.call = RFT_NONE});
            }
            if (event->starts_execution)
                open.items[*slot].call = RFT_NONE;
        }
        if (!is_kernel(b, event))
            continue;
        uint32_t index = places[event->track].kernel++;
        const rft_host_call *launch = rft_event_launch(b->trace, event);
        b->view->kernels.items[index] = (rft_jax_kernel){
            .duration_us = (double)event->time_ps / RFT_PS_PER_US,
            .latency_us =
                launch ? (double)(event->start_ps - launch->start_ps) / RFT_PS_PER_US : NAN,
            .op = event->op,
            .name = event->kernel,
            .track = event->track,
            .uid = uid,
            .next = RFT_NONE,
            .category = category_of(b, event)};
        if (slot)
            add_to_call(b, &open.items[*slot], index);
    }
    RFT_SORT(b->arena, b->view->calls, call_precedes);
    rft_arena_free(scratch);
}

rft_jax_view *rft_jax_view_of(const rft_context *context, const rft_options *options) {
    const rft_trace *trace = context->trace;
    rft_arena *arena = context->arena;
    builder b = {RFT_NEW(arena, rft_jax_view, 1),
                 arena,
                 trace,
                 options,
                 RFT_NEW(arena, op_entry, trace->ops.count),
                 RFT_NEW(arena, rft_jax_category, trace->kernel_categories.count)};
    b.view->context = context;
    b.view->ops = RFT_NEW(arena, rft_jax_op, trace->ops.count);
    for (uint32_t i = 0; i < trace->kernel_categories.count; i++)
        b.kernel_categories[i] = category_by_keyword(rft_strings_at(&trace->kernel_names, i));
    find_timelines(&b);
    find_kernels(&b);
    if (!b.view->gpus.count)
        rft_notice(context->report, RFT_WARNING,
                   trace->events.count ? RFT_NOTICE_NO_MATCH : RFT_NOTICE_NO_EVENTS,
                   "%s, so the sheets are empty.",
                   trace->events.count ? "No kernel's op_name or source holds any of the keywords"
                                       : "The trace holds no device events");
    return b.view;
}

static const char *stem_of(rft_arena *arena, const char *name) {
    size_t length = strlen(name) - (rft_ends_with(name, ".kd") ? strlen(".kd") : 0);
    for (size_t end = length; end > 1; end--) {
        bool is_separator = name[end - 1] == '_' || name[end - 1] == '.';
        if (is_separator && end < length)
            length = end - 1;
        else if (!rft_is_digit(name[end - 1]))
            break;
    }
    return rft_copy_slice(arena, (rft_slice){name, length});
}

const char **rft_jax_name_stems(rft_arena *arena, const rft_trace *trace) {
    const char **stems = RFT_NEW(arena, const char *, trace->kernel_categories.count);
    for (uint32_t i = 0; i < trace->kernel_categories.count; i++)
        stems[i] = stem_of(arena, rft_strings_at(&trace->kernel_names, i));
    return stems;
}

void rft_jax_add_averages(const rft_jax_view *view, bool with_overlapped_comm) {
    rft_report *report = view->context->report;
    rft_sheet_timeline mean = {.micro_idle_ps = NAN};
    rft_buffer left_out = {.arena = view->context->arena};
    double count = (double)(view->working_gpu_count ? view->working_gpu_count : view->gpus.count);
    RFT_EACH (gpu, view->gpus) {
        const rft_sheet_timeline *one = &gpu->timeline;
        if (view->working_gpu_count && one->computation_ps <= 0) {
            rft_put_format(&left_out, "%s%lld", left_out.length ? ", " : "", (long long)gpu->pid);
            continue;
        }
        mean.computation_ps += one->computation_ps / count;
        mean.exposed_comm_ps += one->exposed_comm_ps / count;
        mean.exposed_memcpy_ps += one->exposed_memcpy_ps / count;
        mean.busy_ps += one->busy_ps / count;
        mean.idle_ps += one->idle_ps / count;
        mean.total_ps += one->total_ps / count;
        mean.comm_ps += one->comm_ps / count;
        mean.memcpy_ps += one->memcpy_ps / count;
    }
    rft_sheet_add_timeline(rft_sheet_new(report, "gpu_events_averages"), &mean,
                           with_overlapped_comm);
    if (left_out.length)
        rft_notice(report, RFT_INFO, RFT_NOTICE_LEFT_OUT,
                   "gpu_events_averages leaves out the GPUs that ran no compute: gpu_pid %s.",
                   left_out.bytes);
}
