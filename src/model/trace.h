/* One recording of one process. A reader records into it (model/record.h), and link/link.h then
 * fills in what is marked as linked.
 *
 * Time is in picoseconds from the trace's origin. Indices are 32 bits, and RFT_NONE means none. */
#pragma once

#include "base/id_index.h"
#include "base/strings.h"
#include "model/batch.h"
#include "model/category.h"
#include "model/device.h"
#include "model/host.h"
#include "model/operator.h"

/* Readers drop events outside these, so that no sum or difference of two times can overflow. */
#define RFT_LATEST_PS (INT64_C(1) << 61)
#define RFT_LONGEST_PS (INT64_C(1) << 59)

static inline int64_t rft_later_ps(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t rft_earlier_ps(int64_t a, int64_t b) {
    return a < b ? a : b;
}

enum { RFT_TRACK_BITS = 24 };

/* What an event counts as on the timeline. */
typedef enum {
    RFT_COMPUTING,
    RFT_COMMUNICATING,
    RFT_COPYING,
    RFT_CONTAINING /* a loop or call around other events */
} rft_activity;

/* A kernel, a copy or a fill on a device. */
typedef struct {
    int64_t start_ps, duration_ps;
    int64_t time_ps; /* charged to it: the duration, less its body's or its waits for a thread */
    uint32_t kernel; /* in `kernel_names` */
    uint32_t detail;
    uint32_t launch; /* the host's call that put it on the device */
    /* A reader gives these two where the file states them. Once linked, every event has an op. */
    uint32_t op, run;
    uint32_t site, step; /* linked */
    unsigned track : RFT_TRACK_BITS;
    unsigned activity : 2; /* an rft_activity */
    bool is_kernel : 1;    /* in a PyTorch trace: recorded as one, and not as a copy or a fill */
    /* Linked. */
    bool starts_execution : 1; /* the first of the events of one execution of its op */
    bool is_inferred : 1;      /* the trace does not name its op, which was worked out */
    bool is_outside : 1;       /* of the window */
} rft_event;

static inline int64_t rft_event_end_ps(const rft_event *event) {
    return event->start_ps + event->duration_ps;
}

/* A stream, a TPU core or a thread, on one device. */
typedef struct {
    uint32_t device;
    int64_t id;
    const char *name;
} rft_track;

typedef struct {
    int64_t ordinal;
    rft_device_clues clues;
} rft_trace_device;

#define RFT_TRIALS "autotuning" /* the name of the program that holds them */

typedef struct {
    const char *name;
    uint64_t id;
    bool has_id;
    const rft_module *module; /* NULL if the trace does not hold its HLO */
    bool is_pieced_together;  /* the module has only the instructions that ran outside graphs */
    bool is_trial;            /* of the compiler's autotuning, and so outside the window */
    bool is_set_apart;        /* linked: the report is on other programs */
} rft_program;

/* Of the steps and the window. */
static inline bool rft_is_left_out(const rft_program *program) {
    return program->is_set_apart || program->is_trial;
}

typedef struct {
    const char *name;
    const char *opcode; /* NULL if unknown */
    uint32_t program;
    const rft_instruction *instruction; /* NULL if unknown */
    rft_category category;
    rft_origin origin; /* what the call sites of all its events share */
    /* The profiler's own figures for one execution, where it recorded them. */
    bool has_recorded_cost;
    double recorded_flops, recorded_bytes;
    /* A PyTorch op has one of these two. Its instruction, if any, is the same work in HLO. */
    const rft_signature *signature;
    const rft_collective_record *collective;
    const rft_stated_cost *stated; /* in place of the instruction's cost; mostly NULL */
    rft_copy_direction direction;
    bool is_stand_in; /* no operator or instruction is known, so it is named after its kernel */
} rft_op;

static inline bool rft_crosses_link(rft_copy_direction direction) {
    return direction != RFT_NO_DIRECTION && direction != RFT_ON_DEVICE;
}

/* One execution of a program on one device. */
typedef struct {
    uint32_t program, device;
    /* Linked. */
    int64_t start_ps, end_ps;
    double time_ps;      /* of its events */
    int64_t dispatch_ps; /* when the host asked for it; `start_ps` if that is unknown */
    uint32_t dispatch;   /* that call */
} rft_program_run;

/* A call that made the host, or a stream, wait for the work on a stream. */
typedef struct {
    uint32_t call;
    uint32_t waiting_track;         /* RFT_NONE if the host waits */
    uint32_t device, awaited_track; /* RFT_NONE for all of the device's */
    uint32_t marker; /* the call that marked how far to wait; RFT_NONE for all that was launched */
} rft_sync;

/* An event that another event, or a call of the host, could not pass. The event before on the same
 * track and the launch are no edges: they follow from the event itself. */
typedef struct {
    uint32_t awaited;
    uint32_t event, call; /* one of the two waited */
} rft_edge;

/* A TPU's collective or copy, from its start to its done. Other ops run in between. A device's are
 * in the order of their starts. */
typedef struct {
    uint32_t start, done; /* events */
} rft_flight;

/* Steps follow each other: a step's gap starts where the step before ends. */
typedef struct {
    const char *name;
    int64_t number;
    int64_t gap_start_ps, start_ps, end_ps;
    const rft_batch *batch; /* of a server; else NULL */
    bool is_cut_off;        /* so it lies outside the window */
} rft_step;

typedef struct {
    int64_t time_ps;
    const char *allocator;
    int64_t in_use_bytes, reserved_bytes;
} rft_memory_event;

/* Who recorded a trace. A text that is not stated is NULL, and a number is -1. */
typedef struct {
    const char *machine;
    int64_t rank, world_size, id;
} rft_process;

typedef RFT_VECTOR(rft_event) rft_events;
typedef RFT_VECTOR(rft_events) rft_event_lists;

typedef RFT_VECTOR(struct rft_trace *) rft_trace_list;

typedef struct rft_trace {
    rft_arena *arena;
    size_t workers; /* how many threads may link and analyse it, if over one */
    rft_process process;
    const char *framework, *framework_version; /* NULL if not stated */
    int64_t origin_ns;          /* time 0 on the profiler's clock, which mostly counts from 1970 */
    int64_t start_ps, end_ps;   /* of the recording; linked if it is not stated */
    double sole_group_size;     /* of collectives, if all have the same; else 0 */
    bool ends_are_upper_bounds; /* an op may have ended before its event does */
    bool is_from_nsight;

    rft_strings kernel_names, texts;
    RFT_VECTOR(rft_category) kernel_categories; /* by name alone, for each of `kernel_names` */
    rft_kernel_patterns kernel_patterns;
    RFT_VECTOR(rft_trace_device) devices;
    RFT_VECTOR(rft_track) tracks;
    RFT_VECTOR(rft_program) programs;
    RFT_VECTOR(rft_op) ops;
    RFT_VECTOR(rft_host_name) host_names;
    RFT_VECTOR(rft_signature) signatures;
    RFT_VECTOR(rft_collective_record) collectives;

    RFT_VECTOR(rft_thread) threads;
    RFT_VECTOR(rft_host_call) calls;
    RFT_VECTOR(rft_detail) details;
    RFT_VECTOR(rft_sync) syncs;
    rft_events events; /* in strands once linked */
    /* These are in order of time once linked. */
    RFT_VECTOR(rft_program_run) runs;
    RFT_VECTOR(rft_memory_event) memory_events;

    const char *foreign_work; /* a category of events that may be an unknown accelerator's */
    rft_trace_list captures;  /* of its graphs, for the linker; they need not outlive that */

    /* Linked. */
    const char *host;             /* the process, for a person; NULL if nothing is stated */
    rft_event_lists strands;      /* of `events`; see model/strands.h */
    RFT_VECTOR(rft_origin) sites; /* the first is unknown */
    RFT_VECTOR(rft_operator_call) operator_calls;
    RFT_VECTOR(rft_host_span) spans;
    RFT_VECTOR(rft_edge) edges;
    RFT_VECTOR(rft_flight) flights;
    RFT_VECTOR(rft_batch) batches;
    RFT_VECTOR(rft_step) steps;
    bool are_steps_inferred, has_captures;
    int64_t window_start_ps, window_end_ps; /* the whole steps, or with none the events */
    int64_t profiler_stall_ps;              /* that its own start caused, before the window */

    rft_map device_by_key, op_by_key, host_name_by_key, detail_by_node;
    rft_id_index call_by_correlation;
} rft_trace;

/* Threads pay only for a large trace, and each one keeps pages of its events resident. */
static inline size_t rft_trace_workers(const rft_trace *trace) {
    enum { FEWEST_EVENTS = 50000, MOST_WORKERS = 8 };
    if (trace->workers < 2 || trace->events.count < FEWEST_EVENTS)
        return 1;
    return trace->workers < MOST_WORKERS ? trace->workers : MOST_WORKERS;
}

/* Its kernels are launched by calls of operators or of CUDA, and not by compiled programs. */
static inline bool rft_is_eager(const rft_trace *trace) {
    return rft_equals(trace->framework, "pytorch") || rft_equals(trace->framework, "cuda");
}

static inline bool rft_is_trial(const rft_trace *trace, const rft_op *op) {
    return op->program != RFT_NONE && trace->programs.items[op->program].is_trial;
}

static inline const char *rft_trace_text(rft_trace *trace, rft_slice text) {
    return rft_intern(trace->arena, &trace->texts, text);
}

/* Finds the op of that name, adding it if there is none. */
uint32_t rft_trace_op(rft_trace *trace, uint32_t program, rft_slice name);

/* The scopes that two paths start with; NULL if there are none. */
const char *rft_common_scope(rft_trace *trace, const char *a, const char *b);

static inline uint32_t rft_event_device(const rft_trace *trace, const rft_event *event) {
    return trace->tracks.items[event->track].device;
}

static inline rft_vendor rft_event_vendor(const rft_trace *trace, const rft_event *event) {
    return trace->devices.items[rft_event_device(trace, event)].clues.vendor;
}

/* A CPU or a TPU is handed a whole program; a GPU, a kernel at a time. */
static inline bool rft_is_gpu(rft_vendor vendor) {
    return vendor != RFT_CPU && vendor != RFT_TPU;
}

static inline const char *rft_kernel_name(const rft_trace *trace, const rft_event *event) {
    return rft_strings_at(&trace->kernel_names, event->kernel);
}

/* NULL if it was not recorded. */
static inline const rft_host_call *rft_event_launch(const rft_trace *trace,
                                                    const rft_event *event) {
    return event->launch == RFT_NONE ? NULL : &trace->calls.items[event->launch];
}

static inline const rft_host_name *rft_call_name(const rft_trace *trace,
                                                 const rft_host_call *call) {
    return &trace->host_names.items[call->name];
}

extern const rft_detail rft_no_detail;

/* Never NULL. */
static inline const rft_detail *rft_detail_at(const rft_trace *trace, uint32_t index) {
    return index == RFT_NONE ? &rft_no_detail : &trace->details.items[index];
}

uint32_t rft_thread_of_call(const rft_trace *trace, uint32_t call);

/* Whether any of the host's calls has it. */
bool rft_names_role(const rft_trace *trace, rft_host_role role);

/* By a CUDA or HIP graph. */
static inline bool rft_is_replayed(const rft_trace *trace, const rft_event *event) {
    return event->launch != RFT_NONE &&
           rft_call_name(trace, rft_event_launch(trace, event))->role == RFT_HOST_REPLAY;
}

/* A small number for each pair of an event's op and device, to key an rft_id_index. */
static inline uint64_t rft_op_on_device(const rft_trace *trace, const rft_event *event) {
    return (uint64_t)event->op * trace->devices.count + rft_event_device(trace, event);
}

/* What is known of the first device that has events; NULL if none has. */
const rft_device_clues *rft_trace_clues(const rft_trace *trace);
