/* The handle table: chunks of slots that never move, and a free list for each thread. */
#include "core/handles.h"

#include <stdlib.h>

#include "codes.h"
#include "core/memory.h"
#include "core/thread.h"

enum { LIVE = 1, PIN = 2, CHUNK_SLOTS = 512, MAX_CHUNKS = 1 << 19, LAST_GENERATION = INT32_MAX };

static slot *_Atomic chunks[MAX_CHUNKS];
static uint32_t chunk_count;  /* under LOCK_HANDLES */
static slot_list shared_free; /* the same */

static void push(slot_list *list, slot *free_slot) {
    free_slot->next_free = list->first;
    list->first = free_slot;
    list->count++;
}

static slot *pop(slot_list *list) {
    slot *first = list->first;
    list->first = first->next_free;
    list->count--;
    return first;
}

OUT_OF_LINE void handles_share_slots(slot_list *own, int32_t count) {
    lock_take(LOCK_HANDLES);
    while (count-- > 0)
        push(&shared_free, pop(own));
    lock_give(LOCK_HANDLES);
}

__attribute__((cold, noinline)) static bool refill(slot_list *own) {
    lock_take(LOCK_HANDLES);
    while (shared_free.first && own->count < CHUNK_SLOTS)
        push(own, pop(&shared_free));
    slot *chunk =
        !own->first && chunk_count < MAX_CHUNKS ? calloc(CHUNK_SLOTS, sizeof *chunk) : NULL;
    if (chunk) {
        for (uint32_t i = CHUNK_SLOTS; i-- > 0;) {
            atomic_init(&chunk[i].state, UINT64_C(1) << 32);
            chunk[i].index = chunk_count * CHUNK_SLOTS + i;
            push(own, &chunk[i]);
        }
        chunks[chunk_count++] = chunk;
    }
    lock_give(LOCK_HANDLES);
    return own->first != NULL;
}

static void drop_reference(uint32_t kind, void *pointer) {
    object *shared = pointer;
    if (LIKELY(kind == TFFI_TENSOR)) {
        bridge.tensor_release(pointer);
    } else if (--shared->references == 0) {
        if (shared->type->destroy)
            shared->type->destroy(shared->data);
        free(shared);
    }
}

/* What an allocator has counted, its handles don't count again. */
OUT_OF_LINE static void count_storage(bridge_storage storage, int64_t sign) {
    if (storage.counter == COUNTED_BY_HANDLES)
        memory_count(storage.device, sign * storage.bytes);
}

uint64_t handles_new(slot_list *own, uint32_t kind, void *pointer, bridge_storage storage) {
    if (UNLIKELY(!own->first) && !refill(own)) {
        drop_reference(kind, pointer);
        return 0;
    }
    slot *fresh = pop(own);
    fresh->pointer = pointer;
    fresh->kind = kind;
    fresh->storage = storage;
    if (UNLIKELY(storage.bytes >= MEMORY_PER_TENSOR))
        count_storage(storage, 1);
    else
        fresh->storage.bytes = 0;
    if (UNLIKELY(storage.counter == COUNTED_BY_DEVICE))
        memory_poll(storage.device);
    uint64_t generation = atomic_load_explicit(&fresh->state, memory_order_relaxed);
    atomic_store_explicit(&fresh->state, generation | LIVE, memory_order_release);
    return generation | fresh->index;
}

uint64_t handles_duplicate(slot *pinned) {
    if (pinned->kind == TFFI_TENSOR)
        bridge.tensor_retain(pinned->pointer);
    else
        ((object *)pinned->pointer)->references++;
    return handles_new(&thread_self()->free_slots, pinned->kind, pinned->pointer, pinned->storage);
}

/* The slot is neither live nor pinned. Its reference goes last, as that may release others. */
OUT_OF_LINE static void recycle(slot *dead, uint64_t generation) {
    uint32_t kind = dead->kind;
    void *pointer = dead->pointer;
    if (UNLIKELY(dead->storage.bytes))
        count_storage(dead->storage, -1);
    /* A slot with no generation left is retired, so that no handle is ever made twice. */
    if (generation < LAST_GENERATION) {
        slot_list *own = &thread_self()->free_slots;
        atomic_store_explicit(&dead->state, (generation + 1) << 32, memory_order_relaxed);
        push(own, dead);
        if (UNLIKELY(own->count > 2 * CHUNK_SLOTS))
            handles_share_slots(own, CHUNK_SLOTS);
    }
    drop_reference(kind, pointer);
}

static slot *slot_at(uint64_t handle) {
    uint32_t index = (uint32_t)handle;
    if (UNLIKELY(index / CHUNK_SLOTS >= MAX_CHUNKS))
        return NULL;
    slot *chunk = atomic_load_explicit(&chunks[index / CHUNK_SLOTS], memory_order_acquire);
    return LIKELY(chunk) ? &chunk[index % CHUNK_SLOTS] : NULL;
}

static bool is_live(uint64_t state, uint64_t handle) {
    return state >> 32 == handle >> 32 && state & LIVE;
}

/* Adds to the state of a live handle's slot, and gives the new state. Null for a stale handle. */
static slot *change_state(uint64_t handle, int64_t change, uint64_t *state) {
    slot *found = slot_at(handle);
    if (UNLIKELY(!found))
        return NULL;
    uint64_t old = atomic_load_explicit(&found->state, memory_order_relaxed);
    do {
        if (UNLIKELY(!is_live(old, handle)))
            return NULL;
        *state = old + (uint64_t)change;
    } while (UNLIKELY(!atomic_compare_exchange_weak(&found->state, &old, *state)));
    return found;
}

int64_t handles_release(uint64_t handle) {
    uint64_t state;
    slot *released = change_state(handle, -LIVE, &state);
    if (UNLIKELY(!released || (uint32_t)state != 0))
        return 0;
    bridge_storage storage = released->storage;
    recycle(released, state >> 32);
    return tffi_device_type(storage.device) == TFFI_CPU ? storage.bytes : 0;
}

EXPORT int64_t tffi_release_handles(uint64_t *handles, int64_t count) {
    int64_t bytes = 0;
    for (int64_t i = 0; handles && i < count; i++) {
        uint64_t handle = handles[i];
        handles[i] = 0;
        bytes += handles_release(handle);
    }
    return bytes;
}

slot *handles_pin(uint64_t handle) {
    uint64_t state;
    return change_state(handle, PIN, &state);
}

void handles_unpin(slot *pinned) {
    uint64_t state = atomic_fetch_sub(&pinned->state, PIN) - PIN;
    if (UNLIKELY((uint32_t)state == 0))
        recycle(pinned, state >> 32);
}

slot *handles_peek(uint64_t handle) {
    slot *found = slot_at(handle);
    return found && is_live(found->state, handle) ? found : NULL;
}

int64_t handles_count_live(void) {
    int64_t count = 0;
    for (size_t chunk = 0; chunk < MAX_CHUNKS && chunks[chunk]; chunk++)
        for (size_t i = 0; i < CHUNK_SLOTS; i++)
            count += (int64_t)(chunks[chunk][i].state & LIVE);
    return count;
}
