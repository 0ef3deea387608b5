/* A view of a tensor, made in steps that are libtorch's select, slice and unsqueeze.
 *
 * Each of those ops costs a tensor. So where nothing records them, several steps only change a copy
 * of the sizes and strides, and one as_strided makes the same view at the end.
 */
#ifndef VIEWS_H
#define VIEWS_H

#include "torchffi_plugin.h"

typedef struct view {
    tffi_value tensor;           /* without the steps that wait */
    tffi_value *sizes, *strides; /* with them, or null if steps don't wait */
    int64_t rank, offset;        /* the offset is from the tensor's first element */
} view;

/* `array` describes the tensor, and `steps` is about how many will follow. They may add
 * dimensions up to `most_dims`. */
view views_start(tffi_job *job, tffi_value tensor, const tffi_array *array, int64_t steps,
                 int64_t most_dims);

/* `dim` and `index` must be in range, `start` and `stop` ints or None, and `step` above zero. */
void views_select(tffi_job *job, view *made, int64_t dim, int64_t index);
void views_slice(tffi_job *job, view *made, int64_t dim, tffi_value start, tffi_value stop,
                 int64_t step);
void views_unsqueeze(tffi_job *job, view *made, int64_t dim);

/* The tensor after all the steps so far. */
tffi_value views_finish(tffi_job *job, view *made);

#endif
