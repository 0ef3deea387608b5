/* Takes each step of a view either by its op, or by that op's arithmetic. */
#include "builtins/views.h"

#include <stdbool.h>

#include "dtypes.h"

/* A tensor has no `data` if it is empty, sparse or lazily changed. A quantized one may have a scale
 * for each channel, which as_strided would lose. */
static bool can_wait(const tffi_array *array) {
    return array->data && !array->requires_grad &&
           dtypes_get(array->dtype)->family != DTYPE_QUANTIZED;
}

view views_start(tffi_job *job, tffi_value tensor, const tffi_array *array, int64_t steps,
                 int64_t most_dims) {
    view made = {.tensor = tensor, .rank = array->rank};
    if (steps > 1 && can_wait(array))
        made.sizes = job->api->allocate(job, 2 * most_dims, sizeof *made.sizes);
    if (!made.sizes)
        return made;
    made.strides = made.sizes + most_dims;
    for (int32_t dim = 0; dim < array->rank; dim++) {
        made.sizes[dim] = tffi_int(array->shape[dim]);
        made.strides[dim] = tffi_int(array->strides[dim]);
    }
    return made;
}

tffi_value views_finish(tffi_job *job, view *made) {
    if (made->sizes) {
        made->offset += TFFI_CALL(job, "sym_storage_offset", made->tensor).integer;
        made->tensor =
            TFFI_CALL(job, "as_strided", made->tensor, tffi_list(made->sizes, made->rank),
                      tffi_list(made->strides, made->rank), tffi_int(made->offset));
        made->sizes = NULL;
    }
    return made->tensor;
}

/* Moves the dimensions from `first` on by one place, in either direction. */
static void move_dims(view *made, int64_t first, int64_t by) {
    size_t size = (size_t)(made->rank - first) * sizeof(tffi_value);
    memmove(made->sizes + first + by, made->sizes + first, size);
    memmove(made->strides + first + by, made->strides + first, size);
    made->rank += by;
}

static int64_t from_start(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

void views_select(tffi_job *job, view *made, int64_t dim, int64_t index) {
    if (!made->sizes) {
        made->tensor = TFFI_CALL(job, "select.int", made->tensor, tffi_int(dim), tffi_int(index));
        return;
    }
    made->offset += from_start(index, made->sizes[dim].integer) * made->strides[dim].integer;
    move_dims(made, dim + 1, -1);
}

static int64_t bound_of(tffi_value given, int64_t size, int64_t fallback) {
    int64_t bound = given.kind == TFFI_NONE ? fallback : from_start(given.integer, size);
    return bound < 0 ? 0 : bound > size ? size : bound;
}

/* False for a slice that is empty or whose stride overflows: those are left to the op. */
static bool slice_waits(view *made, int64_t dim, tffi_value start, tffi_value stop, int64_t step) {
    int64_t size = made->sizes[dim].integer, stride = made->strides[dim].integer, stepped = 0;
    int64_t first = bound_of(start, size, 0), end = bound_of(stop, size, size);
    if (end <= first || __builtin_mul_overflow(stride, step, &stepped))
        return false;
    made->offset += first * stride;
    made->sizes[dim].integer = (end - first - 1) / step + 1;
    made->strides[dim].integer = stepped;
    return true;
}

void views_slice(tffi_job *job, view *made, int64_t dim, tffi_value start, tffi_value stop,
                 int64_t step) {
    if (made->sizes && slice_waits(made, dim, start, stop, step))
        return;
    made->tensor = TFFI_CALL(job, "slice.Tensor", views_finish(job, made), tffi_int(dim), start,
                             stop, tffi_int(step));
}

void views_unsqueeze(tffi_job *job, view *made, int64_t dim) {
    if (!made->sizes) {
        made->tensor = TFFI_CALL(job, "unsqueeze", made->tensor, tffi_int(dim));
        return;
    }
    int64_t stride = dim < made->rank ? made->sizes[dim].integer * made->strides[dim].integer : 1;
    move_dims(made, dim, 1);
    made->sizes[dim] = tffi_int(1);
    made->strides[dim] = tffi_int(stride);
}
