/* PyTorch's `self[items]` and `self[items] = value`.
 *
 * Ints, slices and None are basic indices, and make a view. Tensors, lists and bools are advanced
 * indices. They are collected, by dimension of that view, for one call to `index` or `index_put_`.
 */
#include <inttypes.h>
#include <stdbool.h>

#include "ops/ops.h"

typedef struct {
    tffi_array source;
    int64_t source_dim; /* where the next item applies, in the source */
    tffi_value view;
    int64_t view_dim;      /* and in the view */
    int64_t ellipsis_dims; /* the number of dimensions that an ellipsis stands for */
    tffi_value *indices;   /* tensors, and None for a dimension taken whole; null until needed */
    int64_t index_count, capacity;
    int64_t indexed_dims; /* of the view, covered by `indices` */
} selection;

static bool is_mask(int32_t dtype) { return dtype == TFFI_BOOLEAN || dtype == TFFI_UINT8; }

static bool is_integer(int32_t dtype) {
    int32_t family = ops_api->dtype_info(dtype)->family;
    return family == TFFI_FAMILY_SIGNED || family == TFFI_FAMILY_UNSIGNED;
}

/* An empty list holds no int from which to infer its dtype. */
static tffi_value list_to_tensor(tffi_job *job, tffi_value list) {
    tffi_value tensor = TFFI_CALL(job, "torchffi::tensor", list);
    bool is_empty = job->api->describe(job, tensor).element_count == 0;
    return is_empty ? TFFI_CALL(job, "to.dtype", tensor, tffi_dtype(TFFI_INT64)) : tensor;
}

/* The number of the source's dimensions that an item indexes. */
static int64_t dims_consumed(tffi_job *job, const tffi_value *item) {
    switch (item->kind) {
    case TFFI_INT:
    case TFFI_SLICE:
        return 1;
    case TFFI_NONE:
    case TFFI_BOOL:
    case TFFI_ELLIPSIS:
        return 0;
    case TFFI_TENSOR: {
        tffi_array index = job->api->describe(job, *item);
        return is_mask(index.dtype) ? index.rank : 1;
    }
    default:
        TFFI_FAIL(job, TFFI_ERROR_INDEX,
                  "only int64 numbers, slices, an ellipsis, None, bools, and tensors or lists of "
                  "ints or bools are valid indices");
        return 0;
    }
}

static void apply_int(tffi_job *job, selection *selection, int64_t index) {
    int64_t size = selection->source.shape[selection->source_dim];
    if (index < -size || index >= size)
        TFFI_FAIL(job, TFFI_ERROR_INDEX,
                  "index %" PRId64 " is out of bounds for dimension %" PRId64 " with size %" PRId64,
                  index, selection->source_dim, size);
    selection->view = TFFI_CALL(job, "select.int", selection->view, tffi_int(selection->view_dim),
                                tffi_int(index));
    selection->source_dim++;
}

static void apply_slice(tffi_job *job, selection *selection, const tffi_value *slice) {
    const tffi_value *parts = slice->items;
    for (int i = 0; i < 3; i++)
        if (parts[i].kind != TFFI_INT && parts[i].kind != TFFI_NONE)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "a slice's start, stop and step are ints or None");
    int64_t step = parts[2].kind == TFFI_INT ? parts[2].integer : 1;
    if (step <= 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a slice's step must be greater than zero");
    else if (parts[0].kind != TFFI_NONE || parts[1].kind != TFFI_NONE || parts[2].kind != TFFI_NONE)
        selection->view =
            TFFI_CALL(job, "slice.Tensor", selection->view, tffi_int(selection->view_dim),
                      tffi_named(NULL, parts[0]), tffi_named(NULL, parts[1]), tffi_int(step));
    selection->source_dim++;
    selection->view_dim++;
}

static void add_index(tffi_job *job, selection *selection, tffi_value index, int64_t dims) {
    if (!selection->indices)
        selection->indices = job->api->allocate(job, selection->capacity, sizeof(tffi_value));
    if (job->status != TFFI_OK)
        return;
    selection->index_count += selection->view_dim - selection->indexed_dims;
    selection->indices[selection->index_count++] = tffi_named(NULL, index);
    selection->view_dim += dims;
    selection->indexed_dims = selection->view_dim;
}

/* A bool adds a dimension, of size 1 if it is true and 0 if not. */
static void apply_bool(tffi_job *job, selection *selection, bool truth) {
    selection->view = TFFI_CALL(job, "unsqueeze", selection->view, tffi_int(selection->view_dim));
    tffi_value index = TFFI_CALL(job, "new_zeros", selection->view, tffi_int(truth),
                                 tffi_named("dtype", tffi_dtype(TFFI_INT64)));
    add_index(job, selection, index, 1);
}

static void apply_tensor(tffi_job *job, selection *selection, tffi_value tensor) {
    tffi_array index = job->api->describe(job, tensor);
    if (index.rank == 0 && is_mask(index.dtype)) {
        apply_bool(job, selection, TFFI_CALL(job, "item", tensor).integer != 0);
    } else if (index.rank == 0 && is_integer(index.dtype)) {
        apply_int(job, selection, TFFI_CALL(job, "item", tensor).integer);
    } else {
        int64_t dims = is_mask(index.dtype) ? index.rank : 1;
        add_index(job, selection, tensor, dims);
        selection->source_dim += dims;
    }
}

static void apply_item(tffi_job *job, selection *selection, const tffi_value *item) {
    switch (item->kind) {
    case TFFI_INT:
        apply_int(job, selection, item->integer);
        break;
    case TFFI_SLICE:
        apply_slice(job, selection, item);
        break;
    case TFFI_NONE:
        selection->view =
            TFFI_CALL(job, "unsqueeze", selection->view, tffi_int(selection->view_dim));
        selection->view_dim++;
        break;
    case TFFI_ELLIPSIS:
        selection->source_dim += selection->ellipsis_dims;
        selection->view_dim += selection->ellipsis_dims;
        selection->ellipsis_dims = 0;
        break;
    case TFFI_BOOL:
        apply_bool(job, selection, item->integer != 0);
        break;
    default:
        apply_tensor(job, selection, tffi_named(NULL, *item));
    }
}

/* Gives the items with a tensor in place of each list. They are copied only if there is one. */
static const tffi_value *without_lists(tffi_job *job, tffi_value items) {
    tffi_value *copy = NULL;
    for (int64_t i = 0; i < items.count; i++) {
        if (items.items[i].kind != TFFI_LIST)
            continue;
        if (!copy && (copy = job->api->allocate(job, items.count, sizeof *copy)))
            memcpy(copy, items.items, (size_t)items.count * sizeof *copy);
        if (copy)
            copy[i] = list_to_tensor(job, tffi_named(NULL, items.items[i]));
    }
    return copy ? copy : items.items;
}

static selection select_items(tffi_job *job, tffi_value self, tffi_value list) {
    selection selection = {.source = job->api->describe(job, self), .view = self};
    const tffi_value *items = without_lists(job, list);
    selection.capacity = selection.source.rank + list.count;
    selection.ellipsis_dims = selection.source.rank;
    for (int64_t i = 0; i < list.count; i++)
        selection.ellipsis_dims -= dims_consumed(job, &items[i]);
    if (selection.ellipsis_dims < 0)
        TFFI_FAIL(job, TFFI_ERROR_INDEX, "too many indices for a tensor of dimension %d",
                  selection.source.rank);
    for (int64_t i = 0; i < list.count && job->status == TFFI_OK; i++)
        apply_item(job, &selection, &items[i]);
    return selection;
}

static tffi_value get_items(tffi_job *job, const tffi_value *args) {
    selection selection = select_items(job, args[0], args[1]);
    tffi_value target = selection.view;
    if (selection.indices)
        return TFFI_CALL(job, "index.Tensor", target,
                         tffi_list(selection.indices, selection.index_count));
    return target.handle == args[0].handle ? TFFI_CALL(job, "alias", target) : target;
}

/* A value may have more dimensions than its target, if the leading ones have size 1. */
static tffi_value without_leading_ones(tffi_job *job, tffi_value value, int32_t rank) {
    tffi_array array = job->api->describe(job, value);
    for (int32_t dim = 0; array.rank - dim > rank && array.shape[dim] == 1; dim++)
        value = TFFI_CALL(job, "squeeze.dim", value, tffi_int(0));
    return value;
}

static tffi_value set_items(tffi_job *job, const tffi_value *args) {
    selection selection = select_items(job, args[0], args[1]);
    if (selection.source.layout !=
        TFFI_STRIDED) /* selecting from it copies, so a write would be lost */
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "can't assign to a sparse tensor: use to_dense");
    tffi_value target = selection.view;
    tffi_value value = args[2];
    bool is_number = value.kind >= TFFI_BOOL && value.kind <= TFFI_COMPLEX;
    if (is_number && !selection.indices) {
        TFFI_CALL(job, "fill_.Scalar", target, value);
        return args[0];
    }
    if (is_number)
        value = TFFI_CALL(job, "scalar_tensor", value,
                          tffi_named("dtype", tffi_dtype(selection.source.dtype)),
                          tffi_named("device", tffi_tagged(TFFI_DEVICE, selection.source.device)));
    else if (value.kind != TFFI_TENSOR)
        value = TFFI_CALL(job, "new_tensor", args[0], value);
    if (selection.indices)
        TFFI_CALL(job, "index_put_", target, tffi_list(selection.indices, selection.index_count),
                  without_leading_ones(job, value, 0));
    else
        TFFI_CALL(job, "copy_", target,
                  without_leading_ones(job, value, job->api->describe(job, target).rank));
    return args[0];
}

const tffi_op_def indexing_ops[] = {
    {.schema = "torchffi::index(Tensor(a) self, Any[] items) -> Tensor(a)",
     .kernel = get_items,
     .doc = "PyTorch's `self[items]`. An item is an int, a slice, an ellipsis, None, a bool, or a "
            "tensor or list of ints or bools. The first four give a view.",
     .roles = "items=subscript",
     .flags = TFFI_OP_QUICK},
    {.schema = "torchffi::index_put_(Tensor(a!) self, Any[] items, Any value) -> Tensor(a!)",
     .kernel = set_items,
     .doc = "PyTorch's `self[items] = value`, for a tensor, a number or a nested list. The items "
            "are those of torchffi::index.",
     .roles = "items=subscript",
     .flags = TFFI_OP_QUICK},
    {0},
};
