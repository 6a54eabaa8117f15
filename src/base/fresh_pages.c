#include "base/fresh_pages.h"

#include <sys/mman.h>

/* The wheel is built with headers from before Linux 5.14. An older kernel refuses the advice. */
#if defined __linux__ && !defined MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { LARGE_PAGE_BYTES = 2 << 20, AHEAD_BYTES = 4 * LARGE_PAGE_BYTES };

void rft_expect_pages(rft_fresh_pages *pages, const void *filled_end, size_t room_bytes) {
    uintptr_t at = (uintptr_t)filled_end, next = pages->next;
    uintptr_t first = at - at % LARGE_PAGE_BYTES + LARGE_PAGE_BYTES;
    pages->end = 0;
    if (next < first || next > first + AHEAD_BYTES)
        pages->next = first;
    pages->end = at + (room_bytes < AHEAD_BYTES ? room_bytes : AHEAD_BYTES);
}

bool rft_touch_next_page(rft_fresh_pages *pages) {
#ifdef MADV_POPULATE_WRITE
    uintptr_t page = pages->next;
    if (page + LARGE_PAGE_BYTES > pages->end)
        return false;
    /* This changes no byte, and merely fails if the array has gone from there. */
    if (atomic_compare_exchange_strong(&pages->next, &page, page + LARGE_PAGE_BYTES))
        madvise((void *)page, LARGE_PAGE_BYTES,
                MADV_POPULATE_WRITE); // NOLINT(performance-no-int-to-ptr)
    return true;
#else
    (void)pages;
    return false;
#endif
}
