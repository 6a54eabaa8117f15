/* A chunk's scan guesses where its first field starts. The chunk before it then shows whether that
 * was right, and if not the chunk is scanned again. */
#include "read/xplane/scan.h"

#include "base/threads.h"

enum { CHUNK_BYTES = 128 * 1024, FEWEST_CHUNKS_FOR_THREADS = 8 };
/* One thread takes the events, and cannot keep more than this many busy. */
enum { MOST_THREADS = 8, MOST_CHUNKS = RFT_JOBS_PER_THREAD * MOST_THREADS };

/* Chunks outlast a line, for the sake of their patterns. */
struct rft_scanner {
    size_t chunk_bytes;
    rft_chunk *chunks[MOST_CHUNKS];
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
    rft_chunk *c = job->result = scanner->chunks[job->index % scan->ring_count];
    (void)error;
    rft_chunk_load(c, scan->line.next_offset + job->index * scanner->chunk_bytes,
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
            scanner->chunks[i] = rft_chunk_new(plane, scanner->chunk_bytes);
    rft_error error;
    if (rft_run_jobs(plane->arena,
                     &(rft_jobs){count, threads, scan_chunk, take_chunk, &scan,
                                 .use_spare_time = touch_page},
                     &error) == RFT_ERROR_MEMORY)
        rft_arena_fail_again(plane->arena, &error);
}
