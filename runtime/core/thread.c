/* Per-thread state, and what happens to it at an exit or a fork. The hook on the main thread's exit
 * is particular to Linux and glibc. */
#include "core/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/job.h"

_Thread_local thread this_thread;
atomic_uint thread_epoch;

enum { EXIT_PATIENCE_MILLISECONDS = 10000 };

static thread *known_threads;
static thread *_Atomic exiting;
static atomic_int pending_count;
static pthread_key_t exit_key;

/* libtorch's static destructors would pull it from under any thread that is still inside. */
static void stop_other_threads(void) {
    if (atomic_exchange(&exiting, &this_thread))
        return;
    thread_epoch++;
    bool busy = known_threads && (known_threads != &this_thread || known_threads->next);
    for (int waited = 0; busy && waited < EXIT_PATIENCE_MILLISECONDS; waited++) {
        usleep(1000); /* the first also lets a thread that is just entering show it */
        busy = false;
        lock_take(LOCK_THREADS);
        for (const thread *other = known_threads; other; other = other->next)
            busy |= other != &this_thread && other->caller;
        lock_give(LOCK_THREADS);
    }
}

const tffi_context *thread_leave_libtorch(thread *self) {
    return atomic_exchange(&self->caller, NULL);
}

void thread_reenter_libtorch(thread *self, const tffi_context *caller) {
    self->caller = caller;
    if (!caller || !exiting || exiting == self)
        return;
    self->caller = NULL;
    for (;;)
        pause();
}

static void on_main_thread_exit(void *unused) {
    (void)unused;
    if (runtime_started)
        stop_other_threads();
}

/* glibc's registration of a thread-local's destructor. */
int on_thread_exit(void (*destroy)(void *), void *data,
                   void *library) __asm__("__cxa_thread_atexit_impl");

void thread_guard_exit(void) { atexit(stop_other_threads); }

OUT_OF_LINE void thread_meet(thread *self) {
    /* The main thread's destructors run before those of statics that libtorch makes later on. */
    if (gettid() == getpid())
        on_thread_exit(on_main_thread_exit, NULL, &known_threads);
    lock_take(LOCK_THREADS);
    self->next = known_threads;
    known_threads = self;
    lock_give(LOCK_THREADS);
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
    lock_take(LOCK_THREADS);
    thread **link = &known_threads;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    lock_give(LOCK_THREADS);
    *self = (thread){.known = false};
}

void thread_set_count(int32_t count) {
    pending_count = count;
    thread_epoch++;
}

void thread_catch_up(void *job) {
    thread *self = job_frame(job)->thread;
    uint32_t epoch = thread_epoch;
    if (exiting && exiting != self) {
        job_fail(job, TFFI_ERROR_USAGE, "the process is exiting");
        return;
    }
    self->epoch = epoch;
    if (exiting)
        return;
    /* OpenMP and MKL keep the count per thread, and libtorch tells each thread only once. */
    int32_t count = atomic_exchange(&pending_count, 0);
    bridge.use_threads(count);
    if (count > 0)
        thread_epoch++; /* for any thread that followed before the count was in place */
}

/* The child has none of OpenMP's workers, and would wait for them forever. */
static void after_fork_in_child(void) {
    known_threads = this_thread.known ? &this_thread : NULL;
    this_thread.next = NULL;
    if (runtime_started)
        thread_set_count(1);
}

__attribute__((constructor)) static void prepare_process(void) {
    pthread_key_create(&exit_key, forget_thread);
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
