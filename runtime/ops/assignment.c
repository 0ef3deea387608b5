/* Assignment by positions as in R, Julia and Fortran: each dimension is indexed on its own, and the
 * last of several writes to one element wins. libtorch promises no order for repeated indices, so
 * the earlier ones are dropped first. */
#include <inttypes.h>

#include "ops/inspect.h"

/* The positions to write along one dimension, each once. */
typedef struct axis {
    tffi_value positions; /* a tensor, or None for the whole dimension */
    tffi_value kept;      /* their indices among the given positions, or None if none was dropped */
    int64_t given_count;
} axis;

static tffi_value tensor_of(tffi_job *job, int64_t *numbers, int64_t count) {
    const tffi_array array = {sizeof array, numbers, &count, .rank = 1, .dtype = TFFI_INT64};
    return job->api->copy_in(job, &array, -1);
}

static void drop_repeats(tffi_job *job, axis *axis, int64_t *positions, int64_t extent) {
    const int64_t count = axis->given_count;
    uint8_t *seen = job->api->allocate(job, extent / 8 + 1, 1);
    int64_t *sources = job->api->allocate(job, count, sizeof *sources), first = count;
    if (!seen || !sources)
        return;
    for (int64_t i = count; i-- > 0;) {
        const int64_t position = positions[i];
        if (seen[position / 8] >> position % 8 & 1)
            continue;
        seen[position / 8] |= (uint8_t)(1 << position % 8);
        positions[--first] = position;
        sources[first] = i;
    }
    if (first == 0)
        return;
    axis->positions = tensor_of(job, positions + first, count - first);
    axis->kept = tensor_of(job, sources + first, count - first);
}

/* Checks every position, so that a bad one fails the call before any write. */
static axis read_axis(tffi_job *job, tffi_value given, int64_t extent) {
    if (given.kind == TFFI_NONE)
        return (axis){.given_count = extent};
    const tffi_array array = job->api->describe(job, given);
    if (array.rank != 1 || array.dtype != TFFI_INT64)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "positions must be an int64 tensor of one dimension");
    axis axis = {tffi_named(NULL, given), .given_count = array.element_count};
    int64_t *positions = job->api->allocate(job, axis.given_count, sizeof *positions);
    if (!positions)
        return axis;
    job->api->copy_out(job, given, -1, TFFI_ROW_MAJOR, positions,
                       axis.given_count * (int64_t)sizeof *positions);
    bool is_increasing = true;
    for (int64_t i = 0; i < axis.given_count && job->status == TFFI_OK; i++) {
        if (positions[i] < -extent || positions[i] >= extent)
            TFFI_FAIL(job, TFFI_ERROR_INDEX,
                      "position %" PRId64 " (from 0) is out of bounds for size %" PRId64,
                      positions[i], extent);
        else if (positions[i] < 0)
            positions[i] += extent;
        is_increasing &= i == 0 || positions[i] > positions[i - 1];
    }
    if (!is_increasing)
        drop_repeats(job, &axis, positions, extent);
    return axis;
}

/* Leaves out the values of the writes that were dropped. */
static tffi_value kept_values(tffi_job *job, tffi_value values, const axis *axes, int32_t rank) {
    bool is_expanded = false;
    for (int32_t dim = 0; dim < rank; dim++) {
        if (axes[dim].kept.kind == TFFI_NONE)
            continue;
        if (!is_expanded) {
            const tffi_value shape = inspect_new_list(job, rank);
            for (int64_t i = 0; i < shape.count; i++)
                shape.items[i] = tffi_int(axes[i].given_count);
            values = TFFI_CALL(job, "expand", values, shape);
            is_expanded = true;
        }
        const int32_t device = job->api->describe(job, values).device;
        values = TFFI_CALL(job, "index_select", values, tffi_int(dim),
                           inspect_on_device(job, axes[dim].kept, device));
    }
    return values;
}

/* Indices for index_put_ that broadcast to the grid. Advanced indices keep their dimensions only if
 * they are adjacent, so a whole dimension between two of them gets an index too. */
static tffi_value grid_indices(tffi_job *job, const axis *axes, int32_t first, int32_t end) {
    const tffi_value indices = inspect_new_list(job, end);
    for (int64_t dim = first; dim < indices.count; dim++) {
        tffi_value index = axes[dim].positions;
        if (index.kind == TFFI_NONE)
            index = TFFI_CALL(job, "arange", tffi_int(axes[dim].given_count));
        for (int64_t later = dim + 1; later < end; later++)
            index = TFFI_CALL(job, "unsqueeze", index, tffi_int(-1));
        indices.items[dim] = index;
    }
    return indices;
}

static tffi_value assign_grid(tffi_job *job, const tffi_value *args) {
    const tffi_array self = job->api->describe(job, args[0]);
    if (args[1].count != self.rank)
        TFFI_FAIL(job, TFFI_ERROR_INDEX, "%" PRId64 " sets of positions for %d dimensions",
                  args[1].count, self.rank);
    axis *axes = job->api->allocate(job, self.rank, sizeof *axes);
    if (!axes)
        return tffi_none();
    int32_t first = 0, end = 0;
    for (int32_t dim = 0; dim < self.rank; dim++) {
        axes[dim] = read_axis(job, args[1].items[dim], self.shape[dim]);
        if (axes[dim].positions.kind == TFFI_NONE)
            continue;
        first = end ? first : dim;
        end = dim + 1;
    }
    const tffi_value values = kept_values(job, args[2], axes, self.rank);
    if (end)
        TFFI_CALL(job, "index_put_", args[0], grid_indices(job, axes, first, end), values);
    else
        TFFI_CALL(job, "copy_", args[0], values);
    return args[0];
}

static tffi_value assign_flat(tffi_job *job, const tffi_value *args) {
    const tffi_array self = job->api->describe(job, args[0]);
    const axis axis = read_axis(job, args[1], self.element_count);
    const tffi_value values = TFFI_CALL(job, "expand", args[2], tffi_int(axis.given_count));
    TFFI_CALL(job, "put_", args[0], inspect_on_device(job, axis.positions, self.device),
              kept_values(job, values, &axis, 1));
    return args[0];
}

const tffi_op_def assignment_ops[] = {
    {.schema = "torchffi::assign_(Tensor(a!) self, Tensor?[] positions, Tensor values) -> "
               "Tensor(a!)",
     .kernel = assign_grid,
     .doc =
         "R's and Julia's `self[rows, columns] = values`. Each dimension has an int64 vector of "
         "positions, or None for all of them, and `values` broadcasts to their counts. Of "
         "repeated positions the last wins. Give them on the CPU, whatever the device of `self`.",
     .roles = "positions=index",
     .flags = TFFI_OP_QUICK},
    {.schema = "torchffi::assign_.flat(Tensor(a!) self, Tensor positions, Tensor values) -> "
               "Tensor(a!)",
     .kernel = assign_flat,
     .doc = "The same for positions among all the elements, in row-major order.",
     .roles = "positions=index",
     .flags = TFFI_OP_QUICK},
    {0},
};
