/* What the files of torch.nn.functional share. docs/functional.md describes the namespace. */
#ifndef FUNCTIONAL_H
#define FUNCTIONAL_H

#include <inttypes.h>

#include "ops/inspect.h"
#include "ops/wrappers.h"

/* WRAP(signature, doc, call) or WRAP(signature, doc, call, check): see wrappers.h. */
#define WRAP(signature, ...) WRAP_FIELDS("functional::" signature, 0, __VA_ARGS__)
#define KERNEL(signature, text, function) KERNEL_FIELDS("functional::" signature, 0, text, function)

#define INPLACE "bool inplace=False) -> Tensor"
#define OUT "Tensor(a!)? out=None) -> Tensor"

/* Fails the job as PyTorch's Python layer does with a ValueError. */
#define REFUSE(job, ...) TFFI_FAIL(job, TFFI_ERROR_VALUE, __VA_ARGS__)

/* A list of these ints, in the job's memory. */
#define INTS(job, ...)                                                                             \
    inspect_ints(job, (const int64_t[]){__VA_ARGS__},                                              \
                 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

enum { MAX_SPATIAL_DIMS = 3 };

static inline bool is_given(tffi_value value) { return value.kind != TFFI_NONE; }

/* The size of a dimension, which may be negative. 0 if there is no such dimension. */
int64_t functional_size(const tffi_array *array, int32_t dim);

bool functional_is_floating(const tffi_array *array);

/* The position of a string among names that end with null. Fails the job if it is none of them. */
tffi_value functional_choice(tffi_job *job, const char *parameter, tffi_value given,
                             const char *const *names);

/* One number, or a list of one for each spatial dimension, as a list in the job's memory. None
 * stays None. */
tffi_value functional_expand(tffi_job *job, const char *parameter, tffi_value given, int32_t dims);

/* Such a list of factors times the sizes of the array's last dimensions, rounded down. */
tffi_value functional_scale_sizes(tffi_job *job, const char *parameter, tffi_value factors,
                                  const tffi_array *array);

#endif
