#include "base/inflate.h"

#ifndef RFT_HAS_ISAL
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct rft_inflater {
    z_stream stream;
};

static void end_stream(void *stream) {
    inflateEnd(stream);
}

rft_inflater *rft_inflater_new(rft_arena *arena) {
    rft_inflater *inflater = RFT_NEW(arena, rft_inflater, 1);
    rft_arena_defer(arena, end_stream, &inflater->stream);
    if (inflateInit2(&inflater->stream, GZIP_WINDOW_BITS) != Z_OK)
        rft_out_of_memory(arena);
    return inflater;
}

rft_inflate_result rft_inflate(rft_inflater *inflater, rft_inflate_buffer *in,
                               rft_inflate_buffer *out) {
    z_stream *stream = &inflater->stream;
    stream->next_in = in->at;
    stream->avail_in = (uInt)in->size;
    stream->next_out = out->at;
    stream->avail_out = (uInt)out->size;
    int result = inflate(stream, Z_NO_FLUSH);
    *in = (rft_inflate_buffer){stream->next_in, stream->avail_in};
    *out = (rft_inflate_buffer){stream->next_out, stream->avail_out};
    switch (result) {
    case Z_OK:
        return RFT_INFLATE_GOES_ON;
    case Z_STREAM_END:
        inflateReset(stream);
        return RFT_INFLATE_MEMBER_ENDED;
    case Z_BUF_ERROR:
        return RFT_INFLATE_STARVED;
    case Z_MEM_ERROR:
        return RFT_INFLATE_NO_MEMORY;
    default:
        return RFT_INFLATE_DAMAGED;
    }
}
#endif
