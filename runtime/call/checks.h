/* Calls on which libtorch's kernel would corrupt memory, or its gradient be wrong. PyTorch's Python
 * layer never makes them, so they are refused or mended here. op_facts.txt says which ops need it.
 */
#ifndef CHECKS_H
#define CHECKS_H

#include "call/registry.h"

/* Fails the job, or replaces operands. */
void checks_run(tffi_job *job, const overload *overload, tffi_value *operands);

#endif
