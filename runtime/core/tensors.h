/* Moving elements between host memory and tensors. torchffi.h describes these functions. */
#ifndef TENSORS_H
#define TENSORS_H

#include "core/job.h"

enum { TENSORS_MAX_RANK = 64 };

tffi_array tensors_describe(tffi_job *job, tffi_value tensor);
tffi_value tensors_copy_in(tffi_job *job, const tffi_array *array, int32_t type);
void tensors_copy_out(tffi_job *job, tffi_value tensor, int32_t type, int32_t order, void *buffer,
                      int64_t size);

/* A row-major tensor of this shape and device, whose elements are unset. */
tffi_value tensors_empty(tffi_job *job, const tffi_array *like, int32_t type);

/* A tensor with no handle, or null. The deleter runs whether this works or not. */
void *tensors_wrap_bare(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner);

/* Whether an array that has passed tensors_check can be wrapped as it lies. */
bool tensors_can_wrap(const tffi_array *array);
bool tensors_check(tffi_job *job, const tffi_array *array);

/* The description of a tensor that has one element and no dimension. For any other, all zeros. */
tffi_array tensors_describe_number(tffi_job *job, const tffi_value *tensor);

/* The bytes from the first element to the last, or -1 if they are too many to count. */
int64_t tensors_extent(const tffi_array *array);

#endif
