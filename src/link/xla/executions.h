/* Sets `starts_execution`, for the events of one strand. On a GPU one execution of an op may have
 * several; elsewhere each is a whole one. */
#pragma once

#include "model/strands.h"

typedef struct rft_marker rft_marker;

rft_marker *rft_marker_new(const rft_trace *trace, const rft_strand *strand);
/* In their order. An event's mark may still change until the finish. */
void rft_mark_event(rft_marker *marker, rft_event *event);
void rft_marker_finish(rft_marker *marker);
