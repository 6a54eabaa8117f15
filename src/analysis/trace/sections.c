#include "analysis/trace/sections.h"

#include "analysis/findings/findings.h"
#include "analysis/replay/critical_path.h"
#include "analysis/roofs.h"
#include "analysis/trace/phases.h"
#include "analysis/trace/side_by_side.h"
#include "analysis/trace/stragglers.h"
#include "base/sort.h"
#include "base/units.h"

/* These read only the trace. The last share out its strands. With so many events that one thread
 * would take longer over them than the replay does, they have all the threads to themselves. */
enum { SECTIONS_BY_STRANDS = 2 };
#ifdef RFT_SANITIZE
enum { MANY_EVENTS = 0 };
#else
enum { MANY_EVENTS = 2000000 };
#endif
static const rft_section sections[] = {
    rft_fill_timeline,    rft_fill_kernels, rft_fill_ops,       rft_fill_gemms,
    rft_fill_collectives, rft_fill_scopes,  rft_fill_sources,   rft_fill_programs,
    rft_fill_activity,    rft_fill_memory,  rft_fill_donatable, rft_fill_collective_runs,
    rft_fill_recordings,  rft_fill_steps,   rft_fill_waits,
};

/* As a person meets them in a workbook or a page. Any others follow. */
static const char *const table_order[] = {"hosts",         "timeline",        "kernels",
                                          "ops",           "spread",          "gemms",
                                          "collectives",   "replicated",      "scopes",
                                          "sources",       "programs",        "steps",
                                          "phases",        "waits",           "critical_path",
                                          "activity",      "memory",          "donatable",
                                          "ranks",         "collective_runs", "collective_waits",
                                          "compute_roofs", "memory_roofs",    "recordings",
                                          "host_notices",  "findings"};

static size_t place_of(const rft_table *table) {
    size_t place = 0;
    while (place < RFT_COUNT(table_order) && !rft_equals(table->name, table_order[place]))
        place++;
    return place;
}

static bool table_precedes(const void *first, const void *second, const void *context) {
    const rft_table *a = *(rft_table *const *)first, *b = *(rft_table *const *)second;
    (void)context;
    return place_of(a) != place_of(b) ? place_of(a) < place_of(b) : strcmp(a->name, b->name) < 0;
}

void rft_complete_trace_report(rft_arena *arena, rft_report *report, rft_replay *replay) {
    rft_report_watch_reads(report, true);
    rft_add_phases(report);
    rft_add_stragglers(arena, report);
    rft_add_critical_path(arena, report, replay);
    if (replay && rft_table_text(report->summary, 0, "what_if"))
        rft_add_replay_as_asked(arena, report, replay);
    rft_add_findings(report, replay);
    rft_report_watch_reads(report, false);
    RFT_SORT(arena, report->tables, table_precedes);
}

static void describe_wishes(const rft_context *context, const rft_replay_wishes *wishes,
                            const rft_replay_part *part) {
    const char *text = rft_what_if_text(context->arena, wishes->what_if);
    if (wishes->recorded_on)
        text = rft_format(context->arena, "%s%son %s", text ? text : "", text ? ", " : "",
                          context->device->name);
    rft_set_text(rft_summary_row(context->report), "what_if", text);
    if (part->unscaled_ps > 0.01 * part->event_ps)
        rft_notice(context->report, RFT_INFO, RFT_NOTICE_UNSCALED_OPS,
                   "%s of the ops' time has no roof on one of the two devices, and stays as it is "
                   "in the replay.",
                   rft_show_share(context->arena, part->unscaled_ps / part->event_ps));
}

rft_replay_part *rft_fill_trace_report(rft_arena *parent, const rft_context *context,
                                       const rft_replay_wishes *wishes) {
    bool by_strands = context->strands.count > 1 && context->trace->events.count > MANY_EVENTS;
    size_t together = RFT_COUNT(sections) - (by_strands ? SECTIONS_BY_STRANDS : 0);
    rft_replay_part *part = rft_fill_side_by_side(parent, context, sections, together, wishes);
    rft_report_watch_reads(context->report, true);
    for (size_t i = together; i < RFT_COUNT(sections); i++)
        sections[i](context);
    rft_fill_summary(context);
    rft_fill_notices(context);
    rft_add_roof_tables(context->report, context->device);
    rft_arena *scratch = rft_arena_new(context->arena);
    if (part) {
        part->window_ps = rft_table_number(context->report->summary, 0, "total_s") * RFT_PS_PER_S;
        describe_wishes(context, wishes, part);
    }
    rft_complete_trace_report(scratch, context->report,
                              part ? rft_replay_new(scratch, &(const rft_replay_part *){part}, 1)
                                   : NULL);
    rft_arena_free(scratch);
    return part;
}
