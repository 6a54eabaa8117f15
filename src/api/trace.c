/* The analysis "trace": traces, folders and saved reports in, one report out. */
#include "analysis/drill/op_tables.h"
#include "analysis/observed/host_arguments.h"
#include "base/threads.h"
#include "base/utf8.h"
#include "load/job.h"
#include "model/cells.h"
#include "read/find_traces.h"
#include "report/analysis.h"

static rft_status run(rft_arena *arena, const rft_options *options, rft_report **report,
                      rft_error *error) {
    RFT_TRY(rft_load_job(arena, options, report, error));
    RFT_TRY(rft_threads_of_option(options, &(*report)->threads, error));
    RFT_TRY(rft_add_op_tables(arena, *report, options, error));
    if (rft_option_is_on(options, "source-text") && rft_equals((*report)->kind, "trace"))
        rft_add_source_text(arena, *report);
    if (rft_option_is_on(options, "temporary"))
        (*report)->inputs.count = 0;
    return rft_note_transfer_of(*report, options, error);
}

static const rft_option_help options[] = {
    {"input", "a trace, a run or log folder, a saved report, or - for standard input; several give "
              "one merged report"},
    {"device", "a device's name, a device file, or host"},
    {"filter", "keep the ops whose name, scope or source holds this word; may be repeated"},
    {"steps", "keep the steps A:B, which counts from 0 and leaves out B"},
    {"program", "keep the program of this name; may be repeated"},
    {"capture",
     "the trace or folder in which a PyTorch trace's graphs were captured; may be repeated"},
    {"what-if", "WORD=FACTOR: replay with the time of those ops, or of communication, input or "
                "launch, multiplied; may be repeated"},
    {"op", "add the HLO, the kernels and the call stack of the op of this name or label; may be "
           "repeated"},
    {"source-text", "keep the text of the ops' source lines, which saved files then hold"},
    {"events",
     "which the report keeps, to be saved as a timeline: all; some, which is those of the first "
     "input if there are over 32; few, which also drops a large trace's; or none, as usual"},
    {"threads", "how many to work on; as many as there are cores, unless given"},
    {"part", "a part of a larger merge: it succeeds even if none of its inputs can be read"},
    {"temporary", "the inputs are about to be deleted, so the report does not name them"},
    RFT_CELL_OPTION,
    RFT_TRANSFER_OPTIONS,
    {NULL, NULL},
};

const rft_analysis rft_trace_analysis = {
    "trace", "Where a trace's time goes, by op and source line.", options, run};

static bool are_all_text(const rft_paths *paths) {
    RFT_EACH (path, *paths)
        if (!rft_utf8_is_valid(*path, strlen(*path)))
            return false;
    return true;
}

/* The files that one input stands for, so that they can be shared out among workers. With no rows,
 * the input is to be read as it is, which also tells what is wrong with it. As an input of "trace",
 * this report hands on its notices. */
static rft_status list_files(rft_arena *arena, const rft_options *given, rft_report **report,
                             rft_error *error) {
    static const rft_column columns[] = {{"path", RFT_TEXT, RFT_SHOWN, "of a trace or a report"}};
    const char *input = rft_option_text(given, "input");
    rft_found found = {0};
    (void)error;
    *report = rft_report_new(arena, "trace_files");
    rft_table *table =
        rft_report_add_table(*report, &(rft_schema){"", "files", NULL, RFT_COLUMNS(columns)});
    if (!input || rft_find_traces(arena, input, &found, *report, NULL) != RFT_OK)
        return RFT_OK;
    RFT_EACH (file, found.saved)
        RFT_PUSH(arena, found.traces, *file);
    if (are_all_text(&found.traces))
        RFT_EACH (file, found.traces)
            rft_set_text(rft_table_add_row(table), "path", *file);
    return RFT_OK;
}

static const rft_option_help list_options[] = {{"input", "a file or a folder"}, {NULL, NULL}};

const rft_analysis rft_trace_files_analysis = {"trace_files", NULL, list_options, list_files};
