/* Memory that lies in a temporary file, for what does not fit the heap's budget.
 *
 * It is used as any other. While a call of the library runs, a thread that mostly sleeps takes the
 * pages out of the process whenever too many are resident. They stay in the system's cache, from
 * which they come back at once, or under pressure go to the disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct rft_spill rft_spill;

const char *rft_temporary_folder(void);
/* A file there that has no name, and so cannot be left behind. -1 with errno set. */
int rft_temporary_file(void);

/* Zeroed. NULL with errno set. The room on the disk is taken now, so no later access can fail. */
rft_spill *rft_spill_new(size_t bytes);
/* May move the bytes. False with errno set, and then it is unchanged. */
bool rft_spill_grow(rft_spill *spill, size_t bytes);
void *rft_spill_bytes(const rft_spill *spill);
void rft_spill_free(rft_spill *spill);

/* Around all work that may touch such memory. They nest, on any threads. */
void rft_spill_enter(void);
void rft_spill_leave(void);

/* Does now what that thread would, in a few microseconds if there is nothing to do. It is for code
 * that maps pages too fast for it: by jumping about in a block, or by keeping every core busy. */
void rft_spill_trim(void);
