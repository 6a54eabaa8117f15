/* Folders, and files that appear whole or not at all. */
#pragma once

#include "base/spill.h"
#include "base/text.h"
#include "base/vector.h"

typedef RFT_VECTOR(const char *) rft_paths;

/* A place for a descriptor, -1 at first, that is closed with the arena. */
int *rft_descriptor_new(rft_arena *arena);

/* False with errno set. */
bool rft_write_all(int fd, const void *bytes, size_t size);

bool rft_is_folder(const char *path);
const char *rft_path_join(rft_arena *arena, const char *folder, const char *name);

/* "." for a bare name. */
const char *rft_folder_of(rft_arena *arena, const char *path);
/* Saved reports write the home folder as "~". Any other path comes back as it is. */
const char *rft_path_at_home(rft_arena *arena, const char *path);
/* The time in the name that JAX gives a run, "2026_01_31_09_30_00", as if it were UTC; or NaN. */
double rft_time_of_run_name(const char *name);
/* Through links, too. False if either is missing. */
bool rft_is_same_file(const char *path, const char *other);
/* Appends the paths of a folder's entries, sorted, without the hidden ones. */
rft_status rft_folder_list(rft_arena *arena, const char *folder, rft_paths *paths,
                           rft_error *error);

/* Also makes the folders above it. */
rft_status rft_folder_make(rft_arena *arena, const char *folder, rft_error *error);

/* These fail as writing would, and change nothing. The folder need not be there yet. */
rft_status rft_check_writable(rft_arena *arena, const char *path, rft_error *error);
rft_status rft_check_folder_writable(rft_arena *arena, const char *folder, rft_error *error);

/* A hidden file beside `path`, which is removed with the arena unless it is committed. It has the
 * mode of the file that it will replace. */
typedef struct {
    const char *path;
    char *temporary_path;
    int *fd;
    size_t unsent_bytes;
} rft_draft;

rft_status rft_draft_begin(rft_arena *arena, const char *path, rft_draft **draft, rft_error *error);
rft_status rft_draft_write(rft_draft *draft, rft_slice content, rft_error *error);
/* Flushes it to the disk and gives it its name. */
rft_status rft_draft_commit(rft_draft *draft, rft_error *error);

/* Begins, writes and commits a draft. */
rft_status rft_file_write(rft_arena *arena, const char *path, rft_slice content, rft_error *error);
