#include "model/category.h"

#include "base/embedded.h"

static const char *const names[RFT_CATEGORY_COUNT] = {
    "other",     "fill",          "copy",      "elementwise",   "random",      "gather_scatter",
    "reduction", "normalization", "sort",      "fft",           "custom_call", "linear_algebra",
    "gemm",      "convolution",   "attention", "communication", "control_flow"};

const char *rft_category_name(rft_category category) {
    return names[category];
}

static rft_category category_of_call(const rft_attributes *attributes) {
    switch (attributes->call) {
    case RFT_CALL_GEMM:
        return RFT_GEMM;
    case RFT_CALL_CONVOLUTION:
    case RFT_CALL_CONVOLUTION_BACKWARD_INPUT:
    case RFT_CALL_CONVOLUTION_BACKWARD_FILTER:
        return RFT_CONVOLUTION;
    case RFT_CALL_ATTENTION:
        return RFT_ATTENTION;
    case RFT_CALL_ESTIMATED:
        return attributes->estimate.is_attention ? RFT_ATTENTION : RFT_CUSTOM_CALL;
    case RFT_CALL_ROUTINE:
        return RFT_LINEAR_ALGEBRA;
    case RFT_CALL_SORT:
        return RFT_SORT;
    case RFT_CALL_SOFTMAX:
        return RFT_REDUCTION;
    case RFT_CALL_NORMALIZATION:
        return RFT_NORMALIZATION;
    case RFT_CALL_ELEMENTWISE:
        return RFT_ELEMENTWISE;
    case RFT_CALL_RANDOM:
        return RFT_RANDOM;
    case RFT_CALL_REARRANGE:
        return RFT_COPY;
    case RFT_CALL_MARKER:
        return RFT_OTHER;
    default:
        return RFT_CUSTOM_CALL;
    }
}

static rft_category category_within(const rft_instruction *instruction, int fusion_depth) {
    instruction = rft_async_work(instruction);
    rft_category category = RFT_OTHER;
    switch (instruction->opcode) {
    case RFT_OP_ELEMENTWISE:
    case RFT_OP_TRANSCENDENTAL:
    case RFT_OP_MAP:
        /* Arithmetic on an index does not make a slice anything but a copy. */
        return fusion_depth && !instruction->shape.dims.count ? RFT_OTHER : RFT_ELEMENTWISE;
    case RFT_OP_RANDOM:
        return RFT_RANDOM;
    case RFT_OP_DOT:
    case RFT_OP_RAGGED_DOT:
        return RFT_GEMM;
    case RFT_OP_CONVOLUTION:
        /* The TPU writes matmuls as convolutions. */
        return !instruction->attributes->window.count ||
                       rft_contains(instruction->name_stack, "/dot_general")
                   ? RFT_GEMM
                   : RFT_CONVOLUTION;
    case RFT_OP_REDUCE:
    case RFT_OP_REDUCE_WINDOW:
    case RFT_OP_SELECT_AND_SCATTER:
    case RFT_OP_SCAN:
        return RFT_REDUCTION;
    case RFT_OP_BATCH_NORM:
        return RFT_NORMALIZATION;
    case RFT_OP_SORT:
        return RFT_SORT;
    case RFT_OP_FFT:
        return RFT_FFT;
    case RFT_OP_CHOLESKY:
    case RFT_OP_TRIANGULAR_SOLVE:
        return RFT_LINEAR_ALGEBRA;
    case RFT_OP_BROADCAST:
        return RFT_FILL;
    case RFT_OP_COPY:
    case RFT_OP_COPY_START:
    case RFT_OP_REARRANGE:
    case RFT_OP_SLICE:
    case RFT_OP_UPDATE_SLICE:
    case RFT_OP_HOST_TRANSFER:
        return RFT_COPY;
    case RFT_OP_GATHER:
    case RFT_OP_SCATTER:
        return RFT_GATHER_SCATTER;
    case RFT_OP_CUSTOM_CALL:
        return category_of_call(instruction->attributes);
    case RFT_OP_CALL:
    case RFT_OP_WHILE:
    case RFT_OP_CONDITIONAL:
        return RFT_CONTROL_FLOW;
    case RFT_OP_DONE:
    case RFT_OP_GET_TUPLE_ELEMENT:
        return RFT_OTHER;
    case RFT_OP_FUSION:
        if (!instruction->callees.count || fusion_depth > 2)
            return RFT_OTHER;
        RFT_EACH (inner, instruction->callees.items[0]->instructions) {
            rft_category found = category_within(*inner, fusion_depth + 1);
            category = found > category ? found : category;
        }
        return category == RFT_OTHER && !fusion_depth ? RFT_ELEMENTWISE : category;
    default:
        return RFT_OTHER;
    }
}

rft_category rft_category_of(const rft_instruction *instruction) {
    if (rft_collective_in(instruction))
        return RFT_COMMUNICATION;
    rft_category category = category_within(instruction, 0);
    if (category != RFT_OTHER || instruction->opcode != RFT_OP_DONE)
        return category;
    /* Its start lies in an earlier trip of a loop. */
    if (rft_starts_with(instruction->opcode_name, "async"))
        return RFT_OTHER;
    return rft_starts_with(instruction->opcode_name, "copy") ? RFT_COPY : RFT_COMMUNICATION;
}

static rft_category category_named(rft_slice name) {
    for (int category = 0; category < RFT_CATEGORY_COUNT; category++)
        if (rft_slice_is(name, names[category]))
            return (rft_category)category;
    return RFT_OTHER;
}

static void read_patterns(rft_arena *arena, rft_kernel_patterns *patterns) {
    rft_data_file file = rft_data_open("kernel_categories.csv");
    while (rft_data_next_row(&file)) {
        rft_category category = category_named(rft_data_text(&file, "category"));
        rft_slice rest = rft_data_text(&file, "patterns"), text;
        while (rft_split(&rest, '|', &text))
            RFT_PUSH(
                arena, *patterns,
                (rft_kernel_pattern){rft_lowered(arena, rft_copy_slice(arena, text)), category});
    }
}

static bool matches(const char *name, const char *pattern) {
    return *pattern == '^' ? rft_starts_with(name, pattern + 1) : rft_contains(name, pattern);
}

rft_category rft_category_of_kernel(rft_arena *arena, rft_kernel_patterns *patterns,
                                    const char *name) {
    if (!patterns->count)
        read_patterns(arena, patterns);
    rft_arena *scratch = rft_arena_new(arena);
    const char *lowered = rft_lowered(scratch, name);
    size_t i = 0;
    while (i < patterns->count && !matches(lowered, patterns->items[i].text))
        i++;
    rft_arena_free(scratch);
    return i < patterns->count ? patterns->items[i].category : RFT_OTHER;
}
