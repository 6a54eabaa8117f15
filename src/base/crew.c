#include "base/crew.h"

#include <pthread.h>
#include <signal.h>

enum { STACK_BYTES = 8 << 20 };

typedef struct {
    pthread_t id;
    bool is_running;
    void (*work)(void *), (*stop)(void *);
    void *context;
} started_thread;

static void *thread_main(void *argument) {
    const started_thread *thread = argument;
    thread->work(thread->context);
    return NULL;
}

static void end_thread(void *resource) {
    const started_thread *thread = resource;
    if (!thread->is_running)
        return;
    thread->stop(thread->context);
    pthread_join(thread->id, NULL);
}

bool rft_thread_start(rft_arena *arena, void (*work)(void *), void (*stop)(void *), void *context) {
    started_thread *thread = RFT_NEW(arena, started_thread, 1);
    *thread = (started_thread){.work = work, .stop = stop, .context = context};
    rft_arena_defer(arena, end_thread, thread);
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    /* The readers' limits on nesting assume a main thread's stack; musl gives others 128 KiB. */
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* Signals are the program's business, so they must reach its own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    thread->is_running = pthread_create(&thread->id, &attributes, thread_main, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return thread->is_running;
}

struct rft_crew {
    rft_arena *arena;
    size_t threads;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t is_wanted, has_returned;
    void (*work)(void *);
    void *context;
    size_t wanted, working;
    bool is_dismissed;
};

static void serve(void *context) {
    rft_crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    while (!crew->is_dismissed) {
        if (!crew->wanted) {
            pthread_cond_wait(&crew->is_wanted, &crew->lock);
            continue;
        }
        crew->wanted--;
        crew->working++;
        pthread_mutex_unlock(&crew->lock);
        crew->work(crew->context);
        pthread_mutex_lock(&crew->lock);
        crew->working--;
        pthread_cond_signal(&crew->has_returned);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void dismiss(void *context) {
    rft_crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    crew->is_dismissed = true;
    pthread_cond_broadcast(&crew->is_wanted);
    pthread_mutex_unlock(&crew->lock);
}

/* Runs after the threads are joined. */
static void release(void *context) {
    rft_crew *crew = context;
    pthread_cond_destroy(&crew->has_returned);
    pthread_cond_destroy(&crew->is_wanted);
    pthread_mutex_destroy(&crew->lock);
}

rft_crew *rft_crew_new(rft_arena *arena) {
    rft_crew *crew = RFT_NEW(arena, rft_crew, 1);
    *crew = (rft_crew){.arena = arena,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .is_wanted = PTHREAD_COND_INITIALIZER,
                       .has_returned = PTHREAD_COND_INITIALIZER};
    rft_arena_defer(arena, release, crew);
    return crew;
}

void rft_crew_send(rft_crew *crew, size_t count, void (*work)(void *), void *context) {
    pthread_mutex_lock(&crew->lock);
    crew->work = work;
    crew->context = context;
    crew->wanted = count;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->is_wanted);
    while (crew->threads < count && rft_thread_start(crew->arena, serve, dismiss, crew))
        crew->threads++;
}

void rft_crew_recall(rft_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->wanted = 0;
    while (crew->working)
        pthread_cond_wait(&crew->has_returned, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
