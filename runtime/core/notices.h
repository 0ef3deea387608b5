/* What the runtime has to tell a host's garbage collector: when to collect, and what to unroot. */
#ifndef NOTICES_H
#define NOTICES_H

#include "core/context.h"

/* TFFI_COLLECT and TFFI_DRAIN, as they stand for the process. */
extern atomic_uint notices_raised;

static inline uint32_t notices_for(const tffi_context *cx) {
    uint32_t flags = atomic_load_explicit(&notices_raised, memory_order_relaxed);
    if (UNLIKELY(flags))
        flags &= (cx->settings.queue_deleters ? TFFI_DRAIN : 0) |
                 (cx->settings.collect ? 0 : TFFI_COLLECT);
    return cx->root->warnings.kind == TFFI_NONE ? flags : flags | TFFI_WARNED;
}

void notices_set(uint32_t notice, bool is_raised);

/* A host's deleter on its way through libtorch. It stays silent until it is armed, so a call that
 * fails leaves the host's data with the host. */
typedef struct pending_deleter {
    tffi_deleter deleter;
    void *data;
    bool armed, queued;
    struct pending_deleter *next;
} pending_deleter;

/* Null if memory runs out. */
pending_deleter *notices_new_deleter(const tffi_context *cx, tffi_deleter deleter, void *data);

/* A tffi_deleter for one of those: runs or queues the host's, and frees it. */
void notices_run_deleter(void *data);

void notices_drain(void);

#endif
