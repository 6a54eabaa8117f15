#include "base/relay.h"

#include <pthread.h>

#include "base/crew.h"

struct rft_relay {
    rft_relay_fill fill;
    void *context;
    bool has_thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_changed;
    size_t filled, taken, returned;
    bool is_over;
};

static size_t slots_in_use(const rft_relay *relay) {
    return relay->filled - relay->returned;
}

static void produce(void *context) {
    rft_relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    while (!relay->is_over) {
        if (slots_in_use(relay) == RFT_RELAY_SLOTS) {
            pthread_cond_wait(&relay->has_changed, &relay->lock);
            continue;
        }
        size_t slot = relay->filled % RFT_RELAY_SLOTS;
        pthread_mutex_unlock(&relay->lock);
        bool has_more = relay->fill(relay->context, slot);
        pthread_mutex_lock(&relay->lock);
        relay->filled++;
        relay->is_over |= !has_more;
        /* Waking a thread is dear, so each side is woken only for half a ring of work. */
        if (relay->is_over || slots_in_use(relay) == RFT_RELAY_SLOTS / 2)
            pthread_cond_broadcast(&relay->has_changed);
    }
    pthread_mutex_unlock(&relay->lock);
}

static void stop(void *context) {
    rft_relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    relay->is_over = true;
    pthread_cond_broadcast(&relay->has_changed);
    pthread_mutex_unlock(&relay->lock);
}

static void release(void *context) {
    rft_relay *relay = context;
    pthread_cond_destroy(&relay->has_changed);
    pthread_mutex_destroy(&relay->lock);
}

rft_relay *rft_relay_start(rft_arena *arena, rft_relay_fill fill, void *context,
                           bool wants_thread) {
    rft_relay *relay = RFT_NEW(arena, rft_relay, 1);
    *relay = (rft_relay){.fill = fill,
                         .context = context,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .has_changed = PTHREAD_COND_INITIALIZER};
    rft_arena_defer(arena, release, relay);
    relay->has_thread = wants_thread && rft_thread_start(arena, produce, stop, relay);
    return relay;
}

bool rft_relay_next(rft_relay *relay, size_t *slot) {
    *slot = 0;
    if (!relay->has_thread) {
        if (relay->is_over)
            return false;
        relay->is_over = !relay->fill(relay->context, 0);
        return true;
    }
    pthread_mutex_lock(&relay->lock);
    relay->returned = relay->taken;
    if (slots_in_use(relay) == RFT_RELAY_SLOTS / 2)
        pthread_cond_broadcast(&relay->has_changed);
    while (!slots_in_use(relay) && !relay->is_over)
        pthread_cond_wait(&relay->has_changed, &relay->lock);
    bool has_slot = slots_in_use(relay) > 0;
    *slot = relay->taken % RFT_RELAY_SLOTS;
    relay->taken += has_slot;
    pthread_mutex_unlock(&relay->lock);
    return has_slot;
}
