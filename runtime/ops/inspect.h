/* Helpers with which the built-in ops read and make shapes, strings, lists and dicts. */
#ifndef INSPECT_H
#define INSPECT_H

#include <stdbool.h>

#include "ops/ops.h"

bool inspect_same_shape(const tffi_array *left, const tffi_array *right);

/* An array with only its shape and rank set, from a list of ints. */
tffi_array inspect_array_of_shape(tffi_job *job, tffi_value shape);

/* A shape such as "[2, 3]", in the job's memory. Empty once the job has failed. */
const char *inspect_shape_text(tffi_job *job, const tffi_array *array);

tffi_value inspect_on_device(tffi_job *job, tffi_value tensor, int32_t device);

/* Whether a value is this string. */
bool inspect_is_text(tffi_value value, const char *text);

/* The position of a string among names that end with null, or -1. */
int32_t inspect_find_text(tffi_value value, const char *const *names);

static inline bool inspect_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool inspect_has_items(tffi_value value) {
    return value.kind == TFFI_LIST || value.kind == TFFI_DICT || value.kind == TFFI_SLICE;
}

static inline bool inspect_is_container(tffi_value value) {
    return value.kind == TFFI_LIST || value.kind == TFFI_DICT;
}

/* The real part of any number. */
static inline double inspect_real(tffi_value number) {
    if (number.kind == TFFI_FLOAT || number.kind == TFFI_COMPLEX)
        return number.real;
    return number.kind == TFFI_UINT ? (double)number.a : (double)number.integer;
}

/* The ops that give a sparse tensor's dense parts, ending with null. Null for another layout. */
const char *const *inspect_sparse_parts(int32_t layout);

/* A mapping is a dict, or a list whose items all have names: R has no other dict. An empty list
 * is one too. */
bool inspect_is_mapping(tffi_value value);

/* The number of items in a list, or of pairs in a dict. */
int64_t inspect_count(tffi_value container);

/* A mapping's key, and a list's or dict's item without its name. */
tffi_value inspect_key(tffi_value mapping, int64_t index);
tffi_value inspect_item(tffi_value container, int64_t index);

/* The item under a key. None if there is none, or if `mapping` isn't a mapping. */
tffi_value inspect_find(tffi_value mapping, const char *key);

/* A list of `count` Nones in the job's memory. Empty once the job has failed. */
tffi_value inspect_new_list(tffi_job *job, int64_t count);

/* New lists in the job's memory, whose items have no names. */
tffi_value inspect_ints(tffi_job *job, const int64_t *numbers, int64_t count);
tffi_value inspect_reversed(tffi_job *job, tffi_value list);
tffi_value inspect_concatenate(tffi_job *job, tffi_value head, tffi_value tail);

/* An empty dict in the job's memory, with room to put `capacity` pairs. If the job had failed when
 * it was made, it stays empty. */
tffi_value inspect_new_dict(tffi_job *job, int64_t capacity);
void inspect_put(tffi_value *dict, tffi_value key, tffi_value value);

#endif
