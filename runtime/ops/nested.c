/* Tensors from numbers and nested lists, with the dtype that PyTorch would infer. */
#include <inttypes.h>

#include "ops/inspect.h"

enum { MAX_RANK = 64, INFER = -1 };

/* The innermost items of a nested list, in row-major order. */
typedef struct {
    int64_t shape[MAX_RANK];
    int32_t rank;
    const tffi_value **items;
    int64_t count;
} leaves;

/* Takes the shape from each level's first item, and makes room for the leaves. */
static void measure(tffi_job *job, const tffi_value *data, leaves *leaves) {
    int64_t count = 1;
    for (; data->kind == TFFI_LIST; data = data->items) {
        if (leaves->rank == MAX_RANK || __builtin_mul_overflow(count, data->count, &count)) {
            TFFI_FAIL(job, TFFI_ERROR_LIMIT, "the lists pass %d levels or 2^63 items", MAX_RANK);
            return;
        }
        leaves->shape[leaves->rank++] = data->count;
        if (data->count == 0)
            break;
    }
    leaves->items = (const tffi_value **)job->api->allocate(job, count, sizeof(tffi_value *));
}

static void gather(tffi_job *job, const tffi_value *data, int32_t level, leaves *leaves) {
    bool is_list = data->kind == TFFI_LIST;
    if (level == leaves->rank && !is_list)
        leaves->items[leaves->count++] = data;
    else if (level == leaves->rank)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "expected a number at dim %d (got a list)", level);
    else if (!is_list || data->count != leaves->shape[level])
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "expected a list of length %" PRId64 " at dim %d (got %s)",
                  leaves->shape[level], level,
                  is_list ? job->api->format(job, "%" PRId64, data->count).text : "no list");
    else
        for (int64_t i = 0; i < data->count && job->status == TFFI_OK; i++)
            gather(job, &data->items[i], level + 1, leaves);
}

/* A tensor in a list is read as a number, which would lose its gradient. */
static int32_t tensor_dtype(tffi_job *job, tffi_value leaf) {
    tffi_array array = job->api->describe(job, leaf);
    if (array.requires_grad && job->api->get(job, TFFI_GRAD) && !job->api->get(job, TFFI_INFERENCE))
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "a tensor in the list requires a gradient, which this would drop: join such "
                  "tensors with stack, or detach them");
    return array.dtype;
}

static int32_t leaf_dtype(tffi_job *job, const tffi_value *leaf) {
    switch (leaf->kind) {
    case TFFI_BOOL:
        return TFFI_BOOLEAN;
    case TFFI_INT:
    case TFFI_UINT:
        return TFFI_INT64;
    case TFFI_FLOAT:
        return TFFI_FLOAT32;
    case TFFI_COMPLEX:
        return TFFI_COMPLEX64;
    case TFFI_TENSOR:
        return tensor_dtype(job, *leaf);
    default:
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "a tensor's data must be numbers, or lists of them");
        return TFFI_BOOLEAN;
    }
}

/* Checks every leaf, and gives `wanted`, or else the dtype to which they all promote. */
static int32_t choose_dtype(tffi_job *job, const leaves *leaves, int32_t wanted) {
    int32_t dtype = leaves->count ? leaf_dtype(job, leaves->items[0]) : TFFI_FLOAT32;
    int32_t previous = dtype;
    for (int64_t i = 1; i < leaves->count && job->status == TFFI_OK; i++) {
        int32_t next = leaf_dtype(job, leaves->items[i]);
        if (wanted == INFER && next != dtype && next != previous) {
            tffi_value both = TFFI_CALL(job, "promote_types", tffi_dtype(dtype), tffi_dtype(next));
            dtype = (int32_t)both.integer;
            previous = next;
        }
    }
    return wanted == INFER ? dtype : wanted;
}

/* Drops a fraction, and refuses what the dtype can't hold. As in PyTorch, a negative int wraps into
 * a narrow unsigned dtype. A uint64 comes back as its bits. */
static int64_t to_integer(tffi_job *job, tffi_value number, const tffi_dtype_info *type) {
    bool is_signed = type->family == TFFI_FAMILY_SIGNED;
    uint64_t most = UINT64_MAX >> (64 - 8 * type->size + is_signed);
    if (number.kind == TFFI_FLOAT && number.real >= (is_signed ? -(double)(most + 1) : 0) &&
        number.real <= (double)most && number.real < 0x1p63)
        return (int64_t)number.real;
    uint64_t most_negative = is_signed ? most + 1 : type->size < 8 ? most : 0;
    bool is_negative = number.kind == TFFI_INT && number.integer < 0;
    if (number.kind == TFFI_FLOAT || (is_negative ? -number.a > most_negative : number.a > most))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a value cannot be converted to %s without overflow",
                  type->name);
    return number.integer;
}

/* The leaves go into the widest dtype of their family, and the copy narrows that. */
static tffi_value from_leaves(tffi_job *job, const leaves *leaves, int32_t code) {
    const tffi_dtype_info *type = ops_api->dtype_info(code);
    if (!type || type->family > TFFI_FAMILY_COMPLEX)
        return TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED, "numbers have no cast to this dtype");
    bool is_complex = type->family == TFFI_FAMILY_COMPLEX;
    bool is_integer = type->family == TFFI_FAMILY_SIGNED || type->family == TFFI_FAMILY_UNSIGNED;
    tffi_array array = {.size = sizeof array, .shape = leaves->shape, .rank = leaves->rank};
    array.dtype = is_complex ? TFFI_COMPLEX128 : is_integer ? TFFI_INT64 : TFFI_FLOAT64;
    array.data = job->api->allocate(job, leaves->count, is_complex ? 16 : 8);
    int64_t *integers = array.data;
    double *reals = array.data;
    for (int64_t i = 0; i < leaves->count && job->status == TFFI_OK; i++) {
        tffi_value number = *leaves->items[i];
        if (number.kind == TFFI_TENSOR)
            number = TFFI_CALL(job, "item", tffi_named(NULL, number));
        if (is_complex) {
            reals[2 * i] = inspect_real(number);
            reals[2 * i + 1] = number.kind == TFFI_COMPLEX ? number.imaginary : 0;
        } else if (number.kind == TFFI_COMPLEX && type->family == TFFI_FAMILY_BOOL)
            reals[i] = number.real != 0 || number.imaginary != 0;
        else if (number.kind == TFFI_COMPLEX)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "a complex number needs a complex dtype");
        else if (is_integer)
            integers[i] = to_integer(job, number, type);
        else
            reals[i] = inspect_real(number);
    }
    return job->api->copy_in(job, &array, code);
}

static tffi_value from_lists(tffi_job *job, const tffi_value *data, int32_t dtype) {
    leaves leaves = {0};
    measure(job, data, &leaves);
    if (!leaves.items)
        return tffi_none();
    gather(job, data, 0, &leaves);
    return from_leaves(job, &leaves, choose_dtype(job, &leaves, dtype));
}

static tffi_value tensor(tffi_job *job, const tffi_value *args) {
    tffi_value result, dtype = args[1], device = tffi_named("device", args[2]);
    if (args[0].kind == TFFI_TENSOR) {
        result = TFFI_CALL(job, "_to_copy", TFFI_CALL(job, "detach", args[0]),
                           tffi_named("dtype", dtype), device);
    } else {
        result =
            from_lists(job, &args[0], dtype.kind == TFFI_NONE ? INFER : (int32_t)dtype.integer);
        if (device.kind != TFFI_NONE)
            result = TFFI_CALL(job, "to.dtype_layout", result, device);
    }
    if (args[3].integer)
        TFFI_CALL(job, "requires_grad_", result);
    return result;
}

static tffi_value new_tensor(tffi_job *job, const tffi_value *args) {
    tffi_array self = job->api->describe(job, args[0]);
    tffi_value dtype = args[2].kind == TFFI_NONE ? tffi_dtype(self.dtype) : args[2];
    tffi_value device = args[3].kind == TFFI_NONE ? tffi_tagged(TFFI_DEVICE, self.device) : args[3];
    return tensor(job, (const tffi_value[]){args[1], dtype, device, args[4]});
}

#define OPTIONS "*, ScalarType? dtype=None, Device? device=None, bool requires_grad=False"

const tffi_op_def nested_ops[] = {
    {.schema = "torchffi::tensor(Any data, " OPTIONS ") -> Tensor",
     .kernel = tensor,
     .doc = "Makes a tensor from a number, nested lists of numbers, or a copy of a tensor. Bools "
            "give bool, ints int64, floats float32 and complex numbers complex64.",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::new_tensor(Tensor self, Any data, " OPTIONS ") -> Tensor",
     .kernel = new_tensor,
     .doc = "As torchffi::tensor, with the dtype and device of `self` unless others are given.",
     .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {0},
};
