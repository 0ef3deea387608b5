/* The count of live bytes, and the queue of deleters. */
#include "core/notices.h"

#include <stdlib.h>

/* A collection is due when the live bytes pass their lowest since the last one by half, or by this
 * much if that is more. */
#define LEAST_GROWTH (INT64_C(192) << 20)

enum { SETTLING_COLLECTIONS = 16 };

atomic_uint notices_raised;

static _Atomic int64_t live_bytes, low_bytes;
/* What the last full collection left, or -1 while one is awaited. It follows a fall only slowly: a
 * loop that frees all between its rounds would otherwise pay for a full collection in each. */
static _Atomic int64_t settled_bytes;
static ticket *_Atomic queue;

static int64_t allowed_growth(int64_t low) {
    return low / 2 > LEAST_GROWTH ? low / 2 : LEAST_GROWTH;
}

static void raise_if(bool condition, uint32_t notice) {
    if (condition == !!(atomic_load_explicit(&notices_raised, memory_order_relaxed) & notice))
        return;
    if (condition)
        notices_raised |= notice;
    else
        notices_raised &= ~notice;
}

/* Races between threads can only move a collection a little. */
OUT_OF_LINE void notices_count_bytes(int64_t change) {
    int64_t live = atomic_fetch_add_explicit(&live_bytes, change, memory_order_relaxed) + change;
    int64_t low = atomic_load_explicit(&low_bytes, memory_order_relaxed);
    if (live < low)
        atomic_store_explicit(&low_bytes, live, memory_order_relaxed);
    raise_if(live > low + allowed_growth(low), TFFI_COLLECT);
}

int64_t notices_live_bytes(void) { return live_bytes; }

bool notices_collected(void) {
    int64_t live = live_bytes, low = atomic_exchange(&low_bytes, live), settled = settled_bytes;
    raise_if(false, TFFI_COLLECT);
    /* What survives young collections adds up, so it is measured from the last full one. */
    if (settled < 0)
        settled = live;
    else if (settled > low)
        settled -= (settled - low) / SETTLING_COLLECTIONS;
    bool wants_full = live > settled + allowed_growth(settled) / 2;
    settled_bytes = wants_full ? -1 : settled;
    return wants_full;
}

ticket *notices_new_ticket(const tffi_context *cx, tffi_deleter deleter, void *data) {
    ticket *fresh = malloc(sizeof *fresh);
    if (fresh)
        *fresh = (ticket){.deleter = deleter, .data = data, .queued = cx->settings.queue_deleters};
    return fresh;
}

void notices_redeem(void *data) {
    ticket *due = data;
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
    for (ticket *due = atomic_exchange(&queue, NULL), *next; due; due = next) {
        next = due->next;
        notices_redeem(due);
    }
}
