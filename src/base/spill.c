#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RESIDENT_BYTES = 48 << 20, WATCH_INTERVAL_NS = 1000 * 1000 };
/* A smaller one gives up its descriptor, of which a process has few, and grows by being copied. */
enum { GROWS_IN_PLACE_BYTES = 16 << 20 };

struct rft_spill {
    rft_spill *next, **link;
    void *at;
    size_t bytes;
    int fd;
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    rft_spill *first;
    size_t users;
    bool is_watched;
    pthread_t watcher;
    int statm;        /* open while the watch lasts */
    long other_pages; /* of libraries, and of the program's own files */
} all = {.lock = PTHREAD_MUTEX_INITIALIZER, .statm = -1};

const char *rft_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int rft_temporary_file(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/rooftrace-XXXXXX", rft_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/* Resident pages of mapped files. 0 where the system does not say, and then it alone decides. */
static long mapped_pages(void) {
    char text[128] = "", *at = text;
    long pages = 0;
    if (pread(all.statm, text, sizeof text - 1, 0) > 0)
        for (int field = 0; field < 3; field++)
            pages = strtol(at, &at, 10);
    return pages;
}

static void release_pages(void) {
    for (const rft_spill *spill = all.first; spill; spill = spill->next)
        madvise(spill->at, spill->bytes, MADV_DONTNEED);
}

static void release_excess(void) {
    long most_pages = MOST_RESIDENT_BYTES / sysconf(_SC_PAGESIZE);
    if (!all.is_watched || mapped_pages() - all.other_pages <= most_pages)
        return;
    release_pages();
    long left = mapped_pages();
    all.other_pages = left < all.other_pages ? left : all.other_pages;
}

void rft_spill_trim(void) {
    pthread_mutex_lock(&all.lock);
    release_excess();
    pthread_mutex_unlock(&all.lock);
}

static bool is_the_watcher(void) {
    return all.is_watched && pthread_equal(all.watcher, pthread_self());
}

static void *watch(void *unused) {
    pthread_mutex_lock(&all.lock);
    while (is_the_watcher()) {
        release_excess();
        pthread_mutex_unlock(&all.lock);
        nanosleep(&(struct timespec){.tv_nsec = WATCH_INTERVAL_NS}, NULL);
        pthread_mutex_lock(&all.lock);
    }
    release_pages();
    pthread_mutex_unlock(&all.lock);
    return unused;
}

/* Without a thread to give, all still works, in more resident memory. */
static void start_watcher(void) {
    if (all.is_watched || !all.first || !all.users)
        return;
    /* Signals are the program's business, so they must reach its own threads. */
    sigset_t every, previous;
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &previous);
    all.is_watched = pthread_create(&all.watcher, NULL, watch, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!all.is_watched)
        return;
    all.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    all.other_pages = mapped_pages();
}

static void end_watch(void) {
    if (all.statm >= 0)
        close(all.statm);
    all.statm = -1;
    all.is_watched = false;
}

static void lock(void) {
    pthread_mutex_lock(&all.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&all.lock);
}

/* The library never goes on in a child of its own, so no call is under way there. */
static void forget_threads(void) {
    all.users = 0;
    end_watch();
    unlock();
}

static void prepare_for_forks(void) {
    pthread_atfork(lock, unlock, forget_threads);
}

void rft_spill_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    lock();
    all.users++;
    start_watcher();
    unlock();
}

void rft_spill_leave(void) {
    lock();
    all.users -= all.users > 0;
    bool ends_watch = !all.users && all.is_watched;
    pthread_t watcher = all.watcher;
    if (ends_watch)
        end_watch();
    unlock();
    if (ends_watch)
        pthread_join(watcher, NULL);
}

static bool take_room(int fd, size_t bytes) {
#ifdef __APPLE__
    return ftruncate(fd, (off_t)bytes) == 0;
#else
    while ((errno = posix_fallocate(fd, 0, (off_t)bytes)) == EINTR)
        continue;
    return !errno;
#endif
}

static void *map(int fd, size_t bytes) {
    void *at = fd >= 0 && take_room(fd, bytes)
                   ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                   : MAP_FAILED;
#ifdef MADV_HUGEPAGE
    if (at != MAP_FAILED)
        madvise(at, bytes, MADV_HUGEPAGE);
#endif
    return at == MAP_FAILED ? NULL : at;
}

static void close_quietly(int fd) {
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

bool rft_spill_grow(rft_spill *spill, size_t bytes) {
    int fd = spill->fd >= 0 ? spill->fd : rft_temporary_file();
    void *at = map(fd, bytes);
    if (fd != spill->fd && at && spill->at)
        memcpy(at, spill->at, spill->bytes);
    if (fd != spill->fd && (!at || bytes < GROWS_IN_PLACE_BYTES)) {
        close_quietly(fd);
        fd = -1;
    }
    if (!at)
        return false;
    lock();
    if (spill->at)
        munmap(spill->at, spill->bytes);
    spill->at = at;
    spill->bytes = bytes;
    spill->fd = fd;
    unlock();
    return true;
}

rft_spill *rft_spill_new(size_t bytes) {
    rft_spill *spill = calloc(1, sizeof *spill);
    if (!spill)
        return NULL;
    spill->fd = -1;
    if (!rft_spill_grow(spill, bytes)) {
        free(spill);
        return NULL;
    }
    lock();
    spill->next = all.first;
    spill->link = &all.first;
    if (spill->next)
        spill->next->link = &spill->next;
    all.first = spill;
    start_watcher();
    unlock();
    return spill;
}

void *rft_spill_bytes(const rft_spill *spill) {
    return spill->at;
}

void rft_spill_free(rft_spill *spill) {
    lock();
    *spill->link = spill->next;
    if (spill->next)
        spill->next->link = spill->link;
    unlock();
    munmap(spill->at, spill->bytes);
    close_quietly(spill->fd);
    free(spill);
}
