#include "tracelens/sheet_collectives.h"

#include <math.h>

static const rft_collective_record *copy_of(rft_arena *arena, const rft_collective_record *record) {
    rft_collective_record *copy = RFT_NEW(arena, rft_collective_record, 1);
    *copy = *record;
    const char **texts[] = {&copy->name,      &copy->type,       &copy->group_name, &copy->ranks,
                            &copy->in_splits, &copy->out_splits, &copy->kind};
    for (size_t i = 0; i < RFT_COUNT(texts); i++)
        *texts[i] = rft_copy(arena, *texts[i]);
    return copy;
}

void rft_find_collective_runs(rft_arena *arena, const rft_trace *trace, int64_t rank,
                              rft_collective_runs *runs) {
    const rft_collective_record **copies =
        RFT_NEW(arena, const rft_collective_record *, trace->ops.count);
    RFT_EACH_OF_MANY (event, trace->events) {
        const rft_collective_record *record = trace->ops.items[event->op].collective;
        if (!record)
            continue;
        if (!copies[event->op])
            copies[event->op] = copy_of(arena, record);
        /* A damaged file's origin may lie at the very end of the clock. */
        uint64_t start_ns = (uint64_t)trace->origin_ns + (uint64_t)(event->start_ps / 1000);
        RFT_PUSH(arena, *runs,
                 (rft_collective_run){.record = copies[event->op],
                                      .rank = rank,
                                      .stream = trace->tracks.items[event->track].id,
                                      .start_ns = (int64_t)start_ns,
                                      .duration_us = (double)event->duration_ps / RFT_PS_PER_US});
    }
}

double rft_collective_mb(const rft_collective_record *record, double elements) {
    return record->dtype ? elements * (rft_dtype_bits(record->dtype) / 8.0 / RFT_BYTES_PER_MB)
                         : NAN;
}

void rft_sheet_set_count(rft_row row, const char *column, double count) {
    rft_sheet_set_integer(row, column, 0);
    rft_set_number(row, column, count);
}

void rft_sheet_set_process_group(rft_row row, const rft_collective_record *record) {
    rft_sheet_set_text(row, "Process Group Name", record->group_name);
    rft_sheet_set_text(row, "Process Group Ranks", record->ranks);
    rft_sheet_set_text(row, "Collective name", record->name);
    rft_sheet_set_count(row, "Group size", record->group_size);
    rft_sheet_set_text(row, "dtype", record->type);
}

static void put_key(rft_buffer *key, const rft_collective_run *run) {
    const rft_collective_record *record = run->record;
    const char *texts[] = {record->group_name, record->ranks,     record->name,
                           record->type,       record->in_splits, record->out_splits};
    key->length = 0;
    rft_put_format(key, "%lld %lld %.0f %.0f %.0f %d", (long long)run->rank, (long long)run->stream,
                   record->group_size, record->in_elements, record->out_elements, record->dtype);
    for (size_t i = 0; i < RFT_COUNT(texts); i++) {
        rft_put_char(key, '\0');
        rft_put_slice(key, rft_slice_of(texts[i]));
    }
}

static void set_keys(rft_row row, const rft_collective_run *run) {
    const rft_collective_record *record = run->record;
    rft_sheet_set_integer(row, "rank", run->rank);
    rft_sheet_set_process_group(row, record);
    rft_sheet_set_count(row, "In msg nelems", record->in_elements);
    rft_sheet_set_count(row, "Out msg nelems", record->out_elements);
    rft_sheet_set_text(row, "In split size", record->in_splits);
    rft_sheet_set_text(row, "Out split size", record->out_splits);
    rft_sheet_set_integer(row, "stream", run->stream);
    rft_sheet_set_number(row, "In msg size (MB)_first",
                         rft_collective_mb(record, record->in_elements));
    rft_sheet_set_number(row, "Out msg size (MB)_first",
                         rft_collective_mb(record, record->out_elements));
}

void rft_summarise_collective_runs(rft_report *report, const char *name,
                                   const rft_collective_runs *runs) {
    rft_arena *scratch = rft_arena_new(report->arena);
    rft_table *sheet = rft_sheet_new(report, name);
    RFT_VECTOR(rft_sheet_sample) durations_us = {0};
    rft_strings keys = {0};
    rft_buffer key = {.arena = scratch};
    RFT_EACH (run, *runs) {
        put_key(&key, run);
        uint32_t index = rft_strings_add(scratch, &keys, rft_buffer_slice(&key));
        if (index >= durations_us.count) {
            RFT_PUSH(scratch, durations_us, (rft_sheet_sample){0});
            set_keys(rft_table_add_row(sheet), run);
        }
        rft_sheet_sample_add(scratch, &durations_us.items[index], run->duration_us);
    }
    for (rft_row row = {sheet, 0}; row.index < durations_us.count; row.index++) {
        rft_sheet_statistics us = rft_sheet_statistics_of(scratch, &durations_us.items[row.index]);
        rft_sheet_set_statistics(row, "dur", "sum|mean|std|min|max", &us);
        rft_sheet_set_integer(row, "operation_count", (int64_t)us.count);
    }
    if (sheet->row_count)
        rft_table_sort(sheet, "dur_sum", RFT_DESCENDING);
    rft_arena_free(scratch);
}
