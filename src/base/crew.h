/* Threads that belong to an arena: one beside the caller, or a crew that takes task after task. */
#pragma once

#include "base/arena.h"

/* False if the system has no thread to give. Freeing `arena` calls `stop(context)`, which must make
 * `work` return, and then joins it. An arena's children are freed before that, so what `work` uses
 * must lie in `arena` itself or above it. */
bool rft_thread_start(rft_arena *arena, void (*work)(void *), void (*stop)(void *), void *context);

/* Its threads sleep between tasks. Linux wakes a thread on an idle core, but often starts a new one
 * on its creator's, where it waits for milliseconds. Only the thread of `arena` may use it. */
typedef struct rft_crew rft_crew;

rft_crew *rft_crew_new(rft_arena *arena);
/* Has up to `count` threads each call `work`; fewer if the system has no more. */
void rft_crew_send(rft_crew *crew, size_t count, void (*work)(void *), void *context);
/* Waits for the calls that have begun, and cancels the others. It must follow each sending, and
 * come before the crew's arena joins its threads. */
void rft_crew_recall(rft_crew *crew);
