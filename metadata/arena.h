/* Memory that is handed out piece by piece and freed all at once. */
#ifndef ARENA_H
#define ARENA_H

#include <stddef.h>

/* All zero is an empty arena. One thread uses it at a time. */
typedef struct arena {
    struct arena_block *block;
    size_t used, capacity;
} arena;

/* Zeroed memory, and a NUL-terminated copy. Both are null if memory runs out. */
void *arena_allocate(arena *memory, size_t size);
char *arena_text(arena *memory, const char *text, size_t length);

void arena_free(arena *memory);

#endif
