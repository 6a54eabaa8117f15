#include "report/homes.h"

#include <stdlib.h>

static const char ends_of_a_name[] = "/\\ \t\n'\"`:,;()[]{}<>=";

static bool ends_name(char c) {
    return !c || strchr(ends_of_a_name, c);
}

/* A trace may be another user's, so homes are known by their form: /home/NAME, /Users/NAME, and
 * the likes of /scratch/home2/NAME on a cluster. */
static bool holds_homes(rft_slice folder) {
    while (folder.length && rft_is_digit(folder.at[folder.length - 1]))
        folder.length--;
    return rft_is_one_of(folder, "home|homes|Users|users");
}

/* The length of the home folder that an absolute path starts with, or 0. */
static size_t home_length(const char *path) {
    enum { DEEPEST = 4 };
    const char *own = getenv("HOME"), *at = path;
    size_t own_length = own ? strlen(own) : 0, found = 0;
    while (own_length && own[own_length - 1] == '/')
        own_length--;
    if (own_length && strncmp(path, own, own_length) == 0 && ends_name(path[own_length]))
        found = own_length;
    bool follows_homes = false;
    for (int depth = 0; depth < DEEPEST && (*at == '/' || *at == '\\'); depth++) {
        rft_slice name = {at + 1, strcspn(at + 1, ends_of_a_name)};
        at = name.at + name.length;
        bool is_home = (follows_homes && name.length && !holds_homes(name)) ||
                       (depth == 0 && rft_slice_is(name, "root") && *at == '/');
        if (is_home)
            return found > (size_t)(at - path) ? found : (size_t)(at - path);
        follows_homes = *path == '/' ? holds_homes(name) : rft_slice_is(name, "Users");
    }
    return found;
}

static bool starts_path(const char *text, const char *at) {
    return at == text || at[-1] == '$' || (ends_name(at[-1]) && at[-1] != ')' && at[-1] != ']');
}

const char *rft_text_without_homes(rft_arena *arena, const char *text) {
    rft_buffer out = {.arena = arena};
    const char *copied = text;
    for (const char *at = text; (at = strpbrk(at, "/\\"));) {
        size_t length = starts_path(text, at) ? home_length(at) : 0;
        if (!length) {
            at++;
            continue;
        }
        rft_put_slice(&out, (rft_slice){copied, (size_t)(at - copied)});
        rft_put_char(&out, '~');
        copied = at += length;
    }
    if (copied == text)
        return text;
    rft_put(&out, copied);
    return rft_buffer_text(&out);
}

static bool names_a_home(rft_arena *arena, const rft_table *table) {
    RFT_EACH (text, table->texts.all)
        if (rft_text_without_homes(arena, text->at) != text->at)
            return true;
    return false;
}

static void hide_homes(rft_arena *arena, rft_table *table) {
    RFT_EACH (column, table->columns) {
        for (size_t row = 0; column->declared.type == RFT_TEXT && row < table->row_count; row++) {
            rft_value cell = column->cells.items[row];
            if (cell.type != RFT_TEXT)
                continue;
            const char *hidden = rft_text_without_homes(arena, cell.text);
            if (hidden != cell.text)
                rft_set_text((rft_row){table, row}, column->declared.name, hidden);
        }
    }
}

const rft_report *rft_report_without_homes(rft_arena *arena, const rft_report *report) {
    bool has_any = names_a_home(arena, report->summary) || names_a_home(arena, report->notices);
    RFT_EACH (input, report->inputs)
        has_any = has_any || rft_text_without_homes(arena, *input) != *input;
    RFT_EACH (table, report->tables)
        has_any = has_any || names_a_home(arena, *table);
    if (!has_any)
        return report;
    rft_report *copy = rft_report_copy(arena, report);
    copy->kept = report->kept;
    copy->threads = report->threads;
    copy->has_dropped_events = report->has_dropped_events;
    RFT_EACH (input, copy->inputs)
        *input = rft_text_without_homes(copy->arena, *input);
    hide_homes(arena, copy->summary);
    hide_homes(arena, copy->notices);
    RFT_EACH (table, copy->tables)
        hide_homes(arena, *table);
    return copy;
}
