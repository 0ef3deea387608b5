/* The handle table. A handle is a slot's generation in the high half and its index in the low.
 *
 * A call pins the slots that it uses. Releasing a pinned handle makes it stale at once, and the
 * last unpin drops its reference, so any thread may release any handle at any time.
 */
#ifndef HANDLES_H
#define HANDLES_H

#include "core/runtime.h"

/* What an object's slots share. */
typedef struct object {
    atomic_long references;
    const tffi_class *type;
    void *data;
} object;

typedef struct slot {
    _Atomic uint64_t state; /* generation << 32 | pins << 1 | live */
    void *pointer;          /* a TensorImpl, so that its address is an at::Tensor &; or an object */
    struct slot *next_free;
    bridge_storage storage; /* of no bytes if they are few, or another handle's */
    uint32_t index;
    _Atomic uint32_t scope_position;
    uint32_t kind; /* TFFI_TENSOR or TFFI_OBJECT */
} slot;

typedef struct slot_list {
    slot *first;
    int32_t count;
} slot_list;

/* A handle that takes over one reference. If memory runs out it is 0, and drops the reference.
 * `own` is the calling thread's list of free slots. */
uint64_t handles_new(slot_list *own, uint32_t kind, void *pointer, bridge_storage storage);

/* Another handle to what a pinned slot holds, or 0. */
uint64_t handles_duplicate(slot *pinned);

/* Gives the bytes of main memory that were behind it. */
int64_t handles_release(uint64_t handle);

/* Null for a stale handle. Without a pin, only the slot's atomic fields may be used. */
slot *handles_pin(uint64_t handle);
slot *handles_peek(uint64_t handle);
void handles_unpin(slot *pinned);

/* Moves some of a thread's free slots to the list that all threads draw on. */
void handles_share_slots(slot_list *own, int32_t count);

/* Walks the whole table. */
int64_t handles_count_live(void);

#endif
