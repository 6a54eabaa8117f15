/* What the files that make a part share. */
#pragma once

#include "analysis/replay/part.h"

/* An event of the window. */
typedef struct {
    const rft_event *event;
    rft_span span;
    uint32_t device;
    uint32_t first_task, last_task;
    uint32_t request;   /* RFT_NONE if the trace does not show it */
    uint32_t container; /* the purpose of the loop or call around it, or RFT_NONE */
    bool opens_run;
} rft_node;

/* A call by which the host asks for work: a launch, or the dispatch of a program. */
typedef struct {
    rft_span span;
    uint32_t call;
    uint32_t first_node, last_node; /* the latter ends last */
    uint32_t task;                  /* that ends as the call starts */
    bool is_dispatch, blocks;
} rft_request;

typedef RFT_VECTOR(uint32_t) rft_indices;

typedef struct {
    rft_arena *arena;
    const rft_context *context;
    const rft_trace *trace;
    const rft_replay_wishes *wishes;
    rft_replay_part *part;
    RFT_VECTOR(rft_node) nodes;                /* in order of start */
    RFT_VECTOR(rft_request) requests;          /* likewise */
    rft_event_lists events;                    /* of the part, for each strand */
    uint32_t *node_of_event[RFT_MOST_STRANDS]; /* for each of those */
    rft_indices *by_end;                       /* each device's nodes */
    rft_map purpose_by_key;
    rft_matches *matches; /* for each word of the what-if that names ops */
} rft_builder;

/* Where the event's node is noted; NULL if it is not among the part's. */
uint32_t *rft_node_slot(const rft_builder *b, const rft_event *event);
/* RFT_NONE if the event is no node. */
uint32_t rft_node_of(const rft_builder *b, uint32_t event);
/* The node of a device that ended last by that time; RFT_NONE if none had. */
uint32_t rft_last_ended(const rft_builder *b, uint32_t device, int64_t time_ps);

uint32_t rft_add_task(rft_builder *b, rft_span span, uint32_t purpose, uint32_t device);
rft_replay_link *rft_add_link(rft_builder *b, uint32_t before, uint32_t after);

static inline int64_t rft_task_end_ps(const rft_builder *b, uint32_t task) {
    return b->part->tasks.items[task].span.end_ps;
}

uint32_t rft_purpose_of_event(rft_builder *b, const rft_event *event);
/* `next` is the node that is held up, or RFT_NONE. */
uint32_t rft_purpose_of_wait(rft_builder *b, rft_wait_cause cause, rft_culprit blamed,
                             uint32_t next);
/* A task after `last`, unless the span is empty. Returns the new last. */
uint32_t rft_add_piece(rft_builder *b, uint32_t last, rft_span span, uint32_t purpose);

/* A part of a span in which the host does one thing. */
typedef struct {
    rft_span span;
    const rft_host_segment *segment; /* NULL where the trace shows nothing */
} rft_stretch;

/* Takes one off the front of `rest`, which must not be empty. */
rft_stretch rft_next_stretch(const rft_builder *b, rft_span *rest);
uint32_t rft_purpose_of_stretch(rft_builder *b, rft_stretch stretch, uint32_t next);

/* The stages, in order. The first returns the host's last task, or RFT_NONE. */
uint32_t rft_link_host(rft_builder *b);
void rft_link_devices(rft_builder *b, uint32_t host_end);
