/* The system clears a page when it is first touched, which costs as much as filling it. So a thread
 * that fills a long array says how far it has come, and idle threads touch the pages ahead. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/vector.h"

/* A zeroed one has none. */
typedef struct {
    atomic_uintptr_t next, end;
} rft_fresh_pages;

/* For the thread that fills the array. It may move the array: the others give only hints. */
void rft_expect_pages(rft_fresh_pages *pages, const void *filled_end, size_t room_bytes);

#define RFT_EXPECT_GROWTH(pages, vector)                                                           \
    rft_expect_pages(pages, (vector).items ? (vector).items + (vector).count : NULL,               \
                     ((vector).capacity - (vector).count) * sizeof *(vector).items)

/* For any thread. False if there was none to touch. */
bool rft_touch_next_page(rft_fresh_pages *pages);

/* For an array that is about to be filled at once: touches its pages on that many threads. */
void rft_touch_pages(rft_arena *arena, const void *items, size_t bytes, size_t threads);

/* RFT_RESERVE, and that. */
#define RFT_PREPARE(arena, vector, count, threads)                                                 \
    do {                                                                                           \
        RFT_RESERVE(arena, vector, count);                                                         \
        rft_touch_pages(arena, (vector).items, (count) * sizeof *(vector).items, threads);         \
    } while (0)
