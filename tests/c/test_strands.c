#include "support.h"

#include "model/record.h"
#include "model/strands.h"
#include "stats/sample.h"

typedef struct {
    size_t events, devices;
    size_t list_length, turn_length; /* the mean of a sorted stretch, and of one device's turn */
} layout;

/* `kernel` numbers the events, to show that each is there once and that ties keep their order. */
static rft_trace *record(rft_arena *arena, layout shape, uint64_t *seed) {
    rft_trace *trace = rft_trace_new(arena);
    trace->workers = 3;
    for (int64_t i = 0; i < (int64_t)shape.devices; i++)
        rft_record_track(trace, rft_record_device(trace, false, i), i, rft_slice_of("stream"));
    int64_t start_ps = 0;
    for (uint32_t i = 0; i < shape.events; i++) {
        if (rft_random_below(seed, shape.list_length))
            start_ps += (int64_t)rft_random_below(seed, 3);
        else
            start_ps = (int64_t)rft_random_below(seed, 900);
        rft_record_event(trace, (uint32_t)(i / shape.turn_length % shape.devices), i, start_ps, 1);
    }
    return trace;
}

static void check_strands(rft_arena *arena, const rft_trace *trace) {
    bool *is_seen = RFT_NEW(arena, bool, trace->events.count);
    const rft_events **strand_of = RFT_NEW(arena, const rft_events *, trace->devices.count);
    const rft_event *next = trace->events.items;
    RFT_EACH (strand, trace->strands) {
        assert_true(strand->count && strand->items == next);
        next += strand->count;
        RFT_EACH (event, *strand) {
            assert_true(!is_seen[event->kernel]);
            assert_true(!strand_of[event->track] || strand_of[event->track] == strand);
            is_seen[event->kernel] = true;
            strand_of[event->track] = strand;
            assert_true(
                event == strand->items || event[-1].start_ps < event->start_ps ||
                (event[-1].start_ps == event->start_ps && event[-1].kernel < event->kernel));
        }
    }
    assert_int_equal(next - trace->events.items, trace->events.count);
}

static void check_walk(rft_arena *arena, const rft_trace *trace) {
    rft_event_walk walk = rft_walk_in_time(arena, trace->strands);
    int64_t last_ps = rft_first_start_ps(trace->strands);
    size_t count = 0;
    for (const rft_event *event; (event = rft_next_in_time(&walk)); count++) {
        assert_true(count ? last_ps <= event->start_ps : last_ps == event->start_ps);
        last_ps = event->start_ps;
    }
    assert_int_equal(count, trace->events.count);
}

static void check(rft_arena *arena, layout shape, uint64_t *seed) {
    rft_trace *trace = record(arena, shape, seed);
    rft_form_strands(trace);
    assert_int_equal(trace->events.count, shape.events);
    assert_true(trace->strands.count <= RFT_MOST_STRANDS);
    check_strands(trace->arena, trace);
    check_walk(trace->arena, trace);
    rft_arena_free(trace->arena);
}

ARENA_TEST(events_of_any_layout_come_out_in_strands) {
    uint64_t seed = 1;
    for (size_t trial = 0; trial < 80; trial++) {
        layout shape = {.events = trial % 4 ? rft_random_below(&seed, 60000) : 512 * trial,
                        .devices = 1 + rft_random_below(&seed, trial % 5 ? 3 : 40),
                        .list_length = 1 + rft_random_below(&seed, 5000)};
        shape.turn_length = trial % 3 ? 1 + shape.events / shape.devices : 1 + trial % 7;
        check(arena, shape, &seed);
    }
}

ARENA_TEST(over_a_million_events_are_merged_into_a_new_array) {
    uint64_t seed = 2;
    check(arena, (layout){1100000, 1, 300000, 1}, &seed);
    check(arena, (layout){1100000, 2, 10000, 600000}, &seed);
    /* The last device has too many lists for its few events, and is sorted apart. */
    check(arena, (layout){1100000, 3, 1500, 549000}, &seed);
}

static void add_up(rft_strand *strand, void *context) {
    (void)context;
    strand->result = RFT_KEEP(strand->arena, strand->events.count);
}

static void append_digit(rft_strand *strand, void *context) {
    size_t *number = context;
    *number = 10 * *number + *(size_t *)strand->result / 10000;
}

ARENA_TEST(strands_are_collected_in_their_order) {
    uint64_t seed = 3;
    rft_trace *trace = record(arena, (layout){100000, 3, 1000, 40000}, &seed);
    size_t number = 0;
    rft_form_strands(trace);
    rft_each_strand(arena, trace, trace->strands, add_up, append_digit, &number);
    assert_int_equal(number, 442);
}

ARENA_TEST(an_eager_trace_is_one_strand) {
    uint64_t seed = 4;
    rft_trace *trace = record(arena, (layout){1000, 4, 100, 10}, &seed);
    trace->framework = "pytorch";
    rft_form_strands(trace);
    assert_int_equal(trace->strands.count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_of_any_layout_come_out_in_strands),
        cmocka_unit_test(over_a_million_events_are_merged_into_a_new_array),
        cmocka_unit_test(strands_are_collected_in_their_order),
        cmocka_unit_test(an_eager_trace_is_one_strand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
