/* Wrappers: functions of PyTorch's Python layer that only call one op. Each is a row of a table,
 * with a schema and that call.
 *
 * The call is written as in Python, over the schema's parameters:
 *
 *     "embedding(weight, input, padding_idx or -1, scale_grad_by_freq, sparse)"
 *
 * An argument is a parameter, True, False, an int or a quoted word. `a or b` is b where a is None.
 * `key=a` is left out where a is None or False, so that an older libtorch needn't know the key.
 * `[0]` at the end keeps the first result. An op's name alone passes all parameters, in order.
 *
 * Some parameters mean the same in every wrapper, and a name alone doesn't pass them on:
 *
 *     inplace                 calls the op whose name ends in "_"
 *     return_indices          calls the wrapper's name plus "_with_indices", if its result is Any
 *     size_average, reduce    override `reduction`, which goes on as libtorch's code
 */
#ifndef WRAPPERS_H
#define WRAPPERS_H

#include "ops/ops.h"

typedef struct wrapper {
    const char *schema, *call;
    /* Runs first, if there is one. It may warn, fail the job, or change the arguments. */
    void (*check)(tffi_job *job, tffi_value *args);
    struct parsed_call *_Atomic parsed; /* set at the first call */
} wrapper;

tffi_value wrapper_run(tffi_job *job, const tffi_value *args);

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

/* The code for a reduction's name, unless one of the two older options isn't None. */
tffi_value wrapper_reduction(tffi_job *job, tffi_value size_average, tffi_value reduce,
                             tffi_value name);

/* The fields of a tffi_op_def, for a wrapper and for a kernel. Roles and data may follow. */
#define WRAP_FIELDS(signature, extra_flags, text, ...)                                             \
    KERNEL_FIELDS(signature, extra_flags, text, wrapper_run), .data = &(wrapper) {                 \
        signature, __VA_ARGS__                                                                     \
    }
#define KERNEL_FIELDS(signature, extra_flags, text, function)                                      \
    .schema = (signature), .kernel = (function), .doc = (text),                                    \
    .flags = TFFI_OP_QUICK | (extra_flags)

#endif
