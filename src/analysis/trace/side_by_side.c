#include "analysis/trace/side_by_side.h"

#include "base/threads.h"

typedef struct {
    const rft_context *context;
    const rft_section *sections;
} work;

static rft_status fill_own_report(rft_job *job, void *shared, rft_error *error) {
    const work *w = shared;
    rft_context own = *w->context;
    (void)error;
    own.arena = job->arena;
    job->result = own.report = rft_report_new(job->arena, "trace");
    w->sections[job->index](&own);
    return RFT_OK;
}

static rft_status take_tables(rft_job *job, void *shared, rft_error *error) {
    rft_report *report = ((const work *)shared)->context->report, *own = job->result;
    (void)error;
    RFT_EACH (table, own->tables)
        rft_report_copy_table(report, *table);
    rft_report_copy_notices(report, own);
    return RFT_OK;
}

void rft_fill_side_by_side(const rft_context *context, const rft_section *sections, size_t count) {
    size_t threads = rft_trace_workers(context->trace);
    if (threads > 1 && count > 1) {
        rft_run_sure_jobs(context->arena, &(rft_jobs){count, threads, fill_own_report, take_tables,
                                                      &(work){context, sections}});
        return;
    }
    for (size_t i = 0; i < count; i++) {
        rft_report_watch_reads(context->report, true);
        sections[i](context);
    }
}
