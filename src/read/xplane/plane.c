#include "read/xplane/plane.h"

enum {
    PLANE_NAME = 2,
    PLANE_LINES = 3,
    PLANE_EVENT_TYPES = 4,
    PLANE_STAT_TYPES = 5,
    PLANE_STATS = 6
};
enum { TYPE_NAME = 2, TYPE_DISPLAY_NAME = 4, TYPE_STATS = 5 };
enum { MAP_KEY = 1, MAP_VALUE = 2 };

static rft_slice keep_text(rft_arena *arena, const rft_field *field) {
    return rft_slice_of(rft_copy_slice(arena, rft_field_text(field)));
}

static void add_stat_name(rft_plane *plane, const rft_field *entry) {
    rft_field value = rft_field_member(entry, MAP_VALUE),
              name = rft_field_member(&value, TYPE_NAME);
    rft_stat_names_add(plane->arena, &plane->stat_names, rft_field_member(entry, MAP_KEY).value,
                       keep_text(plane->arena, &name));
}

/* Stats that outlast the window. */
typedef struct {
    rft_buffer bytes;
    rft_stat_layout layout;
} kept_stats;

/* An HloProto stays on disk, and its place is returned. Any other stat that is used is copied. */
static rft_wire_walk keep_stat(rft_plane *plane, rft_wire_walk walk, kept_stats *kept) {
    rft_wire_walk whole = walk, content = {0};
    rft_stat stat = rft_stat_of_id(&plane->stat_names, 0);
    for (rft_field field; rft_walk_next(&walk, &field);) {
        if (field.number == RFT_XSTAT_ID)
            stat = rft_stat_of_id(&plane->stat_names, field.value);
        else if (field.number == RFT_XSTAT_BYTES)
            content = rft_walk_into(&walk, &field);
    }
    if (stat == RFT_STAT_HLO_PROTO)
        return content;
    rft_field message = {.wire_type = RFT_WIRE_BYTES,
                         .value = whole.end_offset - whole.next_offset};
    size_t start = kept->bytes.length;
    if (stat != RFT_STAT_COUNT && start < RFT_LARGEST_FIELD_BYTES &&
        rft_walk_load(&whole, &message)) {
        rft_put_slice(&kept->bytes, rft_field_text(&message));
        const uint8_t *bytes = (const uint8_t *)rft_buffer_text(&kept->bytes);
        rft_stat_layout_add(&kept->layout, &plane->stat_names, bytes,
                            (rft_wire){bytes + start, bytes + kept->bytes.length, false});
    }
    return (rft_wire_walk){0};
}

static const rft_stats *stats_of(const rft_plane *plane, kept_stats *kept) {
    rft_stats *stats = RFT_NEW(plane->arena, rft_stats, 1);
    rft_stat_layout *layout = RFT_NEW(plane->arena, rft_stat_layout, 1);
    const uint8_t *bytes = (const uint8_t *)rft_buffer_text(&kept->bytes);
    *layout = kept->layout;
    *stats = (rft_stats){layout->present, bytes, bytes + kept->bytes.length,
                         layout,          NULL,  &plane->stat_names};
    return stats;
}

static void add_event_type(rft_plane *plane, rft_wire_walk entry) {
    rft_event_type type = {.name = rft_slice_of(""),
                           .display_name = rft_slice_of(""),
                           .meaning = RFT_NONE,
                           .kernel = RFT_NONE,
                           .host_name = RFT_NONE};
    kept_stats kept = {.bytes = {.arena = plane->arena}};
    rft_wire_walk walk = {0};
    for (rft_field field; rft_walk_next(&entry, &field);) {
        if (field.number == MAP_KEY)
            type.id = field.value;
        else if (field.number == MAP_VALUE)
            walk = rft_walk_into(&entry, &field);
    }
    for (rft_field field; rft_walk_next(&walk, &field);) {
        if (field.number == TYPE_STATS) {
            rft_wire_walk hlo = keep_stat(plane, rft_walk_into(&walk, &field), &kept);
            if (hlo.source) {
                type.hlo_offset = hlo.next_offset;
                type.hlo_size = hlo.end_offset - hlo.next_offset;
            }
        } else if (field.number == TYPE_NAME && rft_walk_load(&walk, &field)) {
            type.name = keep_text(plane->arena, &field);
        } else if (field.number == TYPE_DISPLAY_NAME && rft_walk_load(&walk, &field)) {
            type.display_name = keep_text(plane->arena, &field);
        }
    }
    type.stats = kept.layout.present ? stats_of(plane, &kept) : NULL;
    plane->damaged |= entry.damaged || walk.damaged;
    *rft_id_slot(plane->arena, &plane->event_type_by_id, type.id) =
        (uint32_t)plane->event_types.count;
    RFT_PUSH(plane->arena, plane->event_types, type);
}

const char *rft_plane_name(rft_arena *arena, rft_wire_walk walk) {
    for (rft_field field; rft_walk_next(&walk, &field);)
        if (field.number == PLANE_NAME && rft_walk_load(&walk, &field))
            return keep_text(arena, &field).at;
    return "";
}

rft_plane *rft_plane_open(rft_arena *arena, rft_wire_walk walk, int64_t *epoch_origin_ns) {
    rft_plane *plane = RFT_NEW(arena, rft_plane, 1);
    plane->arena = arena;
    plane->source = walk.source;
    plane->offset = walk.next_offset;
    plane->epoch_origin_ns = epoch_origin_ns;
    RFT_VECTOR(rft_wire_walk) event_types = {0}, stats = {0};
    for (rft_field field; rft_walk_next(&walk, &field);) {
        if (field.number == PLANE_LINES)
            RFT_PUSH(arena, plane->lines, rft_walk_into(&walk, &field));
        else if (field.number == PLANE_EVENT_TYPES)
            RFT_PUSH(arena, event_types, rft_walk_into(&walk, &field));
        else if (field.number == PLANE_STATS)
            RFT_PUSH(arena, stats, rft_walk_into(&walk, &field));
        else if (field.number == PLANE_STAT_TYPES && rft_walk_load(&walk, &field))
            add_stat_name(plane, &field);
    }
    plane->damaged = walk.damaged;
    /* These hold stats, whose names are known only now. */
    kept_stats kept = {.bytes = {.arena = arena}};
    RFT_EACH (stat, stats)
        keep_stat(plane, *stat, &kept);
    plane->stats = stats_of(plane, &kept);
    RFT_EACH (entry, event_types)
        add_event_type(plane, *entry);
    return plane;
}
