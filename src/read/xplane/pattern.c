#include "read/xplane/pattern.h"

/* Values that lie close together share a word. */
static void list_words(const uint8_t *is_telling, rft_pattern *made) {
    for (size_t offset = 0; offset < made->size; offset++) {
        if (!is_telling[offset])
            continue;
        rft_pattern_word *word = &made->words[made->word_count++];
        word->offset = offset;
        memcpy(&word->mask, is_telling + offset, sizeof word->mask);
        offset += sizeof word->mask - 1;
    }
}

bool rft_make_pattern(const rft_stat_names *names, uint64_t telling, rft_wire stats,
                      rft_pattern *made) {
    uint8_t is_telling[RFT_LONGEST_PATTERN_BYTES + sizeof(uint64_t)] = {0};
    const uint8_t *first = stats.at, *start = first;
    *made = (rft_pattern){.size = (size_t)(stats.end - first)};
    for (rft_field field, id; rft_wire_next(&stats, &field); start = stats.at) {
        rft_wire stat = rft_field_message(&field);
        if (field.number != RFT_XEVENT_STATS || !rft_wire_next(&stat, &id) ||
            id.number != RFT_XSTAT_ID)
            return false;
        memset(made->mask + (start - first), 0xFF, (size_t)(stat.at - start));
        memcpy(made->frame + (start - first), start, (size_t)(stat.at - start));
        rft_stat known = rft_stat_of_id(names, id.value);
        if (known == RFT_STAT_COUNT)
            continue;
        uint32_t offset = (uint32_t)(stat.at - first), length = (uint32_t)(stat.end - stat.at);
        made->layout.present |= UINT64_C(1) << known;
        made->layout.places[known].offset = offset;
        made->layout.places[known].length = length;
        if (!(telling >> known & 1))
            continue;
        memset(is_telling + offset, 0xFF, length);
        made->seed = rft_hash_mix(made->seed ^ rft_key_pair(1 + known, offset << 16 | length));
    }
    list_words(is_telling, made);
    return !stats.damaged;
}
