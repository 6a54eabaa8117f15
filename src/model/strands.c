/* A reader leaves a sorted list of events for each line, and a strand's lists are merged at once.
 */
#include "model/strands.h"

#include "base/sort.h"
#include "base/threads.h"

enum { SLICE_EVENTS = 1 << 17, MOST_IN_PLACE = 1 << 20 };

typedef struct {
    rft_event_lists strands;
    rft_strand_step work, collect;
    void *context;
} strand_jobs;

static void run_step(rft_job *job, const strand_jobs *jobs, rft_strand_step step) {
    rft_strand strand = {job->index, jobs->strands.items[job->index], job->arena, job->result};
    if (step)
        step(&strand, jobs->context);
    job->result = strand.result;
}

static rft_status work_on_strand(rft_job *job, void *context, rft_error *error) {
    (void)error;
    run_step(job, context, ((strand_jobs *)context)->work);
    return RFT_OK;
}

static rft_status collect_strand(rft_job *job, void *context, rft_error *error) {
    (void)error;
    run_step(job, context, ((strand_jobs *)context)->collect);
    return RFT_OK;
}

void rft_each_strand(rft_arena *arena, const rft_trace *trace, rft_event_lists strands,
                     rft_strand_step work, rft_strand_step collect, void *context) {
    rft_run_sure_jobs(arena,
                      &(rft_jobs){strands.count, rft_trace_workers(trace), work_on_strand,
                                  collect_strand, &(strand_jobs){strands, work, collect, context}});
}

typedef RFT_VECTOR(uint32_t) indices;

typedef struct {
    rft_trace *trace;
    rft_arena *arena;
    uint8_t *strand_of_track;
    indices starts;                          /* of the sorted lists, which have one strand each */
    rft_event_lists lists[RFT_MOST_STRANDS]; /* of each of the trace's strands */
} sorter;

/* An operator may launch on several devices, so an eager trace is linked as one. */
static uint8_t *assign_tracks(rft_arena *arena, const rft_trace *trace) {
    uint8_t *strands = RFT_NEW(arena, uint8_t, trace->tracks.count);
    size_t devices_each = (trace->devices.count + RFT_MOST_STRANDS - 1) / RFT_MOST_STRANDS;
    for (size_t i = 0; !rft_is_eager(trace) && i < trace->tracks.count; i++)
        strands[i] = (uint8_t)(trace->tracks.items[i].device / devices_each);
    return strands;
}

static uint8_t strand_at(const sorter *s, size_t event) {
    return s->strand_of_track[s->trace->events.items[event].track];
}

static rft_status find_starts_in_slice(rft_job *job, void *context, rft_error *error) {
    const sorter *s = context;
    const rft_events events = s->trace->events;
    indices *starts = job->result = RFT_NEW(job->arena, indices, 1);
    size_t first = job->index * SLICE_EVENTS;
    size_t end = events.count - first < SLICE_EVENTS ? events.count : first + SLICE_EVENTS;
    (void)error;
    rft_spill_trim();
    for (size_t i = first; i < end; i++)
        if (!i || rft_event_precedes(&events.items[i], &events.items[i - 1]) ||
            strand_at(s, i) != strand_at(s, i - 1))
            RFT_PUSH(job->arena, *starts, (uint32_t)i);
    return RFT_OK;
}

static rft_status take_starts(rft_job *job, void *context, rft_error *error) {
    sorter *s = context;
    (void)error;
    RFT_EACH (start, *(indices *)job->result)
        RFT_PUSH(s->arena, s->starts, *start);
    return RFT_OK;
}

static void find_starts(sorter *s) {
    size_t slices = (s->trace->events.count + SLICE_EVENTS - 1) / SLICE_EVENTS;
    s->starts.count = 0;
    rft_run_sure_jobs(s->arena, &(rft_jobs){slices, rft_trace_workers(s->trace),
                                            find_starts_in_slice, take_starts, s});
}

static bool is_grouped(const sorter *s) {
    for (size_t i = 1; i < s->starts.count; i++)
        if (strand_at(s, s->starts.items[i]) < strand_at(s, s->starts.items[i - 1]))
            return false;
    return true;
}

static rft_events new_events_like(const rft_trace *trace) {
    size_t count = trace->events.count;
    return (rft_events){RFT_NEW(trace->arena, rft_event, count), count, count};
}

static void replace_events(rft_trace *trace, rft_events moved) {
    rft_release(trace->events.items, trace->events.capacity, sizeof(rft_event));
    trace->events = moved;
}

/* A CPU's threads run the ops of all its devices by turns. */
static void group_by_strand(const sorter *s) {
    rft_events events = s->trace->events, grouped = new_events_like(s->trace);
    size_t next[RFT_MOST_STRANDS + 1] = {0};
    for (size_t i = 0; i < events.count; i++)
        next[strand_at(s, i) + 1]++;
    for (size_t strand = 1; strand < RFT_MOST_STRANDS; strand++)
        next[strand] += next[strand - 1];
    for (size_t i = 0; i < events.count; i++)
        grouped.items[next[strand_at(s, i)]++] = events.items[i];
    replace_events(s->trace, grouped);
}

static rft_events events_between(const sorter *s, size_t first_start, size_t end_start) {
    size_t first = s->starts.items[first_start];
    size_t end = end_start < s->starts.count ? s->starts.items[end_start] : s->trace->events.count;
    return (rft_events){s->trace->events.items + first, end - first};
}

/* A strand that is in too many pieces to be merged gets no lists. */
static void list_strands(sorter *s) {
    rft_trace *trace = s->trace;
    for (size_t first = 0, end = 0; first < s->starts.count; first = end) {
        while (end < s->starts.count &&
               strand_at(s, s->starts.items[end]) == strand_at(s, s->starts.items[first]))
            end++;
        rft_events strand = events_between(s, first, end);
        bool has_lists = end - first == 1 || rft_merges_in_place(strand.count, end - first);
        for (size_t i = first; has_lists && i < end; i++)
            RFT_PUSH(s->arena, s->lists[trace->strands.count], events_between(s, i, i + 1));
        RFT_PUSH(trace->arena, trace->strands, strand);
    }
}

static bool precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return rft_event_precedes(a, b);
}

static void sort_in_place(rft_strand *strand, void *context) {
    const sorter *s = context;
    rft_event_lists lists = s->lists[strand->index];
    if (!lists.count)
        RFT_SORT(strand->arena, strand->events, precedes);
    else if (lists.count > 1 && s->trace->events.count <= MOST_IN_PLACE)
        rft_merge_in_place(strand->arena, lists);
}

static bool has_unmerged(const sorter *s) {
    for (size_t i = 0; i < s->trace->strands.count; i++)
        if (s->lists[i].count > 1)
            return true;
    return false;
}

/* Leaves each strand with fewer lists. */
static void merge_anew(sorter *s) {
    rft_trace *trace = s->trace;
    rft_events merged = new_events_like(trace);
    rft_event *out = merged.items;
    for (size_t i = 0; i < trace->strands.count; i++) {
        rft_event_lists *lists = &s->lists[i];
        if (!lists->count)
            RFT_PUSH(s->arena, *lists, trace->strands.items[i]);
        trace->strands.items[i].items = out;
        size_t groups = 0;
        for (size_t first = 0; first < lists->count; first += RFT_MOST_MERGED_LISTS) {
            rft_event_lists group = {lists->items + first, lists->count - first};
            if (group.count > RFT_MOST_MERGED_LISTS)
                group.count = RFT_MOST_MERGED_LISTS;
            lists->items[groups] = rft_merge_into(s->arena, group, out, rft_trace_workers(trace));
            out += lists->items[groups++].count;
        }
        lists->count = groups;
    }
    replace_events(trace, merged);
}

void rft_form_strands(rft_trace *trace) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    sorter s = {trace, scratch, assign_tracks(scratch, trace)};
    find_starts(&s);
    if (!is_grouped(&s)) {
        group_by_strand(&s);
        find_starts(&s);
    }
    trace->strands.count = 0;
    list_strands(&s);
    rft_each_strand(scratch, trace, trace->strands, sort_in_place, NULL, &s);
    while (trace->events.count > MOST_IN_PLACE && has_unmerged(&s))
        merge_anew(&s);
    rft_arena_free(scratch);
}
