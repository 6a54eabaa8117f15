/* Ties launches to operators, and both to the user's program, by what lies inside what on each
 * thread. "External id" would be simpler, but in some files it names an unrelated operator. */
#include <math.h>

#include "base/fresh_pages.h"
#include "base/sort.h"
#include "link/torch/torch.h"

enum { LONGEST_SCOPE = 1000, TOLERANCE_PS = 1000 * 1000 };

typedef struct {
    int64_t end_ps;
    uint32_t index;
} open_span;

typedef RFT_VECTOR(open_span) span_stack;

typedef struct {
    rft_trace *trace;
    rft_arena *arena;
    /* Frames and operators are timed by different clocks, so each sort nests by itself. */
    span_stack open_operators, open_sites;
    RFT_VECTOR(uint32_t) collective_of_site;
    rft_map inner_site, phased_site, forward_by_sequence, collective_by_signature;
    uint32_t *backward_node; /* for each operator's call: the nearest around it, or itself */
    bool *has_gradient;      /* for each of them */
    bool *is_backward;       /* for each signature */
    bool has_backward;
} linker;

/* Clocks are coarse, so what outlasts a span and shares under a microsecond with it comes after. */
static uint32_t innermost(span_stack *stack, int64_t start_ps, int64_t duration_ps,
                          uint32_t otherwise) {
    while (stack->count && start_ps + duration_ps > RFT_LAST(*stack).end_ps &&
           start_ps + TOLERANCE_PS > RFT_LAST(*stack).end_ps)
        stack->count--;
    return stack->count ? RFT_LAST(*stack).index : otherwise;
}

static uint32_t add_site(linker *l, rft_origin site, uint32_t collective) {
    RFT_PUSH(l->trace->arena, l->trace->sites, site);
    RFT_PUSH(l->arena, l->collective_of_site, collective);
    return (uint32_t)l->trace->sites.count - 1;
}

static uint32_t site_inside(linker *l, uint32_t outer, uint32_t name) {
    uint32_t *inner = rft_map_slot(l->arena, &l->inner_site, rft_key_pair(outer, name));
    if (*inner != RFT_NONE)
        return *inner;
    const rft_origin *adds = &l->trace->host_names.items[name].adds;
    rft_origin site = l->trace->sites.items[outer];
    /* A batch may be annotated twice, and is the outermost scope. */
    if (adds->scope && (!site.scope || l->trace->host_names.items[name].role == RFT_HOST_BATCH))
        site.scope = adds->scope;
    else if (adds->scope && strlen(site.scope) + strlen(adds->scope) < LONGEST_SCOPE)
        site.scope = rft_trace_text(
            l->trace, rft_slice_of(rft_format(l->arena, "%s/%s", site.scope, adds->scope)));
    if (adds->source.file)
        site.source = adds->source;
    if (adds->phase)
        site.phase = adds->phase;
    return *inner = add_site(l, site, l->collective_of_site.items[outer]);
}

/* The one argument of an annotation such as "nccl:all_reduce" is the input. */
static uint32_t collective_of_annotation(linker *l, uint32_t index) {
    rft_trace *trace = l->trace;
    uint32_t *known = rft_map_slot(l->arena, &l->collective_by_signature, index);
    if (*known != RFT_NONE)
        return *known;
    rft_signature signature = trace->signatures.items[index];
    rft_decode_arguments(trace, &signature);
    const rft_argument *input = rft_argument_at(&signature, 0);
    bool is_known = signature.arguments.count == 1 && rft_is_tensor(input);
    RFT_PUSH(
        trace->arena, trace->collectives,
        (rft_collective_record){.name = signature.name + strlen("nccl:"),
                                .dtype = input->shape.dtype,
                                .in_elements = is_known ? rft_shape_elements(&input->shape) : NAN,
                                .out_elements = NAN,
                                .group_size = NAN});
    return *known = (uint32_t)trace->collectives.count - 1;
}

/* Frames, annotations and the stacks of old operators give what lies inside them its site. */
static void open_site(linker *l, const rft_host_call *call) {
    const rft_trace *trace = l->trace;
    const rft_detail *detail = rft_detail_at(trace, call->detail);
    uint32_t name = detail->stack == RFT_NONE ? call->name : detail->stack;
    const rft_origin *adds = &trace->host_names.items[name].adds;
    bool announces =
        rft_call_name(trace, call)->form == RFT_ANNOTATION && detail->signature != RFT_NONE;
    if (!announces && !adds->scope && !adds->source.file && !adds->phase)
        return;
    uint32_t outer = innermost(&l->open_sites, call->start_ps, call->duration_ps, 0);
    uint32_t site = announces ? add_site(l, trace->sites.items[outer],
                                         collective_of_annotation(l, detail->signature))
                              : site_inside(l, outer, name);
    RFT_PUSH(l->arena, l->open_sites, (open_span){.end_ps = rft_call_end_ps(call), .index = site});
}

static void open_operator(linker *l, const rft_host_call *call, rft_detail *detail) {
    rft_operator_call *own = &l->trace->operator_calls.items[detail->operator_call];
    own->parent = innermost(&l->open_operators, call->start_ps, call->duration_ps, RFT_NONE);
    own->site = detail->site;
    RFT_PUSH(l->arena, l->open_operators,
             (open_span){.end_ps = rft_call_end_ps(call), .index = detail->operator_call});
}

static void place_call(linker *l, const rft_host_call *call, rft_call_form form) {
    if (call->detail == RFT_NONE || rft_call_name(l->trace, call)->form != form)
        return;
    rft_detail *detail = &l->trace->details.items[call->detail];
    detail->site = innermost(&l->open_sites, call->start_ps, 0, 0);
    if (form == RFT_OPERATOR)
        open_operator(l, call, detail);
    else
        detail->operator_call =
            innermost(&l->open_operators, call->start_ps, call->duration_ps, RFT_NONE);
}

/* Of calls that start at once, frames are outermost and calls of the runtime innermost. */
static void nest_thread(linker *l, const rft_thread *thread) {
    const rft_host_call *calls = l->trace->calls.items;
    size_t thread_end = thread->first_call + thread->call_count;
    l->open_operators.count = l->open_sites.count = 0;
    for (size_t first = thread->first_call, end; first < thread_end; first = end) {
        for (end = first; end < thread_end && calls[end].start_ps == calls[first].start_ps; end++) {
            RFT_REACH(&calls[end]);
            if (calls[end].detail != RFT_NONE)
                rft_prepare_to_change(&l->trace->details.items[calls[end].detail],
                                      sizeof(rft_detail));
            open_site(l, &calls[end]);
        }
        for (size_t i = first; i < end; i++)
            place_call(l, &calls[i], RFT_OPERATOR);
        for (size_t i = first; i < end; i++)
            place_call(l, &calls[i], RFT_RUNTIME_CALL);
    }
}

static bool operator_precedes(const void *first, const void *second, const void *context) {
    const rft_operator_call *a = first, *b = second;
    const rft_detail *details = context;
    if (a->start_ps != b->start_ps)
        return a->start_ps < b->start_ps;
    return a->duration_ps != b->duration_ps
               ? a->duration_ps > b->duration_ps
               : details[a->detail].position < details[b->detail].position;
}

static void list_operators(rft_arena *arena, rft_trace *trace) {
    size_t count = 0;
    RFT_EACH_OF_MANY (call, trace->calls)
        count += rft_call_name(trace, call)->form == RFT_OPERATOR;
    RFT_PREPARE(trace->arena, trace->operator_calls, count, trace->workers);
    for (uint32_t thread = 0; thread < trace->threads.count; thread++)
        for (uint32_t i = 0; i < trace->threads.items[thread].call_count; i++) {
            const rft_host_call *call =
                &trace->calls.items[trace->threads.items[thread].first_call + i];
            RFT_REACH(call);
            if (rft_call_name(trace, call)->form == RFT_OPERATOR)
                RFT_PUSH(
                    trace->arena, trace->operator_calls,
                    (rft_operator_call){.start_ps = call->start_ps,
                                        .duration_ps = call->duration_ps,
                                        .signature = trace->details.items[call->detail].signature,
                                        .thread = thread,
                                        .detail = call->detail,
                                        .forward = RFT_NONE});
        }
    rft_sort(arena, trace->operator_calls.items, trace->operator_calls.count,
             sizeof(rft_operator_call), operator_precedes, trace->details.items);
    RFT_EACH_OF_MANY (call, trace->operator_calls)
        trace->details.items[call->detail].operator_call =
            (uint32_t)(call - trace->operator_calls.items);
}

/* "autograd::engine::evaluate_function: AddBackward0"; until 2022, "AddBackward0" alone. */
static bool is_backward_node(const char *name) {
    size_t length = strlen(name) - (*name && rft_is_digit(name[strlen(name) - 1]));
    return rft_starts_with(name, "autograd::engine::evaluate_function") ||
           rft_equals(name, "torch::autograd::AccumulateGrad") ||
           (length >= strlen("Backward") &&
            memcmp(name + length - strlen("Backward"), "Backward", strlen("Backward")) == 0);
}

/* Each operator shows the number that autograd will give out next, so the last to show it took it.
 */
static void link_to_autograd(linker *l, uint32_t index) {
    rft_operator_call *call = &l->trace->operator_calls.items[index];
    uint32_t sequence = l->trace->details.items[call->detail].sequence;
    bool has_parent = call->parent != RFT_NONE;
    l->backward_node[index] = has_parent ? l->backward_node[call->parent] : RFT_NONE;
    l->has_gradient[index] = sequence != RFT_NONE || (has_parent && l->has_gradient[call->parent]);
    if (l->is_backward[call->signature]) {
        l->has_backward = true;
        l->backward_node[index] = index;
        if (sequence != RFT_NONE)
            call->forward = rft_map_get(&l->forward_by_sequence, sequence);
    } else if (sequence != RFT_NONE && l->backward_node[index] == RFT_NONE) {
        *rft_map_slot(l->arena, &l->forward_by_sequence, sequence) = index;
    }
}

static uint32_t in_phase(linker *l, uint32_t index, rft_phase phase) {
    uint32_t *phased = rft_map_slot(l->arena, &l->phased_site, rft_key_pair(index, phase));
    rft_origin site = l->trace->sites.items[index];
    site.phase = phase;
    if (*phased == RFT_NONE)
        *phased = add_site(l, site, RFT_NONE);
    return *phased;
}

/* The backward pass has no frames of the user's, so it takes those of the forward call. */
static uint32_t final_site(linker *l, const rft_detail *launch) {
    const rft_trace *trace = l->trace;
    uint32_t call = launch->operator_call;
    if (call == RFT_NONE || trace->sites.items[launch->site].phase)
        return launch->site;
    if (l->backward_node[call] == RFT_NONE)
        return l->has_backward && l->has_gradient[call] ? in_phase(l, launch->site, RFT_FORWARD)
                                                        : launch->site;
    const rft_operator_call *node = &trace->operator_calls.items[l->backward_node[call]];
    /* A reentrant checkpoint runs the forward pass again, and then nodes of its own. */
    if (rft_ends_with(trace->signatures.items[node->signature].name, "CheckpointFunctionBackward"))
        return in_phase(l, launch->site, RFT_RECOMPUTE);
    return in_phase(l,
                    node->forward == RFT_NONE ? launch->site
                                              : trace->operator_calls.items[node->forward].site,
                    RFT_BACKWARD);
}

static uint32_t announced_collective(const linker *l, const rft_detail *launch) {
    const rft_trace *trace = l->trace;
    uint32_t recorded =
        launch->operator_call == RFT_NONE
            ? RFT_NONE
            : trace->details.items[trace->operator_calls.items[launch->operator_call].detail]
                  .collective;
    return recorded != RFT_NONE ? recorded : l->collective_of_site.items[launch->site];
}

const uint32_t *rft_link_operators(rft_arena *arena, rft_trace *trace) {
    list_operators(arena, trace);
    linker l = {.trace = trace,
                .arena = rft_arena_new(arena),
                .backward_node = RFT_NEW(arena, uint32_t, trace->operator_calls.count),
                .has_gradient = RFT_NEW(arena, bool, trace->operator_calls.count)};
    l.is_backward = RFT_NEW(l.arena, bool, trace->signatures.count);
    for (size_t i = 0; i < trace->signatures.count; i++)
        l.is_backward[i] = is_backward_node(trace->signatures.items[i].name);
    RFT_PUSH(l.arena, l.collective_of_site, RFT_NONE);
    RFT_EACH (thread, trace->threads)
        nest_thread(&l, thread);
    RFT_EACH_OF_MANY (call, trace->operator_calls)
        link_to_autograd(&l, (uint32_t)(call - trace->operator_calls.items));
    uint32_t *announced = RFT_NEW(arena, uint32_t, trace->details.count);
    RFT_EACH_OF_MANY (call, trace->calls) {
        if (call->detail == RFT_NONE || rft_call_name(trace, call)->form != RFT_RUNTIME_CALL)
            continue;
        rft_detail *launch = &trace->details.items[call->detail];
        rft_prepare_to_change(launch, sizeof *launch);
        announced[call->detail] = announced_collective(&l, launch);
        launch->site = final_site(&l, launch);
    }
    rft_arena_free(l.arena);
    return announced;
}
