/* Takes the tensors out of a value, and puts others in their places.
 *
 * Autograd follows only flat lists of tensors. So a value travels as its tensors, in order, and its
 * skeleton: a copy with a hole where each of them stood. A skeleton can be held like any value. */
#ifndef AUTOGRAD_HOLES_H
#define AUTOGRAD_HOLES_H

#include <stdbool.h>

#include "torchffi_plugin.h"

typedef struct parts {
    tffi_value skeleton, tensors; /* in the job's memory */
} parts;

/* How many levels of lists and dicts to look into. */
enum { HOLES_TOP_LEVEL = 1, HOLES_ALL_LEVELS = INT32_MAX };

parts holes_split(tffi_job *job, tffi_value value, int32_t levels);

/* The skeleton with a list's items in its holes. Any holes left over stay. */
tffi_value holes_fill(tffi_job *job, tffi_value skeleton, tffi_value items);

bool holes_is_one(tffi_value value);
int64_t holes_count(tffi_value skeleton);

#endif
