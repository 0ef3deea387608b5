/* Open addressing with linear probing, never more than half full. */
#include "core/table.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* A name of up to EXACT_LENGTH bytes is all in its digest, so finding it compares no text. */
enum { EXACT_LENGTH = 16 };

typedef struct digest {
    uint64_t head, tail;
    size_t length;
} digest;

typedef struct bucket {
    const char *_Atomic name; /* stored last, which publishes the bucket */
    void *value;
    digest digest;
} bucket;

typedef struct table_buckets {
    size_t mask;
    bucket at[];
} table_buckets;

static inline uint64_t load(const char *bytes, size_t count) {
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    return word;
}

/* Fibonacci hashing, with the high half folded down. */
static uint64_t mix(uint64_t word) {
    word *= UINT64_C(0x9E3779B97F4A7C15);
    return word ^ word >> 32;
}

/* The head and the tail may overlap, and a long name's middle is mixed into its head. */
static inline digest digest_of(const char *name) {
    size_t length = strlen(name);
    const char *end = name + length;
    if (length < 2)
        return (digest){load(name, 1), 0, length};
    if (length < 4)
        return (digest){load(name, 2), load(end - 2, 2), length};
    if (length < 8)
        return (digest){load(name, 4), load(end - 4, 4), length};
    digest made = {load(name, 8), load(end - 8, 8), length};
    for (const char *middle = name + 8; middle < end - 8; middle += 8)
        made.head = mix(made.head) ^ load(middle, 8);
    return made;
}

static size_t home_of(digest key) { return mix(mix(key.head) + key.tail); }

void *table_find(const table *names, const char *name) {
    const table_buckets *buckets = atomic_load_explicit(&names->buckets, memory_order_acquire);
    if (!buckets)
        return NULL;
    const digest key = digest_of(name);
    for (size_t i = home_of(key);; i++) {
        const bucket *at = &buckets->at[i & buckets->mask];
        const char *candidate = atomic_load_explicit(&at->name, memory_order_acquire);
        if (!candidate)
            return NULL;
        if (at->digest.head == key.head && at->digest.tail == key.tail &&
            at->digest.length == key.length &&
            (key.length <= EXACT_LENGTH || strcmp(candidate, name) == 0))
            return at->value;
    }
}

static void place(table_buckets *buckets, const char *name, void *value) {
    const digest key = digest_of(name);
    size_t i = home_of(key) & buckets->mask;
    while (buckets->at[i].name)
        i = (i + 1) & buckets->mask;
    buckets->at[i].value = value;
    buckets->at[i].digest = key;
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
