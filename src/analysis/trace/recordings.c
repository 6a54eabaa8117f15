/* Who recorded the trace and when: all that it takes to tell whether two are of one job. */
#include <math.h>

#include "analysis/trace/sections.h"
#include "report/recordings.h"

/* The same for two recordings of the same ops, however often and however fast those ran. */
static uint64_t hash_work(const rft_context *context) {
    const rft_trace *trace = context->trace;
    uint64_t hash = 0;
    RFT_EACH (op, trace->ops) {
        if (op->is_stand_in)
            continue;
        double bytes = op->instruction ? rft_shape_bytes(&op->instruction->shape) : 0;
        for (size_t i = 0; op->signature && i < op->signature->arguments.count; i++) {
            const rft_shape *shape = &op->signature->arguments.items[i].shape;
            bytes += fmax(rft_shape_elements(shape), 0);
        }
        hash += rft_hash_mix(rft_hash_bytes(op->name, strlen(op->name)) ^

                             rft_hash_bytes(&bytes, sizeof bytes));
    }
    return hash;
}

static uint64_t hash_timing(rft_arena *arena, const rft_trace *trace) {
    enum { MOST_EVENTS = 4096 };
    uint64_t hash = 0;
    rft_event_walk walk = rft_walk_in_time(arena, trace->strands);
    for (size_t i = 0; i < trace->events.count && i < MOST_EVENTS; i++) {
        const rft_event *event = rft_next_in_time(&walk);
        hash +=
            rft_hash_mix(rft_hash_mix((uint64_t)event->start_ps) ^ (uint64_t)event->duration_ps);
    }
    return hash;
}

static double whole_event_time_ps(const rft_context *context) {
    if (context->events.items == context->trace->events.items)
        return context->event_time_ps;
    double time_ps = 0;
    RFT_EACH_OF_MANY (event, context->trace->events)
        time_ps += (double)event->time_ps;
    return time_ps;
}

static const char *name_programs(const rft_context *context) {
    enum { MOST_NAMED = 8 };
    const rft_trace *trace = context->trace;
    size_t *op_counts = RFT_NEW(context->arena, size_t, trace->programs.count);
    rft_buffer names = {.arena = context->arena};
    RFT_EACH (op, trace->ops)
        if (op->program != RFT_NONE && rft_op_module_name(trace, op))
            op_counts[op->program]++;
    for (size_t named = 0; named < MOST_NAMED && named < trace->programs.count; named++) {
        size_t most = 0;
        for (size_t i = 0; i < trace->programs.count; i++)
            most = op_counts[i] > op_counts[most] ? i : most;
        if (op_counts[most])
            rft_put_format(&names, "%s%.100s", names.length ? ", " : "",
                           trace->programs.items[most].name);
        op_counts[most] = 0;
    }
    return names.bytes;
}

static void set_if_stated(rft_row row, const char *column, int64_t value) {
    if (value >= 0)
        rft_set_integer(row, column, value);
}

void rft_fill_recordings(const rft_context *context) {
    const rft_trace *trace = context->trace;
    rft_row row = rft_table_add_row(rft_report_add_table(context->report, &rft_recordings_table));
    rft_set_text(row, "host", trace->host);
    rft_set_text(row, "name", trace->host);
    rft_set_text(row, "machine", trace->process.machine);
    set_if_stated(row, "rank", trace->process.rank);
    set_if_stated(row, "world_size", trace->process.world_size);
    set_if_stated(row, "process_id", trace->process.id);
    rft_set_number(row, "started_s", (double)trace->origin_ns / 1e9 + rft_seconds(trace->start_ps));
    rft_set_number(row, "length_s", rft_seconds(trace->end_ps - trace->start_ps));
    rft_set_text(row, "content",
                 rft_content_id(context->arena, (double)trace->events.count,
                                whole_event_time_ps(context) / RFT_PS_PER_S));
    rft_set_text(row, "timing",
                 rft_format(context->arena, "%016llx",
                            (unsigned long long)hash_timing(context->arena, trace)));
    rft_set_text(row, "work",
                 rft_format(context->arena, "%016llx", (unsigned long long)hash_work(context)));
    rft_set_text(row, "programs", name_programs(context));
    rft_set_integer(row, "step_count", (int64_t)trace->steps.count);
    if (trace->steps.count && !trace->are_steps_inferred && !trace->batches.count) {
        rft_set_integer(row, "first_step", trace->steps.items[0].number);
        rft_set_integer(row, "last_step", RFT_LAST(trace->steps).number);
    }
}
