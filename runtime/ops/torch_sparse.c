/* PyTorch's constructors of sparse tensors. Unlike libtorch's, they take lists, convert the values
 * to `dtype` and `device`, and otherwise take both from the values. */
#include "ops/functional/functional.h"

/* The parameters that follow the indices. */
enum { VALUES, SIZE, DTYPE, LAYOUT, DEVICE, PIN_MEMORY, REQUIRES_GRAD, CHECK, IS_COALESCED };

static tffi_value as_tensor(tffi_job *job, tffi_value data, tffi_value dtype, tffi_value device) {
    return TFFI_CALL(job, data.kind == TFFI_TENSOR ? "to.dtype_layout" : "torchffi::tensor", data,
                     tffi_named("dtype", dtype), tffi_named("device", device));
}

/* The first `count` arguments are indices, as tensors or lists: one for COO, else two. */
static tffi_value construct(tffi_job *job, const tffi_value *args, int64_t count) {
    const bool is_coo = count == 1;
    const tffi_value *options = args + count;
    tffi_value parts[10], values = as_tensor(job, options[VALUES], options[DTYPE], options[DEVICE]);
    const tffi_array array = job->api->describe(job, values);
    const tffi_value device = tffi_tagged(TFFI_DEVICE, array.device);
    for (int64_t i = 0; i < count; i++) {
        bool keeps_dtype = !is_coo && args[i].kind == TFFI_TENSOR;
        parts[i] =
            as_tensor(job, args[i], keeps_dtype ? tffi_none() : tffi_dtype(TFFI_INT64), device);
    }
    parts[count++] = values;
    const int64_t part_count = count;
    if (is_given(options[SIZE]))
        parts[count++] = options[SIZE];
    parts[count++] = tffi_named("dtype", tffi_dtype(array.dtype));
    parts[count++] = tffi_named("layout", options[LAYOUT]);
    parts[count++] = tffi_named("device", device);
    parts[count++] = tffi_named("pin_memory", options[PIN_MEMORY]);
    if (is_coo)
        parts[count++] = tffi_named("is_coalesced", options[IS_COALESCED]);
    tffi_value tensor = job->api->call(
        job, is_coo ? "sparse_coo_tensor" : "sparse_compressed_tensor", parts, count);

    if (options[CHECK].integer) {
        parts[part_count] = TFFI_CALL(job, "size.all", tensor);
        parts[part_count + 1] = options[is_coo ? IS_COALESCED : LAYOUT];
        job->api->call(job,
                       is_coo ? "_validate_sparse_coo_tensor_args"
                              : "_validate_sparse_compressed_tensor_args",
                       parts, part_count + 2);
    }
    if (options[REQUIRES_GRAD].integer)
        TFFI_CALL(job, "requires_grad_", tensor);
    return tensor;
}

static tffi_value coo(tffi_job *job, const tffi_value *args) { return construct(job, args, 1); }

/* The job's data names the layout that the function makes, or is null if it makes any. */
static tffi_value compressed(tffi_job *job, const tffi_value *args) {
    tffi_value tensor = construct(job, args, 2);
    if (job->data && !job->status &&
        strcmp(ops_api->code_name(TFFI_LAYOUT, job->api->describe(job, tensor).layout),
               job->data) != 0)
        return REFUSE(job, "layout must be %s", (const char *)job->data);
    return tensor;
}

#define OPTIONS(layout)                                                                            \
    "Any values, int[]? size=None, *, ScalarType? dtype=None, Layout? layout=" layout ", "         \
    "Device? device=None, bool pin_memory=False, bool requires_grad=False, "                       \
    "bool? check_invariants=None"

#define COO(overload, type)                                                                        \
    KERNEL_FIELDS("torch::sparse_coo_tensor" overload "(" type                                     \
                  " indices, " OPTIONS("None") ", bool? is_coalesced=None) -> Tensor",             \
                  0, "A sparse tensor, from a column of indices for each value.", coo),            \
        .roles = "indices=index"

/* clang-format off */
#define OVERLOAD(name, type, first, second, layout, required) \
    {KERNEL_FIELDS("torch::" name "(" type " " first ", " type " " second ", " OPTIONS(layout) \
                   ") -> Tensor", 0, "A sparse tensor, from where each row or column starts, and " \
                   "the other index of each value.", compressed), \
     .roles = first "=index " second "=index", .data = (required)}
#define COMPRESSED(name, ...) \
    OVERLOAD(name "_tensor", "Tensor", __VA_ARGS__), \
    OVERLOAD(name "_tensor.lists", "int[]", __VA_ARGS__)
#define LAYOUT_OF(name, first, second) COMPRESSED(name, first, second, name, name)
/* clang-format on */

const tffi_op_def sparse_ops[] = {
    {COO("", "Tensor")},
    {COO(".lists", "int[][]")},
    {WRAP_FIELDS("torch::sparse_coo_tensor.size(int[] size, *, ScalarType? dtype=None, "
                 "Layout? layout=None, Device? device=None, bool requires_grad=False, "
                 "bool? check_invariants=None) -> Tensor",
                 0, "A sparse tensor of zeros.",
                 "sparse_coo_tensor(size, dtype=dtype, layout=layout, device=device, "
                 "requires_grad=requires_grad)")},
    LAYOUT_OF("sparse_csr", "crow_indices", "col_indices"),
    LAYOUT_OF("sparse_bsr", "crow_indices", "col_indices"),
    LAYOUT_OF("sparse_csc", "ccol_indices", "row_indices"),
    LAYOUT_OF("sparse_bsc", "ccol_indices", "row_indices"),
    COMPRESSED("sparse_compressed", "compressed_indices", "plain_indices", "None", NULL),
    {0},
};
