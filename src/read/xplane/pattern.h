/* Events of one type keep their stats in the same places, so one comparison under a mask stands in
 * for parsing them. */
#pragma once

#include "read/xplane/stats.h"

enum { RFT_LANE_BYTES = 16, RFT_LONGEST_PATTERN_BYTES = 256 };
enum { RFT_XEVENT_TYPE = 1, RFT_XEVENT_OFFSET = 2, RFT_XEVENT_DURATION = 3, RFT_XEVENT_STATS = 4 };

/* Up to eight bytes of a stat's value. */
typedef struct {
    uint64_t mask;
    size_t offset;
} rft_pattern_word;

typedef struct {
    size_t size;
    /* The bytes that frame the stats: their tags, lengths and ids. Zeros past `size`. */
    uint8_t mask[RFT_LONGEST_PATTERN_BYTES], frame[RFT_LONGEST_PATTERN_BYTES];
    rft_stat_layout layout;
    /* Where the stats that tell kinds of events apart lie, and a hash of which those are. */
    uint64_t seed;
    size_t word_count;
    rft_pattern_word words[RFT_LONGEST_PATTERN_BYTES / 8];
} rft_pattern;

/* False unless each stat is an id followed by its value. `telling` has a bit for each rft_stat. */
bool rft_make_pattern(const rft_stat_names *names, uint64_t telling, rft_wire stats,
                      rft_pattern *made);

/* These two read up to a lane past the stats. */
static inline bool rft_pattern_matches(const rft_pattern *known, const uint8_t *stats,
                                       size_t size) {
    typedef uint64_t lane __attribute__((vector_size(RFT_LANE_BYTES)));
    if (known->size != size)
        return false;
    lane differences = {0, 0};
    for (size_t i = 0; i < size; i += RFT_LANE_BYTES) {
        lane found, mask, frame;
        memcpy(&found, stats + i, RFT_LANE_BYTES);
        memcpy(&mask, known->mask + i, RFT_LANE_BYTES);
        memcpy(&frame, known->frame + i, RFT_LANE_BYTES);
        differences |= (found & mask) ^ frame;
    }
    return !(differences[0] | differences[1]);
}

/* A hash of the type and the telling stats. */
static inline uint64_t rft_kind_of_event(const rft_pattern *known, uint32_t type,
                                         const uint8_t *stats) {
    uint64_t hash = rft_hash_mix(known->seed ^ type);
    for (size_t i = 0; i < known->word_count; i++) {
        uint64_t word;
        memcpy(&word, stats + known->words[i].offset, sizeof word);
        hash = rft_hash_mix(hash ^ (word & known->words[i].mask));
    }
    return hash;
}
