#include "analysis/drill/op_index.h"

#include <math.h>

#include "analysis/trace/op_names.h"
#include "base/sort.h"

typedef struct {
    rft_op_index *index;
    rft_arena *scratch;
    rft_map first_row;   /* by a close key, and by the op's key alone */
    uint32_t *next_rows; /* of the same close key */
    rft_strings names;
    rft_map kernel_places, scope_places;
} indexer;

/* PyTorch's ops may differ in no more than their scope or their work. */
static uint64_t close_key(uint64_t op_key, const char *scope, double flops) {
    rft_slice text = rft_slice_of(scope);
    double work = isnan(flops) ? 0 : flops;
    return rft_hash_mix(op_key + rft_hash_bytes(text.at, text.length)) +
           rft_hash_bytes(&work, sizeof work);
}

static void index_rows(indexer *x) {
    const rft_table *ops = x->index->ops;
    x->next_rows = RFT_NEW(x->scratch, uint32_t, rft_table_row_count(ops));
    for (size_t row = rft_table_row_count(ops); row-- > 0;) {
        uint64_t key = rft_op_key_of_row(ops, row);
        *rft_map_slot(x->scratch, &x->first_row, key) = (uint32_t)row;
        uint32_t *first = rft_map_slot(
            x->scratch, &x->first_row,
            close_key(key, rft_table_text(ops, row, "scope"), rft_table_number(ops, row, "flops")));
        x->next_rows[row] = *first;
        *first = (uint32_t)row;
    }
}

static bool took_longer(const void *a, const void *b, const void *context) {
    const rft_op_total *totals = context;
    return totals[*(const uint32_t *)a].sum.time_ps > totals[*(const uint32_t *)b].sum.time_ps;
}

/* Ops that agree in all their names take their rows in order of time, as merging has them. */
static void match_ops(indexer *x, rft_indexed_trace *own) {
    const rft_context *context = own->context;
    const rft_trace *trace = context->trace;
    RFT_VECTOR(uint32_t) ran = {0};
    rft_map last_taken = {0};
    own->row_of_op = RFT_NEW(x->index->arena, uint32_t, trace->ops.count);
    for (uint32_t i = 0; i < trace->ops.count; i++) {
        own->row_of_op[i] = RFT_NONE;
        if (context->ops[i].event_count)
            RFT_PUSH(x->scratch, ran, i);
    }
    rft_sort(x->scratch, ran.items, ran.count, sizeof *ran.items, took_longer, context->ops);
    RFT_EACH (i, ran) {
        const rft_op *op = &trace->ops.items[*i];
        const rft_cost *cost = &context->ops[*i].cost;
        uint64_t key = rft_op_key(x->scratch, trace, op);
        uint64_t close =
            close_key(key, op->origin.scope, cost->basis == RFT_UNKNOWN ? 0 : cost->flops);
        uint32_t *last = rft_map_slot(x->scratch, &last_taken, close);
        if (*last == RFT_NONE)
            *last = rft_map_get(&x->first_row, close);
        else if (x->next_rows[*last] != RFT_NONE)
            *last = x->next_rows[*last];
        own->row_of_op[*i] = *last != RFT_NONE ? *last : rft_map_get(&x->first_row, key);
        if (rft_recorded_instruction(op))
            *rft_map_slot(x->index->arena, &own->op_by_instruction, (uintptr_t)op->instruction) =
                *i;
    }
}

/* Where one trace's events of an op went last: most often, the next goes there too. */
typedef struct {
    bool is_set;
    uint32_t kernel, site, kernel_place, scope_place;
} last_places;

static uint32_t place_of(indexer *x, rft_map *places, uint32_t row, const char *name,
                         rft_op_shares *shares) {
    uint32_t id = rft_strings_add(x->scratch, &x->names, rft_slice_of(name));
    uint32_t *place = rft_map_slot(x->scratch, places, rft_key_pair(row, id));
    if (*place == RFT_NONE) {
        *place = (uint32_t)shares->count;
        RFT_PUSH(x->index->arena, *shares, (rft_op_share){.name = name});
    }
    return *place;
}

static void add_to(rft_op_share *share, const rft_event *event) {
    share->count++;
    share->time_ps += (double)event->time_ps;
}

static void add_events(indexer *x, rft_indexed_trace *own) {
    const rft_trace *trace = own->context->trace;
    last_places *lasts = RFT_NEW(x->scratch, last_places, trace->ops.count);
    RFT_EACH_OF_MANY (event, own->context->events) {
        uint32_t row = own->row_of_op[event->op];
        if (row == RFT_NONE)
            continue;
        rft_indexed_op *op = &x->index->rows[row];
        last_places *last = &lasts[event->op];
        if (!op->trace || (op->trace == own && event->time_ps > op->event->time_ps)) {
            op->trace = own;
            op->event = event;
        }
        if (!last->is_set || last->kernel != event->kernel)
            last->kernel_place =
                place_of(x, &x->kernel_places, row, rft_kernel_name(trace, event), &op->kernels);
        if (!last->is_set || last->site != event->site)
            last->scope_place = place_of(x, &x->scope_places, row,
                                         trace->sites.items[event->site].scope, &op->scopes);
        last->is_set = true;
        last->kernel = event->kernel;
        last->site = event->site;
        add_to(&op->kernels.items[last->kernel_place], event);
        add_to(&op->scopes.items[last->scope_place], event);
    }
}

static bool is_larger(const void *a, const void *b, const void *context) {
    (void)context;
    return ((const rft_op_share *)a)->time_ps > ((const rft_op_share *)b)->time_ps;
}

rft_op_index *rft_index_ops(rft_arena *arena, const rft_report *report) {
    if (!report->kept)
        return NULL;
    const rft_table *ops = rft_report_table(report, "ops");
    rft_op_index *index = RFT_NEW(arena, rft_op_index, 1);
    *index = (rft_op_index){.arena = arena,
                            .ops = ops,
                            .traces = RFT_NEW(arena, rft_indexed_trace, report->kept->all.count),
                            .rows = RFT_NEW(arena, rft_indexed_op, rft_table_row_count(ops))};
    indexer x = {.index = index, .scratch = rft_arena_new(arena)};
    index_rows(&x);
    for (size_t i = 0; i < report->kept->all.count; i++) {
        index->traces[i].context = report->kept->all.items[i].context;
        if (!index->traces[i].context)
            continue;
        match_ops(&x, &index->traces[i]);
        add_events(&x, &index->traces[i]);
    }
    for (size_t row = 0; row < rft_table_row_count(ops); row++) {
        RFT_SORT(x.scratch, index->rows[row].kernels, is_larger);
        RFT_SORT(x.scratch, index->rows[row].scopes, is_larger);
    }
    rft_arena_free(x.scratch);
    return index;
}

uint32_t rft_row_of_instruction(const rft_indexed_trace *trace,
                                const rft_instruction *instruction) {
    uint32_t op = rft_map_get(&trace->op_by_instruction, (uintptr_t)instruction);
    return op == RFT_NONE ? RFT_NONE : trace->row_of_op[op];
}
