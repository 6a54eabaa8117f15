/* A chunk's scan guesses where its first field starts. The chunk before it then shows whether that
 * was right, and if not the chunk is scanned again. */
#include "read/xplane/scan.h"

#include "base/threads.h"

/* Under the sanitizers, small inputs cross many borders too. */
#ifdef RFT_SANITIZE
enum { CHUNK_BYTES = 1024 };
#else
enum { CHUNK_BYTES = 128 * 1024 };
#endif
enum { FEWEST_CHUNKS_FOR_THREADS = 8 };
/* One thread takes the events, and cannot keep more than this many busy. */
enum { MOST_THREADS = 8, CHUNKS_PER_THREAD = 4 };

struct rft_scanner {
    rft_arena *arena;
    size_t chunk_bytes;
    rft_crew *crew;
    RFT_VECTOR(rft_chunk *) chunks;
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

static rft_status scan_chunk(rft_job *job, void *context, rft_error *error) {
    const line_scan *scan = context;
    const struct rft_scanner *scanner = scan->plane->scanner;
    rft_chunk *c = job->result = scanner->chunks.items[job->index % scan->ring_count];
    (void)error;
    rft_chunk_load(c, scan->plane, scan->line.next_offset + job->index * scanner->chunk_bytes,
                   scan->line.end_offset);
    rft_chunk_scan(c, job->index ? rft_chunk_guess_start(c) : scan->line.next_offset);
    return RFT_OK;
}

static rft_status take_chunk(rft_job *job, void *context, rft_error *error) {
    line_scan *scan = context;
    rft_source *source = scan->plane->source;
    rft_chunk *c = job->result;
    while (scan->next_offset < c->end_offset && source->status == RFT_OK) {
        if (c->first_offset != scan->next_offset)
            rft_chunk_scan(c, scan->next_offset);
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

rft_scanner *rft_scanner_new(rft_arena *arena, const rft_source *source) {
    rft_scanner scanner = {arena, source->size < CHUNK_BYTES ? 1 + source->size : CHUNK_BYTES,
                           rft_crew_new(arena)};
    return RFT_KEEP(arena, scanner);
}

void rft_scan_line(rft_plane *plane, rft_wire_walk line, rft_batch_taker take, void *context) {
    rft_scanner *scanner = plane->scanner;
    uint64_t size = line.end_offset - line.next_offset;
    line_scan scan = {plane, line, .next_offset = line.next_offset, take, context};
    rft_jobs jobs = {.count = (size + scanner->chunk_bytes - 1) / scanner->chunk_bytes,
                     .threads = 1,
                     .work = scan_chunk,
                     .collect = take_chunk,
                     .context = &scan,
                     .use_spare_time = touch_page,
                     .lead = CHUNKS_PER_THREAD,
                     .crew = scanner->crew};
    if (jobs.count >= FEWEST_CHUNKS_FOR_THREADS)
        jobs.threads =
            plane->source->threads < MOST_THREADS ? plane->source->threads : MOST_THREADS;
    scan.ring_count = rft_jobs_at_once(&jobs);
    while (scanner->chunks.count < scan.ring_count)
        RFT_PUSH(scanner->arena, scanner->chunks,
                 rft_chunk_new(scanner->arena, scanner->chunk_bytes));
    rft_error error;
    if (rft_run_jobs(plane->arena, &jobs, &error) == RFT_ERROR_MEMORY)
        rft_arena_fail_again(plane->arena, &error);
}
