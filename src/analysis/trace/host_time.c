#include "analysis/trace/host_time.h"

#include "base/sort.h"

/* Where spans overlap, the earliest role here explains the moment. */
static const rft_host_role by_priority[] = {
    RFT_HOST_COMPILE,   RFT_HOST_CALLBACK,  RFT_HOST_INPUT, RFT_HOST_ALLOCATOR,
    RFT_HOST_TRANSFER,  RFT_HOST_SYNC,      RFT_HOST_STALL, RFT_HOST_DISPATCH,
    RFT_HOST_USER_CODE, RFT_HOST_OTHER_CODE};

typedef struct {
    rft_arena *arena;
    rft_host_time result;
    int64_t now_ps;
    const rft_host_span *open[RFT_HOST_ROLE_COUNT];
    bool is_repeat;
} sweep;

/* The calls that give the device work: dispatches, or in a trace with none the kernels' launches.
 */
typedef struct {
    RFT_VECTOR(int64_t) starts_ps; /* in order */
    bool *is_on_thread;
} feeding;

static bool is_code(rft_host_role role) {
    return role == RFT_HOST_USER_CODE || role == RFT_HOST_OTHER_CODE;
}

static const rft_host_span *open_span(const sweep *s, rft_host_role role) {
    return s->open[role] && s->open[role]->end_ps > s->now_ps ? s->open[role] : NULL;
}

static void advance(sweep *s, int64_t until_ps) {
    for (size_t i = 0; i < RFT_COUNT(by_priority) && s->now_ps < until_ps; i++) {
        const rft_host_span *span = open_span(s, by_priority[i]);
        if (!span)
            continue;
        rft_span part = {s->now_ps, span->end_ps < until_ps ? span->end_ps : until_ps};
        RFT_PUSH(s->arena, s->result.segments,
                 (rft_host_segment){.span = part,
                                    .role = by_priority[i],
                                    .call = span,
                                    .frame = open_span(s, RFT_HOST_USER_CODE),
                                    .is_repeat = s->is_repeat});
        s->now_ps = part.end_ps;
    }
    s->now_ps = until_ps;
}

static bool is_less(const void *a, const void *b, const void *context) {
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

static feeding find_dispatches(rft_arena *arena, const rft_trace *trace) {
    feeding found = {.is_on_thread = RFT_NEW(arena, bool, trace->threads.count)};
    RFT_EACH (span, trace->spans) {
        if (span->role != RFT_HOST_DISPATCH)
            continue;
        RFT_PUSH(arena, found.starts_ps, span->start_ps);
        found.is_on_thread[span->thread] = true;
    }
    return found;
}

static void add_launches(rft_arena *arena, const rft_trace *trace, feeding *found) {
    RFT_EACH_OF_MANY (event, trace->events) {
        if (event->launch == RFT_NONE || event->activity == RFT_COPYING)
            continue;
        RFT_PUSH(arena, found->starts_ps, rft_event_launch(trace, event)->start_ps);
        found->is_on_thread[rft_thread_of_call(trace, event->launch)] = true;
    }
    RFT_SORT(arena, found->starts_ps, is_less);
}

/* Marks a call that compiles, since its tracing belongs to the compile, and code that feeds the
 * device, since that is the loop itself and explains nothing. */
static bool *find_enclosing(rft_arena *arena, const rft_trace *trace, const feeding *fed) {
    bool *encloses = RFT_NEW(arena, bool, trace->spans.count);
    int64_t next_compile_ps = INT64_MAX;
    size_t next_fed = fed->starts_ps.count;
    for (size_t i = trace->spans.count; i-- > 0;) {
        const rft_host_span *span = &trace->spans.items[i];
        while (next_fed && fed->starts_ps.items[next_fed - 1] >= span->start_ps)
            next_fed--;
        if (span->role == RFT_HOST_DISPATCH)
            encloses[i] = next_compile_ps < span->end_ps;
        else if (is_code(span->role))
            encloses[i] =
                next_fed < fed->starts_ps.count && fed->starts_ps.items[next_fed] < span->end_ps;
        else if (span->role == RFT_HOST_COMPILE)
            next_compile_ps = span->start_ps;
    }
    return encloses;
}

/* A thread that prefetches or logs holds nothing up, however long it takes. The driver's locks hold
 * up every thread. */
static bool bears_on_device(const rft_host_span *span, const feeding *fed) {
    switch (span->role) {
    case RFT_HOST_STEP:
    case RFT_HOST_HARNESS:
    case RFT_HOST_EXECUTION:
        return false;
    case RFT_HOST_COMPILE:
    case RFT_HOST_CALLBACK:
    case RFT_HOST_ALLOCATOR:
    case RFT_HOST_STALL:
        return true;
    default:
        return !fed->starts_ps.count || fed->is_on_thread[span->thread];
    }
}

rft_host_time rft_host_time_of(rft_arena *arena, const rft_trace *trace) {
    feeding fed = find_dispatches(arena, trace);
    sweep s = {
        .arena = arena, .result.has_dispatches = fed.starts_ps.count > 0, .now_ps = INT64_MIN};
    bool needs_launches = false;
    RFT_EACH (span, trace->spans) {
        s.result.is_harness |= span->role == RFT_HOST_HARNESS;
        needs_launches |= !s.result.has_dispatches && bears_on_device(span, &fed);
    }
    if (needs_launches)
        add_launches(arena, trace, &fed);
    const bool *encloses = find_enclosing(arena, trace, &fed);
    rft_map called = {0};
    for (size_t i = 0; i < trace->spans.count; i++) {
        const rft_host_span *span = &trace->spans.items[i];
        if (!bears_on_device(span, &fed))
            continue;
        if (span->role == RFT_HOST_USER_CODE && encloses[i])
            RFT_PUSH(arena, s.result.feeding_frames, span);
        if (is_code(span->role) && encloses[i])
            continue;
        rft_host_role role = encloses[i] ? RFT_HOST_COMPILE : span->role;
        if (s.open[role] && s.open[role]->end_ps >= span->end_ps)
            continue;
        advance(&s, span->start_ps);
        s.open[role] = span;
        if (role != RFT_HOST_COMPILE && role != RFT_HOST_DISPATCH)
            continue;
        uint32_t *seen = rft_map_slot(arena, &called, (uintptr_t)span->name);
        if (role == RFT_HOST_COMPILE)
            s.is_repeat = *seen != RFT_NONE;
        *seen = 0;
    }
    advance(&s, INT64_MAX);
    return s.result;
}

size_t rft_host_segment_after(const rft_host_time *host, int64_t time_ps) {
    size_t low = 0, high = host->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (host->segments.items[middle].span.end_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const rft_host_span *rft_host_frame_around(const rft_host_time *host, rft_span span) {
    enum { MOST_SEARCHED = 4096 };
    const rft_host_span *const *frames = host->feeding_frames.items;
    size_t low = 0, high = host->feeding_frames.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frames[middle]->start_ps <= span.start_ps)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i-- > 0 && low - i < MOST_SEARCHED;)
        if (frames[i]->end_ps >= span.end_ps)
            return frames[i];
    return NULL;
}

const char *rft_host_function(rft_arena *arena, const rft_host_span *span) {
    if (!span || !*span->name)
        return NULL;
    const char *name = span->name, *space = strrchr(name, ' '), *open = strchr(name, '('),
               *divider = strstr(name, "): ");
    if (*name == '$' && space)
        return space + 1;
    if (divider && is_code(span->role))
        return divider + strlen("): ");
    /* "<built-in method sleep of module object at 0x7f...>" holds an address, which varies. */
    const char *address = rft_starts_with(name, "<built-in") ? strstr(name, " at 0x") : NULL;
    if (address)
        return rft_format(arena, "%.*s>", (int)(address - name), name);
    if (open && span->role == RFT_HOST_DISPATCH && rft_ends_with(name, ")"))
        return rft_copy_slice(arena, (rft_slice){open + 1, strlen(open) - 2});
    return name;
}
