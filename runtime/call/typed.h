/* The libffi path: a call to an overload's typed entry point. */
#ifndef TYPED_H
#define TYPED_H

#include "call/registry.h"

/* Calls an overload that has a plan, and gives its results as the caller of the ABI gets them.
 * Returns false, having called nothing, if an argument needs the boxed path. `number` is null, or
 * the tensor that stands for a number: see numbers.h. */
bool typed_call(tffi_job *job, const overload *which, const tffi_value *matched, void **number,
                tffi_value *owned);

#endif
