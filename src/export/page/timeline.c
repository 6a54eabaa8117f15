#include "export/page/timeline.h"

#include "analysis/replay/critical_path.h"
#include "analysis/trace/op_names.h"
#include "base/spill.h"
#include "export/page/lanes.h"
#include "export/page/text.h"

enum { USUAL_SLICE_BYTES = 15, PS_PER_NS = 1000 };

/* What a slice is, apart from its times. Slices share these. */
typedef struct {
    const char *name;
    const char *sort;  /* which gives its colour */
    const char *place; /* its stream, or the process of a piece of the path */
    const char *source;
    uint32_t row; /* of `ops` */
    bool is_critical;
} identity;

typedef struct {
    rft_arena *arena; /* for one attempt */
    const rft_stretch *stretch;
    const rft_op_index *index;
    rft_map critical_ends; /* of the ops on the path, by member, op and time */
    rft_map row_by_key;
    rft_page_pool *texts, *identities; /* each stretch adds to those of the one before */
    rft_buffer lanes;
} writer;

static uint64_t key_of_end(size_t member, uint64_t op_key, int64_t end_ps) {
    return rft_hash_mix(rft_hash_mix((uint64_t)end_ps) + member) + op_key;
}

static uint32_t row_of(const writer *w, const rft_stretch_member *member, const rft_event *event) {
    return w->index->traces[member->trace].row_of_op[event->op];
}

static const char *sort_of_event(const rft_trace *trace, const rft_event *event) {
    static const char *const sorts[] = {[RFT_COMPUTING] = "compute",
                                        [RFT_COMMUNICATING] = "communication",
                                        [RFT_COPYING] = "copy",
                                        [RFT_CONTAINING] = "other"};
    rft_category category = trace->ops.items[event->op].category;
    bool multiplies =
        category == RFT_GEMM || category == RFT_CONVOLUTION || category == RFT_ATTENTION;
    return event->activity == RFT_COMPUTING && multiplies ? "matmul" : sorts[event->activity];
}

static identity identify_event(const writer *w, const rft_stretch_member *member,
                               const rft_event *event) {
    const rft_trace *trace = member->context->trace;
    const rft_track *track = &trace->tracks.items[event->track];
    uint32_t row = row_of(w, member, event);
    uint64_t end = key_of_end((size_t)(member - w->stretch->members.items),
                              row == RFT_NONE ? 0 : rft_op_key_of_row(w->index->ops, row),
                              rft_event_end_ps(event));
    return (identity){.name = rft_kernel_name(trace, event),
                      .sort = sort_of_event(trace, event),
                      .place = track->name && *track->name
                                   ? track->name
                                   : rft_format(w->arena, "stream %lld", (long long)track->id),
                      .row = row,
                      .is_critical = rft_map_get(&w->critical_ends, end) != RFT_NONE};
}

static const char *sort_of_call(const rft_host_name *name) {
    switch (name->role) {
    case RFT_HOST_SYNC:
        return "sync";
    case RFT_HOST_COMPILE:
    case RFT_HOST_TRANSFER:
    case RFT_HOST_CALLBACK:
    case RFT_HOST_INPUT:
    case RFT_HOST_ALLOCATOR:
        return "host";
    case RFT_HOST_DISPATCH:
    case RFT_HOST_EXECUTION:
        return "launch";
    default:
        return name->form == RFT_RUNTIME_CALL ? "launch" : "other";
    }
}

static identity identify_call(const writer *w, const rft_trace *trace, const rft_host_call *call) {
    const rft_host_name *name = rft_call_name(trace, call);
    const char *text = name->text + (name->form == RFT_FRAME && *name->text == '$');
    const char *address = rft_starts_with(text, "<built-in") ? strstr(text, " at 0x") : NULL;
    return (identity){.name = address ? rft_format(w->arena, "%.*s>", (int)(address - text), text)
                                      : text,
                      .sort = sort_of_call(name),
                      .row = RFT_NONE};
}

static identity identify_piece(const writer *w, const rft_path_piece *piece) {
    const rft_purpose *purpose = piece->purpose;
    bool is_launch_of_op = purpose && !purpose->op_key && purpose->label;
    return (identity){
        .name = is_launch_of_op ? rft_format(w->arena, "launch of %s", purpose->label)
                                : rft_path_name(purpose),
        .sort = rft_path_kind_name(purpose),
        .place = w->stretch->members.count > 1 ? w->stretch->members.items[piece->part].host : NULL,
        .source = purpose ? purpose->source : NULL,
        .row = purpose ? rft_map_get(&w->row_by_key, purpose->op_key) : RFT_NONE};
}

static identity identify(const writer *w, const rft_lane *lane, uint32_t item) {
    const rft_context *context = lane->member->context;
    const rft_trace *trace = context->trace;
    switch (lane->kind) {
    case RFT_LANE_FLIGHTS: {
        identity done =
            identify_event(w, lane->member, &trace->events.items[trace->flights.items[item].done]);
        done.is_critical = false;
        return done;
    }
    case RFT_LANE_HOST:
        return identify_call(w, trace, &trace->calls.items[item]);
    case RFT_LANE_PATH:
        return identify_piece(w, &w->stretch->path.items[item]);
    case RFT_LANE_STEPS:
        return (identity){
            .name = rft_format(
                w->arena, "%s %lld",
                trace->steps.items[item].batch ? rft_batch_phase(trace->steps.items[item].batch)
                                               : "step",
                (long long)rft_job_step_number(trace, item, lane->member->earlier_steps)),
            .sort = "other",
            .row = RFT_NONE};
    default:
        return identify_event(w, lane->member, &context->events.items[item]);
    }
}

static long number_of(writer *w, identity own) {
    const char *texts[] = {own.name, own.sort, own.place, own.source};
    rft_buffer json = {.arena = w->arena};
    for (size_t i = 0; i < RFT_COUNT(texts); i++)
        rft_put_format(&json, "%s%ld", i ? "," : "[", rft_page_text_number(w->texts, texts[i]));
    rft_put_format(&json, ",%ld,%d]", rft_page_index(own.row), own.is_critical);
    return rft_page_json_number(w->identities, json.bytes);
}

static long long in_ns(int64_t time_ps) {
    return (time_ps + (time_ps < 0 ? -PS_PER_NS : PS_PER_NS) / 2) / PS_PER_NS;
}

/* Nanoseconds since the slice before ended, its length, and its identity. A slice of several has
 * the complement of the identity of its longest, then their number and their time. */
static void put_row(writer *w, const rft_lane *lane, const rft_lane_row *row) {
    enum { SLICES_PER_TRIM = 8 }; /* in a long trace, each one's event lies in another page */
    long long now_ns = 0;
    RFT_EACH (slice, row->slices) {
        if ((slice - row->slices.items) % SLICES_PER_TRIM == 0)
            rft_spill_trim();
        long long start_ns = in_ns(slice->span.start_ps), end_ns = in_ns(slice->span.end_ps);
        long number = number_of(w, identify(w, lane, slice->longest));
        rft_put_format(&w->lanes, "%s%lld,%lld,", slice == row->slices.items ? "" : ",",
                       start_ns - now_ns, end_ns - start_ns);
        if (slice->count == 1)
            rft_put_format(&w->lanes, "%ld", number);
        else
            rft_put_format(&w->lanes, "%ld,%u,%lld", -1 - number, slice->count,
                           in_ns(slice->busy_ps));
        now_ns = end_ns;
    }
}

static const char *owner_of(const writer *w, const rft_lane *lane) {
    rft_context context = *lane->member->context;
    context.arena = w->arena;
    if (lane->kind <= RFT_LANE_FLIGHTS)
        return rft_device_label(&context, lane->owner);
    if (lane->kind != RFT_LANE_HOST)
        return NULL;
    const rft_thread *thread = &context.trace->threads.items[lane->owner];
    return thread->name && *thread->name
               ? thread->name
               : rft_format(w->arena, "thread %lld", (long long)thread->id);
}

static void put_lane(writer *w, const rft_lane *lane, size_t most) {
    static const char *const kinds[] = {
        [RFT_LANE_COMPUTE] = "compute",    [RFT_LANE_COMMUNICATION] = "communication",
        [RFT_LANE_COPIES] = "copies",      [RFT_LANE_LOOPS] = "loops",
        [RFT_LANE_FLIGHTS] = "in flight",  [RFT_LANE_HOST] = "host",
        [RFT_LANE_PATH] = "critical path", [RFT_LANE_STEPS] = "steps"};
    rft_lane_layout layout = rft_lay_out_lane(w->arena, w->stretch, lane, most);
    bool is_of_a_process = w->stretch->members.count > 1 && lane->kind <= RFT_LANE_HOST;
    long process = rft_page_text_number(w->texts, is_of_a_process ? lane->member->host : NULL);
    rft_put_format(&w->lanes,
                   "%s{\"kind\":\"%s\",\"process\":%ld,\"owner\":%ld,\"grain\":%lld,\"rows\":[",
                   w->lanes.length ? ",\n" : "", kinds[lane->kind], process,
                   rft_page_text_number(w->texts, owner_of(w, lane)), in_ns(layout.grain_ps));
    RFT_EACH (row, layout.rows) {
        rft_put(&w->lanes, row == layout.rows.items ? "[" : ",\n[");
        put_row(w, lane, row);
        rft_put_char(&w->lanes, ']');
    }
    rft_put(&w->lanes, "]}");
}

/* The slices that a lane of weight 1 may have. Small lanes are whole, and leave their rest. */
static double share_of_lane(const rft_lanes *lanes, double slices) {
    for (double share = 0;;) {
        double left = slices, weights = 0;
        RFT_EACH (lane, lanes->all) {
            if ((double)lane->items.count <= share * lane->weight)
                left -= (double)lane->items.count;
            else
                weights += lane->weight;
        }
        if (weights == 0 || left / weights <= share)
            return share;
        share = left / weights;
    }
}

static void put_stretch(rft_buffer *out, const writer *w, const rft_lanes *lanes) {
    const rft_stretch *stretch = w->stretch;
    rft_put(out, "{\"title\":");
    rft_page_put_text(out, stretch->title);
    if (stretch->is_step)
        rft_put_format(out, ",\"step\":%lld", (long long)stretch->step_number);
    rft_put_format(out,
                   ",\"length\":%lld,\"isPathPartial\":%d,\"leftOut\":{\"process\":%zu,\"device\":%"
                   "zu,\"thread\":%zu},\n\"lanes\":[%s],\n\"identities\":[%s],\n\"texts\":[%s]}",
                   in_ns(stretch->length_ps), stretch->is_path_partial, lanes->processes_left_out,
                   lanes->devices_left_out, lanes->threads_left_out, rft_buffer_text(&w->lanes),
                   rft_buffer_text(&w->identities->json), rft_buffer_text(&w->texts->json));
}

/* Names take a share that shows only once they are written, so it may take several attempts.
 * False if not even the barest lanes fit. The pools that it leaves in `shared` lie in `lasting`. */
static bool fit_stretch(rft_buffer *out, rft_arena *arena, rft_arena *lasting, writer *shared,
                        size_t budget) {
    rft_lanes lanes = rft_lanes_of(arena, shared->stretch);
    size_t items = 0;
    RFT_EACH (lane, lanes.all)
        items += lane->items.count;
    for (size_t slices = items < budget / USUAL_SLICE_BYTES ? items : budget / USUAL_SLICE_BYTES;
         slices;) {
        writer w = *shared;
        rft_arena *pools = rft_arena_new(lasting);
        w.arena = w.lanes.arena = rft_arena_new(arena);
        w.texts = rft_page_pool_after(pools, shared->texts);
        w.identities = rft_page_pool_after(pools, shared->identities);
        double share = share_of_lane(&lanes, (double)slices);
        RFT_EACH (lane, lanes.all)
            put_lane(&w, lane, (size_t)(share * lane->weight) + 1);
        size_t bytes = w.lanes.length + w.identities->json.length + w.texts->json.length;
        if (bytes <= budget) {
            put_stretch(out, &w, &lanes);
            shared->texts = w.texts;
            shared->identities = w.identities;
            return true;
        }
        rft_arena_free(w.arena);
        rft_arena_free(pools);
        slices = (size_t)(0.9 * (double)slices * (double)budget / (double)bytes);
    }
    return false;
}

static bool add_stretch(rft_buffer *out, rft_arena *lasting, writer *shared, rft_stretch *stretch,
                        size_t budget) {
    rft_arena *arena = rft_arena_new(lasting);
    rft_replay_stretch(arena, stretch);
    shared->stretch = stretch;
    shared->critical_ends = (rft_map){0};
    RFT_EACH (piece, stretch->path)
        if (piece->purpose && piece->purpose->op_key)
            *rft_map_slot(arena, &shared->critical_ends,
                          key_of_end(piece->part, piece->purpose->op_key, piece->span.end_ps)) = 0;
    bool fits = fit_stretch(out, arena, lasting, shared, budget);
    rft_arena_free(arena);
    return fits;
}

/* The first pays for the names. The whole trace is there to find one's way. */
static double claim_on_room(const rft_stretches *all, const rft_stretch *stretch) {
    if (stretch == all->items)
        return 7;
    return stretch->is_step ? 3 : 1;
}

void rft_page_put_timeline(rft_buffer *out, const rft_report *report, const rft_op_index *index,
                           size_t budget) {
    rft_arena *arena = rft_arena_new(out->arena);
    rft_stretches stretches = rft_choose_stretches(arena, report);
    writer shared = {.index = index};
    for (size_t row = rft_table_row_count(index->ops); row-- > 0;)
        *rft_map_slot(arena, &shared.row_by_key, rft_op_key_of_row(index->ops, row)) =
            (uint32_t)row;
    double weights = 0;
    RFT_EACH (stretch, stretches)
        weights += claim_on_room(&stretches, stretch);
    size_t start = out->length;
    rft_put_char(out, '[');
    RFT_EACH (stretch, stretches) {
        double weight = claim_on_room(&stretches, stretch);
        size_t before = out->length, left = budget > before - start ? budget - (before - start) : 0;
        rft_put(out, before > start + 1 ? ",\n" : "");
        if (!add_stretch(out, arena, &shared, stretch, (size_t)((double)left * weight / weights)))
            out->length = before;
        weights -= weight;
    }
    rft_put_char(out, ']');
    rft_arena_free(arena);
}
