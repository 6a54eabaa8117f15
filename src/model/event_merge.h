/* Lists of events that are each in order of time, and parts of one array, taken together. Equal
 * events keep the order that they have in that array. */
#pragma once

#include "model/trace.h"

/* Of two that start together, the longer may contain the other, so it comes first. */
static inline bool rft_event_precedes(const rft_event *a, const rft_event *b) {
    return a->start_ps != b->start_ps ? a->start_ps < b->start_ps : a->duration_ps > b->duration_ps;
}

/* How many start before that time. */
size_t rft_events_before(rft_events events, int64_t time_ps);
/* INT64_MAX if there is no event. */
int64_t rft_first_start_ps(rft_event_lists lists);

typedef RFT_VECTOR(struct rft_sorted_run) rft_event_walk;

rft_event_walk rft_walk_in_time(rft_arena *arena, rft_event_lists lists);
/* NULL after the last. */
rft_event *rft_next_in_time(rft_event_walk *walk);

/* ---- Merging lists that lie end to end, of which none is empty ---- */

/* With more lists than this allows, a general sort needs less room. */
bool rft_merges_in_place(size_t events, size_t lists);
void rft_merge_in_place(rft_arena *arena, rft_event_lists lists);

/* Each list that is being read keeps a large page resident. */
enum { RFT_MOST_MERGED_LISTS = 24 };
rft_events rft_merge_into(rft_arena *arena, rft_event_lists lists, rft_event *out, size_t threads);
