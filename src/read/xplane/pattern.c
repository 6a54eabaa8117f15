#include "read/xplane/pattern.h"

typedef struct {
    const rft_stat_names *names;
    uint64_t telling;
    const uint8_t *first;
    rft_pattern *made;
    uint8_t is_telling[RFT_LONGEST_PATTERN_BYTES + sizeof(uint64_t)]; /* 0xFF for each such byte */
} maker;

static void add_frame(const maker *m, const uint8_t *start, const uint8_t *end, uint8_t mask) {
    for (const uint8_t *at = start; at < end; at++) {
        m->made->mask[at - m->first] = mask;
        m->made->frame[at - m->first] = *at & mask;
    }
}

/* Takes a field with that tag of one byte, if it is next and its varint fits a word. */
static void add_number(const maker *m, rft_wire *wire, unsigned field, rft_event_number number) {
    if (wire->at == wire->end || *wire->at != field << 3)
        return;
    const uint8_t *digits = wire->at + 1;
    rft_wire rest = {digits, wire->end, false};
    uint64_t value;
    if (!rft_wire_varint(&rest, &value) || (size_t)(rest.at - digits) > sizeof value)
        return;
    add_frame(m, wire->at, digits, 0xFF);
    add_frame(m, digits, rest.at, 0x80);
    m->made->number_offsets[number] = (uint16_t)(digits - m->first);
    m->made->number_masks[number] = 0x7F7F7F7F7F7F7F7FU >> 8 * (digits + sizeof value - rest.at);
    *wire = rest;
}

static void add_value(maker *m, rft_stat stat, rft_wire value) {
    rft_pattern *made = m->made;
    uint32_t offset = (uint32_t)(value.at - m->first), length = (uint32_t)(value.end - value.at);
    made->layout.present |= UINT64_C(1) << stat;
    made->layout.places[stat].offset = offset;
    made->layout.places[stat].length = length;
    if (m->telling >> stat & 1) {
        memset(m->is_telling + offset, 0xFF, length);
        made->seed = rft_hash_mix(made->seed ^ rft_key_pair(1 + stat, offset << 16 | length));
    }
    if (stat != RFT_STAT_CORRELATION_ID && stat != RFT_STAT_SCOPE_RANGE)
        return;
    rft_event_number number =
        stat == RFT_STAT_CORRELATION_ID ? RFT_NUMBER_CORRELATION : RFT_NUMBER_SCOPE_RANGE;
    bool is_signed = length && *value.at == RFT_XSTAT_SIGNED << 3;
    made->number_masks[number] = 0;
    add_number(m, &value, is_signed ? RFT_XSTAT_SIGNED : RFT_XSTAT_UNSIGNED, number);
}

/* Values that lie close together share a word. */
static void list_words(const maker *m) {
    for (size_t offset = 0; offset < m->made->size; offset++) {
        if (!m->is_telling[offset])
            continue;
        m->made->words[m->made->word_count++] =
            (rft_pattern_word){rft_word_at(m->is_telling + offset), offset};
        offset += sizeof(uint64_t) - 1;
    }
}

bool rft_make_pattern(const rft_stat_names *names, uint64_t telling, rft_wire event,
                      rft_pattern *made) {
    maker m = {names, telling, event.at, made};
    *made = (rft_pattern){.size = (size_t)(event.end - event.at)};
    add_number(&m, &event, RFT_XEVENT_OFFSET, RFT_NUMBER_OFFSET);
    add_number(&m, &event, RFT_XEVENT_DURATION, RFT_NUMBER_DURATION);
    const uint8_t *start = event.at;
    for (rft_field field, id; rft_wire_next(&event, &field); start = event.at) {
        rft_wire stat = rft_field_message(&field);
        if (field.number != RFT_XEVENT_STATS || !rft_wire_next(&stat, &id) ||
            id.number != RFT_XSTAT_ID)
            return false;
        add_frame(&m, start, stat.at, 0xFF);
        rft_stat known = rft_stat_of_id(names, id.value);
        if (known != RFT_STAT_COUNT)
            add_value(&m, known, stat);
    }
    list_words(&m);
    return !event.damaged;
}
