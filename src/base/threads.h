/* Numbered jobs, done in any order and collected in theirs. Each thread and each job has an arena
 * tree of its own: it may read what the caller owns, but must never allocate from the caller's
 * arenas. */
#pragma once

#include "base/crew.h"
#include "base/options.h"

/* The cores that this process may run on; at least 1. */
size_t rft_core_count(void);

/* The option "threads", or else the number of cores. */
rft_status rft_threads_of_option(const rft_options *options, size_t *threads, rft_error *error);

typedef struct {
    size_t index;
    /* Freed once the job is collected. To keep a result, build it in a child of this arena, and
     * rft_arena_move the child while collecting. */
    rft_arena *arena;
    const rft_progress *progress; /* takes this job's share, and says when to give up */
    void *result;                 /* from `work` to `collect` */
} rft_job;

typedef rft_status (*rft_job_step)(rft_job *job, void *context, rft_error *error);

typedef struct {
    size_t count, threads;
    rft_job_step work;    /* on any thread, several at a time */
    rft_job_step collect; /* on the calling thread, by rising index; may be NULL */
    void *context;
    const rft_progress *progress; /* called on the calling thread alone; may be NULL */
    /* For a thread that would wait for the collecting. False if it found nothing; may be NULL. */
    bool (*use_spare_time)(void *context);
    /* Jobs that may be begun and not yet collected, for each of several threads; 0 for 2. Short
     * ones need more, so that no thread runs dry while another is held up. */
    size_t lead;
    rft_crew *crew; /* for many short runs; NULL starts threads for this one */
} rft_jobs;

/* How many are under way at most. A ring of that many buffers can serve them by their indices. */
size_t rft_jobs_at_once(const rft_jobs *jobs);

/* The caller is one of the threads. The failure with the lowest index ends the run, so the outcome
 * does not depend on their number. */
rft_status rft_run_jobs(rft_arena *arena, const rft_jobs *jobs, rft_error *error);
/* For jobs that can only run out of memory, which then ends the caller as its own would. */
void rft_run_sure_jobs(rft_arena *arena, const rft_jobs *jobs);
