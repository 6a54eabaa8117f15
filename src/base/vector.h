/* Growable arrays in an arena. A zeroed one is empty. Pushing may move the items. */
#pragma once

#include "base/arena.h"
#include "base/spill.h"

#define RFT_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

static inline void *rft_vector_enlarge(rft_arena *arena, void *items, size_t *capacity,
                                       size_t size) {
    size_t larger = *capacity ? 2 * *capacity : 4;
    items = rft_grow(arena, items, *capacity, larger, size);
    *capacity = larger;
    return items;
}

/* Appends a value, which must not read the vector itself. `vector` is evaluated more than once. */
#define RFT_PUSH(arena, vector, ...)                                                               \
    do {                                                                                           \
        if ((vector).count == (vector).capacity)                                                   \
            (vector).items = rft_vector_enlarge(arena, (vector).items, &(vector).capacity,         \
                                                sizeof *(vector).items);                           \
        (vector).items[(vector).count] = (__VA_ARGS__);                                            \
        (vector).count++;                                                                          \
    } while (0)

/* Appends an item and points to it. Filling a large one in place is quicker than copying it in. */
#define RFT_APPEND(arena, vector)                                                                  \
    ((vector).items = (vector).count < (vector).capacity                                           \
                          ? (vector).items                                                         \
                          : rft_vector_enlarge(arena, (vector).items, &(vector).capacity,          \
                                               sizeof *(vector).items),                            \
     &(vector).items[(vector).count++])

/* Makes room for `wanted` items. Room that is never used costs no memory, and one large block gets
 * large pages, which a block that doubles its way there mostly does not. */
#define RFT_RESERVE(arena, vector, wanted)                                                         \
    do {                                                                                           \
        size_t wanted_ = (wanted);                                                                 \
        if (wanted_ > (vector).capacity) {                                                         \
            (vector).items = rft_grow(arena, (vector).items, (vector).capacity, wanted_,           \
                                      sizeof *(vector).items);                                     \
            (vector).capacity = wanted_;                                                           \
        }                                                                                          \
    } while (0)

#define RFT_LAST(vector) ((vector).items[(vector).count - 1])

/* Walks `item`, a pointer, over anything with `items` and `count`. The body must not push to it. */
#define RFT_EACH(item, vector)                                                                     \
    for (__typeof__(*(vector).items) *item = (vector).items;                                       \
         item && item < (vector).items + (vector).count; item++)

/* A large page of a spilled block that is first read and then written is broken up, at some 500
 * times the cost. This writes first, and changes nothing. */
static inline void rft_prepare_to_change(void *item, size_t size) {
    __atomic_fetch_or((volatile char *)item + size - 1, 0, __ATOMIC_RELAXED);
}

static inline bool rft_reach_item(const void *item, size_t size, bool will_change) {
    enum { LARGE_PAGE_BYTES = 2 << 20 };
    if (((size_t)item + size - 1) % LARGE_PAGE_BYTES >= size)
        return true;
    rft_spill_trim();
    if (will_change)
        rft_prepare_to_change((void *)item, size);
    return true;
}

#define RFT_EACH_REACHED(item, vector, will_change)                                                \
    for (__typeof__(*(vector).items) *item = (vector).items;                                       \
         item && item < (vector).items + (vector).count &&                                         \
         rft_reach_item(item, sizeof *item, will_change);                                          \
         item++)

/* RFT_EACH, for what may be a very long vector. It gives back the pages that it has passed. */
#define RFT_EACH_OF_MANY(item, vector) RFT_EACH_REACHED(item, vector, false)
/* The same, for a body that changes most items. */
#define RFT_EACH_TO_CHANGE(item, vector) RFT_EACH_REACHED(item, vector, true)
/* Does what RFT_EACH_OF_MANY does, as a statement in a loop that counts for itself. */
#define RFT_REACH(item) rft_reach_item(item, sizeof *(item), false)
