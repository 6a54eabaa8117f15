#include "export/page/op_details.h"

#include "analysis/drill/call_stack.h"
#include "analysis/drill/hlo_lines.h"
#include "analysis/drill/neighbours.h"
#include "base/spill.h"
#include "export/page/text.h"
#include "report/alike.h"

enum { MOST_HLO_LINES = 200, MOST_NEIGHBOURS = 40, MOST_KERNELS = 40, MOST_SCOPES = 100 };

typedef struct {
    rft_arena *arena, *scratch; /* the latter is for one op */
    const rft_op_index *index;
    rft_page_pool *texts, *frames;
    rft_buffer ops;
    bool *is_written;
    size_t budget;
    bool is_full;
} writer;

static long number_of(writer *w, const char *text) {
    return rft_page_text_number(w->texts, text);
}

/* Each line is its text, its source, and its row of `ops`. */
static void put_hlo(writer *w, const rft_indexed_op *op) {
    const rft_instruction *own = rft_recorded_instruction(rft_op_of(op));
    rft_hlo_lines lines =
        own ? rft_hlo_lines_of(w->scratch, own, MOST_HLO_LINES) : (rft_hlo_lines){0};
    RFT_EACH (line, lines) {
        const rft_instruction *at = line->instruction;
        long source = at ? number_of(w, rft_position_text(w->scratch, at->source)) : -1;
        rft_put_format(
            &w->ops, "%s[%ld,%ld,%ld]", line == lines.items ? "" : ",", number_of(w, line->text),
            source, at && at != own ? rft_page_index(rft_row_of_instruction(op->trace, at)) : -1);
    }
}

static void put_neighbours(writer *w, size_t row) {
    rft_neighbours all = rft_neighbours_of(w->scratch, w->index, row, MOST_NEIGHBOURS);
    RFT_EACH (other, all) {
        rft_put_format(&w->ops, "%s[%d", other == all.items ? "" : ",",
                       rft_equals(other->role, "user"));
        const char *texts[] = {other->name, other->shape, other->what};
        for (size_t i = 0; i < RFT_COUNT(texts); i++)
            rft_put_format(&w->ops, ",%ld", number_of(w, texts[i]));
        rft_put_format(&w->ops, ",%ld]", rft_page_index(other->row));
    }
}

/* The last of them stands for all the rest. */
static void put_shares(writer *w, const rft_op_shares *shares, size_t most) {
    for (size_t i = 0; i < shares->count && i <= most; i++) {
        rft_op_share share = shares->items[i];
        for (size_t rest = i + 1; i == most && rest < shares->count; rest++) {
            share.name = "(others)";
            share.count += shares->items[rest].count;
            share.time_ps += shares->items[rest].time_ps;
        }
        rft_put_format(&w->ops, "%s[%ld,%zu,%.6g]", i ? "," : "", number_of(w, share.name),
                       share.count, share.time_ps / RFT_PS_PER_S);
    }
}

/* Stacks share their outer frames, so each frame names the one around it. Returns the innermost. */
static long add_stack(writer *w, size_t row) {
    rft_stack stack = rft_call_stack_of(w->scratch, w->index, row);
    long outer = -1;
    for (size_t i = stack.count; i-- > 0;) {
        long function = number_of(w, stack.items[i].function);
        const char *frame =
            rft_format(w->scratch, "[%ld,%ld,%d,%ld]", function,
                       number_of(w, stack.items[i].source), stack.items[i].is_users, outer);
        outer = rft_page_json_number(w->frames, frame);
    }
    return outer;
}

static void put_op(writer *w, size_t row) {
    const rft_indexed_op *op = &w->index->rows[row];
    rft_put_format(&w->ops, "%s\"%zu\":[[", w->ops.length ? ",\n" : "", row);
    put_hlo(w, op);
    rft_put(&w->ops, "],[");
    put_neighbours(w, row);
    rft_put(&w->ops, "],[");
    put_shares(w, &op->kernels, MOST_KERNELS);
    rft_put(&w->ops, "],[");
    if (op->scopes.count > 1)
        put_shares(w, &op->scopes, MOST_SCOPES);
    rft_put_format(&w->ops, "],%ld]", add_stack(w, row));
}

/* The op that passes the budget is taken back, and is the last: later ones might use its texts. */
static void add_op(writer *w, size_t row) {
    if (w->is_full || w->is_written[row] || !w->index->rows[row].trace)
        return;
    rft_buffer *parts[] = {&w->ops, &w->frames->json, &w->texts->json};
    size_t lengths[RFT_COUNT(parts)], total = 0;
    for (size_t i = 0; i < RFT_COUNT(parts); i++)
        lengths[i] = parts[i]->length;
    w->scratch = rft_arena_new(w->arena);
    put_op(w, row);
    rft_arena_free(w->scratch);
    rft_spill_trim(); /* each op's event and calls lie anywhere */
    for (size_t i = 0; i < RFT_COUNT(parts); i++)
        total += parts[i]->length;
    w->is_written[row] = true;
    w->is_full = total > w->budget;
    for (size_t i = 0; w->is_full && i < RFT_COUNT(parts); i++)
        parts[i]->length = lengths[i];
}

static void put_member(rft_buffer *out, const char *before, const rft_buffer *json) {
    rft_put(out, before);
    rft_put_slice(out, rft_buffer_slice(json));
}

void rft_page_put_op_details(rft_buffer *out, const rft_report *report, const rft_op_index *index,
                             size_t budget) {
    rft_arena *arena = rft_arena_new(out->arena);
    size_t count = rft_table_row_count(index->ops);
    writer w = {.arena = arena,
                .index = index,
                .texts = rft_page_pool_after(arena, NULL),
                .frames = rft_page_pool_after(arena, NULL),
                .ops = {.arena = arena},
                .is_written = RFT_NEW(arena, bool, count),
                .budget = budget};
    const rft_table *asked = rft_report_table(report, "op_matches");
    const size_t *firsts = rft_find_alike(arena, index->ops);
    if (rft_table_row_count(asked))
        add_op(&w, (size_t)rft_table_integer(asked, 0, "ops_row"));
    /* The layers of a model repeat each other, so one of each sort comes before any second. */
    for (size_t row = 0; row < count; row++)
        if (firsts[row] == row)
            add_op(&w, row);
    for (size_t row = 0; row < count; row++)
        add_op(&w, row);
    put_member(out, "{\"ops\":{", &w.ops);
    put_member(out, "},\n\"frames\":[", &w.frames->json);
    put_member(out, "],\n\"texts\":[", &w.texts->json);
    rft_put_format(out, "],\"isWhole\":%d}", !w.is_full);
    rft_arena_free(arena);
}
