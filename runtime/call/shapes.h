/* libtorch gives a tensor its new shape before it grows the storage. If that fails, for want of
 * memory or because the storage is shared, the next op would read past its end. So an op that may
 * resize its arguments has their shapes put back when it fails. */
#ifndef SHAPES_H
#define SHAPES_H

#include "call/registry.h"

typedef struct shapes shapes;

/* Whether the op is one of the resizes, or has an `out`. */
bool shapes_may_change(const schema *signature);

/* Those of the mutated arguments, in the job's memory. Null if there are none. */
const shapes *shapes_save(tffi_job *job, const schema *signature, const tffi_value *matched);

/* For a job that has failed, and still has afterwards. */
void shapes_restore(tffi_job *job, const shapes *saved);

#endif
