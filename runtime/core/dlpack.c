/* DLPack in and out, on top of describe and wrap, so that every libtorch speaks version 1. */
#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "codes.h"
#include "core/tensors.h"
#include "core/values.h"
#include "dtypes.h"

static const struct {
    uint8_t dtype, code;
} types[] = {
    {TFFI_BOOLEAN, kDLBool},
    {TFFI_UINT8, kDLUInt},
    {TFFI_UINT16, kDLUInt},
    {TFFI_UINT32, kDLUInt},
    {TFFI_UINT64, kDLUInt},
    {TFFI_INT8, kDLInt},
    {TFFI_INT16, kDLInt},
    {TFFI_INT32, kDLInt},
    {TFFI_INT64, kDLInt},
    {TFFI_FLOAT16, kDLFloat},
    {TFFI_FLOAT32, kDLFloat},
    {TFFI_FLOAT64, kDLFloat},
    {TFFI_BFLOAT16, kDLBfloat},
    {TFFI_COMPLEX32, kDLComplex},
    {TFFI_COMPLEX64, kDLComplex},
    {TFFI_COMPLEX128, kDLComplex},
    {DTYPE_E5M2, kDLFloat8_e5m2},
    {DTYPE_E5M2FNUZ, kDLFloat8_e5m2fnuz},
    {DTYPE_E4M3FN, kDLFloat8_e4m3fn},
    {DTYPE_E4M3FNUZ, kDLFloat8_e4m3fnuz},
    {DTYPE_E8M0FNU, kDLFloat8_e8m0fnu},
};
enum { TYPE_COUNT = sizeof types / sizeof *types };

/* ---- In ------------------------------------------------------------------------------------ */

static int32_t dtype_from(tffi_job *job, DLDataType type) {
    for (size_t i = 0; i < TYPE_COUNT && type.lanes == 1; i++)
        if (types[i].code == type.code && dtypes_get(types[i].dtype)->size * 8 == type.bits)
            return types[i].dtype;
    job_fail(job, TFFI_ERROR_TYPE, "no dtype matches DLPack's type %d with %d bits and %d lanes",
             type.code, type.bits, type.lanes);
    return -1;
}

static tffi_array array_from(tffi_job *job, const DLTensor *tensor) {
    DLDeviceType device = tensor->device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLCUDA)
        job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "DLPack's device type %d is neither CPU nor CUDA",
                 (int)device);
    return (tffi_array){
        .size = sizeof(tffi_array),
        .data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
        .shape = tensor->shape,
        .strides = tensor->strides,
        .rank = tensor->ndim,
        .dtype = dtype_from(job, tensor->dtype),
        .device = device == kDLCUDA ? codes_device(TFFI_CUDA, tensor->device.device_id) : TFFI_CPU,
    };
}

static void delete_versioned(void *managed) {
    DLManagedTensorVersioned *self = managed;
    if (self->deleter)
        self->deleter(self);
}

static void delete_unversioned(void *managed) {
    DLManagedTensor *self = managed;
    if (self->deleter)
        self->deleter(self);
}

EXPORT int32_t tffi_dlpack_import(tffi_context *cx, void *managed, int32_t versioned,
                                  tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, cx, result);
    const DLManagedTensorVersioned *modern = versioned ? managed : NULL;
    if (modern && modern->version.major != DLPACK_MAJOR_VERSION)
        job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "DLPack %u is not supported",
                 modern->version.major);
    if (!job_given(job, managed, "managed"))
        return job_close(job, tffi_none(), result);
    tffi_array array =
        array_from(job, modern ? &modern->dl_tensor : &((DLManagedTensor *)managed)->dl_tensor);
    tensors_check(job, &array);
    if (job_close(job, tffi_none(), result) != TFFI_OK)
        return job->status;

    /* libtorch has no read-only tensors, and a write to read-only pages would end the process. */
    tffi_deleter deleter = modern ? delete_versioned : delete_unversioned;
    if (tensors_can_wrap(&array) && !(modern && modern->flags & DLPACK_FLAG_BITMASK_READ_ONLY))
        return tffi_tensor_wrap(cx, &array, deleter, managed, result);
    int32_t status = tffi_tensor_copy_in(cx, &array, -1, result);
    if (status == TFFI_OK)
        deleter(managed);
    return status;
}

/* ---- Out ----------------------------------------------------------------------------------- */

typedef struct shared {
    union {
        DLManagedTensorVersioned versioned;
        DLManagedTensor unversioned;
    };
    tffi_value anchor;
    int64_t shape_and_strides[];
} shared;

static void unshare(shared *self) {
    tffi_release(&self->anchor);
    free(self);
}

static void unshare_versioned(DLManagedTensorVersioned *self) { unshare(self->manager_ctx); }
static void unshare_unversioned(DLManagedTensor *self) { unshare(self->manager_ctx); }

static DLTensor tensor_from(tffi_job *job, const tffi_array *array) {
    const tffi_dtype_info *type = dtypes_get(array->dtype);
    int32_t device = tffi_device_type(array->device);
    size_t i = 0;
    while (i < TYPE_COUNT && types[i].dtype != array->dtype)
        i++;
    if (array->requires_grad)
        job_fail(job, TFFI_ERROR_VALUE, "can't share a tensor that requires a gradient: detach it");
    else if (i == TYPE_COUNT)
        job_fail(job, TFFI_ERROR_TYPE, "DLPack has no type for %s", type->name);
    else if (device != TFFI_CPU && device != TFFI_CUDA)
        job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "only CPU and CUDA tensors can be shared");
    else if (array->layout != TFFI_STRIDED || (!array->data && array->element_count > 0))
        job_fail(job, TFFI_ERROR_VALUE,
                 "can't share a tensor whose memory doesn't hold its "
                 "elements: use to_dense, resolve_conj or resolve_neg");
    return (DLTensor){
        .data = array->element_count > 0 ? array->data : NULL,
        .device = device == TFFI_CUDA ? (DLDevice){kDLCUDA, codes_device_index(array->device)}
                                      : (DLDevice){kDLCPU, 0},
        .ndim = array->rank,
        .dtype = {job->status ? 0 : types[i].code, (uint8_t)(type->size * 8), 1},
    };
}

static void *share(tffi_job *job, tffi_value tensor, bool versioned) {
    tensor.name = NULL; /* a field of a result would be taken for a keyword */
    tffi_array array = tensors_describe(job, tensor);
    DLTensor view = tensor_from(job, &array);
    /* The consumer keeps the address, whatever becomes of the tensor. */
    tffi_value anchor = TFFI_CALL(job, "torchffi::_anchor", tensor);
    size_t size = (size_t)array.rank * sizeof(int64_t);
    shared *out = job->status ? NULL : malloc(sizeof *out + 2 * size);
    if (!out) {
        job_out_of_memory(job);
        return NULL;
    }
    out->anchor = job_export(job, &anchor);
    view.shape = memcpy(out->shape_and_strides, array.shape, size);
    view.strides = memcpy(out->shape_and_strides + array.rank, array.strides, size);
    if (versioned)
        out->versioned = (DLManagedTensorVersioned){
            {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, out, unshare_versioned, 0, view};
    else
        out->unversioned = (DLManagedTensor){view, out, unshare_unversioned};
    return out;
}

EXPORT int32_t tffi_dlpack_export(const tffi_value *tensor, int32_t versioned, void **managed,
                                  tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, NULL, result);
    if (job_given(job, tensor, "tensor") && job_given(job, managed, "managed"))
        *managed = share(job, *tensor, versioned);
    return job_close(job, tffi_none(), result);
}
