/* The stats of a plane, an event type or an event. Each is decoded only if it is asked for. */
#pragma once

#include "base/id_index.h"
#include "base/vector.h"
#include "codec/wire.h"

/* The stats that are used. Their ids differ from plane to plane, so they are found by name. */
typedef enum {
    RFT_STAT_HLO_OP,
    RFT_STAT_HLO_MODULE,
    RFT_STAT_PROGRAM_ID,
    RFT_STAT_RUN_ID,
    RFT_STAT_DEVICE_ORDINAL,
    RFT_STAT_PRODUCER_ID,
    RFT_STAT_CONSUMER_ID,
    RFT_STAT_CORRELATION_ID,
    RFT_STAT_MEMCPY_DETAILS,
    RFT_STAT_NAME_STACK,
    RFT_STAT_FRAMEWORK_OP,
    RFT_STAT_OUTER_ANNOTATION,
    RFT_STAT_STEP_NUMBER,
    RFT_STAT_IS_ROOT,
    RFT_STAT_BYTES_ALLOCATED,
    RFT_STAT_BYTES_RESERVED,
    RFT_STAT_ALLOCATOR,
    RFT_STAT_INDEX_ON_HOST,
    RFT_STAT_DEVICE_OFFSET,
    RFT_STAT_DEVICE_DURATION,
    RFT_STAT_HLO_CATEGORY,
    RFT_STAT_SOURCE,
    RFT_STAT_FLOPS,
    RFT_STAT_MODEL_FLOPS,
    RFT_STAT_BYTES_ACCESSED,
    RFT_STAT_HLO_PROTO,
    RFT_STAT_VENDOR,
    RFT_STAT_GPU_NAME,
    RFT_STAT_TPU_NAME,
    RFT_STAT_CLOCK_KHZ,
    RFT_STAT_CORE_COUNT,
    RFT_STAT_BANDWIDTH,
    RFT_STAT_MEMORY_SIZE,
    RFT_STAT_CAPABILITY_MAJOR,
    RFT_STAT_CAPABILITY_MINOR,
    RFT_STAT_PEAK_TERAFLOPS,
    RFT_STAT_PEAK_GIGABYTES,
    RFT_STAT_JAX_VERSION,
    RFT_STAT_DROPPED,
    RFT_STAT_PROCESS_ID,
    RFT_STAT_START_TIME,
    RFT_STAT_STOP_TIME,
    RFT_STAT_SCOPE_RANGE,
    RFT_STAT_GRAPH_ID,
    RFT_STAT_GRAPH_NODE,
    RFT_STAT_COUNT
} rft_stat;

typedef struct {
    rft_slice name;
    rft_stat stat; /* RFT_STAT_COUNT if it is not used */
} rft_stat_type;

/* A plane's table of stat names, which also holds the texts that values refer to. */
typedef struct {
    RFT_VECTOR(rft_stat_type) types;
    rft_id_index by_id;
} rft_stat_names;

/* `name` must last as long as `names`. */
void rft_stat_names_add(rft_arena *arena, rft_stat_names *names, uint64_t id, rft_slice name);
rft_stat rft_stat_of_id(const rft_stat_names *names, uint64_t id);

/* Where each stat's value lies in a stretch of bytes, as an encoded field. */
typedef struct {
    uint64_t present; /* a bit for each rft_stat */
    struct {
        uint32_t offset, length;
    } places[RFT_STAT_COUNT];
} rft_stat_layout;

enum { RFT_XSTAT_ID = 1, RFT_XSTAT_DOUBLE = 2, RFT_XSTAT_UNSIGNED = 3, RFT_XSTAT_SIGNED = 4 };
enum { RFT_XSTAT_BYTES = 6, RFT_XSTAT_REFERENCE = 7 };

/* Notes the place of one XStat, counted from `bytes`. */
void rft_stat_layout_add(rft_stat_layout *layout, const rft_stat_names *names, const uint8_t *bytes,
                         rft_wire stat);

typedef struct rft_stats {
    uint64_t present;           /* here or in `shared` */
    const uint8_t *bytes, *end; /* all that may be read */
    const rft_stat_layout *layout;
    const struct rft_stats *shared; /* by all events of its type; may be NULL */
    const rft_stat_names *names;
} rft_stats;

static inline bool rft_has_stat(const rft_stats *stats, rft_stat stat) {
    return stats->present >> stat & 1;
}

/* Its encoded value; empty if it is absent. */
static inline rft_slice rft_stat_encoding(const rft_stats *stats, rft_stat stat) {
    if (!rft_has_stat(stats, stat))
        return (rft_slice){"", 0};
    if (!(stats->layout->present >> stat & 1))
        stats = stats->shared;
    return (rft_slice){(const char *)stats->bytes + stats->layout->places[stat].offset,
                       stats->layout->places[stat].length};
}

/* A stat's type varies from file to file; these convert. One that is absent gives "" or 0. */
rft_slice rft_stat_text(const rft_stats *stats, rft_stat stat);
double rft_stat_real(const rft_stats *stats, rft_stat stat);
uint64_t rft_stat_converted_bits(const rft_stats *stats, rft_stat stat);

static inline __attribute__((always_inline)) uint64_t rft_stat_bits(const rft_stats *stats,
                                                                    rft_stat stat) {
    if (stats->layout->present >> stat & 1 && stats->layout->places[stat].length > 1) {
        const uint8_t *tag = stats->bytes + stats->layout->places[stat].offset;
        rft_wire wire = {tag + 1, stats->end, false};
        uint64_t bits;
        if ((*tag == RFT_XSTAT_UNSIGNED << 3 || *tag == RFT_XSTAT_SIGNED << 3) &&
            rft_wire_varint(&wire, &bits) && wire.at <= tag + stats->layout->places[stat].length)
            return bits;
    }
    return rft_stat_converted_bits(stats, stat);
}

/* A copy of a stat as it was encoded. Comparing with it is quicker than decoding. */
typedef struct {
    uint8_t length; /* 0 if it holds nothing */
    char bytes[47];
} rft_encoded_stat;

/* For a few bytes, two overlapping loads beat a call to memcmp. */
static inline bool rft_short_bytes_equal(const char *a, const char *b, size_t length) {
    if (length < 4)
        return a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1];
    if (length <= 8)
        return memcmp(a, b, 4) == 0 && memcmp(a + length - 4, b + length - 4, 4) == 0;
    if (length <= 16)
        return memcmp(a, b, 8) == 0 && memcmp(a + length - 8, b + length - 8, 8) == 0;
    return memcmp(a, b, length) == 0;
}

/* Whether a stat is present and the same as `last`, which then takes its value. */
static inline bool rft_stat_repeats(const rft_stats *stats, rft_stat stat, rft_encoded_stat *last) {
    rft_slice value = rft_stat_encoding(stats, stat);
    if (value.length && value.length == last->length &&
        rft_short_bytes_equal(value.at, last->bytes, value.length))
        return true;
    last->length = value.length <= sizeof last->bytes ? (uint8_t)value.length : 0;
    memcpy(last->bytes, value.at, last->length);
    return false;
}
