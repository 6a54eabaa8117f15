#include "link/torch/captures.h"

#include "base/sort.h"
#include "link/torch/torch.h"

typedef RFT_VECTOR(const rft_host_call *) call_list;

static bool call_precedes(const void *a, const void *b, const void *context) {
    (void)context;
    return (*(const rft_host_call *const *)a)->start_ps <
           (*(const rft_host_call *const *)b)->start_ps;
}

/* The backward pass launches from a thread of its own, so all threads count. */
static call_list find_calls(rft_arena *arena, const rft_trace *trace) {
    bool *has_run = RFT_NEW(arena, bool, trace->calls.count);
    call_list found = {0};
    RFT_EACH_OF_MANY (event, trace->events)
        if (event->launch != RFT_NONE)
            has_run[event->launch] = true;
    RFT_EACH_OF_MANY (call, trace->calls) {
        const rft_host_name *name = rft_call_name(trace, call);
        if (name->form == RFT_RUNTIME_CALL && !has_run[call - trace->calls.items] &&
            (name->role == RFT_HOST_CAPTURE || rft_makes_graph_node(name->text)))
            RFT_PUSH(arena, found, call);
    }
    RFT_SORT(arena, found, call_precedes);
    return found;
}

static rft_signature *signature_of(const rft_trace *trace, const rft_host_call *launch) {
    uint32_t call = rft_detail_at(trace, launch->detail)->operator_call;
    return call == RFT_NONE ? NULL
                            : &trace->signatures.items[trace->operator_calls.items[call].signature];
}

static rft_graph_node node_of(const rft_trace *trace, const rft_host_call *launch,
                              const uint32_t *announced, const rft_torch_module *lowered) {
    const rft_signature *signature = signature_of(trace, launch);
    uint32_t kernel = rft_detail_at(trace, launch->detail)->kernel;
    rft_graph_node node = {.launch = launch,
                           .is_kernel = rft_contains(rft_call_name(trace, launch)->text, "Launch"),
                           .is_light = signature && rft_has_lowering(lowered, signature->name),
                           .collective =
                               launch->detail == RFT_NONE ? RFT_NONE : announced[launch->detail],
                           .replayed = RFT_NONE};
    if (kernel != RFT_NONE)
        node.kernel = rft_strings_at(&trace->kernel_names, kernel);
    else if (signature && rft_starts_with(signature->name, "triton_") && node.is_kernel)
        node.kernel = signature->name;
    return node;
}

static void describe(rft_arena *arena, rft_graph *graph) {
    rft_map votes = {0};
    uint32_t most = 0;
    RFT_EACH (node, graph->nodes) {
        rft_signature *signature = signature_of(graph->trace, node->launch);
        if (!signature)
            continue;
        graph->shapes = rft_hash_mix(graph->shapes) ^
                        rft_hash_bytes(signature->recorded.at, signature->recorded.length);
        rft_decode_arguments(graph->trace, signature);
        RFT_EACH (argument, signature->arguments) {
            if (argument->shape.dims.count < 2)
                continue;
            /* A new slot holds RFT_NONE, which steps to 0. */
            uint32_t count =
                1 + ++*rft_map_slot(arena, &votes, (uint64_t)*argument->shape.dims.items);
            if (count > most) {
                most = count;
                graph->rows = (double)*argument->shape.dims.items;
            }
            break;
        }
    }
}

void rft_find_graphs(rft_arena *arena, rft_trace *trace, const uint32_t *announced,
                     const rft_torch_module *lowered, rft_graphs *graphs) {
    if (!rft_names_role(trace, RFT_HOST_CAPTURE))
        return;
    call_list calls = find_calls(arena, trace);
    rft_graph open = {0};
    RFT_EACH (call, calls) {
        const rft_host_name *name = rft_call_name(trace, *call);
        if (name->role != RFT_HOST_CAPTURE) {
            if (open.trace)
                RFT_PUSH(arena, open.nodes, node_of(trace, *call, announced, lowered));
            continue;
        }
        bool begins = rft_contains(name->text, "Begin");
        if (!begins && open.nodes.count) {
            describe(arena, &open);
            RFT_PUSH(arena, *graphs, open);
        }
        open = (rft_graph){.trace = begins ? trace : NULL};
    }
}
