/* A hash table from names to pointers that only grows. Reading takes no lock. */
#ifndef TABLE_H
#define TABLE_H

#include <stdbool.h>

#include "arena.h"

/* All zero is an empty table. */
typedef struct table {
    struct table_buckets *_Atomic buckets;
    size_t count;
} table;

/* Null if the name isn't there. */
void *table_find(const table *names, const char *name);

/* Makes room, so that adding this many names can't fail. False if memory runs out. Outgrown
 * buckets stay in the arena, as a reader may still be in them. One thread writes at a time. */
bool table_reserve(table *names, arena *memory, size_t count);

/* Adds a name that isn't there, and must last as long as the table, into reserved room. */
void table_add(table *names, const char *name, void *value);

#endif
