/* What the runtime keeps for each thread. */
#ifndef THREAD_H
#define THREAD_H

#include "core/context.h"
#include "core/handles.h"

/* See call/numbers.h. */
typedef struct thread_number {
    void *tensor, *element;
} thread_number;

enum { THREAD_NUMBERS = 3 };

typedef struct thread {
    bool known;
    uint32_t epoch;
    void *in_bridge; /* the bridge's record of it, from its first entry into libtorch */
    slot_list free_slots;
    thread_number numbers[THREAD_NUMBERS];
    struct thread *next; /* under LOCK_THREADS */
    const tffi_context
        *_Atomic caller; /* the context of the innermost call now in libtorch, or null */
    tffi_context null_context;
} thread;

extern _Thread_local thread this_thread;

/* Rises when every thread has to catch up with something: a new thread count, or the exit. */
extern atomic_uint thread_epoch;

void thread_meet(thread *self);

static inline thread *thread_self(void) {
    thread *self = &this_thread;
    __asm__("" : "+r"(self)); /* or the compiler finds the address again, by a call, at each use */
    if (UNLIKELY(!self->known))
        thread_meet(self);
    return self;
}

/* Sets how many threads an op may use, on every thread from its next call on. */
void thread_set_count(int32_t count);

/* Applies the latest count to the job's thread, or fails the job if another thread is exiting the
 * process. May throw, so it needs the bridge's guard. */
void thread_catch_up(void *job);

/* Around a host's callback. Hosts freeze their threads there before they exit, so the exit doesn't
 * wait for one. If it has begun, the way back into libtorch is shut, and the thread stays out. */
const tffi_context *thread_leave_libtorch(thread *self);
void thread_reenter_libtorch(thread *self, const tffi_context *caller);

/* Call once libtorch is loaded, so that the exit waits for its users before it is destroyed. */
void thread_guard_exit(void);

#endif
