/* Sets of time spans: the arithmetic behind busy, idle and exposed time. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef struct {
    int64_t start_ps, end_ps;
} rft_span;

/* The part of `span` inside `bounds`, which may be of no length. */
static inline rft_span rft_span_within(rft_span span, rft_span bounds) {
    int64_t start_ps = span.start_ps > bounds.start_ps ? span.start_ps : bounds.start_ps;
    int64_t end_ps = span.end_ps < bounds.end_ps ? span.end_ps : bounds.end_ps;
    return (rft_span){start_ps, end_ps > start_ps ? end_ps : start_ps};
}

static inline rft_span rft_span_around(rft_span a, rft_span b) {
    return (rft_span){a.start_ps < b.start_ps ? a.start_ps : b.start_ps,
                      a.end_ps > b.end_ps ? a.end_ps : b.end_ps};
}

static inline int64_t rft_span_length_ps(rft_span span) {
    return span.end_ps - span.start_ps;
}

/* Disjoint and in order. A zeroed one is empty. */
typedef struct {
    rft_span *items;
    size_t count, capacity;
    const int64_t *sums_ps; /* of the lengths before each block of spans; NULL until finished */
} rft_spans;

/* Adds a span that starts no earlier than any added before. */
static inline void rft_spans_add(rft_arena *arena, rft_spans *spans, rft_span span) {
    if (!spans->count || span.start_ps > RFT_LAST(*spans).end_ps)
        RFT_PUSH(arena, *spans, span);
    else if (span.end_ps > RFT_LAST(*spans).end_ps)
        RFT_LAST(*spans).end_ps = span.end_ps;
}

/* Optional, after the last is added. It makes measuring a long window quick. */
void rft_spans_finish(rft_arena *arena, rft_spans *spans);

int64_t rft_spans_length_ps(const rft_spans *spans);

/* How much of `window` the spans cover. */
int64_t rft_spans_within_ps(const rft_spans *spans, rft_span window);

/* How much of `window` the spans cover and `cover` does not. */
int64_t rft_spans_uncovered_within_ps(const rft_spans *spans, const rft_spans *cover,
                                      rft_span window);
