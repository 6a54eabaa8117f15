/* The quick way through a line, which nearly all of a trace's bytes take. It is scanned in chunks,
 * several at a time, which its reader then takes in order. */
#pragma once

#include "read/xplane/pattern.h"
#include "read/xplane/plane.h"

enum { RFT_XLINE_EVENTS = 4 };

/* It has all that most events are read for, since fetching another core's bytes is slow. */
typedef struct {
    /* NULL if the field is not of the usual form. Then only `position` is set, and is the field's.
     */
    const rft_stat_layout *layout;
    uint64_t offset_ps, duration_ps;
    uint64_t correlation, scope_range; /* where the layout has them */
    uint64_t kind;                     /* where the plane has `telling_stats` */
    uint32_t type;                     /* in the plane's `event_types` */
    uint32_t position;                 /* of its stats, in the batch's bytes */
} rft_scanned_event;

typedef struct {
    uint64_t file_offset;
    uint8_t *bytes;
    rft_scanned_event *events;
    size_t size, count;
} rft_scanned_batch;

typedef void (*rft_batch_taker)(const rft_scanned_batch *batch, void *context);

/* Hands over the line's batches, on the calling thread. It ends early if the source fails. */
void rft_scan_line(rft_plane *plane, rft_wire_walk line, rft_batch_taker take, void *context);
