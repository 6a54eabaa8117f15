#include "write/json.h"

#include <limits.h>
#include <stdlib.h>

#include "base/threads.h"
#include "codec/json_write.h"
#include "write/format.h"

void rft_put_value_json(rft_buffer *out, rft_value value) {
    if (value.type == RFT_TEXT)
        rft_json_put_string(out, value.text);
    else if (value.type == RFT_REAL)
        rft_json_put_real(out, value.real);
    else if (value.type == RFT_INTEGER)
        rft_put_format(out, "%lld", (long long)value.integer);
    else
        rft_put(out, value.type == RFT_NULL ? "null" : value.integer ? "true" : "false");
}

static void put_key(rft_buffer *out, const char *before, const char *key) {
    rft_put(out, before);
    rft_json_put_string(out, key);
    rft_put(out, ": ");
}

static void put_row(rft_buffer *out, const rft_table *table, size_t row) {
    rft_put_char(out, '{');
    RFT_EACH (column, table->columns) {
        put_key(out, column == table->columns.items ? "" : ", ", column->declared.name);
        rft_put_value_json(out, column->cells.items[row]);
    }
    rft_put_char(out, '}');
}

/* Printing numbers is slow, so a table is printed in pieces, side by side. */
enum { PIECE_ROWS = 128 };

typedef struct {
    rft_buffer *out;
    const rft_table *table;
    size_t count;
} printed_rows;

/* A row to a line, which suits grep and diff. */
static rft_status print_piece(rft_job *job, void *context, rft_error *error) {
    const printed_rows *rows = context;
    rft_buffer *piece = job->result = RFT_KEEP(job->arena, (rft_buffer){.arena = job->arena});
    size_t first = job->index * PIECE_ROWS;
    (void)error;
    for (size_t row = first; row < rows->count && row < first + PIECE_ROWS; row++) {
        rft_put(piece, row ? ",\n   " : "\n   ");
        put_row(piece, rows->table, row);
    }
    return RFT_OK;
}

static rft_status take_piece(rft_job *job, void *context, rft_error *error) {
    (void)error;
    rft_put_slice(((printed_rows *)context)->out, rft_buffer_slice(job->result));
    return RFT_OK;
}

static void put_rows(rft_buffer *out, const rft_report *report, const rft_table *table,
                     size_t most) {
    printed_rows rows = {out, table, table->row_count < most ? table->row_count : most};
    rft_put_char(out, '[');
    rft_run_sure_jobs(out->arena, &(rft_jobs){(rows.count + PIECE_ROWS - 1) / PIECE_ROWS,
                                              report->threads, print_piece, take_piece, &rows});
    rft_put_char(out, ']');
}

/* An empty table, or a column of nulls, would not show its types otherwise. */
static void put_types(rft_buffer *out, const char *before, const rft_table *table) {
    put_key(out, before, table->name);
    rft_put_char(out, '{');
    RFT_EACH (column, table->columns) {
        put_key(out, column == table->columns.items ? "" : ", ", column->declared.name);
        rft_json_put_string(out, rft_type_name(column->declared.type));
    }
    rft_put_char(out, '}');
}

static void put_head(rft_buffer *out, const rft_report *report, const char *format) {
    rft_put_format(out, "{\"format\": \"%s\", \"version\": %d", format, RFT_REPORT_VERSION);
    put_key(out, ", ", "kind");
    rft_json_put_string(out, report->kind);
    put_key(out, ",\n ", "rooftrace_version");
    rft_json_put_string(out, report->written_by);
    rft_put(out, ",\n \"inputs\": [");
    RFT_EACH (input, report->inputs) {
        rft_put(out, input == report->inputs.items ? "" : ", ");
        rft_json_put_string(out, *input);
    }
    put_key(out, "],\n ", "notices");
    put_rows(out, report, report->notices, SIZE_MAX);
    put_key(out, ",\n ", "summary");
    put_row(out, report->summary, 0);
}

/* It names another format, so that it is never taken for the whole report. */
static void put_one_table(rft_buffer *out, const rft_report *report, const rft_view *view) {
    const rft_table *table = view->table;
    put_head(out, report, "rooftrace-table");
    rft_put_format(out, ",\n \"row_count\": %zu,\n \"tables\": {", table->row_count);
    if (table != report->summary && table != report->notices) {
        put_key(out, "\n  ", table->name);
        put_rows(out, report, table, view->top ? view->top : SIZE_MAX);
    }
    rft_put(out, "}}\n");
}

void rft_put_report_json(rft_buffer *out, const rft_report *report) {
    put_head(out, report, "rooftrace-report");
    rft_put(out, ",\n \"tables\": {");
    RFT_EACH (table, report->tables) {
        put_key(out, table == report->tables.items ? "\n  " : ",\n  ", (*table)->name);
        put_rows(out, report, *table, SIZE_MAX);
    }
    rft_put(out, "},\n \"columns\": {");
    put_types(out, "\n  ", report->summary);
    RFT_EACH (table, report->tables)
        put_types(out, ",\n  ", *table);
    rft_put(out, "}}\n");
}

static rft_status write_json(const rft_report *report, const rft_view *view, rft_buffer *out,
                             rft_error *error) {
    (void)error;
    if (view->table)
        put_one_table(out, report, view);
    else
        rft_put_report_json(out, report);
    return RFT_OK;
}

/* A saved report is whole, whichever table is being looked at. */
static rft_status save(rft_arena *arena, const rft_report *report, const rft_view *view,
                       const char *path, rft_error *error) {
    rft_buffer out = {.arena = arena};
    (void)view;
    rft_put_report_json(&out, report);
    return rft_file_write(arena, path, rft_buffer_slice(&out), error);
}

/* A run of a history is the only record of its measurement. */
static bool wrote(rft_arena *arena, const rft_occupant *file, const rft_destination *to) {
    (void)to;
    return rft_slice_starts(file->head, "{\"format\": \"rooftrace-report\"") &&
           !(rft_slice_holds(file->tail, "\"history_version\"") &&
             rft_contains(realpath(file->path, RFT_NEW(arena, char, PATH_MAX)), "/runs/"));
}

const rft_output_format rft_json_format = {
    .name = "json", .ending = ".json", .write = write_json, .save = save, .wrote = wrote};
