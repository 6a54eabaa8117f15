/* How long each execution of each collective took on each device: all that stragglers.c needs
 * of a trace, in a form that merges. Devices that ran the same executions share a schedule, and so
 * share rows; a thousand hosts of one job need no more rows than one. */
#include "analysis/trace/collective_runs.h"

#include <math.h>

#include "analysis/trace/sections.h"
#include "analysis/trace/slow_ops.h"
#include "cost/collective.h"

enum { MOST_RUNS = 10000 }; /* of one device */

/* In these a sender may leave before the others come, so a short run does not mean a late rank. */
static const char one_way_types[] =
    "send|recv|send-done|recv-done|broadcast|collective-broadcast|reduce|gather|scatter";

static const rft_column rank_columns[] = {
    {"host", RFT_TEXT, RFT_SHOWN, "the machine that recorded it", .merge = RFT_KEY},
    {"device", RFT_TEXT, RFT_SHOWN, "kind and ordinal, as GPU:0", .merge = RFT_KEY},
    {"rank", RFT_INTEGER, RFT_DETAIL, "in the job, where the trace states it"},
    {"id", RFT_TEXT, RFT_DETAIL, "a word for each of its recordings", .merge = RFT_WORDS},
    {"schedule", RFT_TEXT, RFT_DETAIL,
     "a word for each recording, the same for ranks that ran the same executions",
     .merge = RFT_WORDS},
    {"count", RFT_INTEGER, RFT_SHOWN, "executions of collectives", .merge = RFT_SUM},
    {"time_s", RFT_REAL, RFT_DETAIL, "all of them", .merge = RFT_SUM},
    {"wait_s", RFT_REAL, RFT_SHOWN, "the part spent waiting for the last rank"},
    {"transfer_s", RFT_REAL, RFT_SHOWN, "the part spent moving data"},
    {"last_count", RFT_INTEGER, RFT_SHOWN, "executions at which it arrived last"},
    {"caused_wait_s", RFT_REAL, RFT_SHOWN, "that the others, all together, spent on those"},
    {"slow_op", RFT_TEXT, RFT_DETAIL, "in which it is furthest behind its process's other devices",
     .merge = RFT_WITH_MOST},
    {"slow_op_source", RFT_TEXT, RFT_DETAIL, "file:line of that op", .merge = RFT_WITH_MOST},
    {"slow_op_excess_s", RFT_REAL, RFT_DETAIL, "its time in that op, above the others' mean",
     .merge = RFT_MOST},
    {"slow_op_min_s", RFT_REAL, RFT_DETAIL, "that op's shortest kernel, on any of them",
     .merge = RFT_WITH_MOST},
    {"slow_op_max_s", RFT_REAL, RFT_DETAIL, "that op's longest kernel, on any of them",
     .merge = RFT_WITH_MOST},
};

static const rft_column run_columns[] = {
    {"schedule", RFT_TEXT, RFT_DETAIL, "of the ranks in this row", .merge = RFT_KEY},
    {"module", RFT_TEXT, RFT_DETAIL, "the program's name", .merge = RFT_KEY},
    {"name", RFT_TEXT, RFT_SHOWN, "of the op, or else of the kernel", .merge = RFT_KEY},
    {"group", RFT_TEXT, RFT_DETAIL, "the process group, where the trace names it",
     .merge = RFT_KEY},
    {"step", RFT_INTEGER, RFT_SHOWN, "null outside any step", .merge = RFT_KEY},
    {"recording", RFT_INTEGER, RFT_DETAIL,
     "outside any step: how many of its process's came earlier"},
    {"index", RFT_INTEGER, RFT_SHOWN, "among this collective's executions in the step, from 0",
     .merge = RFT_KEY},
    {"of", RFT_INTEGER, RFT_DETAIL, "how many those are"},
    {"source", RFT_TEXT, RFT_DETAIL, "file:line"},
    {"group_size", RFT_INTEGER, RFT_DETAIL, "ranks that take part together"},
    {"ranks", RFT_INTEGER, RFT_SHOWN, "in this row", .merge = RFT_SUM},
    {"time_s", RFT_REAL, RFT_DETAIL, "on all of them", .merge = RFT_SUM},
    {"min_s", RFT_REAL, RFT_SHOWN, "on the one that arrived last", .merge = RFT_LEAST},
    {"max_s", RFT_REAL, RFT_SHOWN, "on the one that arrived first", .merge = RFT_MOST},
    {"last_id", RFT_TEXT, RFT_DETAIL, "the id of the one that arrived last",
     .merge = RFT_WITH_LEAST},
};

const rft_schema rft_ranks_table = {
    "trace", "ranks",
    "A row for each device that took part in a collective, the one that held up the others first.",
    RFT_COLUMNS(rank_columns), .filtering = RFT_FILTER_NEEDS_EVENTS};
const rft_schema rft_collective_runs_table = {
    "trace", "collective_runs",
    "A row for each execution of a collective, over the ranks that share a schedule.",
    RFT_COLUMNS(run_columns), .filtering = RFT_FILTER_NEEDS_EVENTS};

typedef struct {
    const rft_collective *of;
    int64_t duration_ps;
    double step;
    uint64_t series; /* the hash of the collective and the step */
    uint32_t index;
} execution;

typedef struct {
    RFT_VECTOR(execution) all;
    rft_map last_index; /* by series */
    bool is_capped;
} device_runs;

static uint64_t hash_with(uint64_t hash, uint64_t more) {
    return rft_hash_mix(rft_hash_mix(hash) + more);
}

static uint64_t hash_of_text(const char *text) {
    rft_slice slice = rft_slice_of(text);
    return rft_hash_bytes(slice.at, slice.length);
}

/* The members too, since the parts of a split group can share its name. */
static const char *group_of(rft_arena *arena, const rft_collective_record *record) {
    if (record->group_name && record->ranks)
        return rft_format(arena, "%s %.100s", record->group_name, record->ranks);
    return record->group_name ? record->group_name : record->ranks;
}

const rft_collective *rft_describe_collective(const rft_context *context, const rft_op *op) {
    const rft_trace *trace = context->trace;
    const rft_instruction *work = rft_op_collective(op);
    const char *type = work ? work->opcode_name : op->opcode;
    rft_collective *found = RFT_NEW(context->arena, rft_collective, 1);
    *found = (rft_collective){
        .module = rft_op_module_name(trace, op),
        .name = op->name,
        .source = rft_position_text(context->arena, op->origin.source),
        .group_size = NAN,
        .is_one_way = rft_is_one_of(rft_slice_of(op->collective ? op->name : type), one_way_types)};
    if (op->collective) {
        found->group = group_of(context->arena, op->collective);
        found->group_size = op->collective->group_size;
    } else if (rft_starts_with(type, "collective-permute")) {
        found->group_size = 2;
    } else if (work) {
        found->group_size =
            rft_collective_size_of(trace->programs.items[op->program].module, work).group_size;
    }
    found->hash = hash_with(hash_with(hash_of_text(found->module), hash_of_text(found->name)),
                            hash_of_text(found->group));
    return found;
}

uint64_t rft_collective_series(const rft_trace *trace, const rft_collective *of,
                               const rft_event *event) {
    if (event->step == RFT_NONE)
        return of->hash;
    double step = (double)trace->steps.items[event->step].number;
    return hash_with(of->hash, rft_hash_bytes(&step, sizeof step));
}

static device_runs *find_runs(const rft_context *context) {
    const rft_trace *trace = context->trace;
    rft_arena *arena = context->arena;
    const rft_collective **of_op = RFT_NEW(arena, const rft_collective *, trace->ops.count);
    device_runs *devices = RFT_NEW(arena, device_runs, trace->devices.count);
    if (!context->has_communication)
        return devices;
    RFT_EACH_OF_MANY (event, context->events) {
        if (event->activity != RFT_COMMUNICATING || event->is_outside)
            continue;
        if (!of_op[event->op])
            of_op[event->op] = rft_describe_collective(context, &trace->ops.items[event->op]);
        if (of_op[event->op]->is_one_way)
            continue;
        device_runs *device = &devices[rft_event_device(trace, event)];
        device->is_capped |= device->all.count == MOST_RUNS;
        if (device->is_capped)
            continue;
        execution run = {.of = of_op[event->op],
                         .duration_ps = event->duration_ps,
                         .step = NAN,
                         .series = rft_collective_series(trace, of_op[event->op], event)};
        if (event->step != RFT_NONE)
            run.step = (double)trace->steps.items[event->step].number;
        run.index = ++*rft_map_slot(arena, &device->last_index, run.series);
        RFT_PUSH(arena, device->all, run);
    }
    return devices;
}

typedef struct {
    double ranks, time_ps;
    int64_t min_ps, max_ps;
} run_total;

typedef struct {
    rft_table *table;
    rft_map row_by_key;
    RFT_VECTOR(run_total) totals;
} run_rows;

static void start_row(run_rows *rows, const execution *run, uint32_t of, const char *schedule) {
    rft_row row = rft_table_add_row(rows->table);
    rft_set_text(row, "schedule", schedule);
    rft_set_text(row, "module", run->of->module);
    rft_set_text(row, "name", run->of->name);
    rft_set_text(row, "group", run->of->group);
    rft_set_number(row, "step", run->step);
    rft_set_integer(row, "index", run->index);
    rft_set_integer(row, "of", of);
    rft_set_text(row, "source", run->of->source);
    rft_set_number(row, "group_size", run->of->group_size);
}

static void add_to_row(rft_row row, run_total *total, const execution *run, const char *id) {
    if (!total->ranks || run->duration_ps < total->min_ps) {
        total->min_ps = run->duration_ps;
        rft_set_text(row, "last_id", id);
    }
    total->max_ps = run->duration_ps > total->max_ps ? run->duration_ps : total->max_ps;
    total->time_ps += (double)run->duration_ps;
    total->ranks++;
}

static void add_device(const rft_context *context, uint32_t index, const device_runs *device,
                       rft_table *ranks, run_rows *rows) {
    rft_arena *arena = context->arena;
    const char *label = rft_device_label(context, index);
    /* A sum, since two streams may take their collectives in either order. */
    uint64_t schedule = 0, id = hash_with(hash_of_text(context->trace->host), hash_of_text(label));
    double time_ps = 0;
    RFT_EACH (run, device->all) {
        schedule += hash_with(run->series, run->index);
        id = hash_with(id, (uint64_t)run->duration_ps);
        time_ps += (double)run->duration_ps;
    }
    const char *schedule_text = rft_format(arena, "%016llx", (unsigned long long)schedule);
    const char *id_text = rft_format(arena, "%016llx", (unsigned long long)id);
    rft_row rank = rft_table_add_row(ranks);
    rft_set_text(rank, "host", context->trace->host);
    rft_set_text(rank, "device", label);
    if (context->trace->process.rank >= 0)
        rft_set_integer(rank, "rank", context->trace->process.rank);
    rft_set_text(rank, "id", id_text);
    rft_set_text(rank, "schedule", schedule_text);
    rft_set_integer(rank, "count", (int64_t)device->all.count);
    rft_set_number(rank, "time_s", time_ps / RFT_PS_PER_S);
    RFT_EACH (run, device->all) {
        uint32_t *row = rft_map_slot(arena, &rows->row_by_key,
                                     hash_with(hash_with(schedule, run->series), run->index));
        if (*row == RFT_NONE) {
            *row = (uint32_t)rows->totals.count;
            RFT_PUSH(arena, rows->totals, (run_total){0});
            start_row(rows, run, rft_map_get(&device->last_index, run->series) + 1, schedule_text);
        }
        add_to_row((rft_row){rows->table, *row}, &rows->totals.items[*row], run, id_text);
    }
}

void rft_fill_collective_runs(const rft_context *context) {
    const device_runs *devices = find_runs(context);
    rft_table *ranks = rft_report_add_table(context->report, &rft_ranks_table);
    run_rows rows = {.table = rft_report_add_table(context->report, &rft_collective_runs_table)};
    uint32_t *device_of_rank = RFT_NEW(context->arena, uint32_t, context->trace->devices.count);
    for (uint32_t i = 0; i < context->trace->devices.count; i++) {
        if (devices[i].all.count) {
            device_of_rank[ranks->row_count] = i;
            add_device(context, i, &devices[i], ranks, &rows);
        }
        if (devices[i].is_capped)
            rft_notice(context->report, RFT_INFO, RFT_NOTICE_COLLECTIVE_CAP,
                       "The waits cover each device's first %d executions of collectives.",
                       MOST_RUNS);
    }
    rft_name_slow_ops(context, ranks, device_of_rank);
    RFT_EACH (total, rows.totals) {
        rft_row row = {rows.table, (size_t)(total - rows.totals.items)};
        rft_set_number(row, "ranks", total->ranks);
        rft_set_number(row, "time_s", total->time_ps / RFT_PS_PER_S);
        rft_set_number(row, "min_s", rft_seconds(total->min_ps));
        rft_set_number(row, "max_s", rft_seconds(total->max_ps));
    }
}
