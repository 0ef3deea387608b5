/* Puts a finished call of a plugin's or an extension's op into the autograd graph. */
#ifndef PLUGIN_GRADIENT_H
#define PLUGIN_GRADIENT_H

#include "torchffi_plugin.h"

#include <stdbool.h>

typedef struct gradient_call {
    const char *name;                       /* lasts as long as the process */
    const tffi_op_extras *extras;           /* may hold no formula */
    tffi_value arguments, results, mutated; /* three lists; `mutated` has tensors only */
    bool traced;                            /* autograd saw the ops that the kernel called */
} gradient_call;

/* Whether any tensor in `value` requires a gradient. */
bool gradient_required(tffi_job *job, tffi_value value);

/* Returns the results, tied to the arguments by the op's formula. Without one, results that
 * autograd traced stay as they are, and otherwise backward through them is an error. */
tffi_value gradient_record(tffi_job *job, const gradient_call *call);

#endif
