/* The events of one line of a plane, a batch at a time. A plane reads one line at a time. */
#pragma once

#include "read/xplane/scan.h"

typedef struct {
    rft_plane *plane;
    int64_t id, start_ps;
    rft_slice name;
    rft_wire_walk walk;
    rft_scanned_batch batch;
    size_t taken;                  /* from the batch */
    rft_stat_layout parsed_layout; /* of the last event that the scan left */
} rft_line;

/* Its stats last until the next event is read. */
typedef struct {
    rft_event_type *type;
    int64_t start_ps, duration_ps;
    rft_stats stats;
    const rft_scanned_event *scanned; /* NULL if it was parsed */
} rft_plane_event;

rft_line rft_line_open(rft_plane *plane, rft_wire_walk walk);

/* Is called for each batch, and takes its events with rft_line_next. */
typedef void (*rft_line_reader)(rft_line *line, void *context);
void rft_line_read(rft_line *line, rft_line_reader read, void *context);

/* rft_stat_bits, for a stat that the scan has mostly decoded as that number. */
static inline uint64_t rft_scanned_stat(const rft_plane_event *event, rft_stat stat,
                                        rft_event_number number) {
    return event->scanned && event->scanned->pattern->number_masks[number]
               ? event->scanned->numbers[number]
               : rft_stat_bits(&event->stats, stat);
}

/* ---- The parts of rft_line_next, which is inline because it runs for every event ---- */

/* The slow way, for any form that protobuf allows. */
bool rft_line_parse(rft_line *line, uint64_t file_offset, rft_plane_event *event);

static inline bool rft_line_accept(const rft_line *line, const rft_scanned_event *scanned,
                                   const rft_stat_layout *layout, rft_plane_event *event) {
    rft_plane *plane = line->plane;
    event->start_ps = (int64_t)((uint64_t)line->start_ps + scanned->numbers[RFT_NUMBER_OFFSET]);
    event->duration_ps = (int64_t)scanned->numbers[RFT_NUMBER_DURATION];
    if (scanned->type == RFT_NONE || scanned->numbers[RFT_NUMBER_DURATION] > RFT_LONGEST_PS ||
        event->start_ps >= RFT_LATEST_PS || event->start_ps <= -RFT_LATEST_PS) {
        plane->bad_events++;
        return false;
    }
    event->type = &plane->event_types.items[scanned->type];
    const rft_stats *shared = event->type->stats;
    event->stats.present = layout->present | (shared ? shared->present : 0);
    event->stats.layout = layout;
    event->stats.shared = shared;
    event->stats.names = &plane->stat_names;
    return true;
}

/* False after the batch's last. */
static inline bool rft_line_next(rft_line *line, rft_plane_event *event) {
    const rft_scanned_batch *batch = &line->batch;
    while (line->taken < batch->count) {
        const rft_scanned_event *scanned = &batch->events[line->taken++];
        event->stats.bytes = batch->bytes + scanned->position;
        event->stats.end = batch->bytes + batch->size;
        event->scanned = scanned->pattern ? scanned : NULL;
        if (scanned->pattern ? rft_line_accept(line, scanned, &scanned->pattern->layout, event)
                             : rft_line_parse(line, batch->file_offset + scanned->position, event))
            return true;
    }
    return false;
}
