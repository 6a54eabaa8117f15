/* A job's traces for ui.perfetto.dev. Each process has its steps, the critical path, its devices'
 * streams, its threads and its memory. */
#include <inttypes.h>
#include <math.h>

#include "analysis/replay/critical_path.h"
#include "export/events.h"
#include "export/packets.h"
#include "write/replace.h"

typedef struct {
    rft_arena *arena;
    rft_names names;
    rft_packets *out;
    int64_t first_ns;
    /* Of the trace at hand. */
    const rft_kept_trace *kept;
    const rft_trace *trace;
    uint64_t process, first_arrow;
    uint8_t *has_arrow; /* a bit for each call */
} writer;

static int64_t earliest_ps(const rft_trace *trace) {
    int64_t earliest = trace->start_ps;
    RFT_EACH (thread, trace->threads)
        if (thread->call_count && trace->calls.items[thread->first_call].start_ps < earliest)
            earliest = trace->calls.items[thread->first_call].start_ps;
    return earliest;
}

static uint64_t time_ns(const writer *w, int64_t time_ps) {
    int64_t clock_ns = rft_clock_ns(w->trace, time_ps);
    return clock_ns > w->first_ns ? (uint64_t)clock_ns - (uint64_t)w->first_ns : 0;
}

static rft_track_slice slice_of(writer *w, rft_slice_category category, const char *name,
                                rft_span span) {
    int64_t end_ps = span.end_ps > span.start_ps ? span.end_ps : span.start_ps;
    return (rft_track_slice){time_ns(w, span.start_ps),
                             time_ns(w, end_ps),
                             category,
                             rft_name_of(&w->names, name),
                             RFT_NONE,
                             RFT_NONE,
                             RFT_NONE,
                             NAN,
                             NAN};
}

static rft_lanes lanes_named(writer *w, uint64_t parent, const char *name) {
    return (rft_lanes){parent, rft_name_of(&w->names, name)};
}

static void add_steps(writer *w) {
    const rft_context *context = w->kept->context;
    rft_lanes lanes = lanes_named(w, w->process, "Steps");
    for (size_t i = context->first_step; i < context->end_step; i++) {
        const rft_step *step = &w->trace->steps.items[i];
        int64_t number = (int64_t)((uint64_t)step->number + (uint64_t)w->kept->earlier_steps);
        const char *name =
            rft_format(w->arena, "%s %" PRId64, step->name ? step->name : "step", number);
        rft_track_slice slice =
            slice_of(w, RFT_OF_STEP, name, (rft_span){step->start_ps, step->end_ps});
        rft_add_slice(w->out, &lanes, &slice);
    }
    rft_end_slices(w->out, &lanes);
}

static void add_path(writer *w, const rft_path *path, size_t trace) {
    rft_lanes lanes = lanes_named(w, w->process, "Critical path");
    RFT_EACH (piece, *path) {
        if (piece->part != trace || piece->span.end_ps <= piece->span.start_ps)
            continue;
        rft_track_slice slice =
            slice_of(w, RFT_OF_PATH, rft_path_name(piece->purpose), piece->span);
        slice.kind = rft_name_of(&w->names, rft_path_kind_name(piece->purpose));
        slice.source = rft_name_of(&w->names, piece->purpose ? piece->purpose->source : NULL);
        rft_add_slice(w->out, &lanes, &slice);
    }
    rft_end_slices(w->out, &lanes);
}

/* An op may launch several kernels, so its share of the roof is that of all its executions. */
static double roof_share_of(const rft_op_total *total) {
    if (total->contains_others)
        return NAN;
    return total->roof.time_s * (double)total->sum.count * RFT_PS_PER_S /
           (total->sum.time_ps - total->sum.early_ps);
}

/* A graph's launch starts many kernels, and points to the first. */
static uint64_t claim_arrow(writer *w, const rft_event *event) {
    const rft_host_call *launch = rft_event_launch(w->trace, event);
    uint8_t bit = (uint8_t)(1 << event->launch % 8);
    if (!launch || launch->start_ps > event->start_ps || w->has_arrow[event->launch / 8] & bit)
        return 0;
    w->has_arrow[event->launch / 8] |= bit;
    return w->first_arrow + event->launch;
}

static void add_event(writer *w, rft_lanes *lanes, const rft_event *event) {
    const rft_context *context = w->kept->context;
    const rft_op_total *total = &context->ops[event->op];
    rft_track_slice slice = slice_of(w, RFT_OF_DEVICE, rft_kernel_name(w->trace, event),
                                     (rft_span){event->start_ps, rft_event_end_ps(event)});
    slice.op = rft_name_of(&w->names, w->trace->ops.items[event->op].name);
    slice.source = rft_name_of_source(&w->names, &w->trace->sites.items[event->site]);
    if (total->cost.basis != RFT_UNKNOWN && !total->contains_others)
        slice.flops = rft_event_flops(context, event);
    slice.roof_share = roof_share_of(total);
    slice.arrow_to = claim_arrow(w, event);
    rft_add_slice(w->out, lanes, &slice);
}

static void add_devices(writer *w) {
    /* A report may be shared by threads, so nothing is made in its arena. */
    rft_context context = *w->kept->context;
    context.arena = w->arena;
    uint64_t *devices = RFT_NEW(w->arena, uint64_t, w->trace->devices.count);
    for (uint32_t i = 0; i < w->trace->devices.count; i++)
        devices[i] = rft_add_track(w->out, RFT_SLICE_TRACK, w->process,
                                   rft_name_of(&w->names, rft_device_label(&context, i)));
    rft_lanes *tracks = RFT_NEW(w->arena, rft_lanes, w->trace->tracks.count);
    for (size_t i = 0; i < w->trace->tracks.count; i++) {
        const rft_track *track = &w->trace->tracks.items[i];
        tracks[i] = lanes_named(w, devices[track->device], rft_track_label(w->arena, track));
    }
    RFT_EACH_OF_MANY (event, context.events)
        add_event(w, &tracks[event->track], event);
    for (size_t i = 0; i < w->trace->tracks.count; i++)
        rft_end_slices(w->out, &tracks[i]);
}

static void add_thread(writer *w, uint64_t parent, const rft_thread *thread) {
    rft_lanes lanes = lanes_named(
        w, parent,
        rft_format(w->arena, "%s %" PRId64, thread->name ? thread->name : "thread", thread->id));
    for (uint32_t i = thread->first_call; i < thread->first_call + thread->call_count; i++) {
        const rft_host_call *call = &w->trace->calls.items[i];
        const rft_host_name *name = rft_call_name(w->trace, call);
        rft_track_slice slice =
            slice_of(w, RFT_OF_HOST, name->text, (rft_span){call->start_ps, rft_call_end_ps(call)});
        if (w->has_arrow[i / 8] >> i % 8 & 1)
            slice.arrow_from = w->first_arrow + i;
        rft_add_slice(w->out, &lanes, &slice);
    }
    rft_end_slices(w->out, &lanes);
}

static void add_memory(writer *w) {
    rft_map track_by_name = {0};
    RFT_EACH (event, w->trace->memory_events) {
        uint32_t name = rft_name_of(&w->names, event->allocator);
        uint32_t *track = rft_map_slot(w->arena, &track_by_name, name);
        if (*track == RFT_NONE) {
            const char *label =
                rft_format(w->arena, "%s in use", event->allocator ? event->allocator : "memory");
            *track = (uint32_t)rft_add_track(w->out, RFT_BYTES_TRACK, w->process,
                                             rft_name_of(&w->names, label));
        }
        rft_add_count(w->out, *track, time_ns(w, event->time_ps), event->in_use_bytes);
    }
}

static void add_trace(writer *w, const rft_path *path, size_t index) {
    w->has_arrow = RFT_NEW(w->arena, uint8_t, w->trace->calls.count / 8 + 1);
    add_steps(w);
    add_path(w, path, index);
    add_devices(w);
    if (w->trace->calls.count) {
        uint64_t host =
            rft_add_track(w->out, RFT_SLICE_TRACK, w->process, rft_name_of(&w->names, "Host"));
        RFT_EACH (thread, w->trace->threads)
            add_thread(w, host, thread);
    }
    add_memory(w);
    w->first_arrow += w->trace->calls.count;
}

static rft_status save(rft_arena *arena, const rft_report *report, const rft_view *view,
                       const char *path, rft_error *error) {
    writer w = {arena, {arena, .hides_homes = true}, .first_ns = INT64_MAX, .first_arrow = 1};
    rft_map process_by_name = {0};
    rft_draft *draft;
    (void)view;
    RFT_TRY(rft_need_events(report, error));
    RFT_TRY(rft_draft_begin(arena, path, &draft, error));
    w.out = rft_packets_begin(arena, draft, &w.names);
    RFT_EACH (kept, report->kept->all) {
        int64_t start_ns = rft_clock_ns(kept->context->trace, earliest_ps(kept->context->trace));
        w.first_ns = start_ns < w.first_ns ? start_ns : w.first_ns;
    }
    rft_path critical = rft_path_of_kept(arena, report);
    for (size_t i = 0; i < report->kept->all.count; i++) {
        w.kept = &report->kept->all.items[i];
        w.trace = w.kept->context->trace;
        uint32_t name = rft_name_of(&w.names, w.kept->host ? w.kept->host : "trace");
        uint32_t *process = rft_map_slot(arena, &process_by_name, name);
        if (*process == RFT_NONE)
            *process = (uint32_t)rft_add_track(w.out, RFT_PROCESS_TRACK, 0, name);
        w.process = *process;
        add_trace(&w, &critical, i);
    }
    RFT_TRY(rft_packets_end(w.out, error));
    return rft_draft_commit(draft, error);
}

static bool wrote(rft_arena *arena, const rft_occupant *file, const rft_destination *to) {
    (void)arena, (void)to;
    return rft_are_own_packets(file->head);
}

static rft_status check(rft_arena *arena, const rft_destination *to, rft_error *error) {
    if (to->kind && !rft_equals(to->kind, "trace"))
        return rft_fail(error, RFT_ERROR_USAGE,
                        "%s cannot be written: a %s report has no events. Only a trace's has.",
                        to->path, to->kind);
    return rft_need_plain_file(arena, to, error);
}

const rft_output_format rft_perfetto_format = {
    .name = "perfetto", .ending = ".pftrace", .save = save, .wrote = wrote, .check = check};
