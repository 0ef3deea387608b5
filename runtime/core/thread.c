/* Per-thread state, the core's locks, and what happens to both at a thread's exit or a fork. */
#include "core/thread.h"

#include <pthread.h>

_Thread_local thread this_thread;
atomic_uint thread_count_epoch;

static atomic_int pending_count;
static pthread_key_t exit_key;
static pthread_mutex_t locks[LOCK_COUNT];

void lock_take(lock which) { pthread_mutex_lock(&locks[which]); }
void lock_give(lock which) { pthread_mutex_unlock(&locks[which]); }

void thread_meet(thread *self) {
    self->known = true;
    context_init(&self->null_context);
    pthread_setspecific(exit_key, self);
}

static void forget_thread(void *data) {
    thread *self = data;
    context_clear(&self->null_context);
    for (int i = 0; i < THREAD_NUMBERS; i++)
        if (self->numbers[i].tensor)
            bridge.tensor_release(self->numbers[i].tensor);
    handles_share_slots(&self->free_slots, self->free_slots.count);
    *self = (thread){.known = false};
}

void thread_set_count(int32_t count) {
    pending_count = count;
    thread_count_epoch++;
}

/* OpenMP and MKL keep the count per thread, and libtorch tells each thread only once. */
void thread_follow_count(void *self) {
    ((thread *)self)->thread_count_epoch = thread_count_epoch;
    int32_t count = atomic_exchange(&pending_count, 0);
    bridge.use_threads(count);
    if (count > 0)
        thread_count_epoch++; /* for any thread that followed before the count was in place */
}

static void before_fork(void) {
    for (lock which = 0; which < LOCK_COUNT; which++)
        lock_take(which);
}

static void after_fork(void) {
    for (lock which = 0; which < LOCK_COUNT; which++)
        lock_give(which);
}

/* The child has none of OpenMP's workers, and would wait for them forever. */
static void after_fork_in_child(void) {
    after_fork();
    if (runtime_started)
        thread_set_count(1);
}

__attribute__((constructor)) static void prepare_process(void) {
    for (lock which = 0; which < LOCK_COUNT; which++)
        pthread_mutex_init(&locks[which], NULL);
    pthread_key_create(&exit_key, forget_thread);
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
