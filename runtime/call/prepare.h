/* The work done once for each overload, at its first call. */
#ifndef PREPARE_H
#define PREPARE_H

#include "call/registry.h"

/* Checks the schema against the dispatcher's, and fills `prepared`. A failure isn't remembered. */
bool prepare_slowly(tffi_job *job, overload *which);

static inline bool prepare(tffi_job *job, overload *which) {
    return LIKELY(atomic_load_explicit(&which->is_prepared, memory_order_acquire)) ||
           prepare_slowly(job, which);
}

#endif
