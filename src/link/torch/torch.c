#include "link/torch/torch.h"

#include "base/units.h"
#include "link/stages.h"
#include "link/torch/captures.h"

/* A stream runs one thing at a time, bar the nodes of a graph and a little overlap at the ends. */
static void note_overruns(rft_arena *arena, const rft_trace *trace, rft_report *report) {
    const rft_event **last = RFT_NEW(arena, const rft_event *, trace->tracks.count), *worst = NULL;
    size_t count = 0;
    RFT_EACH_OF_MANY (event, trace->events) {
        const rft_event *before = last[event->track];
        last[event->track] = event;
        if (!before || (before->launch == event->launch && event->launch != RFT_NONE) ||
            rft_event_end_ps(before) - rft_event_end_ps(event) <= before->duration_ps / 2)
            continue;
        count++;
        worst = !worst || before->duration_ps > worst->duration_ps ? before : worst;
    }
    if (worst)
        rft_notice(report, RFT_WARNING, RFT_NOTICE_IMPLAUSIBLE_DURATION,
                   "Implausible, for running over later work on the same stream: %s. The longest "
                   "is %.200s, at %s. Sums of kernel time are too high.",
                   rft_show_count(arena, (double)count, "event"),
                   rft_strings_at(&trace->kernel_names, worst->kernel),
                   rft_show_seconds(arena, (double)worst->duration_ps / 1e12));
}

static void add_graphs_of_capture(rft_arena *arena, rft_trace *capture,
                                  const rft_torch_module *lowered, rft_graphs *graphs) {
    RFT_PUSH(capture->arena, capture->sites, (rft_origin){0});
    rft_link_order(capture, rft_report_new(arena, "trace"));
    rft_link_frames(capture);
    rft_find_graphs(arena, capture, rft_link_operators(arena, capture), lowered, graphs);
}

void rft_link_torch(rft_trace *trace, rft_report *report) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    rft_torch_module lowered = rft_torch_module_new(trace->arena);
    rft_graphs graphs = {0};
    note_overruns(scratch, trace, report);
    const uint32_t *announced = rft_link_operators(scratch, trace);
    RFT_EACH (capture, trace->captures)
        add_graphs_of_capture(scratch, *capture, &lowered, &graphs);
    rft_find_graphs(scratch, trace, announced, &lowered, &graphs);
    rft_link_replays(scratch, trace, graphs);
    trace->has_captures = graphs.count > 0;
    trace->captures = (rft_trace_list){0};
    rft_find_torch_ops(scratch, trace, announced, &lowered);
    rft_arena_free(scratch);
}
