/* The quick way through a line, which nearly all of a trace's bytes take. It is scanned in chunks,
 * several at a time, which its reader then takes in order. */
#pragma once

#include "read/xplane/chunk.h"

/* The chunks, which serve all of a file's planes. */
typedef struct rft_scanner rft_scanner;

rft_scanner *rft_scanner_new(rft_arena *arena, const rft_source *source);

typedef void (*rft_batch_taker)(const rft_scanned_batch *batch, void *context);

/* Hands over the line's batches, on the calling thread. It ends early if the source fails. */
void rft_scan_line(rft_plane *plane, rft_wire_walk line, rft_batch_taker take, void *context);
