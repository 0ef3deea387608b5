/* Open addressing with linear probing, never more than half full. */
#include "core/table.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

typedef struct bucket {
    const char *_Atomic name; /* stored last, which publishes the bucket */
    void *value;
    uint64_t digest;
} bucket;

typedef struct table_buckets {
    size_t mask;
    bucket at[];
} table_buckets;

/* The digest of a name of up to 7 bytes is the name itself, and a longer one's has LONG_NAME. */
#define LONG_NAME (UINT64_C(1) << 63)

static inline uint64_t digest_of(const char *name) {
    uint64_t digest = 0;
    size_t length = 0;
    for (; name[length]; length++)
        digest = (digest << 8 | digest >> 56) + (unsigned char)name[length];
    return length < 8 ? digest : digest | LONG_NAME;
}

/* Fibonacci hashing. */
static size_t home_of(uint64_t digest) {
    return ((digest ^ digest >> 32) * UINT64_C(0x9E3779B97F4A7C15)) >> 32;
}

void *table_find(const table *names, const char *name) {
    const table_buckets *buckets = atomic_load_explicit(&names->buckets, memory_order_acquire);
    if (!buckets)
        return NULL;
    uint64_t digest = digest_of(name);
    for (size_t i = home_of(digest);; i++) {
        const bucket *at = &buckets->at[i & buckets->mask];
        const char *candidate = atomic_load_explicit(&at->name, memory_order_acquire);
        if (!candidate)
            return NULL;
        if (at->digest == digest && (digest < LONG_NAME || strcmp(candidate, name) == 0))
            return at->value;
    }
}

static void place(table_buckets *buckets, const char *name, void *value) {
    uint64_t digest = digest_of(name);
    size_t i = home_of(digest) & buckets->mask;
    while (buckets->at[i].name)
        i = (i + 1) & buckets->mask;
    buckets->at[i].value = value;
    buckets->at[i].digest = digest;
    atomic_store_explicit(&buckets->at[i].name, name, memory_order_release);
}

bool table_reserve(table *names, arena *memory, size_t count) {
    const table_buckets *old = names->buckets;
    size_t capacity = old ? old->mask + 1 : 64, needed = 2 * (names->count + count);
    if (old && capacity >= needed)
        return true;
    while (capacity < needed)
        capacity *= 2;
    table_buckets *grown = arena_allocate(memory, sizeof *grown + capacity * sizeof(bucket));
    if (!grown)
        return false;
    grown->mask = capacity - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->at[i].name)
            place(grown, old->at[i].name, old->at[i].value);
    names->buckets = grown;
    return true;
}

void table_add(table *names, const char *name, void *value) {
    place(names->buckets, name, value);
    names->count++;
}
