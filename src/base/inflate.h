/* One gzip member after another, by ISA-L where the build found it, and else by zlib. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct rft_inflater rft_inflater;

typedef struct {
    uint8_t *at;
    size_t size; /* under 4 GiB */
} rft_inflate_buffer;

typedef enum {
    RFT_INFLATE_GOES_ON,
    RFT_INFLATE_MEMBER_ENDED,
    RFT_INFLATE_STARVED, /* there was no input, and nothing is held back */
    RFT_INFLATE_DAMAGED,
    RFT_INFLATE_NO_MEMORY
} rft_inflate_result;

rft_inflater *rft_inflater_new(rft_arena *arena);

/* Advances both buffers, and allocates from no arena. `out` must have room. A member's header must
 * come in one piece. The call after a member's end starts the next. */
rft_inflate_result rft_inflate(rft_inflater *inflater, rft_inflate_buffer *in,
                               rft_inflate_buffer *out);
