/* Flattens a nested value to its tensors and rebuilds it, as PyTorch's pytrees do.
 *
 * Autograd follows only flat lists of tensors. So a value is split into its tensors, in order, and
 * its spec: a copy with a placeholder for each of them. A spec can be held like any value. */
#ifndef AUTOGRAD_TREE_H
#define AUTOGRAD_TREE_H

#include <stdbool.h>

#include "torchffi_plugin.h"

typedef struct flat_tree {
    tffi_value spec, tensors; /* in the job's memory */
} flat_tree;

/* How many levels of lists and dicts to look into. */
enum { TREE_TOP_LEVEL = 1, TREE_ALL_LEVELS = INT32_MAX };

flat_tree tree_flatten(tffi_job *job, tffi_value value, int32_t levels);

/* The spec with a list's items for its placeholders. Any placeholders left over stay. */
tffi_value tree_unflatten(tffi_job *job, tffi_value spec, tffi_value items);

bool tree_is_placeholder(tffi_value value);
int64_t tree_count(tffi_value spec);

#endif
