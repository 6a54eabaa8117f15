#include "read/xplane/chunk.h"

enum { OVERLAP_BYTES = 512, SHORTEST_LIKELY_EVENT_BYTES = 16 };
enum { MOST_PATTERNS = 512, LIKELY_PATTERNS = 4096 };
enum { EVENT_TAG = RFT_XLINE_EVENTS << 3 | RFT_WIRE_BYTES };

/* Index 0 is the pattern of an event with no times and no stats, and ends each chain. */
struct rft_pattern_table {
    rft_pattern *all;
    size_t count, capacity;
    uint64_t plane_offset; /* each plane numbers its stats anew */
    uint16_t last_of_size[RFT_LONGEST_PATTERN_BYTES + 1], earlier_of_size[MOST_PATTERNS];
    uint16_t likely[LIKELY_PATTERNS]; /* by type and size */
};

rft_chunk *rft_chunk_new(rft_arena *arena, size_t length) {
    rft_chunk c = {.length = length, .most_events = 1 + length / SHORTEST_LIKELY_EVENT_BYTES};
    c.patterns = RFT_NEW(arena, struct rft_pattern_table, 1);
    c.patterns->capacity = c.most_events < MOST_PATTERNS ? 1 + c.most_events : MOST_PATTERNS;
    c.patterns->all = RFT_NEW(arena, rft_pattern, c.patterns->capacity);
    c.batch.bytes = RFT_NEW(arena, uint8_t, length + OVERLAP_BYTES + RFT_LANE_BYTES);
    c.batch.events = RFT_NEW(arena, rft_scanned_event, c.most_events);
    return RFT_KEEP(arena, c);
}

void rft_chunk_load(rft_chunk *c, const rft_plane *plane, uint64_t offset,
                    uint64_t line_end_offset) {
    uint64_t left = line_end_offset - offset;
    c->plane = plane;
    c->batch.file_offset = offset;
    c->line_end_offset = line_end_offset;
    c->end_offset = left < c->length ? line_end_offset : offset + c->length;
    c->batch.size =
        rft_source_copy(c->plane->source, offset, c->batch.bytes,
                        left < c->length + OVERLAP_BYTES ? left : c->length + OVERLAP_BYTES);
}

/* Numbers grow longer as a line goes on, so a full table is mostly out of use. */
static void forget_if_stale(struct rft_pattern_table *table, const rft_plane *plane) {
    if (table->count == table->capacity || table->plane_offset != plane->offset)
        *table = (struct rft_pattern_table){table->all, 1, table->capacity, plane->offset};
}

/* 0 if the event can have none. */
static uint16_t find_pattern(const rft_chunk *c, rft_wire event) {
    struct rft_pattern_table *table = c->patterns;
    size_t size = (size_t)(event.end - event.at);
    if (size > RFT_LONGEST_PATTERN_BYTES)
        return 0;
    for (uint16_t i = table->last_of_size[size]; i; i = table->earlier_of_size[i])
        if (rft_pattern_matches(&table->all[i], event.at, size))
            return i;
    if (table->count == table->capacity ||
        !rft_make_pattern(&c->plane->stat_names, c->plane->telling_stats, event,
                          &table->all[table->count]))
        return 0;
    table->earlier_of_size[table->count] = table->last_of_size[size];
    return table->last_of_size[size] = (uint16_t)table->count++;
}

/* A field that is left out is 0. */
RFT_SCAN_INLINE bool read_number(rft_wire *wire, unsigned number, uint64_t *value) {
    *value = 0;
    if (wire->at == wire->end || *wire->at != number << 3)
        return true;
    wire->at++;
    return rft_wire_varint(wire, value);
}

RFT_SCAN_INLINE bool scan_event(const rft_chunk *c, const rft_field *message,
                                rft_scanned_event *event) {
    rft_wire wire = rft_field_message(message);
    uint64_t id;
    if (!message->data || !read_number(&wire, RFT_XEVENT_TYPE, &id))
        return false;
    uint32_t type = rft_id_get(&c->plane->event_type_by_id, id);
    size_t size = (size_t)(wire.end - wire.at);
    uint16_t *likely = &c->patterns->likely[(4 * id + size) % LIKELY_PATTERNS];
    if (type == RFT_NONE || (!rft_pattern_matches(&c->patterns->all[*likely], wire.at, size) &&
                             !(*likely = find_pattern(c, wire))))
        return false;
    const rft_pattern *found = event->pattern = &c->patterns->all[*likely];
    event->type = type;
    event->position = (uint32_t)(wire.at - c->batch.bytes);
    rft_decode_numbers(found, wire.at, event->numbers);
    if (c->plane->telling_stats)
        event->kind = rft_kind_of_event(found, type, wire.at);
    return true;
}

/* Returns the field at which it stopped. */
RFT_SCAN_INLINE const uint8_t *scan_fields(rft_chunk *c, rft_wire wire, const uint8_t *end) {
    const rft_chunk own = *c; /* that no store can change */
    const uint8_t *start = wire.at;
    rft_scanned_event *event = own.batch.events, *last = event + own.most_events;
    for (rft_field field; start < end && event < last && rft_wire_next(&wire, &field);
         start = wire.at) {
        if (field.number != RFT_XLINE_EVENTS)
            continue;
        if (!scan_event(&own, &field, event))
            *event = (rft_scanned_event){.position = (uint32_t)(start - own.batch.bytes)};
        event++;
    }
    c->batch.count = (size_t)(event - own.batch.events);
    return start;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static const uint8_t *scan_with_avx2(rft_chunk *c, rft_wire wire,
                                                                     const uint8_t *end) {
    return scan_fields(c, wire, end);
}
#endif

static const uint8_t *scan_with_widest_vectors(rft_chunk *c, rft_wire wire, const uint8_t *end) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return scan_with_avx2(c, wire, end);
#endif
    return scan_fields(c, wire, end);
}

/* A field that outlasts the chunk's bytes, or is damaged, is left for the reader to judge. */
static void pass_over_field(rft_chunk *c, rft_wire wire) {
    rft_scanned_batch *batch = &c->batch;
    batch->events[batch->count++] =
        (rft_scanned_event){.position = (uint32_t)(wire.at - batch->bytes)};
    rft_field field;
    bool has_head = rft_wire_head(&wire, &field);
    uint64_t content = batch->file_offset + (uint64_t)(wire.at - batch->bytes);
    c->next_offset = has_head && field.value <= c->line_end_offset - content ? content + field.value
                                                                             : c->line_end_offset;
}

void rft_chunk_scan(rft_chunk *c, uint64_t offset) {
    const rft_scanned_batch *batch = &c->batch;
    size_t position = offset - batch->file_offset;
    /* A read that failed leaves fewer bytes than the stretch has. */
    rft_wire wire = {batch->bytes + position,
                     batch->bytes + (batch->size > position ? batch->size : position), false};
    const uint8_t *end = batch->bytes + (c->end_offset - batch->file_offset);
    forget_if_stale(c->patterns, c->plane);
    wire.at = scan_with_widest_vectors(c, wire, end);
    c->first_offset = offset;
    c->next_offset = batch->file_offset + (uint64_t)(wire.at - batch->bytes);
    if (wire.at < end && batch->count < c->most_events)
        pass_over_field(c, wire);
}

/* A stat has the same tag as an event, and the same first field. But only an event has times. */
static bool starts_events(rft_wire wire) {
    enum { EVENTS_TRIED = 4 };
    rft_field field;
    for (int i = 0; i < EVENTS_TRIED; i++) {
        if (wire.at == wire.end || *wire.at != EVENT_TAG || !rft_wire_next(&wire, &field))
            return false;
        rft_wire event = rft_field_message(&field);
        uint64_t id, offset_ps;
        if (!read_number(&event, RFT_XEVENT_TYPE, &id) ||
            !read_number(&event, RFT_XEVENT_OFFSET, &offset_ps) || !offset_ps)
            return false;
    }
    return true;
}

uint64_t rft_chunk_guess_start(const rft_chunk *c) {
    const rft_scanned_batch *batch = &c->batch;
    size_t position = 0;
    while (position < batch->size && batch->file_offset + position < c->end_offset &&
           !starts_events((rft_wire){batch->bytes + position, batch->bytes + batch->size, false}))
        position++;
    return batch->file_offset + position;
}
