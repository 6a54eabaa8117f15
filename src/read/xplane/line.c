#include "read/xplane/line.h"

enum { LINE_ID = 1, LINE_NAME = 2, LINE_TIMESTAMP = 3 };
enum { EVENT_OCCURRENCES = 5 };

/* Lines count from the start of profiling, though the schema allows epoch times. */
static int64_t line_start_ps(rft_plane *plane, uint64_t timestamp_ns) {
    const int64_t latest_ns = RFT_LATEST_PS / 1000;
    int64_t ns = (int64_t)timestamp_ns;
    if (ns >= latest_ns) {
        if (!*plane->epoch_origin_ns)
            *plane->epoch_origin_ns = ns;
        ns -= *plane->epoch_origin_ns;
    }
    return ns > -latest_ns && ns < latest_ns ? ns * 1000 : RFT_LATEST_PS;
}

rft_line rft_line_open(rft_plane *plane, rft_wire_walk walk) {
    rft_line line = {.plane = plane, .name = rft_slice_of(""), .walk = walk};
    for (rft_field field; rft_walk_next(&walk, &field) && field.number != RFT_XLINE_EVENTS;) {
        if (field.number == LINE_ID)
            line.id = (int64_t)field.value;
        else if (field.number == LINE_TIMESTAMP)
            line.start_ps = line_start_ps(plane, field.value);
        else if (field.number == LINE_NAME && rft_walk_load(&walk, &field))
            line.name = rft_slice_of(rft_copy_slice(plane->arena, rft_field_text(&field)));
    }
    return line;
}

bool rft_line_parse(rft_line *line, uint64_t file_offset, rft_plane_event *event) {
    rft_plane *plane = line->plane;
    rft_wire_walk walk = rft_walk(plane->source, file_offset, line->walk.end_offset - file_offset);
    rft_field message;
    bool is_event = rft_walk_next(&walk, &message) && message.number == RFT_XLINE_EVENTS;
    plane->damaged |= walk.damaged;
    if (!is_event)
        return false;
    if (!rft_walk_load(&walk, &message) || !message.data) {
        plane->bad_events++;
        return false;
    }
    rft_scanned_event parsed = {0};
    rft_wire wire = rft_field_message(&message);
    uint64_t id = 0;
    line->parsed_layout.present = 0;
    for (rft_field field; rft_wire_next(&wire, &field);) {
        if (field.number == RFT_XEVENT_STATS)
            rft_stat_layout_add(&line->parsed_layout, &plane->stat_names, message.data,
                                rft_field_message(&field));
        else if (field.number == RFT_XEVENT_TYPE)
            id = field.value;
        else if (field.number == RFT_XEVENT_OFFSET)
            parsed.numbers[RFT_NUMBER_OFFSET] = field.value;
        else if (field.number == RFT_XEVENT_DURATION)
            parsed.numbers[RFT_NUMBER_DURATION] = field.value;
        else if (field.number == EVENT_OCCURRENCES)
            return false;
    }
    parsed.type = wire.damaged ? RFT_NONE : rft_id_get(&plane->event_type_by_id, id);
    event->stats.bytes = message.data;
    event->stats.end = wire.end;
    return rft_line_accept(line, &parsed, &line->parsed_layout, event);
}

typedef struct {
    rft_line *line;
    rft_line_reader read;
    void *context;
} reading;

static void take_batch(const rft_scanned_batch *batch, void *context) {
    const reading *r = context;
    r->line->batch = *batch;
    r->line->taken = 0;
    r->read(r->line, r->context);
}

void rft_line_read(rft_line *line, rft_line_reader read, void *context) {
    rft_scan_line(line->plane, line->walk, take_batch, &(reading){line, read, context});
}
