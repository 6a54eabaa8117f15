#include "analysis/trace/selection.h"

#include "analysis/trace/context.h"

static bool parse_bound(rft_slice text, int64_t *bound) {
    return !text.length || (rft_parse_integer(text, bound) && *bound >= 0);
}

static bool parse_range(const char *text, rft_selection *selection) {
    const char *colon = text ? strchr(text, ':') : NULL;
    selection->has_steps = true;
    selection->end_step = INT64_MAX;
    return colon &&
           parse_bound((rft_slice){text, (size_t)(colon - text)}, &selection->first_step) &&
           parse_bound(rft_slice_of(colon + 1), &selection->end_step) &&
           selection->first_step < selection->end_step;
}

rft_status rft_selection_of(rft_arena *arena, const rft_options *options, rft_selection *selection,
                            rft_error *error) {
    rft_buffer text = {.arena = arena};
    *selection = (rft_selection){.words = rft_option_count(options, "filter") ? options : NULL};
    if (rft_option_count(options, "steps")) {
        const char *range = rft_option_text(options, "steps");
        if (!parse_range(range, selection))
            return rft_fail(error, RFT_ERROR_USAGE,
                            "'%s' is not a range of steps. Give A:B, which counts from 0 and "
                            "leaves out B, as in 2:5.",
                            rft_slice_of(range).at);
        rft_put_format(&text, "steps %s", range);
    }
    for (const rft_option *program = NULL;
         (program = rft_option_next(options, "program", program));)
        rft_put_format(&text, "%sprogram %s", text.length ? ", " : "",
                       rft_slice_of(program->text).at);
    selection->has_programs = rft_option_count(options, "program") > 0;
    selection->text = text.bytes;
    return RFT_OK;
}

typedef struct {
    const char *const *items;
    size_t count;
} word_list;

static bool matches(word_list words, const char *text) {
    RFT_EACH (word, words)
        if (rft_contains(text, *word))
            return true;
    return false;
}

static bool site_matches(rft_arena *arena, word_list words, const rft_origin *site) {
    return matches(words, site->name_stack) || matches(words, site->scope) ||
           matches(words, rft_phase_name(site->phase)) ||
           matches(words, rft_position_text(arena, site->source));
}

/* One kernel's name keeps its whole op, so that work is never set against a part of its time. */
rft_matches rft_match_words(rft_arena *arena, const rft_trace *trace, const char *const *all,
                            size_t count) {
    word_list words = {all, count};
    rft_matches found = {.ops = RFT_NEW(arena, bool, trace->ops.count),
                         .sites = RFT_NEW(arena, bool, trace->sites.count)};
    bool *kernels = RFT_NEW(arena, bool, trace->kernel_categories.count);
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        found.ops[i] = matches(words, op->name) || matches(words, op->opcode) ||
                       matches(words, rft_op_module_name(trace, op)) ||
                       matches(words, rft_category_name(op->category));
    }
    for (size_t i = 0; i < trace->sites.count; i++)
        found.sites[i] = site_matches(arena, words, &trace->sites.items[i]);
    for (uint32_t i = 0; i < trace->kernel_categories.count; i++)
        kernels[i] = matches(words, rft_strings_at(&trace->kernel_names, i));
    RFT_EACH_OF_MANY (event, trace->events)
        found.ops[event->op] |= kernels[event->kernel];
    return found;
}

static rft_matches match_filter(rft_arena *arena, const rft_trace *trace,
                                const rft_options *options) {
    RFT_VECTOR(const char *) words = {0};
    for (const rft_option *word = NULL; (word = rft_option_next(options, "filter", word));)
        if (word->text)
            RFT_PUSH(arena, words, word->text);
    return rft_match_words(arena, trace, words.items, words.count);
}

bool rft_sets_programs_apart(const rft_trace *trace) {
    RFT_EACH (program, trace->programs)
        if (program->is_set_apart)
            return true;
    return false;
}

static bool is_in_steps(const rft_selection *selection, const rft_event *event) {
    return !selection->has_steps ||
           (event->step != RFT_NONE && event->step >= selection->first_step &&
            event->step < selection->end_step);
}

/* A transfer belongs to no program, and so not to one that was named. */
static bool is_in_programs(const rft_trace *trace, const rft_selection *selection,
                           const rft_event *event) {
    return !rft_is_set_apart(trace, event) && (!selection->has_programs || event->run != RFT_NONE);
}

rft_events rft_select_events(rft_arena *arena, const rft_trace *trace,
                             const rft_selection *selection, rft_event_lists *strands) {
    *strands = trace->strands;
    if (!selection->words && !selection->text && !rft_sets_programs_apart(trace))
        return trace->events;
    rft_matches found =
        selection->words ? match_filter(arena, trace, selection->words) : (rft_matches){0};
    rft_events kept = {0};
    *strands = (rft_event_lists){0};
    RFT_EACH (strand, trace->strands) {
        size_t before = kept.count;
        RFT_EACH (event, *strand) {
            bool is_named = !selection->words || rft_event_matches(&found, event);
            if (is_named && is_in_steps(selection, event) &&
                is_in_programs(trace, selection, event))
                RFT_PUSH(arena, kept, *event);
        }
        if (kept.count > before)
            RFT_PUSH(arena, *strands, (rft_events){.count = kept.count - before});
    }
    /* Only now have the events stopped moving. */
    RFT_EACH (strand, *strands)
        strand->items = strand == strands->items ? kept.items : strand[-1].items + strand[-1].count;
    return kept;
}
