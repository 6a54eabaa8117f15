/* Notices on what a trace report lacks, or should be doubted for. */
#include "analysis/trace/sections.h"
#include "base/units.h"

/* Below this share of the time, a gap is worth knowing of but changes no conclusion. */
static const double small_share = 0.05;

static void note_empty(const rft_context *context) {
    if (context->trace->events.count)
        rft_notice(context->report, RFT_WARNING, RFT_NOTICE_NO_EVENTS,
                   context->selection->words ? "No op or kernel matches the filter."
                                             : "No op ran in those steps or programs.");
    else if (context->trace->foreign_work)
        rft_notice(context->report, RFT_WARNING, RFT_NOTICE_NO_EVENTS,
                   "The trace holds no work of a GPU. Its events of the category %.100s may be "
                   "those of an accelerator that rooftrace does not read.",
                   context->trace->foreign_work);
    else if (context->trace->is_from_nsight)
        rft_notice(context->report, RFT_WARNING, RFT_NOTICE_NO_EVENTS,
                   "The trace holds no events of device work. Record it with nsys profile "
                   "--trace=cuda,nvtx.");
    else if (rft_equals(context->trace->framework, "pytorch"))
        rft_notice(
            context->report, RFT_WARNING, RFT_NOTICE_NO_EVENTS,
            "The trace holds no events of device work. Record it with ProfilerActivity.CUDA.");
    else
        rft_notice(
            context->report, RFT_WARNING, RFT_NOTICE_NO_EVENTS,
            "The trace holds no events of device work. Wait for the results inside the trace, with "
            "jax.block_until_ready; on a CPU, JAX 0.5 to 0.7 also need host_tracer_level=3.");
}

static const char *advise_on_graphs(const rft_context *context) {
    if (context->trace->is_from_nsight)
        return " They are replayed from graphs. Record with --cuda-graph-trace=node, from before "
               "the graphs are built.";
    if (!rft_equals(context->trace->framework, "pytorch"))
        return " A graph replays kernels without their ops. Record with rt.profile, or set "
               "--xla_gpu_enable_command_buffer= in XLA_FLAGS.";
    if (context->trace->has_captures)
        return " They are replayed from graphs that match no capture, or several. Record the "
               "captures of this model, for every batch size.";
    return " A graph replays kernels without their operators. Profile its capture too, with "
           "record_shapes=True and with_stack=True, and give that trace as --capture.";
}

static double replayed_stand_ins_ps(const rft_context *context) {
    double time_ps = 0;
    RFT_EACH_OF_MANY (event, context->events)
        if (rft_is_replayed(context->trace, event) &&
            context->trace->ops.items[event->op].is_stand_in)
            time_ps += (double)event->time_ps;
    return time_ps;
}

static void note_unattributed(const rft_context *context) {
    const rft_trace *trace = context->trace;
    double kernels_ps = 0;
    for (size_t i = 0; i < trace->ops.count; i++)
        if (trace->ops.items[i].is_stand_in && trace->ops.items[i].category != RFT_COPY)
            kernels_ps += context->ops[i].sum.time_ps;
    double share = kernels_ps / context->event_time_ps;
    if (!(share >= 0.0005))
        return;
    const char *reason = "";
    if (2 * replayed_stand_ins_ps(context) > kernels_ps)
        reason = advise_on_graphs(context);
    else if (rft_equals(trace->framework, "pytorch") && !trace->operator_calls.count)
        reason = trace->is_from_nsight
                     ? " The trace holds no operators: run the program under "
                       "torch.autograd.profiler.emit_nvtx(record_shapes=True)."
                     : " The trace holds no operators: record it with ProfilerActivity.CPU too.";
    else if (rft_equals(trace->framework, "pytorch"))
        reason =
            " They were launched outside any recorded operator, or their launches are missing.";
    rft_notice(context->report, share > small_share ? RFT_WARNING : RFT_INFO,
               RFT_NOTICE_UNATTRIBUTED,
               "%s of the time is in kernels of no known op, which go by their own names.%s",
               rft_show_share(context->arena, share), reason);
}

/* "jit_init", or NULL if no program holds most of that time. */
static const char *busiest_outside(const rft_context *context, double outside_ps) {
    const rft_trace *trace = context->trace;
    double *time_ps = RFT_NEW(context->arena, double, trace->programs.count);
    for (size_t i = 0; i < trace->ops.count; i++) {
        uint32_t program = trace->ops.items[i].program;
        if (program == RFT_NONE || trace->programs.items[program].is_trial)
            continue;
        time_ps[program] += context->ops[i].sum.outside_ps;
        if (2 * time_ps[program] > outside_ps)
            return rft_op_module_name(trace, &trace->ops.items[i]);
    }
    return NULL;
}

static double time_of_trials_ps(const rft_context *context) {
    double time_ps = 0;
    for (size_t i = 0; i < context->trace->ops.count; i++)
        if (rft_is_trial(context->trace, &context->trace->ops.items[i]))
            time_ps += context->ops[i].sum.time_ps;
    return time_ps;
}

static void note_outside(const rft_context *context) {
    rft_arena *arena = context->arena;
    size_t cut_off = context->end_step - context->first_step - context->whole_steps;
    double share = rft_table_number(context->report->summary, 0, "outside_share") -
                   time_of_trials_ps(context) / context->event_time_ps;
    if (context->trace->profiler_stall_ps)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_PROFILER_START,
                   "The trace shows no work for %s after its first launches. That is taken for "
                   "the profiler's own start, or for work from before the trace, and left out.",
                   rft_show_seconds(arena, rft_seconds(context->trace->profiler_stall_ps)));
    if (cut_off)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_CUT_OFF_STEP,
                   "Left out of the summary, for being cut off by an end of the trace: %s.",
                   rft_show_count(arena, (double)cut_off, "step"));
    if (!(share >= 0.01) || !context->trace->steps.count)
        return;
    const char *program = busiest_outside(context, share * context->event_time_ps);
    rft_notice(context->report, RFT_INFO, RFT_NOTICE_OUTSIDE_STEPS,
               "%s of the devices' work lies outside the whole steps%s. The summary and the "
               "findings leave it out.",
               rft_show_share(arena, share),
               program ? rft_format(arena, ", most of it in %.100s", program) : "");
}

/* Where launches are recorded, the kernels before the first of them were launched earlier. */
static void note_earlier_work(const rft_context *context) {
    double time_ps = 0;
    rft_event_walk walk = rft_walk_in_time(context->arena, context->strands);
    for (const rft_event *event; (event = rft_next_in_time(&walk));) {
        if (event->launch != RFT_NONE) {
            if (time_ps >= 0.02 * context->event_time_ps)
                rft_notice(context->report, RFT_INFO, RFT_NOTICE_EARLIER_WORK,
                           "%s of the devices' work was launched before the trace began%s.",
                           rft_show_share(context->arena, time_ps / context->event_time_ps),
                           context->whole_steps ? ", and makes the first step longer" : "");
            return;
        }
        if (event->run != RFT_NONE)
            return;
        time_ps += event->is_outside ? 0 : (double)event->time_ps;
    }
}

/* Only rt.profile sets programs apart unasked. */
static void note_set_apart(const rft_context *context) {
    enum { MOST_NAMED = 4 };
    rft_buffer names = {.arena = context->arena};
    size_t count = 0;
    RFT_EACH (program, context->trace->programs)
        if (program->is_set_apart && !context->selection->has_programs && count++ < MOST_NAMED)
            rft_put_format(&names, "%s%.100s", names.length ? ", " : "", program->name);
    if (count)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_OTHER_PROGRAMS,
                   "Other threads ran programs meanwhile, which may have slowed this one. They are "
                   "left out: %s%s.",
                   names.bytes, count > MOST_NAMED ? ", and more" : "");
}

static void note_trials(const rft_context *context) {
    double time_ps = time_of_trials_ps(context);
    if (time_ps > 0)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_AUTOTUNING,
                   "XLA ran trials for %s while it compiled. The tables list them as the program "
                   "autotuning, and the summary and the findings leave them out.",
                   rft_show_seconds(context->arena, time_ps / RFT_PS_PER_S));
}

static void note_inferred(const rft_context *context) {
    double share = context->inferred_ps / context->event_time_ps;
    if (share >= 0.0005)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_INFERRED_OPS,
                   "%s of the time was replayed from graphs that name no op, and was matched to "
                   "%s.",
                   rft_show_share(context->arena, share),
                   rft_equals(context->trace->framework, "pytorch") ? "their capture"
                                                                    : "the program's schedule");
}

/* Without a kernel's parameters, and with a mark where more is cut. */
static const char *shortened(rft_arena *arena, const char *label) {
    enum { LONGEST = 60 };
    if (!label || strlen(label) <= LONGEST)
        return label;
    size_t before_parameters = strcspn(label, "(");
    if (before_parameters && before_parameters <= LONGEST && label[before_parameters - 1] != ':')
        return rft_copy_slice(arena, (rft_slice){label, before_parameters});
    return rft_format(arena, "%.*s…", LONGEST, label);
}

static void note_uncosted(const rft_context *context) {
    enum { MOST_NAMED = 4 };
    const rft_table *ops = rft_report_table(context->report, "ops");
    double share = rft_table_number(context->report->summary, 0, "uncosted_share");
    rft_strings labels = {0};
    rft_buffer named = {.arena = context->arena};
    for (size_t row = 0; row < ops->row_count && labels.all.count <= MOST_NAMED; row++) {
        if (!rft_equals(rft_table_text(ops, row, "basis"), "unknown") ||
            rft_table_integer(ops, row, "stand_in") ||
            rft_equals(rft_table_text(ops, row, "module"), RFT_TRIALS))
            continue;
        const char *label = shortened(context->arena, rft_table_text(ops, row, "label"));
        size_t known = labels.all.count;
        if (rft_strings_add(context->arena, &labels, rft_slice_of(label)) == known)
            rft_put_format(&named, "%s%s", known ? ", " : "",
                           known < MOST_NAMED && label ? label : "and more");
    }
    bool lacks_hlo = context->trace->programs.count > 0;
    RFT_EACH (program, context->trace->programs)
        lacks_hlo &= !program->module;
    bool lacks_shapes = context->trace->operator_calls.count > 0;
    RFT_EACH (signature, context->trace->signatures)
        lacks_shapes &= !signature->arguments.count;
    const char *remedy =
        lacks_shapes ? " The trace holds no shapes: record it with record_shapes=True." : "";
    if (lacks_hlo)
        remedy = " The trace holds no HLO: use the .xplane.pb, and leave enable_hlo_proto on.";
    if (context->trace->is_from_nsight && !rft_is_eager(context->trace))
        remedy = " For their HLO, record with XLA_FLAGS=--xla_dump_to=DIR, and keep DIR beside the "
                 "export.";
    if (named.length)
        rft_notice(context->report, share > small_share ? RFT_WARNING : RFT_INFO,
                   RFT_NOTICE_UNCOSTED, "%s of the time is in ops with no known cost: %s.%s",
                   rft_show_share(context->arena, share), named.bytes, remedy);
}

typedef enum {
    UNEXPLAINED,
    CACHE,
    FAST_CONVOLUTION,
    UNSEEN_SPARSITY,
    REASON_COUNT
} reason_above_roof;

static bool has_fast_convolutions(const rft_trace *trace) {
    for (uint32_t i = 0; i < trace->kernel_names.all.count; i++) {
        const char *name = rft_strings_at(&trace->kernel_names, i);
        if (rft_contains_any_case(name, "winograd") || rft_contains(name, "miopenSp3AsmConv") ||
            rft_contains(name, "fft2d_"))
            return true;
    }
    return false;
}

static reason_above_roof reason_for(const rft_context *context, const rft_table *ops, size_t row,
                                    bool may_be_fast) {
    double share = rft_table_number(ops, row, "roof_share");
    if (context->trace->batches.count &&
        rft_equals(rft_table_text(ops, row, "basis"), "estimated") &&
        rft_table_number(ops, row, "matmul_flops") > 0)
        return UNSEEN_SPARSITY;
    if (!rft_is_one_of(rft_slice_of(rft_table_text(ops, row, "roof")), "l2|l3|main"))
        return may_be_fast && rft_equals(rft_table_text(ops, row, "category"), "convolution")
                   ? FAST_CONVOLUTION
                   : UNEXPLAINED;
    /* A kernel finds in the cache what the one before it left there, if only a part. */
    return context->device->vendor == RFT_CPU ||
                   rft_table_number(ops, row, "bytes") * (1 - 1 / share) <=
                       context->device->capacity_bytes[RFT_L2]
               ? CACHE
               : UNEXPLAINED;
}

static void note_above_roof(const rft_context *context) {
    static const char *const explanations[REASON_COUNT] = {
        "Check the device; or else the cost is too high, or events were dropped.",
        "Data that stays in the device's cache may be the reason.",
        "The trace has Winograd or FFT kernels, which do less arithmetic than is charged.",
        ("The trace does not show a sliding window, a shared prefix, or which experts ran here, so "
         "too much may be charged.")};
    const rft_table *ops = rft_report_table(context->report, "ops");
    bool may_be_fast = has_fast_convolutions(context->trace);
    size_t counts[REASON_COUNT] = {0}, worst[REASON_COUNT] = {0};
    for (size_t row = 0; row < ops->row_count; row++) {
        double share = rft_table_number(ops, row, "roof_share");
        if (!(share > 1))
            continue;
        reason_above_roof reason = reason_for(context, ops, row, may_be_fast);
        if (!counts[reason]++ || share > rft_table_number(ops, worst[reason], "roof_share"))
            worst[reason] = row;
    }
    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        if (counts[reason])
            rft_notice(
                context->report, reason == UNEXPLAINED ? RFT_WARNING : RFT_INFO,
                RFT_NOTICE_ABOVE_ROOF, "%s ran above the roof, %.100s the most, at %s. %s",
                rft_show_count(context->arena, (double)counts[reason], "op"),
                rft_table_text(ops, worst[reason], "name"),
                rft_show_share(context->arena, rft_table_number(ops, worst[reason], "roof_share")),
                explanations[reason]);
}

static void note_unknown_device(const rft_context *context) {
    const rft_device_clues *clues = rft_trace_clues(context->trace);
    if (clues->vendor == RFT_CPU)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_UNKNOWN_DEVICE,
                   "This CPU trace was recorded on another machine, so there are no roofs. Give "
                   "--device host to use this one's, or a device file.");
    else
        rft_notice(context->report, RFT_WARNING, RFT_NOTICE_UNKNOWN_DEVICE,
                   "The device (%.100s) is not in the table, so there are no roofs. Give --device "
                   "with a name or a device file.",
                   rft_device_describe(context->arena, clues));
}

void rft_fill_notices(const rft_context *context) {
    if (!context->events.count) {
        note_empty(context);
        return;
    }
    note_outside(context);
    note_earlier_work(context);
    note_set_apart(context);
    note_trials(context);
    note_inferred(context);
    note_unattributed(context);
    note_uncosted(context);
    if (context->device)
        note_above_roof(context);
    else
        note_unknown_device(context);
}
