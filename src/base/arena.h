/* All memory comes from a tree of arenas, and freeing one frees everything below it.
 *
 * Allocation never returns NULL. When memory runs out, control jumps to the guard at the root of
 * the tree, which returns RFT_ERROR_MEMORY. So whatever else must be released (a descriptor, a
 * thread) is registered with rft_arena_defer. A tree belongs to one thread at a time.
 *
 * The heap has a budget. Beyond it, large blocks lie in temporary files (base/spill.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"

typedef struct rft_arena rft_arena;
typedef rft_status (*rft_task)(rft_arena *arena, void *context, rft_error *error);

/* Runs `task` in a fresh tree, which is then freed. Numbers are read and printed in the C locale
 * for as long as it runs. Every public function and every thread starts here. */
rft_status rft_with_arena(rft_task task, void *context, rft_error *error);

/* The same, in a tree that the caller keeps: one that was detached. */
rft_status rft_arena_guard(rft_arena *root, rft_task task, void *context, rft_error *error);

rft_arena *rft_arena_new(rft_arena *parent);
void rft_arena_free(rft_arena *arena);
rft_arena *rft_arena_root(rft_arena *arena);

/* Moves `arena` under `parent`. With NULL it is detached, and outlives its former tree. */
void rft_arena_move(rft_arena *arena, rft_arena *parent);

/* Calls `release(resource)` when the arena is freed, latest first. Register before acquiring:
 * this call allocates. */
void rft_arena_defer(rft_arena *arena, void (*release)(void *), void *resource);

/* Zeroed, and aligned for any scalar. */
void *rft_alloc(rft_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define RFT_NEW(arena, type, count) ((type *)rft_alloc(arena, count, sizeof(type)))

/* A copy of a variable. */
#define RFT_KEEP(arena, variable)                                                                  \
    memcpy(rft_alloc(arena, 1, sizeof(variable)), &(variable), sizeof(variable))

/* Enlarges what rft_alloc or rft_grow gave for `old_count` items. The new part is not zeroed. */
void *rft_grow(rft_arena *arena, void *items, size_t old_count, size_t new_count, size_t size)
    __attribute__((returns_nonnull));

/* Returns a large allocation early. A small one stays until the arena is freed. */
void rft_release(void *items, size_t count, size_t size);

/* For a library that reports its own failure to allocate. */
_Noreturn void rft_out_of_memory(rft_arena *arena);
/* For the same failure in another tree. */
_Noreturn void rft_arena_fail_again(rft_arena *arena, const rft_error *cause);
