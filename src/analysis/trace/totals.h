#pragma once

#include "analysis/trace/context.h"

/* Adds a context's events to its ops, kernels, runs and devices, and sums their times. */
void rft_add_up_events(rft_context *context);
