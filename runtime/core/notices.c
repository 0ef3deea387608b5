/* The notices that stand for the process, and the queue of deleters. */
#include "core/notices.h"

#include <stdlib.h>

atomic_uint notices_raised;

static pending_deleter *_Atomic queue;

void notices_set(uint32_t notice, bool is_raised) {
    if (is_raised == !!(atomic_load_explicit(&notices_raised, memory_order_relaxed) & notice))
        return;
    if (is_raised)
        notices_raised |= notice;
    else
        notices_raised &= ~notice;
}

pending_deleter *notices_new_deleter(const tffi_context *cx, tffi_deleter deleter, void *data) {
    pending_deleter *fresh = malloc(sizeof *fresh);
    if (fresh)
        *fresh = (pending_deleter){
            .deleter = deleter, .data = data, .queued = cx->settings.queue_deleters};
    return fresh;
}

void notices_run_deleter(void *data) {
    pending_deleter *due = data;
    bool runs = due->armed && due->deleter;
    if (runs && due->queued) {
        due->queued = false;
        due->next = queue;
        while (!atomic_compare_exchange_weak(&queue, &due->next, due))
            continue;
        notices_raised |= TFFI_DRAIN;
        return;
    }
    if (runs)
        due->deleter(due->data);
    free(due);
}

void notices_drain(void) {
    notices_raised &= ~(uint32_t)TFFI_DRAIN;
    for (pending_deleter *due = atomic_exchange(&queue, NULL), *next; due; due = next) {
        next = due->next;
        notices_run_deleter(due);
    }
}
