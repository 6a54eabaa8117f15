#include "analysis/trace/side_by_side.h"

#include "base/threads.h"

/* It is the longest, so it starts first. The sections follow. */
enum { REPLAY_JOB = 0 };

typedef struct {
    rft_arena *parent;
    const rft_context *context;
    const rft_section *sections;
    const rft_replay_wishes *wishes;
    rft_replay_part *part;
} work;

static rft_status make_result(rft_job *job, void *shared, rft_error *error) {
    const work *w = shared;
    rft_context own = *w->context;
    rft_trace on_one_thread = *own.trace;
    (void)error;
    on_one_thread.workers = 1; /* or a section would start threads of its own */
    own.trace = &on_one_thread;
    own.arena = job->arena;
    if (job->index == REPLAY_JOB) {
        job->result = rft_replay_part_of(job->arena, &own, w->wishes);
        return RFT_OK;
    }
    job->result = own.report = rft_report_new(job->arena, "trace");
    w->sections[job->index - 1](&own);
    return RFT_OK;
}

static rft_status take_result(rft_job *job, void *shared, rft_error *error) {
    work *w = shared;
    (void)error;
    if (job->index == REPLAY_JOB) {
        if ((w->part = job->result))
            rft_arena_move(w->part->arena, w->parent);
        return RFT_OK;
    }
    const rft_report *own = job->result;
    RFT_EACH (table, own->tables)
        rft_report_copy_table(w->context->report, *table);
    rft_report_copy_notices(w->context->report, own);
    return RFT_OK;
}

rft_replay_part *rft_fill_side_by_side(rft_arena *parent, const rft_context *context,
                                       const rft_section *sections, size_t count,
                                       const rft_replay_wishes *wishes) {
    work w = {parent, context, sections, wishes};
    size_t threads = rft_trace_workers(context->trace);
    if (threads > 1) {
        rft_run_sure_jobs(context->arena, &(rft_jobs){1 + count, threads, make_result, take_result,
                                                      &w, .lead = count});
        return w.part;
    }
    for (size_t i = 0; i < count; i++) {
        rft_report_watch_reads(context->report, true);
        sections[i](context);
    }
    return rft_replay_part_of(parent, context, wishes);
}
