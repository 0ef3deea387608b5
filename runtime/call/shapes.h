/* libtorch gives a tensor its new shape before it grows the storage. If that fails, for want of
 * memory or because the storage is shared, the next op would read past its end. So an op that may
 * resize its arguments has their shapes put back when it fails. */
#ifndef SHAPES_H
#define SHAPES_H

#include "call/registry.h"

typedef struct shapes shapes;

/* Whether the op is one of the resizes, or has an `out`. */
bool shapes_may_change(const overload *overload);

/* Adds those of a tensor, or of a list of them, to a chain in the job's memory. It starts as null.
 */
const shapes *shapes_save(tffi_job *job, const tffi_value *value, const shapes *saved);

/* For a job that has failed, and still has afterwards. */
void shapes_restore(tffi_job *job, const shapes *saved);

#endif
