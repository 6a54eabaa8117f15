/* What the readers of Kineto's and JAX's JSON share.
 *
 * Events come in any order, the first may well be one of the bad ones, and a file may hold several
 * processes. So whatever has a time is gathered as the file states it, and recorded at the end. */
#pragma once

#include "model/record.h"
#include "read/chrome/event.h"

/* A `correlation` ties a call to its work on a device, and is RFT_NONE if there is none. */
typedef struct {
    int64_t start_ns, duration_ps;
    uint32_t name, detail, correlation;
} rft_chrome_call;

typedef struct {
    int64_t start_ns, duration_ps;
    uint32_t kernel, track, op, detail, correlation, process;
    rft_activity activity;
    bool is_kernel;
} rft_chrome_work;

typedef struct {
    uint32_t process, correlation, marker_correlation;
    uint32_t device, waiting_track, awaited_track;
} rft_chrome_sync;

typedef struct {
    int64_t time_ns;
    uint32_t process;
    const char *allocator;
    int64_t in_use_bytes, reserved_bytes;
} rft_chrome_memory;

typedef struct {
    const char *name;
    int64_t id;
    uint32_t process;
    uint32_t track; /* in JAX's JSON, where a device's lines are threads; RFT_NONE at first */
    RFT_VECTOR(rft_chrome_call) calls;
} rft_chrome_thread;

/* A "pid", which a GPU has too. */
typedef struct {
    const char *id, *name, *label;
    uint32_t first_position, last_position; /* of its launches or its work */
    size_t launch_count, work_count;
    uint32_t owner; /* the pid whose trace it is part of */
} rft_chrome_process;

typedef struct {
    int64_t id;
    rft_device_clues clues;
} rft_device_properties;

typedef struct {
    rft_trace *trace; /* takes all that has no time: names, devices, tracks, details */
    rft_arena *scratch;
    rft_chrome_event *event;
    uint32_t position; /* of the event, in the file's array */
    size_t bad_events;
    bool is_kineto;
    int64_t base_ns; /* that times are counted from */
    rft_buffer key;

    rft_strings thread_ids, process_ids;
    RFT_VECTOR(rft_chrome_thread) threads;
    RFT_VECTOR(rft_chrome_process) processes;
    uint32_t last_thread;
    RFT_VECTOR(rft_chrome_work) work;
    RFT_VECTOR(rft_chrome_sync) syncs;
    RFT_VECTOR(rft_chrome_memory) memory;
    RFT_VECTOR(rft_device_properties) properties;

    rft_map track_by_stream, program_by_name;
    rft_strings signature_texts, collective_keys;
} rft_chrome_reader;

/* ---- These concern the event that was just parsed ---- */

/* The pointers last until the next call. */
rft_chrome_process *rft_chrome_process_of(rft_chrome_reader *reader);
rft_chrome_thread *rft_chrome_thread_of(rft_chrome_reader *reader);
/* False if they are missing or impossible, which is counted. */
bool rft_chrome_times(rft_chrome_reader *reader, int64_t *start_ns, int64_t *duration_ps);
uint32_t rft_chrome_correlation(const rft_chrome_reader *reader);
void rft_chrome_add_call(rft_chrome_reader *reader, rft_chrome_call call);
rft_chrome_work *rft_chrome_add_work(rft_chrome_reader *reader, uint32_t track, int64_t start_ns,
                                     int64_t duration_ps);
/* An event with no category. */
void rft_read_jax_event(rft_chrome_reader *reader);

/* ---- Once the file is read ---- */

/* Sets each process's owner. Returns how many launched work; with under two, all have owner 0. */
size_t rft_chrome_find_owners(rft_chrome_reader *reader);
/* Who one of several such processes is, by the mark that the merging tool gave its pid. */
void rft_chrome_identify(const rft_chrome_process *process, rft_trace *trace);
/* Adds a trace for each process. */
void rft_chrome_record(rft_chrome_reader *reader, rft_arena *parent, size_t threads,
                       rft_trace_list *traces);
