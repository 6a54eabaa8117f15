#include "base/gzip.h"

#include "base/inflate.h"
#include "base/relay.h"

/* Real traces shrink 10 to 50 times, and deflate at most 1,032 times. */
enum { ALWAYS_UNPACKED_BYTES = 256 * 1024 * 1024, LARGEST_RATIO = 300 };
enum { FEED_BYTES = 128 * 1024, LONGEST_HEADER_BYTES = 68 * 1024, BLOCK_BYTES = 256 * 1024 };

typedef struct {
    uint8_t *bytes;
    size_t size, packed_size;
    rft_inflate_result result; /* it goes on, unless this is the last */
} block;

typedef struct {
    rft_source *raw;
    rft_relay *relay;
    block blocks[RFT_RELAY_SLOTS];

    /* The producer's. */
    rft_inflater *inflater;
    uint8_t *feed;
    rft_inflate_buffer packed; /* in that */
    uint64_t feed_offset;
    bool reads_ahead, is_in_member;

    /* The consumer's. */
    const uint8_t *unread, *unread_end;
    uint64_t packed_size;
    rft_inflate_result result;
} gunzip;

/* A thread must not move the raw source's window, whose progress calls belong to the caller. */
static size_t take_packed(gunzip *state, uint8_t *out, size_t size) {
    rft_source *raw = state->raw;
    if (state->reads_ahead)
        return rft_source_copy(raw, state->feed_offset, out, size);
    if (!rft_source_need(raw, 1))
        return 0;
    size = size < rft_source_available(raw) ? size : rft_source_available(raw);
    memcpy(out, raw->at, size);
    raw->at += size;
    return size;
}

static bool has_packed(gunzip *state, size_t size) {
    rft_inflate_buffer *packed = &state->packed;
    for (size_t got = 1; packed->size < size && got;) {
        packed->at = memmove(state->feed, packed->at, packed->size);
        got = take_packed(state, state->feed + packed->size, FEED_BYTES - packed->size);
        state->feed_offset += got;
        packed->size += got;
    }
    return packed->size >= size;
}

static bool starts_member(const uint8_t *bytes) {
    return bytes[0] == 0x1F && bytes[1] == 0x8B;
}

static bool inflate_block(void *context, size_t slot) {
    gunzip *state = context;
    block *filled = &state->blocks[slot];
    uint64_t first_offset = state->feed_offset;
    rft_inflate_buffer out = {filled->bytes, BLOCK_BYTES};
    filled->result = RFT_INFLATE_GOES_ON;
    /* Empty members give no output, and must not keep the caller from seeing progress. */
    while (out.size && filled->result == RFT_INFLATE_GOES_ON &&
           state->feed_offset - first_offset < BLOCK_BYTES) {
        has_packed(state, state->is_in_member ? 1 : LONGEST_HEADER_BYTES);
        filled->result = rft_inflate(state->inflater, &state->packed, &out);
        state->is_in_member = filled->result != RFT_INFLATE_MEMBER_ENDED;
        if (!state->is_in_member && has_packed(state, 2) && starts_member(state->packed.at))
            filled->result = RFT_INFLATE_GOES_ON;
    }
    filled->size = BLOCK_BYTES - out.size;
    filled->packed_size = state->feed_offset - first_offset;
    return filled->result == RFT_INFLATE_GOES_ON;
}

/* The first block is unpacked in place: it shows the format, and may be the whole file. */
static void start_relay(const rft_source *source, gunzip *state) {
    const rft_source *raw = state->raw;
    state->reads_ahead = source->threads > 1 && (raw->seekable_fd >= 0 || !raw->read);
    for (size_t i = 1; state->reads_ahead && i < RFT_RELAY_SLOTS; i++)
        state->blocks[i].bytes = RFT_NEW(raw->arena, uint8_t, BLOCK_BYTES);
    state->relay = rft_relay_start(raw->arena, inflate_block, state, state->reads_ahead);
}

static void take_block(rft_source *source, gunzip *state) {
    rft_source *raw = state->raw;
    size_t slot = 0;
    if (!state->relay && state->packed_size)
        start_relay(source, state);
    if (state->relay)
        rft_relay_next(state->relay, &slot);
    else
        inflate_block(state, slot);
    const block *taken = &state->blocks[slot];
    state->unread = taken->bytes;
    state->unread_end = taken->bytes + taken->size;
    state->packed_size += taken->packed_size;
    state->result = taken->result;
    if (taken->result == RFT_INFLATE_NO_MEMORY)
        rft_out_of_memory(source->arena);
    if (!state->reads_ahead)
        return;
    rft_source_count_read(raw, taken->packed_size);
    /* If the thread failed to read, reading there again names the cause. */
    if (taken->result == RFT_INFLATE_STARVED) {
        rft_source_seek(raw, state->packed_size);
        rft_source_need(raw, 1);
    }
}

static size_t read_unpacked(rft_source *source, void *context, uint8_t *out, size_t size) {
    gunzip *state = context;
    if (source->end_offset > ALWAYS_UNPACKED_BYTES &&
        source->end_offset / LARGEST_RATIO > state->packed_size) {
        source->status = rft_fail(&source->error, RFT_ERROR_INPUT,
                                  "%s unpacks to over %d times its size, which no trace does. If "
                                  "it is one, unpack it first.",
                                  source->name, LARGEST_RATIO);
        return 0;
    }
    while (state->unread == state->unread_end && state->result == RFT_INFLATE_GOES_ON &&
           state->raw->status == RFT_OK)
        take_block(source, state);
    size_t held = (size_t)(state->unread_end - state->unread);
    size = size < held ? size : held;
    memcpy(out, state->unread, size);
    state->unread += size;
    if (size == held && (state->result != RFT_INFLATE_GOES_ON || state->raw->status != RFT_OK)) {
        source->cut_short = state->result != RFT_INFLATE_MEMBER_ENDED;
        rft_source_inherit(source, state->raw);
    }
    return size;
}

rft_source *rft_gzip_undo(rft_source *raw) {
    if (!rft_source_need(raw, 2) || !starts_member(raw->at))
        return raw;
    gunzip *state = RFT_NEW(raw->arena, gunzip, 1);
    state->raw = raw;
    raw->was_gzipped = true;
    state->feed_offset = rft_source_offset(raw);
    state->packed.at = state->feed = RFT_NEW(raw->arena, uint8_t, FEED_BYTES);
    state->unread = state->unread_end = state->blocks[0].bytes =
        RFT_NEW(raw->arena, uint8_t, BLOCK_BYTES);
    state->inflater = rft_inflater_new(raw->arena);
    return rft_source_filter(raw, read_unpacked, state);
}
