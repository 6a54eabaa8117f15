#include "link/xla/executions.h"
#include "link/xla/xla.h"

/* A kernel may be named for an instruction inside its fusion, whose cost holds it already. */
static void move_to_fusions(rft_arena *arena, rft_trace *trace) {
    size_t count = trace->ops.count;
    uint32_t *targets = RFT_NEW(arena, uint32_t, count);
    bool has_moved = false;
    for (uint32_t i = 0; i < count; i++) {
        const rft_op *op = &trace->ops.items[i];
        const rft_instruction *outer = op->instruction;
        while (outer && outer->parent->caller && outer->parent->caller->opcode == RFT_OP_FUSION)
            outer = outer->parent->caller;
        targets[i] = outer == op->instruction
                         ? i
                         : rft_trace_op(trace, op->program, rft_slice_of(outer->name));
        has_moved |= targets[i] != i;
    }
    for (size_t i = 0; has_moved && i < trace->events.count; i++)
        if (trace->events.items[i].op != RFT_NONE)
            trace->events.items[i].op = targets[trace->events.items[i].op];
}

static rft_copy_direction direction_of(const rft_instruction *instruction) {
    const rft_instruction *work = rft_async_work(instruction);
    if (work->opcode == RFT_OP_HOST_TRANSFER)
        return rft_is_one_of(rft_slice_of(work->opcode_name), "recv|infeed") ? RFT_TO_DEVICE
                                                                             : RFT_TO_HOST;
    if (rft_shape_is_partly_on_host(rft_operand_shape(work, 0)) &&
        work->opcode != RFT_OP_UPDATE_SLICE)
        return RFT_TO_DEVICE;
    return rft_shape_is_partly_on_host(&work->shape) ? RFT_TO_HOST : RFT_NO_DIRECTION;
}

static void find_instructions(rft_trace *trace) {
    RFT_EACH (op, trace->ops) {
        const rft_module *module =
            op->program == RFT_NONE ? NULL : trace->programs.items[op->program].module;
        if (!module || op->instruction)
            continue;
        op->instruction = rft_module_find(module, rft_slice_of(op->name));
        if (!op->instruction)
            continue;
        rft_origin origin = rft_origin_of(trace->arena, op->instruction);
        if (origin.source.file || !op->origin.source.file)
            op->origin = origin;
        op->opcode = op->instruction->opcode_name;
        op->category = rft_category_of(op->instruction);
        if (op->category == RFT_COPY)
            op->direction = direction_of(op->instruction);
    }
}

/* An op with no instruction is what its weightiest kernel is. */
static void categorise_by_kernels(rft_trace *trace) {
    size_t joined = 0;
    RFT_EACH (op, trace->ops)
        joined += op->instruction != NULL;
    if (joined == trace->ops.count)
        return;
    RFT_EACH_OF_MANY (event, trace->events) {
        rft_op *op = event->op == RFT_NONE ? NULL : &trace->ops.items[event->op];
        if (!op || op->instruction)
            continue;
        rft_category category = trace->kernel_categories.items[event->kernel];
        if (category > op->category)
            op->category = category;
        rft_slice rest = rft_slice_of(op->name), stem = rest;
        rft_split(&rest, '.', &stem);
        if (op->program != RFT_NONE && rft_opcode_is_container(rft_opcode_named(stem)))
            op->category = RFT_CONTROL_FLOW;
    }
}

/* A transpose is work for the cores; a plain or asynchronous copy only moves bytes. */
static bool is_plain_copy(const rft_op *op) {
    if (op->category != RFT_COPY)
        return false;
    return rft_starts_with(op->opcode, "copy") ||
           (op->instruction &&
            (rft_is_async(op->instruction) || op->instruction->opcode == RFT_OP_HOST_TRANSFER));
}

/* The instruction whose callees an op runs, if any: a done stands for its start. */
static const rft_instruction *caller_behind(const rft_op *op) {
    if (op->category == RFT_CONTROL_FLOW)
        return op->instruction;
    const rft_instruction *work = op->instruction ? rft_async_work(op->instruction) : NULL;
    return work && work->parent != op->instruction->parent ? work->parent->caller : NULL;
}

/* Whether each op only wraps others, which have events of their own: a loop, a call, or the start
 * and the done of work on a SparseCore. A small loop may be one kernel, and is then no wrapper. A
 * conditional always is: with no events inside it, it took a branch that has no work. */
static bool *find_containers(rft_arena *arena, const rft_trace *trace) {
    bool *contains = RFT_NEW(arena, bool, trace->ops.count);
    rft_map entered = {0};
    RFT_EACH (op, trace->ops)
        for (const rft_instruction *at = op->instruction; at; at = at->parent->caller)
            *rft_map_slot(arena, &entered, rft_key_pair(op->program, at->parent->index)) = 0;
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        const rft_instruction *caller = caller_behind(op);
        if (!caller) {
            contains[i] = op->category == RFT_CONTROL_FLOW;
            continue;
        }
        contains[i] = caller->opcode == RFT_OP_CONDITIONAL;
        RFT_EACH (callee, caller->callees)
            contains[i] |=
                rft_map_get(&entered, rft_key_pair(op->program, (*callee)->index)) != RFT_NONE;
    }
    return contains;
}

static rft_activity activity_of(const rft_op *op, bool contains) {
    if (contains)
        return RFT_CONTAINING;
    if (op->category == RFT_COMMUNICATION)
        return RFT_COMMUNICATING;
    return is_plain_copy(op) ? RFT_COPYING : RFT_COMPUTING;
}

/* Whether any event is of a kind that needs a further pass over them all. */
typedef struct {
    bool has_containers, has_unclaimed, has_runless;
} survey;

typedef struct {
    const rft_trace *trace;
    uint8_t *activities; /* for each op */
    uint32_t first_site;
    survey found;
} describer;

/* An op has one call site. Executions are marked on the way, which saves a pass over memory. */
static void describe_strand(rft_strand *strand, void *context) {
    const describer *d = context;
    survey found = {0};
    rft_marker *marker = rft_marker_new(d->trace, strand);
    RFT_EACH_TO_CHANGE (event, strand->events) {
        rft_mark_event(marker, event);
        found.has_unclaimed |= event->op == RFT_NONE;
        if (event->op == RFT_NONE)
            continue;
        found.has_runless |= event->run == RFT_NONE;
        event->site = d->first_site + event->op;
        rft_activity activity = d->activities[event->op];
        if (activity == RFT_COMPUTING || event->activity != RFT_COMPUTING)
            continue;
        /* On a GPU the event itself says whether it is a copy, and a loop has no event. */
        if (activity == RFT_COMMUNICATING || !rft_is_gpu(rft_event_vendor(d->trace, event)))
            event->activity = activity;
        found.has_containers |= event->activity == RFT_CONTAINING;
    }
    rft_marker_finish(marker);
    strand->result = RFT_KEEP(strand->arena, found);
}

static void join_surveys(rft_strand *strand, void *context) {
    survey *all = &((describer *)context)->found, *own = strand->result;
    all->has_containers |= own->has_containers;
    all->has_unclaimed |= own->has_unclaimed;
    all->has_runless |= own->has_runless;
}

static survey describe_events(rft_arena *arena, rft_trace *trace) {
    const bool *contains = find_containers(arena, trace);
    describer d = {trace, RFT_NEW(arena, uint8_t, trace->ops.count), (uint32_t)trace->sites.count};
    for (size_t i = 0; i < trace->ops.count; i++) {
        d.activities[i] = (uint8_t)activity_of(&trace->ops.items[i], contains[i]);
        RFT_PUSH(trace->arena, trace->sites, trace->ops.items[i].origin);
    }
    rft_each_strand(arena, trace, trace->strands, describe_strand, join_surveys, &d);
    return d.found;
}

bool rft_link_xla(rft_trace *trace, const rft_options *options) {
    rft_arena *scratch = rft_arena_new(trace->arena);
    find_instructions(trace);
    move_to_fusions(scratch, trace);
    find_instructions(trace);
    rft_link_graph_kernels(trace);
    find_instructions(trace);
    categorise_by_kernels(trace);
    survey found = describe_events(scratch, trace);
    if (trace->ends_are_upper_bounds)
        rft_each_strand(scratch, trace, trace->strands, rft_trim_to_users, NULL, trace);
    const rft_device_clues *clues = rft_trace_clues(trace);
    if (clues && clues->vendor == RFT_CPU)
        rft_merge_sort_copies(scratch, trace);
    rft_arena_free(scratch);
    if (found.has_containers)
        rft_each_strand(trace->arena, trace, trace->strands, rft_charge_containers, NULL, trace);
    rft_find_runs(trace, found.has_runless);
    rft_find_dispatches(trace, options);
    rft_find_flights(trace);
    return found.has_unclaimed;
}
