/* A call to an overload's typed entry point in libtorch. */
#ifndef EXECUTE_LIBFFI_H
#define EXECUTE_LIBFFI_H

#include "execute/instruction.h"

/* As `execute`, for an instruction with a plan. */
bool libffi_call(tffi_job *job, const instruction *instruction, const tffi_value *operands,
                 tffi_value *results);

#endif
