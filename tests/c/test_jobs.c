/* A run of jobs that ends early must wake the threads that wait for it. */
#include <stdatomic.h>
#include <time.h>

#include "base/threads.h"
#include "support.h"

enum { JOBS = 100, THREADS = 3, NAP_NS = 1000 * 1000, NAPS_TO_FALL_ASLEEP = 20 };

typedef struct {
    atomic_size_t done;
    size_t at_once;
} tally;

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

static rft_status count_job(rft_job *job, void *context, rft_error *error) {
    (void)job;
    (void)error;
    ((tally *)context)->done++;
    return RFT_OK;
}

static void let_the_others_run_out_of_room(const tally *jobs) {
    while (jobs->done < jobs->at_once)
        nap();
    for (int i = 0; i < NAPS_TO_FALL_ASLEEP; i++)
        nap();
}

static rft_status refuse(rft_job *job, void *context, rft_error *error) {
    (void)job;
    let_the_others_run_out_of_room(context);
    return rft_fail(error, RFT_ERROR_INPUT, "refused");
}

static rft_status ask_for_all_memory(rft_job *job, void *context, rft_error *error) {
    (void)error;
    let_the_others_run_out_of_room(context);
    rft_alloc(job->arena, SIZE_MAX / 2, 4);
    return RFT_OK;
}

static int cancel(void *context, double share) {
    (void)share;
    let_the_others_run_out_of_room(context);
    return 1;
}

static void check_early_end(rft_arena *arena, rft_crew *crew, rft_job_step collect,
                            rft_status expected) {
    tally counted = {0};
    rft_progress cancelling = {cancel, &counted};
    rft_jobs jobs = {JOBS, THREADS, count_job, collect, &counted, .crew = crew};
    jobs.progress = collect ? NULL : &cancelling;
    counted.at_once = rft_jobs_at_once(&jobs);
    rft_error error;
    assert_int_equal(rft_run_jobs(arena, &jobs, &error), expected);
    assert_int_equal(counted.done, counted.at_once);
}

static void check_early_ends(rft_arena *arena, rft_crew *crew) {
    check_early_end(arena, crew, refuse, RFT_ERROR_INPUT);
    check_early_end(arena, crew, ask_for_all_memory, RFT_ERROR_MEMORY);
    check_early_end(arena, crew, NULL, RFT_ERROR_CANCELLED);
}

ARENA_TEST(a_run_with_its_own_threads_ends_early) {
    check_early_ends(arena, NULL);
}

ARENA_TEST(a_crew_serves_again_after_a_run_ends_early) {
    check_early_ends(arena, rft_crew_new(arena));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_with_its_own_threads_ends_early),
        cmocka_unit_test(a_crew_serves_again_after_a_run_ends_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
