#include "link/torch/owners.h"

#include "link/stages.h"
#include "link/torch/torch.h"

const rft_detail *rft_launch_detail(const rft_trace *trace, const rft_event *event) {
    if (event->is_inferred)
        return &trace->details.items[event->detail];
    return event->launch == RFT_NONE ? &rft_no_detail
                                     : rft_detail_at(trace, rft_event_launch(trace, event)->detail);
}

uint32_t rft_launching_call(const rft_trace *trace, const rft_event *event) {
    return !event->is_inferred && rft_is_replayed(trace, event)
               ? RFT_NONE
               : rft_launch_detail(trace, event)->operator_call;
}

const rft_batch *rft_event_batch(const rft_trace *trace, const rft_event *event) {
    return event->launch == RFT_NONE
               ? NULL
               : rft_batch_at(trace, rft_event_launch(trace, event)->start_ps);
}

/* PyTorch multiplies f32 in full unless told otherwise, and only the kernel's name shows which. */
static uint8_t facts_of_kernel(const char *name) {
    bool is_tf32 = rft_contains(name, "tf32") || rft_contains(name, "xf32") ||
                   rft_contains(name, "tensorop_s1688") || rft_contains(name, "_S_MX_");
    rft_copy_direction direction = rft_direction_of(name);
    uint8_t facts = RFT_LEADS_TO_WORK | (is_tf32 ? RFT_USES_TF32 : 0);
    if (rft_crosses_link(direction))
        facts |= direction == RFT_TO_DEVICE ? RFT_COPIES_IN : RFT_COPIES_OUT;
    return facts;
}

/* "CatArrayBatchedCopy<float, ...", or a list's "UnaryOpFunctor<float, ...". Since 2023 the first
 * gives only the width, as "OpaqueType<2u>", for which an unsigned integer stands. */
static rft_dtype dtype_in_name(rft_arena *arena, const char *kernel) {
    static const rft_dtype by_bytes[] = {[1] = RFT_U8, [2] = RFT_U16, [4] = RFT_U32, [8] = RFT_U64};
    const char *at = strstr(
        kernel, rft_contains(kernel, "multi_tensor_apply") ? "Functor" : "CatArrayBatchedCopy");
    if (!at || !(at = strchr(at, '<')))
        return RFT_DTYPE_UNKNOWN;
    const char *type = rft_copy_slice(arena, (rft_slice){at + 1, strcspn(at + 1, ",")});
    for (size_t bytes = 1; bytes < RFT_COUNT(by_bytes); bytes *= 2)
        if (rft_ends_with(type, rft_format(arena, "OpaqueType<%zuu>", bytes)))
            return by_bytes[bytes];
    return rft_dtype_of_tensor(type);
}

static void learn_list_dtypes(rft_arena *arena, rft_trace *trace) {
    rft_dtype *of_kernel = RFT_NEW(arena, rft_dtype, trace->kernel_categories.count);
    bool *is_seen = RFT_NEW(arena, bool, trace->signatures.count);
    bool has_any = false;
    for (uint32_t i = 0; i < trace->kernel_categories.count; i++) {
        of_kernel[i] = dtype_in_name(arena, rft_strings_at(&trace->kernel_names, i));
        has_any |= of_kernel[i] != RFT_DTYPE_UNKNOWN;
    }
    if (!has_any)
        return;
    RFT_EACH_OF_MANY (event, trace->events) {
        uint32_t call = of_kernel[event->kernel] ? rft_launching_call(trace, event) : RFT_NONE;
        if (call == RFT_NONE)
            continue;
        uint32_t index = trace->operator_calls.items[call].signature;
        rft_dtype *known = &trace->signatures.items[index].list_dtype;
        *known = is_seen[index] && *known != of_kernel[event->kernel] ? RFT_DTYPE_UNKNOWN
                                                                      : of_kernel[event->kernel];
        is_seen[index] = true;
    }
}

/* As cuBLAS, CUTLASS and the attention libraries spell it; NULL if the name does not tell. */
static const char *type_of_matrices(const char *kernel) {
    static const struct {
        const char *part, *type;
    } spellings[] = {{"e4m3", NULL},
                     {"e5m2", NULL},
                     {"bf16", "c10::BFloat16"},
                     {"bfloat16", "c10::BFloat16"},
                     {"nvjet_t", "c10::BFloat16"},
                     {"f16", "c10::Half"},
                     {"fp16", "c10::Half"},
                     {"half", "c10::Half"},
                     {"hgemm", "c10::Half"},
                     {"nvjet_h", "c10::Half"},
                     {"f32f32", "float"},
                     {"tf32", "float"},
                     {"sgemm", "float"},
                     {"s1688gemm", "float"},
                     {"nvjet_s", "float"},
                     {"dgemm", "double"}};
    for (size_t i = 0; i < RFT_COUNT(spellings); i++)
        if (rft_contains(kernel, spellings[i].part))
            return spellings[i].type;
    return NULL;
}

/* emit_nvtx records sizes and no types. A matrix kernel's name gives those of its operator. */
static void learn_missing_types(rft_arena *arena, rft_trace *trace) {
    rft_map seen = {0};
    RFT_EACH_OF_MANY (event, trace->events) {
        uint32_t call = rft_launching_call(trace, event);
        if (call == RFT_NONE || trace->kernel_categories.items[event->kernel] < RFT_GEMM)
            continue;
        uint32_t index = trace->operator_calls.items[call].signature;
        uint32_t *is_seen = rft_map_slot(arena, &seen, rft_key_pair(index, event->kernel));
        const char *type =
            *is_seen == RFT_NONE ? type_of_matrices(rft_kernel_name(trace, event)) : NULL;
        *is_seen = true;
        if (!type)
            continue;
        rft_decode_arguments(trace, &trace->signatures.items[index]);
        RFT_EACH (argument, trace->signatures.items[index].arguments)
            if (argument->shape.dims.count && !*argument->type) {
                argument->type = type;
                argument->shape.dtype = rft_dtype_of_tensor(type);
            }
    }
}

static void learn_facts(rft_arena *arena, const rft_trace *trace, uint8_t *facts) {
    uint8_t *of_kernel = RFT_NEW(arena, uint8_t, trace->kernel_categories.count);
    RFT_EACH_OF_MANY (event, trace->events) {
        uint32_t call = rft_launch_detail(trace, event)->operator_call;
        if (!of_kernel[event->kernel])
            of_kernel[event->kernel] = facts_of_kernel(rft_kernel_name(trace, event));
        if (call != RFT_NONE)
            facts[call] |= of_kernel[event->kernel];
    }
    for (size_t i = trace->operator_calls.count; i-- > 0;) {
        RFT_REACH(&trace->operator_calls.items[i]);
        uint32_t parent = trace->operator_calls.items[i].parent;
        if (parent != RFT_NONE)
            facts[parent] |= facts[i] & (RFT_LEADS_TO_WORK | RFT_USES_TF32);
    }
}

static void lower_signatures(rft_arena *arena, rft_trace *trace, const uint8_t *facts,
                             rft_torch_module *lowered) {
    uint8_t *of_signature = RFT_NEW(arena, uint8_t, trace->signatures.count);
    RFT_EACH_OF_MANY (call, trace->operator_calls)
        of_signature[call->signature] |= facts[call - trace->operator_calls.items];
    for (size_t i = 0; i < trace->signatures.count; i++) {
        rft_signature *signature = &trace->signatures.items[i];
        if (rft_has_lowering(lowered, signature->name))
            of_signature[i] |= RFT_LEADS_TO_WORK;
        if (!of_signature[i])
            continue;
        rft_decode_arguments(trace, signature);
        rft_learn_convolution(lowered, signature);
    }
    for (size_t i = 0; i < trace->signatures.count; i++)
        if (of_signature[i])
            rft_lower_operator(lowered, &trace->signatures.items[i],
                               of_signature[i] & RFT_USES_TF32 ? RFT_PRECISION_TF32
                                                               : RFT_PRECISION_HIGHEST);
}

/* Returns, for each call of a custom operator, an event that it launched. */
static const rft_event **list_kernels(rft_arena *arena, const rft_trace *trace, rft_owners *found) {
    const rft_event **first = RFT_NEW(arena, const rft_event *, trace->operator_calls.count);
    bool has_any = false;
    for (uint32_t i = 0; i < trace->signatures.count; i++)
        has_any |= rft_is_custom_operator(found->custom, i);
    if (!has_any)
        return first;
    RFT_EACH_OF_MANY (event, trace->events) {
        uint32_t call = rft_launching_call(trace, event);
        if (call == RFT_NONE ||
            !rft_is_custom_operator(found->custom, trace->operator_calls.items[call].signature))
            continue;
        if (!first[call]) {
            first[call] = event;
            found->kernels[call].arena = arena;
        }
        /* A graph's later replays have the same. */
        if (!event->is_inferred || event->launch == first[call]->launch)
            rft_put(&found->kernels[call], rft_kernel_name(trace, event));
    }
    return first;
}

/* What a call that has a cost is, and whether that holds whatever lies inside it. */
typedef struct {
    rft_category category;
    bool has_cost, is_custom, is_certain;
} standing;

static standing standing_of(const rft_trace *trace, const rft_owners *found, uint32_t call,
                            const rft_event *event) {
    const rft_signature *signature =
        &trace->signatures.items[trace->operator_calls.items[call].signature];
    if (signature->instruction)
        return (standing){.category = signature->category, .has_cost = true};
    const rft_custom_work *work =
        rft_custom_work_of(found->custom, call, found->kernels[call].bytes,
                           event ? rft_event_batch(trace, event) : NULL);
    if (!work)
        return (standing){0};
    return (standing){.category = work->category,
                      .has_cost = true,
                      .is_custom = true,
                      .is_certain = work->is_by_its_kernels};
}

static bool is_counted_inside(const standing *own, uint8_t facts) {
    if (own->category < RFT_GEMM || own->is_certain)
        return false;
    /* A server's attention may multiply its latents by matrices, and still attends itself. */
    if (own->is_custom && own->category == RFT_ATTENTION)
        return facts & RFT_HOLDS_ATTENTION;
    return facts & (RFT_HOLDS_GEMM | RFT_HOLDS_ATTENTION);
}

static standing *find_standings(rft_arena *arena, const rft_trace *trace, rft_owners *found) {
    const rft_event **events = list_kernels(arena, trace, found);
    standing *all = RFT_NEW(arena, standing, trace->operator_calls.count);
    RFT_EACH_OF_MANY (event, trace->events) {
        /* An operator that leaves the launching to those inside it is in their batch. */
        for (uint32_t call = trace->batches.count ? rft_launching_call(trace, event) : RFT_NONE;
             call != RFT_NONE; call = trace->operator_calls.items[call].parent)
            events[call] = events[call] ? events[call] : event;
    }
    for (uint32_t i = (uint32_t)trace->operator_calls.count; i-- > 0;) {
        RFT_REACH(&trace->operator_calls.items[i]);
        if (!found->facts[i])
            continue;
        all[i] = standing_of(trace, found, i, events[i]);
        if (is_counted_inside(&all[i], found->facts[i]))
            found->facts[i] |= RFT_IS_COUNTED_INSIDE;
        uint32_t parent = trace->operator_calls.items[i].parent;
        if (parent == RFT_NONE)
            continue;
        found->facts[parent] |= found->facts[i] & (RFT_HOLDS_GEMM | RFT_HOLDS_ATTENTION);
        if (all[i].category >= RFT_GEMM)
            found->facts[parent] |=
                all[i].category == RFT_ATTENTION ? RFT_HOLDS_ATTENTION : RFT_HOLDS_GEMM;
    }
    return all;
}

/* Work is counted at one level: a kernel belongs to the innermost operator, unless that has no cost
 * and is a step of a contraction which has one. */
rft_owners rft_find_owners(rft_arena *arena, rft_trace *trace, rft_torch_module *lowered) {
    size_t count = trace->operator_calls.count;
    rft_owners found = {.facts = RFT_NEW(arena, uint8_t, count),
                        .owner = RFT_NEW(arena, uint32_t, count),
                        .kernels = RFT_NEW(arena, rft_buffer, count)};
    learn_list_dtypes(arena, trace);
    if (trace->is_from_nsight)
        learn_missing_types(arena, trace);
    learn_facts(arena, trace, found.facts);
    lower_signatures(arena, trace, found.facts, lowered);
    found.custom = rft_custom_operators_new(arena, trace);
    const standing *standings = find_standings(arena, trace, &found);
    for (uint32_t i = 0; i < count; i++) {
        RFT_REACH(&trace->operator_calls.items[i]);
        uint32_t parent = trace->operator_calls.items[i].parent;
        uint32_t outer = parent == RFT_NONE ? RFT_NONE : found.owner[parent];
        bool defers = outer != RFT_NONE && !standings[i].has_cost &&
                      standings[outer].category >= RFT_GEMM &&
                      !(found.facts[outer] & RFT_IS_COUNTED_INSIDE);
        found.owner[i] = defers ? outer : i;
    }
    return found;
}
