#include "read/nsight/database.h"

#ifdef RFT_HAS_SQLITE
#include <errno.h>
#include <sqlite3.h>

struct rft_database {
    rft_arena *arena;
    rft_source *source;
    sqlite3_vfs file_system;
    sqlite3 *connection;
    sqlite3_stmt *rows;
    uint64_t rows_left;
    int failure;
};

typedef struct {
    sqlite3_file base;
    rft_source *source;
} open_file;

static int read_bytes(sqlite3_file *file, void *out, int size, sqlite3_int64 offset) {
    rft_source *source = ((open_file *)file)->source;
    size_t got = rft_source_copy(source, (uint64_t)offset, out, (size_t)size);
    memset((char *)out + got, 0, (size_t)size - got);
    rft_source_count_read(source, got);
    if (source->status != RFT_OK)
        return SQLITE_IOERR_READ;
    return got == (size_t)size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int tell_size(sqlite3_file *file, sqlite3_int64 *size) {
    *size = (sqlite3_int64)((open_file *)file)->source->size;
    return SQLITE_OK;
}

static int succeed(sqlite3_file *file) {
    (void)file;
    return SQLITE_OK;
}

static int skip_lock(sqlite3_file *file, int level) {
    (void)level;
    return succeed(file);
}

static int refuse_control(sqlite3_file *file, int operation, void *argument) {
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

/* With this, SQLite looks for no journal and takes no lock. */
static int call_immutable(sqlite3_file *file) {
    (void)file;
    return SQLITE_IOCAP_IMMUTABLE;
}

static int open_source(sqlite3_vfs *file_system, const char *name, sqlite3_file *file, int flags,
                       int *granted) {
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = succeed,
                                               .xRead = read_bytes,
                                               .xFileSize = tell_size,
                                               .xLock = skip_lock,
                                               .xUnlock = skip_lock,
                                               .xFileControl = refuse_control,
                                               .xDeviceCharacteristics = call_immutable};
    (void)name;
    file->pMethods = NULL;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(open_file *)file = (open_file){.base.pMethods = &methods, .source = file_system->pAppData};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *file_system, const char *name, int size, char *out) {
    (void)file_system;
    sqlite3_snprintf(size, out, "%s", name);
    return SQLITE_OK;
}

static void close_database(void *resource) {
    rft_database *database = resource;
    sqlite3_finalize(database->rows);
    sqlite3_close(database->connection);
    sqlite3_vfs_unregister(&database->file_system);
}

static bool succeeds(rft_database *database, int result) {
    if (result == SQLITE_NOMEM && errno == ENOMEM)
        rft_out_of_memory(database->arena);
    /* Otherwise SQLite did not even ask for it: a damaged row claims gigabytes. */
    if (result == SQLITE_NOMEM)
        result = SQLITE_CORRUPT;
    if (result != SQLITE_OK && !database->failure)
        database->failure = result;
    return result == SQLITE_OK;
}

rft_status rft_database_open(rft_arena *arena, rft_source *source, rft_database **opened,
                             rft_error *error) {
    enum { LONGEST_NAME = 64 };
    RFT_TRY(rft_source_make_seekable(source, error));
    rft_database *database = *opened = RFT_NEW(arena, rft_database, 1);
    database->arena = arena;
    database->source = source;
    database->file_system = (sqlite3_vfs){.iVersion = 1,
                                          .szOsFile = sizeof(open_file),
                                          .mxPathname = LONGEST_NAME,
                                          .zName = rft_format(arena, "rooftrace%p", (void *)source),
                                          .pAppData = source,
                                          .xOpen = open_source,
                                          .xFullPathname = keep_name};
    rft_arena_defer(arena, close_database, database);
    if (succeeds(database, sqlite3_vfs_register(&database->file_system, false)) &&
        succeeds(database, sqlite3_open_v2("source", &database->connection,
                                           SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX |
                                               SQLITE_OPEN_PRIVATECACHE,
                                           database->file_system.zName))) {
        /* A file's own views and virtual tables are programs, which need never end. */
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
        sqlite3_drop_modules(database->connection, NULL);
        succeeds(database, sqlite3_exec(database->connection,
                                        "PRAGMA cell_size_check = ON;"
                                        "SELECT 1 FROM sqlite_master LIMIT 1",
                                        NULL, NULL, NULL));
    }
    return rft_database_check(database, error);
}

static bool has_column(rft_database *database, const char *table, const char *column) {
    int result = sqlite3_table_column_metadata(database->connection, NULL, table, column, NULL,
                                               NULL, NULL, NULL, NULL);
    return result != SQLITE_ERROR && succeeds(database, result);
}

bool rft_database_has(rft_database *database, const char *table) {
    return has_column(database, table, NULL);
}

void rft_database_select(rft_database *database, const char *table, const char *columns) {
    sqlite3_finalize(database->rows);
    database->rows = NULL;
    if (database->failure || !rft_database_has(database, table))
        return;
    rft_buffer query = {.arena = database->arena};
    for (rft_slice rest = rft_slice_of(columns), part; rft_split(&rest, ' ', &part);) {
        const char *column = rft_copy_slice(database->arena, part);
        rft_put(&query, query.length ? ", " : "SELECT ");
        if (has_column(database, table, column))
            rft_put_format(&query, "[%s]", column);
        else
            rft_put(&query, "NULL");
    }
    rft_put_format(&query, " FROM [%s]", table);
    /* Pages that point at each other could give rows without end. */
    database->rows_left = database->source->size;
    succeeds(database,
             sqlite3_prepare_v2(database->connection, query.bytes, -1, &database->rows, NULL));
}

bool rft_database_next(rft_database *database) {
    if (!database->rows)
        return false;
    int result = database->rows_left-- ? sqlite3_step(database->rows) : SQLITE_CORRUPT;
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        succeeds(database, result);
    return result == SQLITE_ROW;
}

int64_t rft_database_integer(rft_database *database, int column, int64_t if_null) {
    sqlite3_value *value = sqlite3_column_value(database->rows, column);
    return sqlite3_value_type(value) == SQLITE_NULL ? if_null : sqlite3_value_int64(value);
}

rft_slice rft_database_text(rft_database *database, int column) {
    return rft_slice_of((const char *)sqlite3_column_text(database->rows, column));
}

rft_status rft_database_check(const rft_database *database, rft_error *error) {
    RFT_TRY(rft_source_check(database->source, error));
    if (!database->failure && !database->source->cut_short)
        return RFT_OK;
    return rft_fail(error, RFT_ERROR_INPUT,
                    "%s is an SQLite database that is cut short or damaged. Copy or export it "
                    "again.",
                    database->source->name);
}

#else

rft_status rft_database_open(rft_arena *arena, rft_source *source, rft_database **opened,
                             rft_error *error) {
    (void)arena, (void)opened;
    return rft_fail(error, RFT_ERROR_INPUT,
                    "%s is an SQLite database, which this build cannot read. Install "
                    "libsqlite3-dev and build rooftrace again.",
                    source->name);
}

/* No database can be opened, so none of these is reached. */

bool rft_database_has(rft_database *database, const char *table) {
    return database && table;
}

void rft_database_select(rft_database *database, const char *table, const char *columns) {
    (void)database, (void)table, (void)columns;
}

bool rft_database_next(rft_database *database) {
    return !database;
}

int64_t rft_database_integer(rft_database *database, int column, int64_t if_null) {
    (void)database, (void)column;
    return if_null;
}

rft_slice rft_database_text(rft_database *database, int column) {
    (void)database, (void)column;
    return rft_slice_of("");
}

rft_status rft_database_check(const rft_database *database, rft_error *error) {
    (void)database, (void)error;
    return RFT_OK;
}

#endif
