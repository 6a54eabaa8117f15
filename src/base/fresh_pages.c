#include "base/fresh_pages.h"

#include <sys/mman.h>

#include "base/threads.h"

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
    void *address = (void *)page; // NOLINT(performance-no-int-to-ptr)
    /* This changes no byte, and merely fails if the array has gone from there. */
    if (atomic_compare_exchange_strong(&pages->next, &page, page + LARGE_PAGE_BYTES))
        madvise(address, LARGE_PAGE_BYTES, MADV_POPULATE_WRITE);
    return true;
#else
    (void)pages;
    return false;
#endif
}

static rft_status touch_some(rft_job *job, void *pages, rft_error *error) {
    (void)job;
    (void)error;
    while (rft_touch_next_page(pages))
        continue;
    return RFT_OK;
}

void rft_touch_pages(rft_arena *arena, const void *items, size_t bytes, size_t threads) {
    enum { MOST_THREADS = 4 };
    if (threads < 2 || bytes < AHEAD_BYTES)
        return;
    uintptr_t at = (uintptr_t)items;
    rft_fresh_pages pages = {at - at % LARGE_PAGE_BYTES + LARGE_PAGE_BYTES, at + bytes};
    threads = threads < MOST_THREADS ? threads : MOST_THREADS;
    rft_run_sure_jobs(arena, &(rft_jobs){threads, threads, touch_some, .context = &pages});
}
