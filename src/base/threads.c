#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 1024 };
enum { PROGRESS_INTERVAL_NS = 50 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

size_t rft_core_count(void) {
#ifdef CPU_COUNT
    /* A scheduler such as Slurm gives a job only some of the machine's cores. */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

rft_status rft_threads_of_option(const rft_options *options, size_t *threads, rft_error *error) {
    int64_t wanted = (int64_t)rft_core_count();
    RFT_TRY(rft_option_integer(options, "threads", 1, &wanted, error));
    *threads = wanted < MOST_THREADS ? (size_t)wanted : MOST_THREADS;
    return RFT_OK;
}

typedef struct job_pool job_pool;

typedef struct {
    job_pool *pool;
    rft_job job;
    rft_progress progress;
    rft_arena *finished; /* the job's arena, detached until it is collected */
    rft_status status;
    rft_error error;
    double share; /* under the lock, as is the next */
    bool is_done;
    bool is_callers; /* done on the thread that runs the pool */
} job_slot;

struct job_pool {
    const rft_jobs *jobs;
    rft_crew *crew;
    job_slot *slots; /* a ring */
    size_t slot_count;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_room, has_result;
    size_t started, collected;
    bool is_stopping;
};

static double share_done(const job_pool *pool) {
    double done = (double)pool->collected;
    for (size_t i = pool->collected; i < pool->started; i++) {
        const job_slot *slot = &pool->slots[i % pool->slot_count];
        if (slot->share < 0 && pool->jobs->count == 1)
            return slot->share;
        done += slot->share > 0 ? slot->share : 0;
    }
    return done / (double)pool->jobs->count;
}

static int note_share(void *context, double share) {
    job_slot *slot = context;
    job_pool *pool = slot->pool;
    pthread_mutex_lock(&pool->lock);
    slot->share = share;
    bool is_stopping = pool->is_stopping;
    double all = slot->is_callers ? share_done(pool) : 0;
    pthread_mutex_unlock(&pool->lock);
    if (!slot->is_callers)
        return is_stopping;
    return rft_progress_report(pool->jobs->progress, all, NULL) != RFT_OK;
}

static bool has_job_to_take(const job_pool *pool) {
    return pool->started < pool->jobs->count && pool->started - pool->collected < pool->slot_count;
}

static job_slot *take_job(job_pool *pool) {
    job_slot *slot = &pool->slots[pool->started % pool->slot_count];
    *slot = (job_slot){.pool = pool,
                       .job = {.index = pool->started++, .progress = &slot->progress},
                       .progress = {note_share, slot}};
    return slot;
}

static rft_status work_in_tree(rft_arena *root, void *context, rft_error *error) {
    job_slot *slot = context;
    const rft_jobs *jobs = slot->pool->jobs;
    slot->job.arena = rft_arena_new(root);
    RFT_TRY(jobs->work(&slot->job, jobs->context, error));
    rft_arena_move(slot->job.arena, NULL);
    slot->finished = slot->job.arena;
    return RFT_OK;
}

/* Called under the lock, which it gives up meanwhile. */
static job_slot *do_next_job(job_pool *pool, bool is_caller) {
    job_slot *slot = take_job(pool);
    slot->is_callers = is_caller;
    pthread_mutex_unlock(&pool->lock);
    slot->status = rft_with_arena(work_in_tree, slot, &slot->error);
    pthread_mutex_lock(&pool->lock);
    slot->share = 1;
    slot->is_done = true;
    return slot;
}

/* Likewise. */
static bool use_spare_time(job_pool *pool) {
    if (!pool->jobs->use_spare_time)
        return false;
    pthread_mutex_unlock(&pool->lock);
    bool was_used = pool->jobs->use_spare_time(pool->jobs->context);
    pthread_mutex_lock(&pool->lock);
    return was_used;
}

static bool is_waiting_for_room(const job_pool *pool) {
    return pool->started < pool->jobs->count && !has_job_to_take(pool);
}

static void work_until_done(void *context) {
    job_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping && pool->started < pool->jobs->count) {
        if (has_job_to_take(pool)) {
            do_next_job(pool, false);
            pthread_cond_signal(&pool->has_result);
        } else if (!use_spare_time(pool) && !pool->is_stopping && is_waiting_for_room(pool)) {
            pthread_cond_wait(&pool->has_room, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
}

static void end_pool(void *context) {
    job_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->has_room);
    pthread_mutex_unlock(&pool->lock);
    rft_crew_recall(pool->crew);
    for (size_t i = 0; i < pool->slot_count; i++)
        rft_arena_free(pool->slots[i].finished);
    pthread_cond_destroy(&pool->has_result);
    pthread_cond_destroy(&pool->has_room);
    pthread_mutex_destroy(&pool->lock);
}

static size_t useful_threads(const rft_jobs *jobs) {
    return jobs->threads < jobs->count ? jobs->threads : jobs->count;
}

size_t rft_jobs_at_once(const rft_jobs *jobs) {
    return useful_threads(jobs) > 1 ? useful_threads(jobs) * (jobs->lead ? jobs->lead : 2) : 1;
}

static job_pool *new_pool(rft_arena *arena, const rft_jobs *jobs) {
    size_t threads = useful_threads(jobs);
    job_pool *pool = RFT_NEW(arena, job_pool, 1);
    *pool = (job_pool){.jobs = jobs,
                       .crew = jobs->crew ? jobs->crew : rft_crew_new(arena),
                       .slot_count = rft_jobs_at_once(jobs),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .has_room = PTHREAD_COND_INITIALIZER,
                       .has_result = PTHREAD_COND_INITIALIZER};
    pool->slots = RFT_NEW(arena, job_slot, pool->slot_count);
    /* A child is freed first, so the work is stopped before a crew in `arena` is joined. */
    rft_arena_defer(rft_arena_new(arena), end_pool, pool);
    if (threads > 1)
        rft_crew_send(pool->crew, threads - 1, work_until_done, pool);
    return pool;
}

static void await_result(job_pool *pool) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += PROGRESS_INTERVAL_NS;
    until.tv_sec += until.tv_nsec / SECOND_NS;
    until.tv_nsec %= SECOND_NS;
    pthread_cond_timedwait(&pool->has_result, &pool->lock, &until);
}

static bool is_next_done(const job_pool *pool) {
    return pool->started > pool->collected &&
           pool->slots[pool->collected % pool->slot_count].is_done;
}

/* While another thread has the next job, the caller does a later one, or else waits. */
static rft_status finish_next(job_pool *pool, rft_error *error) {
    for (bool is_done = false; !is_done;) {
        const job_slot *own = NULL;
        pthread_mutex_lock(&pool->lock);
        if (!is_next_done(pool) && has_job_to_take(pool))
            own = do_next_job(pool, true);
        else if (!is_next_done(pool))
            await_result(pool);
        is_done = is_next_done(pool);
        double share = share_done(pool);
        pthread_mutex_unlock(&pool->lock);
        if (own && own->status == RFT_ERROR_CANCELLED)
            return rft_fail_again(error, own->status, &own->error);
        RFT_TRY(rft_progress_report(pool->jobs->progress, share, error));
    }
    return RFT_OK;
}

static rft_status collect_next(rft_arena *arena, job_pool *pool, rft_error *error) {
    job_slot *slot = &pool->slots[pool->collected % pool->slot_count];
    RFT_TRY(finish_next(pool, error));
    if (slot->status != RFT_OK)
        return rft_fail_again(error, slot->status, &slot->error);
    rft_arena_move(slot->finished, arena);
    slot->finished = NULL;
    if (pool->jobs->collect)
        RFT_TRY(pool->jobs->collect(&slot->job, pool->jobs->context, error));
    rft_arena_free(slot->job.arena);
    pthread_mutex_lock(&pool->lock);
    pool->collected++;
    pthread_cond_signal(&pool->has_room);
    pthread_mutex_unlock(&pool->lock);
    return RFT_OK;
}

typedef struct {
    rft_arena *arena;
    const rft_jobs *jobs;
} job_run;

static rft_status run_pool(rft_arena *root, void *context, rft_error *error) {
    const job_run *run = context;
    job_pool *pool = new_pool(run->arena, run->jobs);
    (void)root;
    for (size_t i = 0; i < run->jobs->count; i++)
        RFT_TRY(collect_next(run->arena, pool, error));
    return RFT_OK;
}

/* Collecting allocates from the caller's tree. A failure to do so must not jump past this frame
 * while workers still read the caller's stack, so it is caught here. */
rft_status rft_run_jobs(rft_arena *arena, const rft_jobs *jobs, rft_error *error) {
    job_run run = {rft_arena_new(arena), jobs};
    rft_status status = rft_arena_guard(rft_arena_root(arena), run_pool, &run, error);
    rft_arena_free(run.arena);
    return status;
}

void rft_run_sure_jobs(rft_arena *arena, const rft_jobs *jobs) {
    rft_error error;
    if (rft_run_jobs(arena, jobs, &error) != RFT_OK)
        rft_arena_fail_again(arena, &error);
}
