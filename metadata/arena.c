/* A bump allocator over a chain of blocks. */
#include "arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 64 * 1024 };

typedef struct arena_block {
    struct arena_block *previous;
    alignas(max_align_t) char bytes[];
} arena_block;

void *arena_allocate(arena *memory, size_t size) {
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (!memory->block || size > memory->capacity - memory->used) {
        size_t capacity = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        arena_block *block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->previous = memory->block;
        *memory = (arena){block, 0, capacity};
    }
    memory->used += size;
    return memory->block->bytes + memory->used - size;
}

char *arena_text(arena *memory, const char *text, size_t length) {
    char *copy = arena_allocate(memory, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void arena_free(arena *memory) {
    for (arena_block *block = memory->block, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    *memory = (arena){0};
}
