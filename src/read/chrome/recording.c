/* Turns what was gathered into a trace for each process, with an origin of its own. */
#include "base/fresh_pages.h"
#include "base/sort.h"
#include "read/chrome/reader.h"

enum { PS_PER_NS = 1000 };

typedef struct {
    rft_chrome_reader *reader;
    rft_arena *arena;
    rft_trace *trace;
    uint32_t owner;
    int64_t usual_ns, origin_ns;
    bool holds_captures;
} recorder;

static bool is_own(const recorder *r, uint32_t process) {
    return r->reader->processes.items[process].owner == r->owner;
}

/* Near enough for picoseconds. */
static bool is_near(int64_t time_ns, int64_t other_ns) {
    const int64_t farthest_ns = RFT_LATEST_PS / PS_PER_NS / 2;
    int64_t distance_ns;
    return !__builtin_sub_overflow(time_ns, other_ns, &distance_ns) && distance_ns < farthest_ns &&
           distance_ns > -farthest_ns;
}

/* A profiler writes the time 0 for an event whose record it lost. */
static bool is_plausible(const recorder *r, int64_t start_ns, int64_t duration_ps) {
    const int64_t hour_ns = INT64_C(3600) * 1000 * 1000 * 1000;
    return is_near(start_ns, r->usual_ns) && (start_ns || (duration_ps && r->usual_ns < hour_ns));
}

static bool is_less(const void *a, const void *b, const void *context) {
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

/* The median start of the work, or with none that of the threads' first calls. */
static int64_t find_usual_ns(const recorder *r) {
    RFT_VECTOR(int64_t) starts_ns = {0};
    RFT_RESERVE(r->arena, starts_ns, r->reader->work.count);
    RFT_EACH (work, r->reader->work)
        if (is_own(r, work->process) && work->start_ns > 0)
            RFT_PUSH(r->arena, starts_ns, work->start_ns);
    bool has_work = starts_ns.count > 0;
    RFT_EACH (thread, r->reader->threads)
        if (!has_work && is_own(r, thread->process) && thread->calls.count)
            RFT_PUSH(r->arena, starts_ns, thread->calls.items[0].start_ns);
    RFT_SORT(r->arena, starts_ns, is_less);
    return starts_ns.count ? starts_ns.items[starts_ns.count / 2] : 0;
}

static void choose_origin(recorder *r) {
    r->origin_ns = r->usual_ns = find_usual_ns(r);
    RFT_EACH (work, r->reader->work)
        if (work->start_ns < r->origin_ns && is_own(r, work->process) &&
            is_plausible(r, work->start_ns, work->duration_ps))
            r->origin_ns = work->start_ns;
    if (__builtin_add_overflow(r->origin_ns, r->reader->base_ns, &r->trace->origin_ns))
        r->trace->origin_ns = 0;
}

static int64_t time_ps(const recorder *r, int64_t time_ns) {
    return PS_PER_NS * (time_ns - r->origin_ns);
}

static uint32_t record_detail(const recorder *r, uint32_t index) {
    const rft_trace *whole = r->reader->trace;
    return index == RFT_NONE || r->trace == whole
               ? index
               : rft_record_detail(r->trace, &whole->details.items[index]);
}

static rft_id_index find_wanted_calls(const recorder *r) {
    rft_id_index wanted = {0};
    RFT_EACH (work, r->reader->work)
        if (work->correlation != RFT_NONE && is_own(r, work->process))
            *rft_id_slot(r->arena, &wanted, work->correlation) = 0;
    RFT_EACH (sync, r->reader->syncs) {
        if (!is_own(r, sync->process))
            continue;
        *rft_id_slot(r->arena, &wanted, sync->correlation) = 0;
        if (sync->marker_correlation != RFT_NONE)
            *rft_id_slot(r->arena, &wanted, sync->marker_correlation) = 0;
    }
    return wanted;
}

/* Most calls of the runtime only ask it something. */
static bool is_worth_keeping(const recorder *r, const rft_chrome_call *call, bool is_wanted) {
    const rft_host_name *name = &r->trace->host_names.items[call->name];
    return is_wanted || name->form != RFT_RUNTIME_CALL || name->role ||
           (r->holds_captures && rft_makes_graph_node(name->text)) ||
           call->duration_ps >= RFT_SHORTEST_NOTABLE_PS;
}

static void record_thread(const recorder *r, const rft_chrome_thread *thread,
                          const rft_id_index *wanted) {
    const rft_chrome_process *process = &r->reader->processes.items[thread->process];
    rft_record_thread(r->trace, (rft_thread){.name = thread->name,
                                             .process_name = process->name,
                                             .process_label = process->label,
                                             .id = thread->id});
    RFT_EACH_OF_MANY (call, thread->calls) {
        bool is_wanted =
            call->correlation != RFT_NONE && rft_id_get(wanted, call->correlation) != RFT_NONE;
        if (!is_plausible(r, call->start_ns, call->duration_ps) ||
            !is_worth_keeping(r, call, is_wanted))
            continue;
        uint32_t index =
            rft_record_call(r->trace, (rft_host_call){.start_ps = time_ps(r, call->start_ns),
                                                      .duration_ps = call->duration_ps,
                                                      .name = call->name,
                                                      .detail = record_detail(r, call->detail)});
        if (is_wanted)
            rft_record_correlation(r->trace, call->correlation, index);
    }
}

static uint32_t call_of(const recorder *r, uint32_t correlation) {
    return correlation == RFT_NONE ? RFT_NONE : rft_correlated_call(r->trace, correlation);
}

static void record_work(const recorder *r, const rft_chrome_work *work) {
    if (!is_plausible(r, work->start_ns, work->duration_ps)) {
        r->reader->bad_events++;
        return;
    }
    rft_event *event = rft_record_event(r->trace, work->track, work->kernel,
                                        time_ps(r, work->start_ns), work->duration_ps);
    /* In PyTorch's file, events with no category may have named ops of another framework's. */
    event->op = r->reader->is_kineto ? RFT_NONE : work->op;
    event->detail = record_detail(r, work->detail);
    event->launch = call_of(r, work->correlation);
    event->activity = work->activity;
    event->is_kernel = work->is_kernel;
}

static void record_sync(const recorder *r, const rft_chrome_sync *sync) {
    rft_sync found = {.call = call_of(r, sync->correlation),
                      .waiting_track = sync->waiting_track,
                      .device = sync->device,
                      .awaited_track = sync->awaited_track,
                      .marker = call_of(r, sync->marker_correlation)};
    /* A marker that is missing was set before the trace began. */
    if (found.call != RFT_NONE &&
        (found.marker != RFT_NONE || sync->marker_correlation == RFT_NONE))
        RFT_PUSH(r->trace->arena, r->trace->syncs, found);
}

static void record_process(rft_chrome_reader *reader, uint32_t owner, rft_trace *trace) {
    recorder r = {
        .reader = reader, .arena = rft_arena_new(reader->scratch), .trace = trace, .owner = owner};
    r.holds_captures = rft_names_role(trace, RFT_HOST_CAPTURE);
    choose_origin(&r);
    rft_id_index wanted = find_wanted_calls(&r);
    RFT_EACH (thread, reader->threads)
        if (thread->calls.count && is_own(&r, thread->process))
            record_thread(&r, thread, &wanted);
    RFT_EACH (work, reader->work)
        if (is_own(&r, work->process))
            record_work(&r, work);
    RFT_EACH (sync, reader->syncs)
        if (is_own(&r, sync->process))
            record_sync(&r, sync);
    RFT_EACH (change, reader->memory)
        if (is_own(&r, change->process) && is_near(change->time_ns, r.usual_ns))
            RFT_PUSH(trace->arena, trace->memory_events,
                     (rft_memory_event){.time_ps = time_ps(&r, change->time_ns),
                                        .allocator = change->allocator,
                                        .in_use_bytes = change->in_use_bytes,
                                        .reserved_bytes = change->reserved_bytes});
    rft_arena_free(r.arena);
}

/* For all that the file holds, so that no array is copied as it grows. */
static void make_room(const rft_chrome_reader *reader, size_t threads) {
    rft_trace *trace = reader->trace;
    size_t calls = 0;
    RFT_EACH (thread, reader->threads)
        calls += thread->calls.count;
    RFT_PREPARE(trace->arena, trace->events, reader->work.count, threads);
    RFT_PREPARE(trace->arena, trace->calls, calls, threads);
}

void rft_chrome_record(rft_chrome_reader *reader, rft_arena *parent, size_t threads,
                       rft_trace_list *traces) {
    if (rft_chrome_find_owners(reader) < 2) {
        RFT_EACH (process, reader->processes)
            if (reader->is_kineto && process->launch_count)
                rft_parse_integer(rft_slice_of(process->id), &reader->trace->process.id);
        make_room(reader, threads);
        record_process(reader, 0, reader->trace);
        RFT_PUSH(parent, *traces, reader->trace);
        return;
    }
    for (uint32_t i = 0; i < reader->processes.count; i++) {
        if (reader->processes.items[i].owner != i)
            continue;
        rft_trace *trace = rft_trace_like(parent, reader->trace);
        rft_chrome_identify(&reader->processes.items[i], trace);
        record_process(reader, i, trace);
        RFT_PUSH(parent, *traces, trace);
    }
}
