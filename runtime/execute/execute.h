/* The one function that runs an op: through libffi, boxed, or as a kernel in C. It knows nothing of
 * names, conversions or the index base. */
#ifndef EXECUTE_H
#define EXECUTE_H

#include "execute/instruction.h"

/* `operands` and `results` are by their positions in the schema, and each operand is of its
 * declared kind.
 *
 * True if there are results, which the caller then owns even if the job has failed. False with no
 * failure means that an int is too negative for libffi, so that the call must be boxed. */
bool execute(tffi_job *job, const instruction *instruction, const tffi_value *operands,
             tffi_value *results);

#endif
