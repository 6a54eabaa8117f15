/* What fits the heap is merged with almost no room to spare: each block of output goes where a
 * block of input has just been used up, and the blocks are then moved to their places. That jumps
 * about, which spilled memory cannot bear. So more is merged into a new array, a span of time on
 * each thread. */
#include "model/event_merge.h"

#include "base/spill.h"
#include "base/threads.h"

enum { PIECE_EVENTS = 1 << 18, BLOCK_EVENTS = 256 };

typedef struct rft_sorted_run {
    int64_t start_ps; /* of `next` */
    rft_event *next, *end;
} run;

typedef rft_event_walk run_heap; /* with the earliest event on top */

typedef struct {
    rft_event *events, *spare;
    size_t count, block_count; /* slots from `block_count` on lie in `spare` */
    run_heap runs;
    uint32_t *used;          /* events, of each block of input */
    uint32_t *slot_of_block; /* of output */
    uint32_t *free_slots;
    size_t free_count;
} merger;

/* Equal events keep their order. */
static inline bool goes_first(const run *a, const run *b) {
    if (a->start_ps != b->start_ps)
        return a->start_ps < b->start_ps;
    return a->next->duration_ps != b->next->duration_ps
               ? a->next->duration_ps > b->next->duration_ps
               : a->next < b->next;
}

static inline void sift_down(run *heap, size_t count, size_t at) {
    run sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && goes_first(&heap[child + 1], &heap[child]);
        if (goes_first(&sinking, &heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static rft_event *slot_at(const merger *m, size_t slot) {
    return slot < m->block_count ? m->events + slot * BLOCK_EVENTS
                                 : m->spare + (slot - m->block_count) * BLOCK_EVENTS;
}

static size_t block_length(const merger *m, size_t block) {
    return block + 1 < m->block_count ? BLOCK_EVENTS : m->count - block * BLOCK_EVENTS;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static void make_heap(run_heap *runs) {
    for (size_t i = runs->count; i-- > 0;)
        sift_down(runs->items, runs->count, i);
}

rft_event_walk rft_walk_in_time(rft_arena *arena, rft_event_lists lists) {
    run_heap runs = {0};
    RFT_EACH (list, lists)
        if (list->count)
            RFT_PUSH(arena, runs,
                     (run){list->items->start_ps, list->items, list->items + list->count});
    make_heap(&runs);
    return runs;
}

static inline void advance_top(run_heap *runs, size_t taken) {
    run *top = runs->items;
    rft_event *next = top->next + taken;
    *top = next == top->end ? runs->items[--runs->count] : (run){next->start_ps, next, top->end};
    sift_down(runs->items, runs->count, 0);
}

rft_event *rft_next_in_time(rft_event_walk *walk) {
    if (!walk->count)
        return NULL;
    rft_event *earliest = walk->items->next;
    advance_top(walk, 1);
    return earliest;
}

/* Copies the top run's next events, and returns how many. Lines may take turns for hundreds of
 * events, which need no sifting. */
static inline size_t take_earliest(run_heap *runs, rft_event *out, size_t most) {
    run *heap = runs->items;
    int64_t rival_ps = INT64_MAX;
    for (size_t child = 1; child <= 2 && child < runs->count; child++)
        rival_ps = heap[child].start_ps < rival_ps ? heap[child].start_ps : rival_ps;
    const rft_event *from = heap->next;
    size_t taken = 0;
    most = least(most, (size_t)(heap->end - from));
    do
        *out++ = from[taken++];
    while (taken < most && from[taken].start_ps < rival_ps);
    advance_top(runs, taken);
    return taken;
}

static void merge_block(merger *m, size_t block) {
    m->slot_of_block[block] = m->free_slots[--m->free_count];
    rft_event *out = slot_at(m, m->slot_of_block[block]);
    for (size_t room = block_length(m, block); room;) {
        size_t place = (size_t)(m->runs.items->next - m->events), source = place / BLOCK_EVENTS;
        size_t taken =
            take_earliest(&m->runs, out, least(room, BLOCK_EVENTS - place % BLOCK_EVENTS));
        out += taken;
        room -= taken;
        m->used[source] += (uint32_t)taken;
        if (m->used[source] == BLOCK_EVENTS)
            m->free_slots[m->free_count++] = (uint32_t)source;
    }
}

/* Fills an empty slot with its own block, then the slot that this empties, and so on. */
static void pull_blocks_home(merger *m, size_t slot) {
    while (slot < m->block_count) {
        size_t emptied = m->slot_of_block[slot];
        memcpy(slot_at(m, slot), slot_at(m, emptied), block_length(m, slot) * sizeof(rft_event));
        m->slot_of_block[slot] = (uint32_t)slot;
        slot = emptied;
    }
}

static void place_blocks(merger *m) {
    for (size_t i = 0; i < m->free_count; i++)
        pull_blocks_home(m, m->free_slots[i]);
    /* A short last slot was never handed out. */
    if (m->count % BLOCK_EVENTS)
        pull_blocks_home(m, m->block_count - 1);
    /* What is left are cycles. One block of each steps aside. */
    for (size_t block = 0; block < m->block_count; block++) {
        size_t slot = m->slot_of_block[block];
        if (slot == block)
            continue;
        memcpy(m->spare, slot_at(m, slot), BLOCK_EVENTS * sizeof(rft_event));
        m->slot_of_block[block] = (uint32_t)m->block_count;
        pull_blocks_home(m, slot);
    }
}

bool rft_merges_in_place(size_t events, size_t lists) {
    return lists <= events / BLOCK_EVENTS / 4;
}

static size_t count_of(rft_event_lists lists) {
    return (size_t)(RFT_LAST(lists).items - lists.items->items) + RFT_LAST(lists).count;
}

void rft_merge_in_place(rft_arena *arena, rft_event_lists lists) {
    size_t count = count_of(lists);
    merger *m = &(merger){.events = lists.items->items,
                          .count = count,
                          .block_count = (count + BLOCK_EVENTS - 1) / BLOCK_EVENTS,
                          .runs = rft_walk_in_time(arena, lists)};
    /* Each run may hold up a block at either end. */
    size_t spare_count = 2 * m->runs.count + 2;
    m->spare = RFT_NEW(arena, rft_event, spare_count * BLOCK_EVENTS);
    m->used = RFT_NEW(arena, uint32_t, m->block_count);
    m->slot_of_block = RFT_NEW(arena, uint32_t, m->block_count);
    m->free_slots = RFT_NEW(arena, uint32_t, m->block_count + spare_count);
    for (size_t i = spare_count; i-- > 0;)
        m->free_slots[m->free_count++] = (uint32_t)(m->block_count + i);
    for (size_t block = 0; block < m->block_count; block++)
        merge_block(m, block);
    place_blocks(m);
}

typedef struct {
    rft_event_lists lists;
    RFT_VECTOR(int64_t) bounds_ps; /* of the pieces, and so one more than them */
    rft_event *out;
} piecewise_merge;

size_t rft_events_before(rft_events events, int64_t time_ps) {
    size_t low = 0, high = events.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (events.items[middle].start_ps < time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    rft_spill_trim();
    return low;
}

static rft_status merge_piece(rft_job *job, void *context, rft_error *error) {
    const piecewise_merge *merge = context;
    rft_event *out = merge->out;
    rft_event_lists parts = {0};
    (void)error;
    RFT_EACH (list, merge->lists) {
        size_t first = rft_events_before(*list, merge->bounds_ps.items[job->index]),
               end = rft_events_before(*list, merge->bounds_ps.items[job->index + 1]);
        out += first;
        RFT_PUSH(job->arena, parts, (rft_events){list->items + first, end - first});
    }
    for (run_heap runs = rft_walk_in_time(job->arena, parts); runs.count;)
        out += take_earliest(&runs, out, SIZE_MAX);
    return RFT_OK;
}

rft_events rft_merge_into(rft_arena *arena, rft_event_lists lists, rft_event *out, size_t threads) {
    piecewise_merge merge = {lists, .out = out};
    size_t count = count_of(lists);
    int64_t first_ps = rft_first_start_ps(lists), last_ps = first_ps;
    RFT_EACH (list, lists)
        last_ps = rft_later_ps(last_ps, RFT_LAST(*list).start_ps);
    size_t pieces =
        least(least(threads, RFT_MOST_MERGED_LISTS / lists.count), 1 + count / PIECE_EVENTS);
    for (size_t i = 0; i < pieces; i++)
        RFT_PUSH(arena, merge.bounds_ps,
                 first_ps + (last_ps - first_ps) / (int64_t)pieces * (int64_t)i);
    RFT_PUSH(arena, merge.bounds_ps, INT64_MAX);
    rft_run_sure_jobs(arena, &(rft_jobs){pieces, pieces, merge_piece, .context = &merge});
    return (rft_events){out, count};
}

int64_t rft_first_start_ps(rft_event_lists lists) {
    int64_t first_ps = INT64_MAX;
    RFT_EACH (list, lists)
        if (list->count && list->items->start_ps < first_ps)
            first_ps = list->items->start_ps;
    return first_ps;
}
