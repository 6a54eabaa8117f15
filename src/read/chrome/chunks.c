#include "read/chrome/chunks.h"

#include "base/threads.h"

enum { CHUNK_BYTES = 256 * 1024, OVERLAP_BYTES = 16 * 1024, FEWEST_CHUNKS = 8 };
enum { MOST_EVENTS = CHUNK_BYTES / 48, MOST_TOKENS = CHUNK_BYTES / 8 };
/* One thread takes the events, and cannot keep more than this many busy. */
enum { MOST_THREADS = 8 };

typedef struct {
    uint32_t start, next; /* in the chunk: of this event, and of what follows its comma */
    uint64_t present;
} parsed_event;

typedef struct {
    char *bytes;
    rft_chrome_event *scratch;
    parsed_event *events;
    rft_json_token *tokens; /* those that are present, event by event */
    size_t event_count, token_count;
} chunk;

typedef struct {
    const rft_chunk_reader *reader;
    chunk *ring;
    size_t ring_count;
    uint64_t first_offset;
    /* The calling thread's. */
    uint64_t offset; /* of the next event */
    bool has_ended;
} chunks;

static int past_commas(rft_json_cursor *cursor) {
    while (rft_json_peek(cursor) == ',')
        cursor->at++;
    return rft_json_peek(cursor);
}

/* The next object that follows another, or `end`. */
static const char *guess_start(const char *at, const char *end) {
    while ((at = memchr(at, '}', (size_t)(end - at)))) {
        rft_json_cursor cursor = {.at = ++at, .end = end};
        if (rft_json_peek(&cursor) == ',' && past_commas(&cursor) == '{')
            return cursor.at;
    }
    return end;
}

static void keep_event(chunk *c, const char *start, const char *next) {
    c->events[c->event_count++] = (parsed_event){(uint32_t)(start - c->bytes),
                                                 (uint32_t)(next - c->bytes), c->scratch->present};
    for (uint64_t keys = c->scratch->present; keys; keys &= keys - 1)
        c->tokens[c->token_count++] = c->scratch->tokens[__builtin_ctzll(keys)];
}

static bool has_room(const chunk *c) {
    return c->event_count < MOST_EVENTS && c->token_count + RFT_CHROME_KEY_COUNT <= MOST_TOKENS;
}

/* The event that starts first in a chunk has its comma in the one before, and so is that one's. */
static rft_status parse_chunk(rft_job *job, void *context, rft_error *error) {
    const chunks *all = context;
    chunk *c = &all->ring[job->index % all->ring_count];
    size_t size = rft_source_copy(all->reader->source, all->first_offset + job->index * CHUNK_BYTES,
                                  (uint8_t *)c->bytes, CHUNK_BYTES + OVERLAP_BYTES);
    const char *end = c->bytes + size, *at = job->index ? guess_start(c->bytes, end) : c->bytes;
    (void)error;
    c->event_count = c->token_count = 0;
    for (const char *reached = c->bytes;
         at < end && reached < c->bytes + CHUNK_BYTES + 1 && has_room(c);) {
        rft_json_cursor cursor = {.at = at, .end = end};
        if (*at == '{')
            rft_chrome_event_parse(&cursor, c->scratch);
        reached = cursor.at;
        if (cursor.at > at && cursor.state == RFT_JSON_FINE && !cursor.repairs &&
            past_commas(&cursor) >= 0) {
            keep_event(c, at, cursor.at);
            at = cursor.at;
        } else {
            at = guess_start(cursor.at > at ? cursor.at : at + 1, end);
        }
    }
    return RFT_OK;
}

static void catch_up(chunks *all, uint64_t offset) {
    const rft_chunk_reader *reader = all->reader;
    while (all->offset < offset && !all->has_ended) {
        rft_source_seek(reader->source, all->offset);
        all->has_ended = !reader->read_one(reader->context);
        all->offset = rft_source_offset(reader->source);
    }
}

static rft_status take_chunk(rft_job *job, void *context, rft_error *error) {
    chunks *all = context;
    const rft_chunk_reader *reader = all->reader;
    const chunk *c = &all->ring[job->index % all->ring_count];
    const rft_json_token *token = c->tokens;
    uint64_t chunk_offset = all->first_offset + job->index * CHUNK_BYTES;
    for (const parsed_event *event = c->events; event < c->events + c->event_count; event++) {
        catch_up(all, chunk_offset + event->start);
        if (all->has_ended)
            break;
        reader->event->present = event->present;
        for (uint64_t keys = event->present; keys; keys &= keys - 1)
            reader->event->tokens[__builtin_ctzll(keys)] = *token++;
        if (all->offset == chunk_offset + event->start) {
            reader->take(reader->context);
            all->offset = chunk_offset + event->next;
        }
    }
    rft_source_count_read(reader->source, CHUNK_BYTES);
    (void)error;
    return all->has_ended || reader->source->status != RFT_OK ? RFT_ERROR_CANCELLED : RFT_OK;
}

bool rft_read_chunks(rft_arena *arena, const rft_chunk_reader *reader) {
    rft_source *source = reader->source;
    size_t threads = source->threads < MOST_THREADS ? source->threads : MOST_THREADS;
    uint64_t offset = rft_source_offset(source);
    size_t count = source->size > offset ? (source->size - offset) / CHUNK_BYTES : 0;
    if (threads < 2 || count < FEWEST_CHUNKS || (source->read && source->seekable_fd < 0))
        return true;
    rft_arena *scratch = rft_arena_new(arena);
    chunks all = {reader, .first_offset = offset, .offset = offset};
    rft_jobs jobs = {count, threads, parse_chunk, take_chunk, &all, .lead = 4};
    all.ring_count = rft_jobs_at_once(&jobs);
    all.ring = RFT_NEW(scratch, chunk, all.ring_count);
    for (size_t i = 0; i < all.ring_count; i++)
        all.ring[i] =
            (chunk){RFT_NEW(scratch, char, CHUNK_BYTES + OVERLAP_BYTES),
                    rft_chrome_event_new(scratch), RFT_NEW(scratch, parsed_event, MOST_EVENTS),
                    RFT_NEW(scratch, rft_json_token, MOST_TOKENS)};
    rft_error error;
    if (rft_run_jobs(scratch, &jobs, &error) == RFT_ERROR_MEMORY)
        rft_arena_fail_again(arena, &error);
    rft_arena_free(scratch);
    rft_source_seek(source, all.offset);
    return !all.has_ended;
}
