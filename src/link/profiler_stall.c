/* Starting a profiler can freeze the device: work that was launched sits there, and then all goes
 * on as usual. */
#include "link/stages.h"
#include "model/event_merge.h"

/* The event at which all goes on, or NULL. */
static const rft_event *find_profiler_stall(rft_arena *arena, rft_trace *trace) {
    enum { MOST_EVENTS_BEFORE = 16 };
    const int64_t shortest_ps = INT64_C(50) * 1000 * 1000 * 1000;
    int64_t busy_ps = 0, end_ps = INT64_MIN;
    rft_event_walk walk = rft_walk_in_time(arena, trace->strands);
    for (size_t i = 0;
         i < trace->events.count && i < MOST_EVENTS_BEFORE && i <= trace->events.count / 10; i++) {
        const rft_event *event = rft_next_in_time(&walk);
        if (event->launch != RFT_NONE) {
            int64_t stall_ps =
                event->start_ps -
                rft_later_ps(end_ps, rft_call_end_ps(rft_event_launch(trace, event)));
            if (stall_ps >= shortest_ps && stall_ps / 100 >= busy_ps && (i || trace->steps.count)) {
                trace->profiler_stall_ps = stall_ps;
                return event;
            }
        }
        busy_ps += rft_earlier_ps(event->duration_ps, shortest_ps * 100);
        end_ps = rft_later_ps(end_ps, rft_event_end_ps(event));
    }
    return NULL;
}

void rft_leave_out_profiler_stall(rft_arena *arena, rft_trace *trace) {
    const rft_event *resumed = find_profiler_stall(arena, trace);
    if (!resumed)
        return;
    rft_step *first = trace->steps.count ? trace->steps.items : NULL;
    if (resumed->start_ps <= trace->window_start_ps ||
        (first && resumed->start_ps >= first->end_ps)) {
        trace->profiler_stall_ps = 0;
        return;
    }
    trace->window_start_ps = resumed->start_ps;
    if (first)
        first->gap_start_ps = first->start_ps = rft_later_ps(first->start_ps, resumed->start_ps);
    rft_event_walk walk = rft_walk_in_time(arena, trace->strands);
    for (rft_event *event; (event = rft_next_in_time(&walk)) != resumed;)
        event->is_outside = true;
}
