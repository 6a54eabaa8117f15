#include "stats/spans.h"

#include "base/spill.h"

enum { BLOCK_SPANS = 128, LARGE_PAGE_SPANS = (2 << 20) / sizeof(rft_span) };

static int64_t add_lengths_ps(const rft_spans *spans, size_t first, size_t end) {
    int64_t total_ps = 0;
    for (size_t i = first; i < end; i++)
        total_ps += rft_span_length_ps(spans->items[i]);
    return total_ps;
}

void rft_spans_finish(rft_arena *arena, rft_spans *spans) {
    size_t blocks = spans->count / BLOCK_SPANS;
    int64_t *sums_ps = RFT_NEW(arena, int64_t, blocks + 1);
    for (size_t i = 0; i < blocks; i++)
        sums_ps[i + 1] = sums_ps[i] + add_lengths_ps(spans, i * BLOCK_SPANS, (i + 1) * BLOCK_SPANS);
    spans->sums_ps = sums_ps;
}

static int64_t length_before_ps(const rft_spans *spans, size_t end) {
    return spans->sums_ps[end / BLOCK_SPANS] + add_lengths_ps(spans, end - end % BLOCK_SPANS, end);
}

static int64_t length_between_ps(const rft_spans *spans, size_t first, size_t end) {
    if (!spans->sums_ps || end < first + BLOCK_SPANS)
        return add_lengths_ps(spans, first, end);
    /* A caller that goes from window to window maps pages faster than they are given back. */
    if (first / LARGE_PAGE_SPANS != end / LARGE_PAGE_SPANS)
        rft_spill_trim();
    return length_before_ps(spans, end) - length_before_ps(spans, first);
}

int64_t rft_spans_length_ps(const rft_spans *spans) {
    return length_between_ps(spans, 0, spans->count);
}

/* It widens from a guess. Halving the whole of a spilled array would map pages all over it. */
static size_t first_ending_after(const rft_spans *spans, int64_t time_ps) {
    const rft_span *all = spans->items;
    if (!spans->count || time_ps < all[0].end_ps)
        return 0;
    size_t last = spans->count - 1;
    if (time_ps >= all[last].end_ps)
        return spans->count;
    double share = (double)(time_ps - all[0].end_ps) / (double)(all[last].end_ps - all[0].end_ps);
    size_t low = (size_t)(share * (double)last), high = low;
    for (size_t stride = 1; all[low].end_ps > time_ps; stride *= 2)
        low -= stride < low ? stride : low;
    for (size_t stride = 1; all[high].end_ps <= time_ps; stride *= 2)
        high += stride < last - high ? stride : last - high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].end_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only the spans at its two ends can stick out of a window. */
int64_t rft_spans_within_ps(const rft_spans *spans, rft_span window) {
    size_t i = first_ending_after(spans, window.start_ps);
    if (i == spans->count)
        return 0;
    const rft_span *all = spans->items;
    int64_t total_ps = rft_span_length_ps(rft_span_within(all[i], window));
    if (all[i].end_ps >= window.end_ps)
        return total_ps;
    size_t last = first_ending_after(spans, window.end_ps);
    total_ps += length_between_ps(spans, i + 1, last);
    if (last < spans->count)
        total_ps += rft_span_length_ps(rft_span_within(all[last], window));
    return total_ps;
}

int64_t rft_spans_uncovered_within_ps(const rft_spans *spans, const rft_spans *cover,
                                      rft_span window) {
    int64_t total_ps = 0;
    for (size_t i = first_ending_after(spans, window.start_ps);
         i < spans->count && spans->items[i].start_ps < window.end_ps; i++) {
        rft_span part = rft_span_within(spans->items[i], window);
        total_ps += rft_span_length_ps(part) - rft_spans_within_ps(cover, part);
    }
    return total_ps;
}
