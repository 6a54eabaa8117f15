#include "read/xplane/xplane.h"

#include "base/units.h"
#include "read/hlo/proto.h"
#include "read/xplane/reader.h"

typedef struct {
    const char *name;
    rft_wire_walk walk;
} plane_entry;

typedef struct {
    rft_xplane_reader reader;
    rft_source *source;
    rft_report *report;
    RFT_VECTOR(plane_entry) planes;
    rft_scanner *scanner;
    int64_t epoch_origin_ns;
    size_t bad_events;
} space;

static void note_profiler_message(space *s, const char *message) {
    bool dropped = rft_contains_any_case(message, "dropped");
    rft_notice(s->report, RFT_WARNING,
               dropped ? RFT_NOTICE_DROPPED_EVENTS : RFT_NOTICE_PROFILER_MESSAGE,
               "%sThe profiler said: %.400s",
               dropped ? "This trace is incomplete: record fewer steps. " : "", message);
}

static rft_status index_space(space *s, rft_error *error) {
    enum { PLANES = 1, ERRORS = 2, WARNINGS = 3, HOSTNAMES = 4 };
    rft_trace *trace = s->reader.trace;
    rft_wire_walk walk = rft_walk(s->source, 0, s->source->size);
    for (rft_field field; rft_walk_next(&walk, &field);) {
        if (field.number == PLANES) {
            rft_wire_walk plane = rft_walk_into(&walk, &field);
            RFT_PUSH(s->reader.scratch, s->planes,
                     (plane_entry){rft_plane_name(s->reader.scratch, plane), plane});
        } else if (field.number <= HOSTNAMES && rft_walk_load(&walk, &field) && field.data) {
            const char *text = rft_trace_text(trace, rft_field_text(&field));
            if (field.number == ERRORS || field.number == WARNINGS)
                note_profiler_message(s, text);
            else if (!trace->process.machine && *text)
                trace->process.machine = text;
        }
    }
    RFT_TRY(rft_source_check(s->source, error));
    bool is_cut = walk.damaged || s->source->cut_short;
    if (!s->planes.count)
        return rft_fail(error, RFT_ERROR_INPUT,
                        "%s is cut short before the end of its first plane, so nothing can be "
                        "recovered. Copy or record it again.",
                        s->source->name);
    if (is_cut)
        rft_notice(s->report, RFT_WARNING, RFT_NOTICE_TRUNCATED,
                   "%s is cut short or damaged after %s. What follows is lost, since a plane keeps "
                   "its events' names at its end.",
                   s->source->name,
                   rft_show_count(trace->arena, (double)s->planes.count, "whole plane"));
    return RFT_OK;
}

static rft_plane *open_plane(space *s, const plane_entry *entry) {
    s->reader.op_by_reference = (rft_map){0};
    rft_plane *plane =
        rft_plane_open(rft_arena_new(s->reader.scratch), entry->walk, &s->epoch_origin_ns);
    plane->scanner = s->scanner;
    return plane;
}

static void read_process_stats(rft_trace *trace, const rft_stats *stats) {
    if (rft_has_stat(stats, RFT_STAT_PROCESS_ID))
        trace->process.id = (int64_t)rft_stat_bits(stats, RFT_STAT_PROCESS_ID);
    uint64_t start_ns = rft_stat_bits(stats, RFT_STAT_START_TIME);
    uint64_t length_ns = rft_stat_bits(stats, RFT_STAT_STOP_TIME) - start_ns;
    if (!start_ns || start_ns > INT64_MAX)
        return;
    trace->origin_ns = (int64_t)start_ns;
    if (length_ns < RFT_LONGEST_PS / 1000)
        trace->end_ps = (int64_t)length_ns * 1000;
}

static void close_plane(space *s, const plane_entry *entry, rft_plane *plane) {
    read_process_stats(s->reader.trace, plane->stats);
    double dropped = rft_stat_real(plane->stats, RFT_STAT_DROPPED);
    if (dropped > 0)
        rft_notice(s->report, RFT_WARNING, RFT_NOTICE_DROPPED_EVENTS,
                   "This trace is incomplete: the profiler dropped %.0f records on %.100s. Record "
                   "fewer steps.",
                   dropped, entry->name);
    if (plane->damaged)
        rft_notice(s->report, RFT_WARNING, RFT_NOTICE_TRUNCATED,
                   "The plane %.100s of %s is damaged, and only a part of it could be read.",
                   entry->name, s->source->name);
    s->bad_events += plane->bad_events;
    rft_arena_free(plane->arena);
}

/* The n of "/device:GPU:n", and what follows it, as " SparseCore 0". */
static bool device_ordinal(const char *name, const char *prefix, int64_t *ordinal,
                           const char **rest) {
    if (!rft_starts_with(name, prefix))
        return false;
    rft_slice digits = {name + strlen(prefix), strspn(name + strlen(prefix), "0123456789")};
    *rest = digits.at + digits.length;
    return rft_parse_integer(digits, ordinal);
}

static void read_device_plane(space *s, const plane_entry *entry) {
    int64_t ordinal;
    const char *rest;
    bool is_gpu = device_ordinal(entry->name, "/device:GPU:", &ordinal, &rest);
    if (!is_gpu && !device_ordinal(entry->name, "/device:TPU:", &ordinal, &rest))
        return;
    rft_plane *plane = open_plane(s, entry);
    if (!*rest)
        (is_gpu ? rft_read_gpu_plane : rft_read_tpu_plane)(&s->reader, plane, ordinal);
    else if (!is_gpu && rft_starts_with(rest, " SparseCore"))
        rft_read_sparse_core_plane(&s->reader, plane, ordinal, rest + 1);
    close_plane(s, entry, plane);
}

static void read_events(space *s) {
    RFT_EACH (entry, s->planes) {
        if (rft_equals(entry->name, "/host:__ScopeRangeCallStack__")) {
            rft_read_range_plane(&s->reader, entry->walk);
        } else if (rft_equals(entry->name, "Task Environment")) {
            close_plane(s, entry, open_plane(s, entry));
        } else if (rft_starts_with(entry->name, "/host:") &&
                   !rft_starts_with(entry->name, "/host:__") &&
                   !rft_equals(entry->name, "/host:metadata")) {
            rft_plane *plane = open_plane(s, entry);
            rft_read_host_plane(&s->reader, plane);
            close_plane(s, entry, plane);
        }
    }
    RFT_EACH (entry, s->planes)
        read_device_plane(s, entry);
}

/* From JAX 0.10 an entry's key is a mere counter, so it is the last resort. */
static uint32_t program_of_entry(space *s, const rft_event_type *entry) {
    rft_slice name;
    uint64_t id = entry->id;
    rft_split_program_name(entry->name, &name, &id);
    if (entry->stats && rft_has_stat(entry->stats, RFT_STAT_PROGRAM_ID))
        id = rft_stat_bits(entry->stats, RFT_STAT_PROGRAM_ID);
    uint32_t program = rft_map_get(&s->reader.program_by_id, id);
    return program != RFT_NONE ? program
                               : rft_map_get(&s->reader.program_by_name,
                                             rft_strings_find(&s->reader.trace->texts, name));
}

/* Most embedded modules never ran in the window, and are not decoded. */
static void read_modules(space *s, const plane_entry *entry) {
    rft_trace *trace = s->reader.trace;
    rft_plane *plane = open_plane(s, entry);
    if (rft_has_stat(plane->stats, RFT_STAT_JAX_VERSION))
        trace->framework_version =
            rft_trace_text(trace, rft_stat_text(plane->stats, RFT_STAT_JAX_VERSION));
    RFT_EACH (type, plane->event_types) {
        uint32_t index = type->hlo_size ? program_of_entry(s, type) : RFT_NONE;
        if (index == RFT_NONE || trace->programs.items[index].module)
            continue;
        const char *problem;
        rft_program *program = &trace->programs.items[index];
        program->module = rft_read_hlo_proto(
            trace->arena, rft_walk(s->source, type->hlo_offset, type->hlo_size), &problem);
        if (!program->module)
            rft_notice(s->report, RFT_WARNING, RFT_NOTICE_DAMAGED_HLO,
                       "The HLO of %.200s cannot be used: %s. Its ops have times but no costs.",
                       type->name.at, problem);
        else if (!*program->name)
            program->name = program->module->name;
    }
    close_plane(s, entry, plane);
}

rft_status rft_read_xplane(rft_source *source, rft_trace *trace, rft_report *report,
                           rft_error *error) {
    space s = {.reader = {.trace = trace, .scratch = rft_arena_new(trace->arena)},
               .source = source,
               .report = report};
    RFT_TRY(rft_source_make_seekable(source, error));
    RFT_TRY(index_space(&s, error));
    /* About what a file holds for each device event; a larger trace grows as usual. */
    enum { BYTES_PER_EVENT = 100, MOST_RESERVED = 1 << 21 };
    size_t expected = source->size / BYTES_PER_EVENT;
    RFT_RESERVE(trace->arena, trace->events, expected < MOST_RESERVED ? expected : MOST_RESERVED);
    s.scanner = rft_scanner_new(s.reader.scratch, source);
    read_events(&s);
    RFT_EACH (entry, s.planes)
        if (rft_equals(entry->name, "/host:metadata"))
            read_modules(&s, entry);
    RFT_TRY(rft_source_check(source, error));
    if (s.bad_events)
        rft_notice(report, RFT_WARNING, RFT_NOTICE_DROPPED_EVENTS,
                   "Left out for an impossible time or an unknown name: %s.",
                   rft_show_count(trace->arena, (double)s.bad_events, "event"));
    trace->framework = trace->ops.count && !trace->programs.count ? "tensorflow" : "jax";
    rft_arena_free(s.reader.scratch);
    if (s.epoch_origin_ns) {
        trace->origin_ns = s.epoch_origin_ns;
        trace->end_ps = 0;
    }
    return RFT_OK;
}

int64_t rft_xplane_start_ns(rft_arena *arena, rft_source *source) {
    enum { PLANES = 1 };
    if (source->was_gzipped || rft_source_make_seekable(source, NULL) != RFT_OK)
        return 0;
    rft_wire_walk walk = rft_walk(source, 0, source->size);
    for (rft_field field; rft_walk_next(&walk, &field);) {
        rft_wire_walk plane = rft_walk_into(&walk, &field);
        if (field.number == PLANES && rft_equals(rft_plane_name(arena, plane), "Task Environment"))
            return (int64_t)rft_stat_bits(rft_plane_open(arena, plane, NULL)->stats,
                                          RFT_STAT_START_TIME);
    }
    return 0;
}
