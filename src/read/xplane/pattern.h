/* Events of one type and size keep their times and stats in the same places, so one comparison
 * under a mask stands in for parsing them. A pattern covers all of an event after its type. */
#pragma once

#include "read/xplane/stats.h"

enum { RFT_XEVENT_TYPE = 1, RFT_XEVENT_OFFSET = 2, RFT_XEVENT_DURATION = 3, RFT_XEVENT_STATS = 4 };
enum { RFT_LANE_BYTES = 32, RFT_LONGEST_PATTERN_BYTES = 288 };

/* The numbers that most events are read for. One vector holds them. */
typedef enum {
    RFT_NUMBER_OFFSET,
    RFT_NUMBER_DURATION,
    RFT_NUMBER_CORRELATION,
    RFT_NUMBER_SCOPE_RANGE,
    RFT_NUMBER_COUNT
} rft_event_number;

/* Some bits of the eight bytes at a place. */
typedef struct {
    uint64_t mask;
    size_t offset;
} rft_pattern_word;

typedef struct {
    size_t size;
    /* The digits of each number; 0 where it is absent, or a stat that is no short varint. */
    uint64_t number_masks[RFT_NUMBER_COUNT];
    uint16_t number_offsets[RFT_NUMBER_COUNT];
    /* What frames the values: tags, lengths, ids, and where numbers end. Zeros past `size`. */
    uint8_t mask[RFT_LONGEST_PATTERN_BYTES], frame[RFT_LONGEST_PATTERN_BYTES];
    rft_stat_layout layout;
    /* Where the stats that tell kinds of events apart lie, and a hash of which those are. */
    uint64_t seed;
    size_t word_count;
    rft_pattern_word words[RFT_LONGEST_PATTERN_BYTES / 8];
} rft_pattern;

/* False unless the event is an offset, a duration and stats, in that order, and each stat is an id
 * followed by its value. `telling` has a bit for each rft_stat. */
bool rft_make_pattern(const rft_stat_names *names, uint64_t telling, rft_wire event,
                      rft_pattern *made);

/* ---- These read up to a lane past the event, and take on their caller's instruction set ---- */

#define RFT_SCAN_INLINE static inline __attribute__((always_inline))

typedef uint64_t rft_lane_words __attribute__((vector_size(RFT_LANE_BYTES)));

RFT_SCAN_INLINE bool rft_pattern_matches(const rft_pattern *known, const uint8_t *event,
                                         size_t size) {
    if (known->size != size)
        return false;
    rft_lane_words differences = {0};
    for (size_t i = 0; i < size; i += RFT_LANE_BYTES) {
        rft_lane_words found, mask, frame;
        memcpy(&found, event + i, RFT_LANE_BYTES);
        memcpy(&mask, known->mask + i, RFT_LANE_BYTES);
        memcpy(&frame, known->frame + i, RFT_LANE_BYTES);
        differences |= (found & mask) ^ frame;
    }
    return !(differences[0] | differences[1] | differences[2] | differences[3]);
}

RFT_SCAN_INLINE uint64_t rft_word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? word : __builtin_bswap64(word);
}

/* Closes the gaps between the varints' digits of seven bits: in pairs, in fours, and in all. */
RFT_SCAN_INLINE void rft_decode_numbers(const rft_pattern *known, const uint8_t *event,
                                        uint64_t numbers[RFT_NUMBER_COUNT]) {
    const uint16_t *at = known->number_offsets;
    rft_lane_words masks, all = {rft_word_at(event + at[0]), rft_word_at(event + at[1]),
                                 rft_word_at(event + at[2]), rft_word_at(event + at[3])};
    memcpy(&masks, known->number_masks, sizeof masks);
    all &= masks;
    all = (all & 0x007F007F007F007FU) | (all & 0x7F007F007F007F00U) >> 1;
    all = (all & 0x00003FFF00003FFFU) | (all & 0x3FFF00003FFF0000U) >> 2;
    all = (all & 0x000000000FFFFFFFU) | (all & 0x0FFFFFFF00000000U) >> 4;
    memcpy(numbers, &all, sizeof all);
}

/* A hash of the type and the telling stats. */
RFT_SCAN_INLINE uint64_t rft_kind_of_event(const rft_pattern *known, uint32_t type,
                                           const uint8_t *event) {
    uint64_t hash = rft_hash_mix(known->seed ^ type);
    for (size_t i = 0; i < known->word_count; i++)
        hash = rft_hash_mix(hash ^
                            (rft_word_at(event + known->words[i].offset) & known->words[i].mask));
    return hash;
}
