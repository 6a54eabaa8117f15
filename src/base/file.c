#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void close_descriptor(void *fd) {
    if (*(int *)fd >= 0)
        close(*(int *)fd);
}

int *rft_descriptor_new(rft_arena *arena) {
    int *fd = RFT_NEW(arena, int, 1);
    *fd = -1;
    rft_arena_defer(arena, close_descriptor, fd);
    return fd;
}

bool rft_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool rft_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *rft_path_join(rft_arena *arena, const char *folder, const char *name) {
    return rft_format(arena, "%s%s%s", folder, rft_ends_with(folder, "/") ? "" : "/", name);
}

const char *rft_folder_of(rft_arena *arena, const char *path) {
    return dirname(rft_copy(arena, path));
}

const char *rft_path_at_home(rft_arena *arena, const char *path) {
    const char *home = getenv("HOME");
    if (!home || !rft_starts_with(path, "~/") || access(path, F_OK) == 0)
        return path;
    return rft_path_join(arena, home, path + strlen("~/"));
}

double rft_time_of_run_name(const char *name) {
    struct tm parts = {0};
    return strptime(name, "%Y_%m_%d_%H_%M_%S", &parts) ? (double)timegm(&parts) : NAN;
}

bool rft_is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

typedef struct {
    struct dirent **entries;
    int count;
} listing;

static void free_listing(void *resource) {
    listing *list = resource;
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free((void *)list->entries);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

rft_status rft_folder_list(rft_arena *arena, const char *folder, rft_paths *paths,
                           rft_error *error) {
    rft_arena *scratch = rft_arena_new(arena);
    listing *list = RFT_NEW(scratch, listing, 1);
    rft_arena_defer(scratch, free_listing, list);
    list->count = scandir(folder, &list->entries, is_visible, alphasort);
    if (list->count < 0)
        return rft_fail_with(error, RFT_ERROR_INPUT, errno, "%s cannot be listed: %s.", folder,
                             strerror(errno));
    for (int i = 0; i < list->count; i++)
        RFT_PUSH(arena, *paths, rft_path_join(arena, folder, list->entries[i]->d_name));
    rft_arena_free(scratch);
    return RFT_OK;
}

static rft_status cannot_write(const char *path, rft_error *error) {
    return rft_fail_with(error, RFT_ERROR_OUTPUT, errno, "%s cannot be written: %s.", path,
                         strerror(errno));
}

rft_status rft_check_writable(rft_arena *arena, const char *path, rft_error *error) {
    char resolved[PATH_MAX];
    struct stat status;
    const char *place = path;
    if (lstat(path, &status) == 0) {
        if (stat(path, &status) != 0 || access(path, W_OK) != 0)
            return cannot_write(path, error);
        if (!S_ISREG(status.st_mode))
            return RFT_OK;
        place = realpath(path, resolved) ? resolved : path;
    } else if (errno != ENOENT) {
        return cannot_write(path, error);
    }
    return access(rft_folder_of(arena, place), W_OK | X_OK) == 0 ? RFT_OK
                                                                 : cannot_write(path, error);
}

rft_status rft_check_folder_writable(rft_arena *arena, const char *folder, rft_error *error) {
    const char *nearest = folder;
    while (access(nearest, F_OK) != 0 && errno == ENOENT && !rft_equals(nearest, "."))
        nearest = rft_folder_of(arena, nearest);
    return access(rft_path_join(arena, nearest, "."), W_OK | X_OK) == 0
               ? RFT_OK
               : cannot_write(folder, error);
}

rft_status rft_folder_make(rft_arena *arena, const char *folder, rft_error *error) {
    char *path = rft_format(arena, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        /* Another process may make it at the same moment. */
        if (!rft_is_folder(path) && mkdir(path, 0777) != 0 &&
            (errno != EEXIST || !rft_is_folder(path)))
            return cannot_write(path, error);
        *slash = '/';
    }
    return RFT_OK;
}

static void discard_draft(void *draft) {
    if (((rft_draft *)draft)->temporary_path)
        unlink(((rft_draft *)draft)->temporary_path);
}

/* Where the group cannot be kept, its rights must not pass to another. */
static void take_permissions(int fd, const struct stat *of) {
    bool has_group =
        fchown(fd, of->st_uid, of->st_gid) == 0 || fchown(fd, (uid_t)-1, of->st_gid) == 0;
    fchmod(fd, of->st_mode & (has_group ? 0777 : 0707));
}

rft_status rft_draft_begin(rft_arena *arena, const char *path, rft_draft **draft,
                           rft_error *error) {
    rft_draft *made = *draft = RFT_NEW(arena, rft_draft, 1);
    /* A link keeps pointing at its file, which is what gets replaced. */
    char resolved[PATH_MAX];
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    made->path = is_link && realpath(path, resolved) ? rft_copy(arena, resolved) : path;
    made->fd = rft_descriptor_new(arena);
    rft_arena_defer(arena, discard_draft, made);
    bool replaces = stat(made->path, &status) == 0;
    const char *slash = strrchr(made->path, '/');
    int folder_length = slash ? (int)(slash + 1 - made->path) : 0;
    for (unsigned attempt = 0;; attempt++) {
        char *name = rft_format(arena, "%.*s.rooftrace-%ld-%u.tmp", folder_length, made->path,
                                (long)getpid(), attempt);
        *made->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
        if (*made->fd >= 0) {
            made->temporary_path = name;
            if (replaces)
                take_permissions(*made->fd, &status);
            return RFT_OK;
        }
        if (errno != EEXIST)
            return cannot_write(path, error);
    }
}

/* Left alone, the disk would idle until the commit, and a large file would fill the page cache.
 * On Linux this advice starts writing new pages out, and frees those that are written. */
static void send_ahead(rft_draft *draft, size_t bytes) {
    enum { SENT_AT_ONCE_BYTES = 2 << 20 };
    draft->unsent_bytes += bytes;
    if (draft->unsent_bytes < SENT_AT_ONCE_BYTES)
        return;
    draft->unsent_bytes = 0;
#ifdef POSIX_FADV_DONTNEED
    posix_fadvise(*draft->fd, 0, 0, POSIX_FADV_DONTNEED);
#endif
}

rft_status rft_draft_write(rft_draft *draft, rft_slice content, rft_error *error) {
    if (!rft_write_all(*draft->fd, content.at, content.length))
        return cannot_write(draft->path, error);
    send_ahead(draft, content.length);
    return RFT_OK;
}

rft_status rft_draft_commit(rft_draft *draft, rft_error *error) {
    if ((fsync(*draft->fd) != 0 && errno != EINVAL) ||
        rename(draft->temporary_path, draft->path) != 0)
        return cannot_write(draft->path, error);
    draft->temporary_path = NULL;
    return RFT_OK;
}

static rft_status write_file(rft_arena *arena, const char *path, rft_slice content,
                             rft_error *error) {
    struct stat status;
    /* Renaming over a device or a pipe would replace it. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        int *fd = rft_descriptor_new(arena);
        *fd = open(path, O_WRONLY | O_CLOEXEC);
        bool written = *fd >= 0 && rft_write_all(*fd, content.at, content.length);
        return written ? RFT_OK : cannot_write(path, error);
    }
    rft_draft *draft;
    RFT_TRY(rft_draft_begin(arena, path, &draft, error));
    RFT_TRY(rft_draft_write(draft, content, error));
    return rft_draft_commit(draft, error);
}

rft_status rft_file_write(rft_arena *arena, const char *path, rft_slice content, rft_error *error) {
    rft_arena *scratch = rft_arena_new(arena);
    rft_status status = write_file(scratch, path, content, error);
    rft_arena_free(scratch);
    return status;
}
