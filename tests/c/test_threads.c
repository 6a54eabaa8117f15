/* Every path that starts a thread, for ThreadSanitizer to watch. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "rooftrace.h"
#include "support.h"

/* Enough for a reader to think a second thread worth starting, and to report its progress. */
enum { KERNELS = 100000, GPUS = 4, OPS = 500, COPIES = 4, PADDING_BYTES = 70 };

static void put_varint(rft_buffer *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        rft_put_char(out, (char)(value | 0x80));
    rft_put_char(out, (char)value);
}

static void put_number(rft_buffer *out, unsigned field, uint64_t value) {
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_bytes(rft_buffer *out, unsigned field, rft_slice bytes) {
    put_varint(out, field << 3 | 2);
    put_varint(out, bytes.length);
    rft_put_slice(out, bytes);
}

enum { CORRELATION_STAT = 1, OP_STAT, EVENT_TYPES = 4, STAT_TYPES = 5 };

static void put_name(rft_buffer *plane, unsigned table, uint64_t id, const char *name) {
    rft_buffer type = {.arena = plane->arena}, entry = type;
    put_number(&type, 1, id);
    put_bytes(&type, 2, rft_slice_of(name));
    put_number(&entry, 1, id);
    put_bytes(&entry, 2, rft_buffer_slice(&type));
    put_bytes(plane, table, rft_buffer_slice(&entry));
}

/* A GPU has two streams, and the host a thread for each. They take turns at a cycle of ops. */
static void put_line(rft_buffer *plane, uint64_t gpu, uint64_t stream) {
    rft_buffer line = {.arena = plane->arena}, event = line, stat = line;
    put_bytes(&line, 2, rft_slice_of("Stream #1"));
    for (uint64_t i = stream; i < KERNELS / GPUS; i += 2, event.length = stat.length = 0) {
        put_number(&event, 1, 1);
        put_number(&event, 2, 2000000 * i);
        put_number(&event, 3, 1000000);
        put_number(&stat, 1, CORRELATION_STAT);
        put_number(&stat, 4, i * GPUS + gpu);
        put_bytes(&event, 4, rft_buffer_slice(&stat));
        stat.length = 0;
        put_number(&stat, 1, OP_STAT);
        put_bytes(&stat, 5,
                  rft_slice_of(rft_format(plane->arena, "op%0*d", PADDING_BYTES, (int)(i % OPS))));
        put_bytes(&event, 4, rft_buffer_slice(&stat));
        put_bytes(&line, 4, rft_buffer_slice(&event));
    }
    put_bytes(plane, 3, rft_buffer_slice(&line));
}

static void put_plane(rft_buffer *space, const char *name, const char *event, uint64_t first_gpu,
                      uint64_t end_gpu) {
    rft_buffer plane = {.arena = rft_arena_new(space->arena)};
    put_bytes(&plane, 2, rft_slice_of(name));
    for (uint64_t line = 2 * first_gpu; line < 2 * end_gpu; line++)
        put_line(&plane, line / 2, line % 2);
    put_name(&plane, EVENT_TYPES, 1, event);
    put_name(&plane, STAT_TYPES, CORRELATION_STAT, "correlation_id");
    put_name(&plane, STAT_TYPES, OP_STAT, "hlo_op");
    put_bytes(space, 1, rft_buffer_slice(&plane));
    rft_arena_free(plane.arena);
}

static rft_slice xplane(rft_arena *arena) {
    rft_buffer space = {.arena = arena};
    put_plane(&space, "/host:CPU", "cuLaunchKernel", 0, GPUS);
    for (unsigned gpu = 0; gpu < GPUS; gpu++)
        put_plane(&space, rft_format(arena, "/device:GPU:%u", gpu), "kernel", gpu, gpu + 1);
    return rft_buffer_slice(&space);
}

static rft_slice chrome_json(rft_arena *arena) {
    rft_buffer out = {.arena = arena};
    for (int i = 0; i < KERNELS; i++)
        rft_put_format(&out,
                       "%c{\"ph\":\"X\",\"cat\":\"kernel\",\"name\":\"kernel\",\"pid\":0,\"tid\":7,"
                       "\"ts\":%d,\"dur\":1}",
                       i ? ',' : '[', 2 + 2 * i);
    rft_put_char(&out, ']');
    return rft_buffer_slice(&out);
}

static rft_slice gzipped(rft_arena *arena, rft_slice plain) {
    z_stream stream = {.next_in = (Bytef *)plain.at, .avail_in = (uInt)plain.length};
    assert_int_equal(deflateInit2(&stream, 0, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain.length);
    const char *packed = (char *)(stream.next_out = RFT_NEW(arena, Bytef, stream.avail_out));
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (rft_slice){packed, stream.total_out};
}

static int stop_at_once(void *context, double share) {
    (void)context;
    (void)share;
    return 1;
}

/* The same recording counts once, so each copy of an xplane gets a host of its own. */
static void read_and_cancel(rft_arena *arena, rft_slice trace, int copies) {
    rft_options *options = rft_options_new();
    char **paths = RFT_NEW(arena, char *, (size_t)copies);
    rft_options_add(options, "threads", "3");
    for (int i = 0; i < copies; i++) {
        rft_buffer host = {.arena = arena};
        if (copies > 1)
            put_bytes(&host, 4, rft_slice_of(rft_format(arena, "node%d", i)));
        paths[i] = rft_copy(arena, "/tmp/rooftrace-test-XXXXXX");
        int fd = mkstemp(paths[i]);
        assert_true(rft_write_all(fd, trace.at, trace.length));
        assert_true(rft_write_all(fd, host.bytes, host.length));
        close(fd);
        rft_options_add(options, "input", paths[i]);
    }
    rft_report *report;
    assert_int_equal(rft_run("trace", options, &report, NULL), RFT_OK);
    assert_int_equal(rft_table_integer(rft_report_table(report, "kernels"), 0, "count"),
                     copies * KERNELS);
    char *json;
    assert_int_equal(rft_report_render(report, "json", NULL, &json, NULL), RFT_OK);
    assert_true(rft_ends_with(json, "}}\n"));
    rft_free(json);
    rft_report_free(report);
    rft_options_set_progress(options, stop_at_once, NULL);
    assert_int_equal(rft_run("trace", options, &report, NULL), RFT_ERROR_CANCELLED);
    rft_options_free(options);
    for (int i = 0; i < copies; i++)
        unlink(paths[i]);
}

ARENA_TEST(an_xplane_is_scanned_and_linked_side_by_side) {
    read_and_cancel(arena, xplane(arena), 1);
    read_and_cancel(arena, gzipped(arena, xplane(arena)), 1);
}

ARENA_TEST(gzipped_json_is_inflated_ahead) {
    read_and_cancel(arena, gzipped(arena, chrome_json(arena)), 1);
}

ARENA_TEST(plain_json_is_parsed_in_chunks_and_spilled) {
    setenv("ROOFTRACE_HEAP_MIB", "0", true);
    read_and_cancel(arena, chrome_json(arena), 1);
    unsetenv("ROOFTRACE_HEAP_MIB");
}

ARENA_TEST(many_traces_are_read_side_by_side) {
    read_and_cancel(arena, xplane(arena), COPIES);
}

static void *render(void *report) {
    char *text = NULL;
    rft_report_render(report, "html", NULL, &text, NULL);
    return text;
}

ARENA_TEST(threads_share_a_report) {
    rft_options *options = rft_options_new();
    rft_options_add(options, "input", FIXTURES "/inputs/xplane/seed-gpu.xplane.pb");
    rft_report *report;
    assert_int_equal(rft_run("trace", options, &report, NULL), RFT_OK);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, render, report), 0);
    void *ours = render(report), *theirs;
    pthread_join(other, &theirs);
    assert_string_equal(ours, theirs);
    rft_free(ours);
    rft_free(theirs);
    rft_report_free(report);
    rft_options_free(options);
}

ARENA_TEST(a_monitor_is_read_while_it_samples) {
    rft_options *options = rft_options_new();
    rft_options_add(options, "interval", "0.001");
    rft_monitor *monitor;
    assert_int_equal(rft_monitor_start(options, &monitor, NULL), RFT_OK);
    for (int i = 1; i <= 20; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
        rft_report *report;
        rft_monitor_sample(monitor);
        assert_int_equal(rft_monitor_report(monitor, NULL, &report, NULL), RFT_OK);
        assert_true(rft_table_number(rft_report_summary(report), 0, "wall_s") >= 0.002 * i);
        rft_report_free(report);
    }
    rft_monitor_free(monitor);
    rft_options_free(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_xplane_is_scanned_and_linked_side_by_side),
        cmocka_unit_test(gzipped_json_is_inflated_ahead),
        cmocka_unit_test(plain_json_is_parsed_in_chunks_and_spilled),
        cmocka_unit_test(many_traces_are_read_side_by_side),
        cmocka_unit_test(threads_share_a_report),
        cmocka_unit_test(a_monitor_is_read_while_it_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
