/* One plane of an XSpace: its name tables, and where its lines are. */
#pragma once

#include "base/fresh_pages.h"
#include "model/record.h"
#include "read/xplane/stats.h"

typedef struct {
    const rft_stats *stats;              /* that its events share; NULL if there are none */
    uint32_t meaning, kernel, host_name; /* a backend's notes on this name; RFT_NONE at first */
    /* Events of one name nearly always belong to one op, so the last answer is kept. */
    uint32_t last_op;
    rft_encoded_stat last_op_name, last_program;
    uint64_t id;
    rft_slice name, display_name;
    uint64_t hlo_offset, hlo_size; /* of an HloProto among its stats */
} rft_event_type;

typedef struct {
    rft_arena *arena;
    rft_source *source;
    uint64_t offset; /* in that, and never 0 */
    RFT_VECTOR(rft_wire_walk) lines;
    RFT_VECTOR(rft_event_type) event_types;
    rft_id_index event_type_by_id;
    rft_stat_names stat_names;
    const rft_stats *stats;
    /* A bit for each stat that, with its type, tells an event's kind. Set before reading a line. */
    uint64_t telling_stats;
    rft_fresh_pages filled[2];   /* of the arrays that its events are recorded in */
    int64_t *epoch_origin_ns;    /* shared by a file's planes; 0 until a line has an epoch time */
    struct rft_scanner *scanner; /* shared likewise. Set before reading a line */
    size_t bad_events;
    bool damaged;
} rft_plane;

const char *rft_plane_name(rft_arena *arena, rft_wire_walk walk);

/* A plane's name tables follow its lines on disk, so this only notes where the lines are. */
rft_plane *rft_plane_open(rft_arena *arena, rft_wire_walk walk, int64_t *epoch_origin_ns);

/* The kernel of this name in `trace`. */
static inline uint32_t rft_type_kernel(rft_trace *trace, rft_event_type *type) {
    if (type->kernel == RFT_NONE)
        type->kernel = rft_record_kernel(trace, type->name);
    return type->kernel;
}
