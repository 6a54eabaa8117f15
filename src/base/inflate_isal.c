#include "base/inflate.h"

#ifdef RFT_HAS_ISAL
#include <isa-l/igzip_lib.h>

struct rft_inflater {
    struct inflate_state state;
};

rft_inflater *rft_inflater_new(rft_arena *arena) {
    rft_inflater *inflater = RFT_NEW(arena, rft_inflater, 1);
    isal_inflate_init(&inflater->state);
    return inflater;
}

rft_inflate_result rft_inflate(rft_inflater *inflater, rft_inflate_buffer *in,
                               rft_inflate_buffer *out) {
    struct inflate_state *state = &inflater->state;
    state->crc_flag = ISAL_GZIP;
    state->next_in = in->at;
    state->avail_in = (uint32_t)in->size;
    state->next_out = out->at;
    state->avail_out = (uint32_t)out->size;
    int result = isal_inflate(state);
    bool has_moved = state->avail_in != in->size || state->avail_out != out->size;
    *in = (rft_inflate_buffer){state->next_in, state->avail_in};
    *out = (rft_inflate_buffer){state->next_out, state->avail_out};
    if (result != ISAL_DECOMP_OK)
        return RFT_INFLATE_DAMAGED;
    if (state->block_state != ISAL_BLOCK_FINISH)
        return has_moved ? RFT_INFLATE_GOES_ON : RFT_INFLATE_STARVED;
    isal_inflate_reset(state);
    return RFT_INFLATE_MEMBER_ENDED;
}
#endif
