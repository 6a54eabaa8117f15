/* The fields that start in one stretch of a line. One thread has a chunk at a time. */
#pragma once

#include "read/xplane/pattern.h"
#include "read/xplane/plane.h"

enum { RFT_XLINE_EVENTS = 4 };

/* It has all that most events are read for, since fetching another core's bytes is slow. */
typedef struct {
    uint64_t numbers[RFT_NUMBER_COUNT];
    /* NULL if the field has none. Then only `position` is set, and is the field's. */
    const rft_pattern *pattern;
    uint64_t kind;     /* where the plane has `telling_stats` */
    uint32_t type;     /* in the plane's `event_types` */
    uint32_t position; /* of what the pattern covers, in the batch's bytes */
} rft_scanned_event;

typedef struct {
    uint64_t file_offset;
    uint8_t *bytes;
    rft_scanned_event *events;
    size_t size, count;
} rft_scanned_batch;

typedef struct {
    const rft_plane *plane;
    rft_scanned_batch batch;
    size_t length, most_events;
    uint64_t end_offset, line_end_offset; /* the batch's bytes go a little past the first */
    uint64_t first_offset,
        next_offset; /* of the first field that was scanned, and after the last */
    struct rft_pattern_table *patterns;
} rft_chunk;

/* For stretches of that length. */
rft_chunk *rft_chunk_new(rft_arena *arena, size_t length);
void rft_chunk_load(rft_chunk *chunk, const rft_plane *plane, uint64_t offset,
                    uint64_t line_end_offset);
/* Nothing marks where a field starts, so this may be wrong. */
uint64_t rft_chunk_guess_start(const rft_chunk *chunk);
/* Fills the batch from a field in the stretch on, for as long as it has room. */
void rft_chunk_scan(rft_chunk *chunk, uint64_t offset);
