/* The one result type: a summary, tables and notices. The functions that read one are in
 * rooftrace.h. */
#pragma once

#include <stdatomic.h>

#include "base/file.h"
#include "report/notice.h"
#include "report/table.h"

/* The version of the saved form. Raise it only together with a migration in read/saved_report.c. */
enum { RFT_REPORT_VERSION = 1 };

typedef enum { RFT_INFO, RFT_WARNING } rft_severity;

struct rft_report {
    rft_arena *arena; /* its own */
    const char *kind;
    const char *written_by; /* the version of rooftrace that made it */
    RFT_VECTOR(const char *) inputs;
    rft_table *summary, *notices;
    RFT_VECTOR(rft_table *) tables;
    /* These are not saved. */
    const char *misread;  /* "table.column" that was read, but is not declared */
    rft_paths paths_read; /* absolute: the files and folders that this call was given */
    bool is_as_saved;     /* it was opened, and not made */
    const struct rft_kept_traces *kept; /* for exporters; mostly NULL */
    bool has_dropped_events;            /* it was made from traces, but keeps none */
    size_t threads;                     /* that its writers may use; 0 for only the caller */
    atomic_size_t streams;              /* of its events, which keep it from being freed */
};

extern const rft_schema rft_notices_schema;

/* A report in an arena of its own under `parent`. Its summary has the columns declared for the
 * kind, all null. */
rft_report *rft_report_new(rft_arena *parent, const char *kind);
rft_report *rft_report_copy(rft_arena *parent, const rft_report *report);

/* An empty table, which replaces any of the same name. */
rft_table *rft_report_add_table(rft_report *report, const rft_schema *schema);
/* For changing a table. NULL if there is none. */
rft_table *rft_report_edit_table(rft_report *report, const char *name);
/* A copy of another report's table, which replaces any of the same name. */
rft_table *rft_report_copy_table(rft_report *report, const rft_table *table);

static inline rft_row rft_summary_row(rft_report *report) {
    return (rft_row){report->summary, 0};
}

void rft_report_add_input(rft_report *report, const char *name);

/* Adds a notice, unless the very same one is there. */
void rft_notice(rft_report *report, rft_severity severity, rft_notice_code code, const char *format,
                ...) RFT_PRINTF(4, 5);
/* The same for one that comes from another report, which any release may have made. */
void rft_pass_on_notice(rft_report *report, rft_severity severity, const char *code,
                        const char *message);
/* Whether a row of a table of notices has this code. */
bool rft_notice_is(const rft_table *notices, size_t row, rft_notice_code code);
rft_severity rft_notice_severity(const rft_table *notices, size_t row);
void rft_report_copy_notices(rft_report *report, const rft_report *from);

/* While it is on, reading a column that a table does not declare makes the check below fail. */
void rft_report_watch_reads(rft_report *report, bool is_on);
/* RFT_ERROR_INTERNAL if a cell was set or read against its table's declaration. */
rft_status rft_report_check(const rft_report *report, rft_error *error);
