/* Filling a large trace's tables, and building its part of a replay, on several threads. */
#pragma once

#include "analysis/replay/part.h"
#include "analysis/trace/context.h"

typedef void (*rft_section)(const rft_context *context);

/* No section may read the report. It ends up as if they had run in order. Returns what
 * rft_replay_part_of does. */
rft_replay_part *rft_fill_side_by_side(rft_arena *parent, const rft_context *context,
                                       const rft_section *sections, size_t count,
                                       const rft_replay_wishes *wishes);
