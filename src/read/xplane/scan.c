/* Nothing marks where a field starts, so the scan of a chunk guesses its first. The chunk before
 * then shows whether that was right, and if not the chunk is scanned again. */
#include "read/xplane/scan.h"

#include "base/threads.h"

enum { CHUNK_BYTES = 128 * 1024, OVERLAP_BYTES = 2048, SHORTEST_LIKELY_EVENT_BYTES = 16 };
enum { MOST_PATTERNS = 255, FEWEST_CHUNKS_FOR_THREADS = 8 };
/* One thread takes the events, and cannot keep more than this many busy. */
enum { MOST_THREADS = 8, MOST_CHUNKS = RFT_JOBS_PER_THREAD * MOST_THREADS };

/* The fields that start in one stretch of a line. One thread has it at a time. */
typedef struct {
    const rft_plane *plane;
    rft_scanned_batch batch;
    size_t most_events;
    uint64_t end_offset; /* of that stretch; the batch's bytes go on a little */
    uint64_t first_offset,
        next_offset;       /* of the first field that was scanned, and after the last */
    rft_pattern *patterns; /* the first is that of an event with no stats */
    size_t pattern_count, most_patterns;
    uint8_t *last_pattern; /* for each event type */
} chunk;

/* Chunks outlast a line, for the sake of their patterns. */
struct rft_scanner {
    size_t chunk_bytes;
    chunk *chunks[MOST_CHUNKS];
};

typedef struct {
    rft_plane *plane;
    rft_wire_walk line;
    size_t ring_count;
    /* The calling thread's. */
    uint64_t next_offset;
    rft_batch_taker take;
    void *context;
} line_scan;

static const rft_pattern *find_pattern(chunk *c, uint32_t type, rft_wire stats) {
    size_t index = 0, size = (size_t)(stats.end - stats.at);
    if (size > RFT_LONGEST_PATTERN_BYTES)
        return NULL;
    while (index < c->pattern_count && !rft_pattern_matches(&c->patterns[index], stats.at, size))
        index++;
    if (index == c->pattern_count) {
        if (index == c->most_patterns ||
            !rft_make_pattern(&c->plane->stat_names, c->plane->telling_stats, stats,
                              &c->patterns[index]))
            return NULL;
        c->pattern_count++;
    }
    c->last_pattern[type] = (uint8_t)index;
    return &c->patterns[index];
}

/* A field that is left out is 0. */
static inline bool read_number(rft_wire *wire, unsigned number, uint64_t *value) {
    *value = 0;
    if (wire->at == wire->end || *wire->at != number << 3)
        return true;
    wire->at++;
    return rft_wire_varint(wire, value);
}

static inline void decode_stats(const chunk *c, const rft_pattern *found, const uint8_t *bytes,
                                rft_scanned_event *event) {
    rft_stats stats = {found->layout.present, bytes, c->batch.bytes + c->batch.size, &found->layout,
                       .names = &c->plane->stat_names};
    if (rft_has_stat(&stats, RFT_STAT_CORRELATION_ID))
        event->correlation = rft_stat_bits(&stats, RFT_STAT_CORRELATION_ID);
    if (!c->plane->telling_stats)
        return;
    event->kind = rft_kind_of_event(found, event->type, bytes);
    if (rft_has_stat(&stats, RFT_STAT_SCOPE_RANGE))
        event->scope_range = rft_stat_bits(&stats, RFT_STAT_SCOPE_RANGE);
}

static inline bool scan_event(chunk *c, const rft_field *message, rft_scanned_event *event) {
    rft_wire wire = rft_field_message(message);
    uint64_t id;
    if (!message->data || !read_number(&wire, RFT_XEVENT_TYPE, &id) ||
        !read_number(&wire, RFT_XEVENT_OFFSET, &event->offset_ps) ||
        !read_number(&wire, RFT_XEVENT_DURATION, &event->duration_ps))
        return false;
    uint32_t type = rft_id_get(&c->plane->event_type_by_id, id);
    if (type == RFT_NONE)
        return false;
    const rft_pattern *found = &c->patterns[c->last_pattern[type]];
    if (!rft_pattern_matches(found, wire.at, (size_t)(wire.end - wire.at)))
        found = find_pattern(c, type, wire);
    if (!found)
        return false;
    event->layout = &found->layout;
    event->type = type;
    event->position = (uint32_t)(wire.at - c->batch.bytes);
    decode_stats(c, found, wire.at, event);
    return true;
}

/* A field that outlasts the chunk's bytes, or is damaged, is left for the reader to judge. */
static void pass_over_field(chunk *c, const uint8_t *start, uint64_t line_end_offset) {
    rft_scanned_batch *batch = &c->batch;
    rft_wire wire = {start, batch->bytes + batch->size, false};
    rft_field field;
    bool has_head = rft_wire_head(&wire, &field);
    uint64_t content = batch->file_offset + (uint64_t)(wire.at - batch->bytes);
    batch->events[batch->count++] =
        (rft_scanned_event){.position = (uint32_t)(start - batch->bytes)};
    c->next_offset = has_head && field.value <= line_end_offset - content ? content + field.value
                                                                          : line_end_offset;
}

/* From a place in the chunk's bytes, for as long as the batch has room. */
static void scan_from(chunk *c, size_t position, uint64_t line_end_offset) {
    rft_scanned_batch batch = c->batch;
    const uint8_t *start = batch.bytes + position,
                  *end = batch.bytes + (c->end_offset - batch.file_offset);
    rft_wire wire = {start, batch.bytes + (batch.size > position ? batch.size : position), false};
    size_t count = 0, most = c->most_events;
    for (rft_field field; start < end && count < most && rft_wire_next(&wire, &field);
         start = wire.at) {
        if (field.number != RFT_XLINE_EVENTS)
            continue;
        rft_scanned_event *event = &batch.events[count++];
        if (!scan_event(c, &field, event))
            *event = (rft_scanned_event){.position = (uint32_t)(start - batch.bytes)};
    }
    c->batch.count = count;
    c->first_offset = batch.file_offset + position;
    c->next_offset = batch.file_offset + (uint64_t)(start - batch.bytes);
    if (start < end && count < most)
        pass_over_field(c, start, line_end_offset);
}

/* A stat has the same tag as an event, and the same first field. But only an event has times. */
static bool starts_events(rft_wire wire) {
    enum { EVENTS_TRIED = 4, EVENT_TAG = RFT_XLINE_EVENTS << 3 | RFT_WIRE_BYTES };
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

static rft_status scan_chunk(rft_job *job, void *context, rft_error *error) {
    const line_scan *scan = context;
    const struct rft_scanner *scanner = scan->plane->scanner;
    chunk *c = job->result = scanner->chunks[job->index % scan->ring_count];
    rft_scanned_batch *batch = &c->batch;
    (void)error;
    batch->file_offset = scan->line.next_offset + job->index * scanner->chunk_bytes;
    uint64_t left = scan->line.end_offset - batch->file_offset;
    size_t length = left < scanner->chunk_bytes ? left : scanner->chunk_bytes, position = 0;
    c->end_offset = batch->file_offset + length;
    batch->size = rft_source_copy(scan->plane->source, batch->file_offset, batch->bytes,
                                  left < length + OVERLAP_BYTES ? left : length + OVERLAP_BYTES);
    while (job->index && position < batch->size && position < length &&
           !starts_events((rft_wire){batch->bytes + position, batch->bytes + batch->size, false}))
        position++;
    scan_from(c, position, scan->line.end_offset);
    return RFT_OK;
}

static rft_status take_chunk(rft_job *job, void *context, rft_error *error) {
    line_scan *scan = context;
    rft_source *source = scan->plane->source;
    chunk *c = job->result;
    while (scan->next_offset < c->end_offset && source->status == RFT_OK) {
        if (c->first_offset != scan->next_offset)
            scan_from(c, scan->next_offset - c->batch.file_offset, scan->line.end_offset);
        scan->take(&c->batch, scan->context);
        scan->next_offset = c->next_offset;
    }
    rft_source_count_read(source, c->end_offset - c->batch.file_offset);
    (void)error;
    bool has_ended = source->status != RFT_OK || scan->next_offset == scan->line.end_offset;
    return has_ended ? RFT_ERROR_CANCELLED : RFT_OK;
}

static bool touch_page(void *context) {
    rft_plane *plane = ((const line_scan *)context)->plane;
    return rft_touch_next_page(&plane->filled[0]) || rft_touch_next_page(&plane->filled[1]);
}

/* Sized by the plane's longest line, so that a file of many tiny planes costs little. */
static struct rft_scanner *new_scanner(const rft_plane *plane) {
    struct rft_scanner *scanner = RFT_NEW(plane->arena, struct rft_scanner, 1);
    uint64_t longest = 1;
    RFT_EACH (line, plane->lines)
        if (line->end_offset - line->next_offset > longest)
            longest = line->end_offset - line->next_offset;
    scanner->chunk_bytes = longest < CHUNK_BYTES ? longest : CHUNK_BYTES;
    return scanner;
}

static chunk *new_chunk(const rft_plane *plane, size_t bytes) {
    chunk c = {plane, .most_events = 1 + bytes / SHORTEST_LIKELY_EVENT_BYTES, .pattern_count = 1};
    c.most_patterns = c.most_events < MOST_PATTERNS ? c.most_events : MOST_PATTERNS;
    c.patterns = RFT_NEW(plane->arena, rft_pattern, c.most_patterns);
    c.last_pattern = RFT_NEW(plane->arena, uint8_t, plane->event_types.count);
    c.batch.bytes = RFT_NEW(plane->arena, uint8_t, bytes + OVERLAP_BYTES + RFT_LANE_BYTES);
    c.batch.events = RFT_NEW(plane->arena, rft_scanned_event, c.most_events);
    return RFT_KEEP(plane->arena, c);
}

void rft_scan_line(rft_plane *plane, rft_wire_walk line, rft_batch_taker take, void *context) {
    if (!plane->scanner)
        plane->scanner = new_scanner(plane);
    struct rft_scanner *scanner = plane->scanner;
    size_t count =
        (line.end_offset - line.next_offset + scanner->chunk_bytes - 1) / scanner->chunk_bytes;
    size_t threads = plane->source->threads < MOST_THREADS ? plane->source->threads : MOST_THREADS;
    if (threads < 2 || count < FEWEST_CHUNKS_FOR_THREADS)
        threads = 1;
    line_scan scan = {
        plane, line,   threads > 1 ? RFT_JOBS_PER_THREAD * threads : 1, line.next_offset,
        take,  context};
    for (size_t i = 0; i < scan.ring_count; i++)
        if (!scanner->chunks[i])
            scanner->chunks[i] = new_chunk(plane, scanner->chunk_bytes);
    rft_error error;
    if (rft_run_jobs(plane->arena,
                     &(rft_jobs){count, threads, scan_chunk, take_chunk, &scan,
                                 .use_spare_time = touch_page},
                     &error) == RFT_ERROR_MEMORY)
        rft_arena_fail_again(plane->arena, &error);
}
