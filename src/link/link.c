#include <assert.h>

#include "link/stages.h"
#include "link/torch/torch.h"
#include "link/xla/xla.h"
#include "model/cells.h"

/* Each rank writes a file of its own, so the rank is what tells one from another. */
static const char *label_of(rft_trace *trace) {
    const char *machine = trace->process.machine;
    if (trace->process.rank < 0)
        return machine;
    return rft_format(trace->arena, "%s%srank%lld", machine ? machine : "", machine ? "/" : "",
                      (long long)trace->process.rank);
}

/* What every analysis relies on. Only test builds check it. */
static void assert_linked(const rft_trace *trace) {
#ifndef NDEBUG
    RFT_EACH (strand, trace->strands)
        RFT_EACH (event, *strand)
            assert(event == strand->items || event[-1].start_ps <= event->start_ps);
    RFT_EACH (run, trace->runs)
        assert(run == trace->runs.items || run[-1].start_ps <= run->start_ps);
    RFT_EACH_OF_MANY (event, trace->events) {
        assert(event->op < trace->ops.count && event->site < trace->sites.count);
        assert(event->launch == RFT_NONE || event->launch < trace->calls.count);
        assert(event->run == RFT_NONE || event->run < trace->runs.count);
        assert(event->is_outside || !trace->steps.count || event->step < trace->steps.count);
    }
    RFT_EACH (step, trace->steps) {
        assert(step->gap_start_ps <= step->start_ps && step->start_ps <= step->end_ps);
        assert(step == trace->steps.items || step[-1].end_ps == step->gap_start_ps);
    }
    assert(trace->window_start_ps <= trace->window_end_ps);
#else
    (void)trace;
#endif
}

static void name_cells(rft_trace *trace, const rft_options *options) {
    rft_cells cells = rft_cells_of(trace->arena, options);
    RFT_EACH (site, trace->sites)
        rft_name_cell(&cells, &site->source);
    RFT_EACH (op, trace->ops)
        rft_name_cell(&cells, &op->origin.source);
    RFT_EACH (span, trace->spans)
        rft_name_cell(&cells, &span->source);
    RFT_EACH (program, trace->programs)
        if (program->module)
            rft_name_cells_of_module(&cells, program->module);
}

void rft_link(rft_trace *trace, const rft_options *options, rft_report *report) {
    trace->host = label_of(trace);
    RFT_PUSH(trace->arena, trace->sites, (rft_origin){0});
    rft_link_order(trace, report);
    rft_link_batches(trace);
    rft_link_frames(trace);
    bool may_lack_ops = true;
    if (rft_is_eager(trace)) {
        rft_link_torch(trace, report);
        rft_link_spans(trace);
    } else {
        rft_link_spans(trace);
        may_lack_ops = rft_link_xla(trace, options);
    }
    rft_link_stand_ins(trace, may_lack_ops);
    rft_link_edges(trace);
    rft_link_steps(trace);
    name_cells(trace, options);
    assert_linked(trace);
}
