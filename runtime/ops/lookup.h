/* A hash table from text to positions, on Jansson's objects. A null table is an empty one. */
#ifndef LOOKUP_H
#define LOOKUP_H

#include <jansson.h>

#include "torchffi_plugin.h"

typedef json_t lookup;

/* -1 if the key isn't there. */
static inline int64_t lookup_find(const lookup *table, tffi_value key) {
    const json_t *position = json_object_getn(table, key.text, (size_t)key.count);
    return position ? json_integer_value(position) : -1;
}

static inline int64_t lookup_count(const lookup *table) { return (int64_t)json_object_size(table); }

/* Does nothing once the job has failed. */
static inline void lookup_set(tffi_job *job, lookup **table, tffi_value key, int64_t position) {
    if (job->status)
        return;
    if (!*table)
        *table = json_object();
    if (json_object_setn_new_nocheck(*table, key.text, (size_t)key.count, json_integer(position)))
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
}

static inline void lookup_remove(lookup *table, tffi_value key) {
    json_object_deln(table, key.text, (size_t)key.count);
}

static inline void lookup_free(lookup *table) { json_decref(table); }

#endif
