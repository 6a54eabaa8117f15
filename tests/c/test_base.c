#include "support.h"

#include "base/id_index.h"
#include "base/sort.h"
#include "base/strings.h"
#include "base/units.h"
#include "cost/contraction.h"
#include "stats/sample.h"
#include "stats/spans.h"

static bool key_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return *(const size_t *)a / 10000 < *(const size_t *)b / 10000;
}

ARENA_TEST(the_sort_is_stable) {
    uint64_t seed = 1;
    RFT_VECTOR(size_t) values = {0};
    for (size_t i = 0; i < 5000; i++)
        RFT_PUSH(arena, values, 10000 * rft_random_below(&seed, 50) + i);
    RFT_SORT(arena, values, key_precedes);
    for (size_t i = 1; i < values.count; i++)
        assert_true(values.items[i - 1] < values.items[i]);
}

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

ARENA_TEST(an_id_index_agrees_with_a_map) {
    rft_id_index index = {0};
    rft_map map = {0};
    uint64_t seed = 2;
    for (uint32_t i = 0; i < 50000; i++) {
        uint64_t id = i % 7 ? 1000 + next_random(&seed) % 60000 : rft_hash_mix(i % 1000 + 1) << 20;
        id = i ? id : 5000;
        assert_int_equal(rft_id_get(&index, id), rft_map_get(&map, id));
        assert_int_equal(*rft_id_slot(arena, &index, id), rft_map_get(&map, id));
        *rft_id_slot(arena, &index, id) = *rft_map_slot(arena, &map, id) = i;
    }
}

ARENA_TEST(the_pool_numbers_strings_in_order_of_first_use) {
    rft_strings pool = {0};
    for (int round = 0; round < 2; round++)
        for (unsigned i = 0; i < 3000; i++)
            assert_int_equal(
                rft_strings_add(arena, &pool, rft_slice_of(rft_format(arena, "op.%u", i))), i);
    assert_int_equal(rft_strings_find(&pool, rft_slice_of("op.3000")), RFT_NONE);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static rft_status ask_too_much(rft_arena *arena, void *released, rft_error *error) {
    (void)error;
    rft_arena *inner = rft_arena_new(arena);
    rft_arena_defer(inner, count_release, released);
    rft_alloc(inner, SIZE_MAX / 2, 8);
    return RFT_OK;
}

static void running_out_of_memory_is_an_error_that_releases_all(void **state) {
    int released = 0;
    (void)state;
    assert_int_equal(rft_with_arena(ask_too_much, &released, NULL), RFT_ERROR_MEMORY);
    assert_int_equal(released, 1);
}

ARENA_TEST(quantities_show_three_digits) {
    assert_string_equal(rft_show_seconds(arena, 0.04123), "41.2 ms");
    assert_string_equal(rft_show_seconds(arena, 0.00099999), "1.00 ms");
    assert_string_equal(rft_show_named(arena, "flops_per_s", 402.3e12), "402 TFLOP/s");
    assert_string_equal(rft_show_named(arena, "peak_bytes", 1.5 * 1024 * 1024), "1.50 MiB");
}

ARENA_TEST(uncovered_time_leaves_out_the_cover) {
    rft_spans spans = {0}, cover = {0};
    rft_spans_add(arena, &spans, (rft_span){0, 10});
    rft_spans_add(arena, &spans, (rft_span){5, 20});
    rft_spans_add(arena, &spans, (rft_span){30, 40});
    rft_spans_add(arena, &cover, (rft_span){15, 32});
    assert_int_equal(rft_spans_length_ps(&spans), 30);
    assert_int_equal(rft_spans_uncovered_within_ps(&spans, &cover, (rft_span){0, 100}), 15 + 8);
}

/* Span i covers 10 i to 10 i + 3. */
static int64_t covered_before_ps(int64_t time_ps) {
    return time_ps / 10 * 3 + (time_ps % 10 < 3 ? time_ps % 10 : 3);
}

ARENA_TEST(finished_spans_measure_any_window) {
    enum { COUNT = 1024 };
    rft_spans spans = {0};
    uint64_t seed = 5;
    for (int64_t i = 0; i < COUNT; i++)
        rft_spans_add(arena, &spans, (rft_span){10 * i, 10 * i + 3});
    rft_spans_finish(arena, &spans);
    assert_int_equal(rft_spans_length_ps(&spans), 3 * COUNT);
    for (int trial = 0; trial < 5000; trial++) {
        int64_t end_ps = 1 + (int64_t)rft_random_below(&seed, (size_t)10 * COUNT);
        int64_t start_ps = (int64_t)rft_random_below(&seed, (size_t)end_ps);
        assert_int_equal(rft_spans_within_ps(&spans, (rft_span){start_ps, end_ps}),
                         covered_before_ps(end_ps) - covered_before_ps(start_ps));
    }
}

ARENA_TEST(convolution_taps_equal_a_plain_count) {
    uint64_t seed = 2;
    for (int trial = 0; trial < 5000; trial++) {
        int64_t drawn[7], counted = 0;
        for (size_t i = 0; i < 7; i++)
            drawn[i] = 1 + (int64_t)rft_random_below(&seed, 9);
        rft_window_dim window = {drawn[0], drawn[1], drawn[2] - 4, drawn[3], drawn[4]};
        for (int64_t output = 0; output < drawn[6]; output++)
            for (int64_t k = 0; k < window.size; k++) {
                int64_t at =
                    output * window.stride - window.padding_low + k * window.window_dilation;
                counted += at >= 0 && at % window.base_dilation == 0 &&
                           at / window.base_dilation < drawn[5];
            }
        assert_close(rft_convolution_taps(window, (double)drawn[5], (double)drawn[6]),
                     (double)counted, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sort_is_stable),
        cmocka_unit_test(an_id_index_agrees_with_a_map),
        cmocka_unit_test(the_pool_numbers_strings_in_order_of_first_use),
        cmocka_unit_test(running_out_of_memory_is_an_error_that_releases_all),
        cmocka_unit_test(quantities_show_three_digits),
        cmocka_unit_test(uncovered_time_leaves_out_the_cover),
        cmocka_unit_test(finished_spans_measure_any_window),
        cmocka_unit_test(convolution_taps_equal_a_plain_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
