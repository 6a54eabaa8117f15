#include "read/chrome/chrome.h"

#include "base/units.h"
#include "codec/json_stream.h"
#include "read/chrome/chunks.h"
#include "read/chrome/kineto.h"

enum { JAX_EVENT_CAP = 1000 * 1000 };

typedef struct {
    rft_chrome_reader reader;
    rft_json_stream stream;
    rft_report *report;
    size_t event_count;
    bool has_event_array, has_closed_it;
} chrome_file;

static void read_metadata(rft_chrome_reader *reader) {
    rft_chrome_event *event = reader->event;
    rft_slice what = rft_chrome_raw(event, RFT_KEY_NAME);
    if (!rft_is_one_of(what, "thread_name|process_name|process_labels"))
        return;
    bool is_label = rft_slice_is(what, "process_labels");
    const char *text = rft_trace_text(
        reader->trace, rft_chrome_text(event, is_label ? RFT_ARG_LABELS : RFT_ARG_NAME));
    if (rft_slice_is(what, "thread_name"))
        rft_chrome_thread_of(reader)->name = text;
    else if (is_label)
        rft_chrome_process_of(reader)->label = text;
    else
        rft_chrome_process_of(reader)->name = text;
}

static void read_event(rft_chrome_reader *reader) {
    rft_slice phase = rft_chrome_raw(reader->event, RFT_KEY_PHASE);
    if (rft_slice_is(phase, "M"))
        read_metadata(reader);
    else if (rft_slice_is(phase, "X") && rft_chrome_raw(reader->event, RFT_KEY_CATEGORY).length)
        rft_read_kineto_span(reader);
    else if (rft_slice_is(phase, "X"))
        rft_read_jax_event(reader);
    else if (rft_slice_is(phase, "i") || rft_slice_is(phase, "I"))
        rft_read_kineto_instant(reader);
}

/* Skips space and commas. */
static int peek_at_next(rft_json_stream *stream) {
    int next;
    while ((next = rft_json_stream_peek(stream)) == ',')
        stream->source->at++;
    return next;
}

static void take_event(void *context) {
    chrome_file *file = context;
    file->reader.position = (uint32_t)file->event_count++;
    read_event(&file->reader);
}

static bool read_one_event(void *context) {
    chrome_file *file = context;
    rft_json_stream *stream = &file->stream;
    file->has_closed_it = peek_at_next(stream) == ']';
    if (file->has_closed_it) {
        stream->source->at++;
        return false;
    }
    uint64_t offset = rft_source_offset(stream->source);
    rft_json_state state = rft_json_stream_read(stream, rft_chrome_event_parse, file->reader.event);
    if (state == RFT_JSON_FINE && rft_source_offset(stream->source) > offset) {
        take_event(file);
        peek_at_next(stream);
        return true;
    }
    file->event_count++;
    return stream->source->status == RFT_OK && rft_json_stream_find_object(stream);
}

/* This and read_object return whether they reached their closing bracket. */
static bool read_events(chrome_file *file) {
    rft_chunk_reader chunks = {file->stream.source, file->reader.event, file, take_event,
                               read_one_event};
    file->has_event_array = true;
    file->stream.source->at++;
    peek_at_next(&file->stream);
    for (bool has_more = rft_read_chunks(file->reader.scratch, &chunks); has_more;)
        has_more = read_one_event(file);
    return file->has_closed_it;
}

typedef struct {
    rft_json_token key, value;
    bool is_found, holds_events;
} member;

/* The array of events is left where it is. */
static void parse_member(rft_json_cursor *cursor, void *context) {
    member *found = context;
    *found = (member){0};
    found->is_found = rft_json_next_member(cursor, &found->key);
    found->holds_events =
        rft_slice_is(found->key.raw, "traceEvents") && rft_json_peek(cursor) == '[';
    if (found->is_found && !found->holds_events)
        rft_json_take(cursor, &found->value);
}

/* Damage before the events need not cost them. */
static bool find_events(rft_json_stream *stream) {
    static const char key[] = "\"traceEvents\"";
    rft_source *source = stream->source;
    for (; rft_source_need(source, strlen(key)); source->at++)
        if (memcmp(source->at, key, strlen(key)) == 0)
            return true;
    return false;
}

static bool read_object(chrome_file *file) {
    rft_json_stream *stream = &file->stream;
    stream->source->at++;
    for (member found; peek_at_next(stream) != '}';) {
        rft_json_state state = rft_json_stream_read(stream, parse_member, &found);
        if (state == RFT_JSON_BROKEN && !file->has_event_array && find_events(stream))
            continue;
        if (state != RFT_JSON_FINE || (found.holds_events && !read_events(file)))
            return false;
        if (found.is_found && !found.holds_events)
            rft_read_kineto_header(&file->reader, found.key.raw, &found.value);
    }
    return true;
}

static void note_damage(const chrome_file *file, bool is_whole) {
    const rft_json_stream *stream = &file->stream;
    rft_arena *arena = file->reader.scratch;
    const char *name = stream->source->name;
    if (!is_whole || stream->source->cut_short)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_TRUNCATED,
                   "%s is cut short or damaged at byte %llu. What came before was read.", name,
                   (unsigned long long)rft_source_offset(stream->source));
    if (stream->repairs)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_REPAIRED,
                   "%s is not valid JSON. Repaired, for bare backslashes, unescaped quotes or "
                   "stray bytes: %s, the first at byte %llu.",
                   name, rft_show_count(arena, (double)stream->repairs, "value"),
                   (unsigned long long)stream->first_repair_offset);
    if (stream->broken_pieces)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_DROPPED_EVENTS,
                   "%s is not valid JSON. Left out as beyond repair: %s, the first at byte %llu.",
                   name, rft_show_count(arena, (double)stream->broken_pieces, "event"),
                   (unsigned long long)stream->first_broken_offset);
    if (file->reader.bad_events)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_DROPPED_EVENTS,
                   "Left out for an impossible time: %s.",
                   rft_show_count(arena, (double)file->reader.bad_events, "event"));
}

static void finish_jax(const chrome_file *file) {
    rft_trace *trace = file->reader.trace;
    bool is_all_on_cpu = trace->devices.count > 0;
    RFT_EACH (work, file->reader.work)
        is_all_on_cpu &=
            trace->devices.items[trace->tracks.items[work->track].device].clues.vendor == RFT_CPU;
    if (file->event_count >= JAX_EVENT_CAP)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_EVENT_CAP,
                   "%s holds a million events, which is where JAX stops writing JSON, so the end "
                   "of the run may be missing. Use the .xplane.pb beside it.",
                   file->stream.source->name);
    if (is_all_on_cpu)
        rft_notice(file->report, RFT_WARNING, RFT_NOTICE_DISPATCH_TIMES,
                   "In JAX's JSON, a CPU op that ran on the thread pool shows only the time taken "
                   "to hand it out. Use the .xplane.pb for true times.");
    trace->framework = file->reader.work.count ? "jax" : NULL;
}

rft_status rft_read_chrome(rft_arena *arena, rft_source *source, rft_report *report,
                           rft_trace_list *traces, rft_error *error) {
    rft_trace *trace = rft_trace_new(arena);
    rft_arena *scratch = rft_arena_new(trace->arena);
    chrome_file file = {.reader = {.trace = trace,
                                   .scratch = scratch,
                                   .event = rft_chrome_event_new(scratch),
                                   .key = {.arena = scratch}},
                        .stream = {.source = source},
                        .report = report};
    int first = rft_json_stream_peek(&file.stream);
    bool is_whole = first == '[' ? read_events(&file) : first == '{' && read_object(&file);
    /* Reading on to the end has gzip check its sum. */
    if (is_whole) {
        source->at += first == '{';
        is_whole = rft_json_stream_peek(&file.stream) < 0;
    }
    RFT_TRY(rft_source_check(source, error));
    if (!file.has_event_array)
        return rft_fail(error, RFT_ERROR_INPUT,
                        is_whole ? "%s is JSON, but has no traceEvents. Name a file that a "
                                   "profiler wrote."
                                 : "%s is cut short or damaged before its first event. Copy or "
                                   "record it again.",
                        source->name);
    if (file.reader.is_kineto)
        rft_kineto_finish(&file.reader);
    else
        finish_jax(&file);
    rft_chrome_record(&file.reader, arena, source->threads, traces);
    note_damage(&file, is_whole);
    rft_arena_free(scratch);
    return RFT_OK;
}
