/* Which of a trace's events a report is on. */
#pragma once

#include "base/options.h"
#include "model/strands.h"

/* A zeroed one selects all. The linker has already set apart the programs that are not wanted. */
typedef struct {
    const rft_options *words; /* holds the "filter" words; NULL if there are none */
    const char *text;         /* "steps 1:3", for a person; NULL if only words narrow it */
    bool has_programs, has_steps;
    int64_t first_step, end_step; /* counted from 0, and the end is left out */
} rft_selection;

/* From the options "filter", "steps" and "program". */
rft_status rft_selection_of(rft_arena *arena, const rft_options *options, rft_selection *selection,
                            rft_error *error);

/* The ops and the call sites that hold any of some words. */
typedef struct {
    bool *ops, *sites;
} rft_matches;

rft_matches rft_match_words(rft_arena *arena, const rft_trace *trace, const char *const *words,
                            size_t count);

static inline bool rft_event_matches(const rft_matches *matches, const rft_event *event) {
    return matches->ops[event->op] || matches->sites[event->site];
}

/* And the strands that they lie in. They are the trace's own if all are selected. */
rft_events rft_select_events(rft_arena *arena, const rft_trace *trace,
                             const rft_selection *selection, rft_event_lists *strands);

static inline bool rft_is_set_apart(const rft_trace *trace, const rft_event *event) {
    uint32_t program = trace->ops.items[event->op].program;
    return program != RFT_NONE && trace->programs.items[program].is_set_apart;
}

bool rft_sets_programs_apart(const rft_trace *trace);
