/* Tensor methods that PyTorch writes in its Python layer: sizes, casts and moves. */
#include "ops/inspect.h"
#include "ops/wrappers.h"

static tffi_value size(tffi_job *job, const tffi_value *args) {
    tffi_array array = job->api->describe(job, args[0]);
    return inspect_ints(job, array.shape, array.rank);
}

static tffi_value stride(tffi_job *job, const tffi_value *args) {
    tffi_array array = job->api->describe(job, args[0]);
    if (array.layout != TFFI_STRIDED)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "only a tensor of the strided layout has strides");
    return inspect_ints(job, array.strides, array.rank);
}

static tffi_value element_size(tffi_job *job, const tffi_value *args) {
    return tffi_int(job->api->describe(job, args[0]).element_size);
}

typedef enum comparison { SAME, DIFFERENT, UNKNOWN } comparison;

/* Whether the tensor already has this dtype or device. Unknown for a nested tensor. */
static comparison compare(tffi_job *job, tffi_value self, tffi_value wanted,
                          tffi_value memory_format) {
    tffi_array array = job->api->describe(job, self);
    if (job->status == TFFI_ERROR_NOT_IMPLEMENTED) {
        job->api->recover(job);
        return UNKNOWN;
    }
    if (memory_format.kind != TFFI_NONE)
        return UNKNOWN;
    int64_t current = wanted.kind == TFFI_DTYPE ? array.dtype : array.device;
    return wanted.integer == current ? SAME : DIFFERENT;
}

static tffi_value move(tffi_job *job, tffi_value self, tffi_value device, tffi_value non_blocking,
                       tffi_value copy, tffi_value memory_format) {
    if (!copy.integer && compare(job, self, device, memory_format) == SAME)
        return self;
    return TFFI_CALL(job, "to.dtype_layout", self, tffi_named("device", device),
                     tffi_named("non_blocking", non_blocking), tffi_named("copy", copy),
                     tffi_named("memory_format", memory_format));
}

static tffi_value to_device(tffi_job *job, const tffi_value *args) {
    return move(job, args[0], args[1], args[2], args[3], args[4]);
}

static tffi_value cpu(tffi_job *job, const tffi_value *args) {
    return move(job, args[0], tffi_tagged(TFFI_DEVICE, TFFI_CPU), tffi_bool(0), tffi_bool(0),
                args[1]);
}

static tffi_value cuda(tffi_job *job, const tffi_value *args) {
    tffi_value device = args[1].kind == TFFI_NONE ? tffi_tagged(TFFI_DEVICE, TFFI_CUDA) : args[1];
    if (tffi_device_type(device.integer) != TFFI_CUDA)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "device must be a CUDA device");
    return move(job, args[0], device, args[2], tffi_bool(0), args[3]);
}

static tffi_value cast(tffi_job *job, const tffi_value *args) {
    tffi_value dtype = tffi_dtype(*(const int32_t *)job->data);
    comparison result = compare(job, args[0], dtype, args[1]);
    if (result == SAME)
        return args[0];
    if (result == DIFFERENT) /* `to` would only repeat the comparison and call this */
        return TFFI_CALL(job, "_to_copy", args[0], tffi_named("dtype", dtype));
    return TFFI_CALL(job, "to.dtype", args[0], dtype, tffi_named("memory_format", args[1]));
}

#define FORMAT "*, MemoryFormat? memory_format=None) -> Tensor(a)"

#define METHOD(signature, function, text, ...)                                                     \
    { KERNEL_FIELDS("aten::" signature, TFFI_OP_METHOD, text, function), __VA_ARGS__ }
#define CAST(name, dtype, code)                                                                    \
    METHOD(name "(Tensor(a) self, " FORMAT, cast, "The tensor as " dtype ".",                      \
           .data = &(int32_t){code})

const tffi_op_def method_ops[] = {
    METHOD("size.all(Tensor self) -> int[]", size, "The size of every dimension."),
    METHOD("stride.all(Tensor self) -> int[]", stride, "The stride of every dimension."),
    METHOD("element_size(Tensor self) -> int", element_size, "The bytes that one element takes."),
    METHOD("to.device_only(Tensor(a) self, Device device, bool non_blocking=False, "
           "bool copy=False, " FORMAT,
           to_device, "The tensor on a device, with the dtype that it has."),
    METHOD("cpu(Tensor(a) self, " FORMAT, cpu, "The tensor in main memory."),
    METHOD("cuda(Tensor(a) self, Device? device=None, bool non_blocking=False, " FORMAT, cuda,
           "The tensor on a GPU: the current one, unless another is given."),
    CAST("bool", "bool", TFFI_BOOLEAN),
    CAST("byte", "uint8", TFFI_UINT8),
    CAST("char", "int8", TFFI_INT8),
    CAST("short", "int16", TFFI_INT16),
    CAST("int", "int32", TFFI_INT32),
    CAST("long", "int64", TFFI_INT64),
    CAST("half", "float16", TFFI_FLOAT16),
    CAST("bfloat16", "bfloat16", TFFI_BFLOAT16),
    CAST("float", "float32", TFFI_FLOAT32),
    CAST("double", "float64", TFFI_FLOAT64),
    CAST("cfloat", "complex64", TFFI_COMPLEX64),
    CAST("cdouble", "complex128", TFFI_COMPLEX128),
    {0},
};
