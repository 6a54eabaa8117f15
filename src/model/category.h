/* The kinds of work that ops and kernels are sorted into. */
#pragma once

#include "model/hlo.h"

/* When a fusion holds several kinds, the latest in this order names it. */
typedef enum {
    RFT_OTHER,
    RFT_FILL,
    RFT_COPY,
    RFT_ELEMENTWISE,
    RFT_RANDOM,
    RFT_GATHER_SCATTER,
    RFT_REDUCTION,
    RFT_NORMALIZATION,
    RFT_SORT,
    RFT_FFT,
    RFT_CUSTOM_CALL,
    RFT_LINEAR_ALGEBRA,
    RFT_GEMM,
    RFT_CONVOLUTION,
    RFT_ATTENTION,
    RFT_COMMUNICATION,
    RFT_CONTROL_FLOW,
    RFT_CATEGORY_COUNT
} rft_category;

const char *rft_category_name(rft_category category);

rft_category rft_category_of(const rft_instruction *instruction);

typedef struct {
    const char *text; /* in lower case */
    rft_category category;
} rft_kernel_pattern;

typedef RFT_VECTOR(rft_kernel_pattern) rft_kernel_patterns;

/* By data/kernel_categories.csv, which is read into `patterns` if they are empty. */
rft_category rft_category_of_kernel(rft_arena *arena, rft_kernel_patterns *patterns,
                                    const char *name);
