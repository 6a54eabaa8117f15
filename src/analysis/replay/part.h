/* One trace's window as tasks and what each waited for. Run as it stands, it gives every task its
 * recorded start. It points to nothing of the trace, so a job can keep it after freeing that. */
#pragma once

#include "analysis/replay/what_if.h"
#include "analysis/trace/causes.h"
#include "analysis/trace/context.h"

typedef enum {
    RFT_PATH_COMPUTE,
    RFT_PATH_COMMUNICATION,
    RFT_PATH_COPY,
    RFT_PATH_HOST,
    RFT_PATH_LAUNCH,
    RFT_PATH_KIND_COUNT
} rft_path_kind;

/* What some time is spent on. */
typedef struct {
    rft_path_kind kind;
    rft_wait_cause cause;              /* of the host's time and of launches */
    const char *name, *label, *source; /* any may be NULL */
    uint64_t op_key;                   /* as rft_op_key gives it; 0 if it is no op */
    double factor;                     /* that the user asked for */
} rft_purpose;

typedef struct {
    rft_span span;
    uint32_t purpose; /* RFT_NONE for a mere point in time */
    uint32_t device;  /* RFT_NONE for the host */
} rft_replay_task;

typedef struct {
    uint32_t before, after;
    int64_t lag_ps;
    uint32_t purpose; /* of the lag; RFT_NONE if it has none */
    bool is_sync;     /* the host waits for a result, which it need not */
} rft_replay_link;

/* One device's share in one execution of a collective. */
typedef struct {
    uint64_t key;               /* the same on every rank */
    uint32_t arrival, transfer; /* tasks */
    double group_size;
} rft_meeting;

typedef struct {
    rft_arena *arena;
    const char *host;
    RFT_VECTOR(const char *) devices; /* their labels */
    rft_span span;                    /* the window, or in a large trace some steps of it */
    double window_ps;                 /* a report takes off what its summary does */
    bool is_sample;
    RFT_VECTOR(rft_purpose) purposes;
    RFT_VECTOR(rft_replay_task) tasks;
    uint32_t end; /* the task that marks the end of the span */
    RFT_VECTOR(rft_replay_link) links;
    RFT_VECTOR(rft_meeting) meetings;
    uint64_t matched_words; /* a bit for each of the what-if's that names something here */
    double event_ps,
        unscaled_ps; /* the latter of ops that have no roof on one of the two devices */
} rft_replay_part;

typedef struct {
    const rft_what_if *what_if;
    const rft_device *recorded_on; /* if the context's device is another; else NULL */
    size_t most_events;            /* beyond which a sample stands for the window */
} rft_replay_wishes;

/* In an arena of its own under `parent`. NULL if the report leaves out ops or programs. */
rft_replay_part *rft_replay_part_of(rft_arena *parent, const rft_context *context,
                                    const rft_replay_wishes *wishes);
