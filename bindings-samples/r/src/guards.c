/* Guards: one-byte vectors from a custom allocator, whose collection releases a handle.
 *
 * A finalizer makes a small op take about 1.5 times as long: it needs a weak reference, keeps the
 * garbage alive for one more collection, and runs in a context of its own. That is worth
 * Rf_allocVector3, which R doesn't count as API.
 *
 * A collection frees thousands of tensors at once. If their memory merges, malloc hands it out
 * again in order, and the processor fetches it ahead; if not, each malloc misses the cache. So
 * guards are kept from lying in between, in slabs of their own. */
#include "binding.h"

#include <R_ext/Rallocators.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>

enum { SLAB_BLOCKS = 512, FREES_PER_MERGE = 32, LARGE_FOR_MALLOC = 4096 };

typedef struct spare {
    struct spare *next;
} spare;

static spare *spares;

static void add_spare(void *block) {
    *(spare *)block = (spare){spares};
    spares = block;
}

static void add_slab(size_t size) {
    size_t step = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    char *slab = malloc(SLAB_BLOCKS * step);
    for (size_t i = 0; slab && i < SLAB_BLOCKS; i++)
        add_spare(slab + i * step);
}

/* glibc merges its small free chunks only when it is asked for a large one. That is cheapest while
 * they are still in the cache. */
static void merge_free_memory(void) {
    static unsigned frees;
    if (++frees % FREES_PER_MERGE != 0)
        return;
    void *volatile large = malloc(LARGE_FOR_MALLOC);
    free(large);
}

/* Every guard is alike, so R always asks for the same size. */
static void *allocate(R_allocator_t *allocator, size_t size) {
    (void)allocator;
    if (!spares)
        add_slab(size);
    spare *block = spares;
    if (block) {
        spares = block->next;
        __builtin_prefetch(spares);
    }
    return block;
}

/* R keeps a copy of the allocator inside `block`, so it is read first. */
static void collect(R_allocator_t *allocator, void *block, uint32_t kind) {
    tffi_value value = tffi_tagged(kind, (int64_t)(uintptr_t)allocator->data);
    add_spare(block);
    tffi_release(&value);
    merge_free_memory();
}

static void collect_tensor(R_allocator_t *allocator, void *block) {
    collect(allocator, block, TFFI_TENSOR);
}

static void collect_object(R_allocator_t *allocator, void *block) {
    collect(allocator, block, TFFI_OBJECT);
}

SEXP guard_new(tffi_value *value) {
    R_allocator_t allocator = {.mem_alloc = allocate,
                               .mem_free =
                                   value->kind == TFFI_TENSOR ? collect_tensor : collect_object,
                               .data = (void *)(uintptr_t)value->handle};
    SEXP guard = Rf_allocVector3(RAWSXP, 1, &allocator);
    RAW(guard)[0] = 0;
    value->kind = TFFI_NONE;
    return guard;
}
