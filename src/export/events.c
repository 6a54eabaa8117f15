#include "export/events.h"

#include <inttypes.h>

const rft_column rft_event_columns[RFT_EVENT_COLUMNS] = {
    {"host", RFT_TEXT},       {"device", RFT_TEXT}, {"track", RFT_TEXT},   {"name", RFT_TEXT},
    {"op", RFT_TEXT},         {"source", RFT_TEXT}, {"step", RFT_INTEGER}, {"start_s", RFT_REAL},
    {"duration_s", RFT_REAL}, {"end_s", RFT_REAL},
};

bool rft_keeps_all_events(const rft_report *report) {
    if (!rft_has_all_recordings(report, report->kept))
        return false;
    RFT_EACH (trace, report->kept->all)
        if (!trace->context)
            return false;
    return true;
}

rft_status rft_need_events(const rft_report *report, rft_error *error) {
    if (rft_keeps_all_events(report))
        return RFT_OK;
    if (!rft_equals(report->kind, "trace"))
        return rft_fail(error, RFT_ERROR_USAGE, "a %s report has no events. Only a trace's has.",
                        report->kind);
    if (report->has_dropped_events || rft_has_all_recordings(report, report->kept))
        return rft_fail(error, RFT_ERROR_USAGE,
                        "this report did not keep its events. Make it again with events=True, or "
                        "in C with the option events set to all.");
    return rft_fail(error, RFT_ERROR_INPUT,
                    "a saved report has tables, but no events. Give the traces themselves.");
}

int64_t rft_clock_ns(const rft_trace *trace, int64_t time_ps) {
    /* Rounded the same way on both sides of 0, so that a span's length hardly depends on it. */
    int64_t nearest_ns = (time_ps + 500) / 1000 - ((time_ps + 500) % 1000 < 0);
    return (int64_t)((uint64_t)trace->origin_ns + (uint64_t)nearest_ns);
}

const char *rft_track_label(rft_arena *arena, const rft_track *track) {
    return track->name && *track->name ? track->name
                                       : rft_format(arena, "stream %" PRId64, track->id);
}

typedef struct {
    rft_value device, name;
} track_cells;

struct rft_event_rows {
    rft_names names;
    const rft_kept_traces *kept;
    int64_t first_ns; /* the job's first device event */
    size_t next_trace;
    /* Of the trace at hand. */
    const rft_kept_trace *trace;
    rft_event_walk events;
    rft_value host;
    track_cells *tracks;
    double offset_s;
};

static int64_t first_event_ns(const rft_context *context) {
    return rft_clock_ns(context->trace, context->extent.start_ps);
}

rft_event_rows *rft_event_rows_of(rft_arena *arena, const rft_report *report, bool hides_homes) {
    rft_event_rows *rows = RFT_NEW(arena, rft_event_rows, 1);
    *rows = (rft_event_rows){{arena, hides_homes}, report->kept, .first_ns = INT64_MAX};
    RFT_EACH (trace, report->kept->all)
        if (trace->context->events.count && first_event_ns(trace->context) < rows->first_ns)
            rows->first_ns = first_event_ns(trace->context);
    return rows;
}

static rft_value named(const rft_event_rows *rows, uint32_t name) {
    return (rft_value){name == RFT_NONE ? RFT_NULL : RFT_TEXT,
                       .text = rft_strings_at(&rows->names.all, name)};
}

static rft_value text_cell(rft_event_rows *rows, const char *text) {
    return named(rows, rft_name_of(&rows->names, text));
}

static void begin_trace(rft_event_rows *rows) {
    rft_arena *arena = rows->names.arena;
    rows->trace = &rows->kept->all.items[rows->next_trace++];
    rows->events = rft_walk_in_time(arena, rows->trace->context->strands);
    rows->host = text_cell(rows, rows->trace->host);
    const rft_context *context = rows->trace->context;
    rows->offset_s = (double)((uint64_t)first_event_ns(context) - (uint64_t)rows->first_ns) / 1e9;
    /* A report may be shared by threads, so nothing is made in its arena. */
    rft_context own = *context;
    own.arena = arena;
    rows->tracks = RFT_NEW(arena, track_cells, context->trace->tracks.count);
    for (size_t i = 0; i < context->trace->tracks.count; i++) {
        const rft_track *track = &context->trace->tracks.items[i];
        rows->tracks[i].device = text_cell(rows, rft_device_label(&own, track->device));
        rows->tracks[i].name = text_cell(rows, rft_track_label(arena, track));
    }
}

static rft_value step_cell(const rft_kept_trace *kept, const rft_event *event) {
    if (event->step == RFT_NONE)
        return (rft_value){RFT_NULL};
    uint64_t number = (uint64_t)kept->context->trace->steps.items[event->step].number;
    return (rft_value){RFT_INTEGER, .integer = (int64_t)(number + (uint64_t)kept->earlier_steps)};
}

static rft_value time_cell(const rft_event_rows *rows, int64_t time_ps) {
    int64_t since_first_ps = time_ps - rows->trace->context->extent.start_ps;
    return (rft_value){RFT_REAL, .real = rows->offset_s + rft_seconds(since_first_ps)};
}

bool rft_next_event_row(rft_event_rows *rows, rft_value cells[RFT_EVENT_COLUMNS]) {
    const rft_event *event;
    while (!(event = rft_next_in_time(&rows->events))) {
        if (rows->next_trace == rows->kept->all.count)
            return false;
        begin_trace(rows);
    }
    const rft_trace *trace = rows->trace->context->trace;
    *cells++ = rows->host;
    *cells++ = rows->tracks[event->track].device;
    *cells++ = rows->tracks[event->track].name;
    *cells++ = text_cell(rows, rft_kernel_name(trace, event));
    *cells++ = text_cell(rows, trace->ops.items[event->op].name);
    *cells++ = named(rows, rft_name_of_source(&rows->names, &trace->sites.items[event->site]));
    *cells++ = step_cell(rows->trace, event);
    *cells++ = time_cell(rows, event->start_ps);
    *cells++ = (rft_value){RFT_REAL, .real = rft_seconds(event->time_ps)};
    *cells = time_cell(rows, rft_event_end_ps(event));
    return true;
}
