/* The messages for a name that no op has, and for arguments that no overload takes. */
#ifndef MISMATCH_H
#define MISMATCH_H

#include "call/bind.h"

void mismatch_unknown_op(tffi_job *job, const char *name) __attribute__((cold));
void mismatch_explain(tffi_job *job, const tffi_op *op, const arguments *given)
    __attribute__((cold));

#endif
