/* Tensors on host memory. A copy is a short-lived wrap and libtorch's own copy_, which handles
 * every order, dtype and device, unless it is of a few elements: see elements.h. */
#include "core/tensors.h"

#include <inttypes.h>

#include "codes.h"
#include "core/collector.h"
#include "core/elements.h"
#include "core/notices.h"
#include "dtypes.h"

static const tffi_dtype_info *plain_dtype(tffi_job *job, int32_t code) {
    const tffi_dtype_info *type = dtypes_get(code);
    if (!type || code >= bridge.dtype_count)
        job_fail(job, TFFI_ERROR_VALUE, "%d is not the code of a dtype in this libtorch", code);
    else if (type->family == TFFI_FAMILY_QUANTIZED)
        job_fail(job, TFFI_ERROR_TYPE,
                 "%s elements mean nothing without their scale: use "
                 "dequantize or int_repr",
                 type->name);
    return job->status ? NULL : type;
}

int64_t tensors_extent(const tffi_array *array) {
    int64_t count = 1, reach = 0;
    bool overflows = false;
    for (int32_t i = 0; i < array->rank; i++) {
        if (array->shape[i] == 0)
            return 0;
        int64_t step = 0;
        overflows |= __builtin_mul_overflow(count, array->shape[i], &count);
        if (array->strides)
            overflows |= __builtin_mul_overflow(array->shape[i] - 1, array->strides[i], &step);
        overflows |= step < 0 ? __builtin_sub_overflow(reach, step, &reach)
                              : __builtin_add_overflow(reach, step, &reach);
    }
    overflows |= __builtin_add_overflow(reach, array->strides ? 1 : count, &reach) ||
                 __builtin_mul_overflow(reach, dtypes_get(array->dtype)->size, &reach);
    return overflows ? -1 : reach;
}

bool tensors_check(tffi_job *job, const tffi_array *array) {
    if (!job_given(job, array, "array") || !runtime_ready(job))
        return false;
    if (array->size < offsetof(tffi_array, layout))
        job_fail(job, TFFI_ERROR_USAGE, "the array's `size` must be sizeof(tffi_array)");
    else if (array->rank < 0 || array->rank > TENSORS_MAX_RANK)
        job_fail(job, TFFI_ERROR_LIMIT, "an array has 0 to %d dimensions, not %d", TENSORS_MAX_RANK,
                 array->rank);
    else if (!codes_name(TFFI_DEVICE, array->device))
        job_fail(job, TFFI_ERROR_VALUE, "%d is not the code of a device", array->device);
    else
        job_require_device(job, array->device);
    if (job->status || !plain_dtype(job, array->dtype) ||
        (array->rank > 0 && !job_given(job, array->shape, "shape")))
        return false;
    for (int32_t i = 0; i < array->rank; i++)
        if (array->shape[i] < 0)
            job_fail(job, TFFI_ERROR_VALUE, "the array has a negative size, %" PRId64,
                     array->shape[i]);
    int64_t extent = job->status ? 0 : tensors_extent(array);
    if (extent < 0)
        job_fail(job, TFFI_ERROR_LIMIT, "the array spans more bytes than there are addresses");
    return extent > 0 ? job_given(job, array->data, "data") : !job->status;
}

static bool is_aligned(const tffi_array *array) {
    const tffi_dtype_info *type = dtypes_get(array->dtype);
    return (uintptr_t)array->data % (uintptr_t)type->size == 0;
}

bool tensors_can_wrap(const tffi_array *array) {
    for (int32_t i = 0; array->strides && i < array->rank; i++)
        if (array->strides[i] < 0)
            return false;
    return is_aligned(array);
}

tffi_value tensors_empty(tffi_job *job, const tffi_array *like, int32_t type) {
    tffi_value *shape = job_allocate(job, like->rank, sizeof *shape);
    for (int32_t i = 0; shape && i < like->rank; i++)
        shape[i] = tffi_int(like->shape[i]);
    const tffi_value args[] = {tffi_list(shape, like->rank), tffi_named("dtype", tffi_dtype(type)),
                               tffi_named("device", tffi_tagged(TFFI_DEVICE, like->device))};
    return job->api->call(job, "empty", args, like->device == TFFI_CPU ? 2 : 3);
}

/* ---- Wrapping ------------------------------------------------------------------------------ */

typedef struct wrapping {
    const tffi_array *array;
    tffi_deleter deleter;
    void *owner, *tensor;
    bool entered;
} wrapping;

static void wrap_in_libtorch(void *data) {
    wrapping *call = data;
    call->entered = true;
    call->tensor = bridge.tensor_wrap(call->array, call->deleter, call->owner);
}

void *tensors_wrap_bare(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner) {
    wrapping call = {.array = array, .deleter = deleter, .owner = owner};
    job_guard(job, SKIP_AUTOGRAD_AND_VIEWS, wrap_in_libtorch, &call);
    if (!call.entered)
        deleter(owner);
    return call.tensor;
}

static tffi_value wrap(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner) {
    void *tensor = tensors_wrap_bare(job, array, deleter, owner);
    return tensor ? job_adopt(job, tensor, NULL) : tffi_none();
}

static void keep_memory(void *owner) { (void)owner; }

static tffi_value borrow(tffi_job *job, const tffi_array *array) {
    return wrap(job, array, keep_memory, NULL);
}

EXPORT int32_t tffi_tensor_wrap(tffi_context *cx, const tffi_array *array, tffi_deleter deleter,
                                void *owner, tffi_value *result) {
    frame call;
    tffi_job *job = job_open(&call, cx, result);
    if (tensors_check(job, array) && !tensors_can_wrap(array))
        job_fail(job, TFFI_ERROR_VALUE, "a tensor can't share memory that %s: copy it",
                 is_aligned(array) ? "has negative strides" : "isn't aligned for its dtype");
    pending_deleter *pending =
        job->status ? NULL : notices_new_deleter(call.caller, deleter, owner);
    if (!pending)
        return job_close(job, job_out_of_memory(job), result);
    if (job_close(job, wrap(job, array, notices_run_deleter, pending), result) == TFFI_OK)
        pending->armed = true;
    return job->status;
}

/* ---- Copying in ---------------------------------------------------------------------------- */

static void align(tffi_job *job, tffi_array *array) {
    int64_t extent = tensors_extent(array);
    void *aligned = job_allocate(job, extent, 1);
    array->data = aligned ? memcpy(aligned, array->data, (size_t)extent) : NULL;
}

/* libtorch can't flip every dtype, but any dtype of the same size moves the same bits. */
static tffi_value flip(tffi_job *job, tffi_value tensor, int32_t type, tffi_value dimensions) {
    static const int32_t by_size[] = {[1] = TFFI_INT8,
                                      [2] = TFFI_INT16,
                                      [4] = TFFI_INT32,
                                      [8] = TFFI_INT64,
                                      [16] = TFFI_COMPLEX128};
    tensor = TFFI_CALL(job, "view", tensor, tffi_dtype(by_size[dtypes_get(type)->size]));
    return TFFI_CALL(job, "view", TFFI_CALL(job, "flip", tensor, dimensions), tffi_dtype(type));
}

/* A tensor with the array's elements, on its memory where that can be. */
static tffi_value view_of(tffi_job *job, const tffi_array *array) {
    /* A dimension with a negative stride is read from its far end, and flipped afterwards. */
    tffi_array forward = {0};
    memcpy(&forward, array, offsetof(tffi_array, layout));
    int64_t strides[TENSORS_MAX_RANK], flip_count = 0;
    tffi_value flips[TENSORS_MAX_RANK];
    forward.strides = array->strides && tensors_extent(array) > 0 ? strides : NULL;
    for (int32_t i = 0; forward.strides && i < array->rank; i++) {
        strides[i] = array->shape[i] == 1 ? 0 : array->strides[i];
        if (strides[i] < 0) {
            int64_t offset = (array->shape[i] - 1) * strides[i] * dtypes_get(array->dtype)->size;
            forward.data = (char *)forward.data + offset;
            strides[i] = -strides[i];
            flips[flip_count++] = tffi_int(i);
        }
    }
    if (!is_aligned(&forward))
        align(job, &forward);
    tffi_value view = borrow(job, &forward);
    return flip_count > 0 ? flip(job, view, array->dtype, tffi_list(flips, flip_count)) : view;
}

tffi_value tensors_copy_in(tffi_job *job, const tffi_array *array, int32_t type) {
    if (!tensors_check(job, array) || (type != -1 && !plain_dtype(job, type)))
        return tffi_none();
    tffi_value copy = tensors_empty(job, array, type == -1 ? array->dtype : type);
    tffi_array target = tensors_describe(job, copy);
    if (!job->status && !elements_copy(&target, array, target.element_count))
        TFFI_CALL(job, "copy_", copy, view_of(job, array));
    return copy;
}

/* The arguments of tffi_tensor_copy_in or tffi_tensor_copy_out. */
typedef struct copy_request {
    tffi_context *cx;
    const tffi_array *array;
    const tffi_value *tensor;
    int32_t type, order;
    void *buffer;
    int64_t size;
    tffi_value *result;
} copy_request;

static int32_t run_copy(int32_t (*attempt)(const void *), const copy_request *asked) {
    return collector_is_set(asked->cx)
               ? collector_call(asked->cx, asked->tensor, 1, attempt, asked, asked->result)
               : attempt(asked);
}

static int32_t attempt_copy_in(const void *data) {
    const copy_request *asked = data;
    frame call;
    tffi_job *job = job_open(&call, asked->cx, asked->result);
    call.may_retry = true;
    return job_close(job, tensors_copy_in(job, asked->array, asked->type), asked->result);
}

EXPORT int32_t tffi_tensor_copy_in(tffi_context *cx, const tffi_array *array, int32_t type,
                                   tffi_value *result) {
    return run_copy(attempt_copy_in, &(copy_request){cx, array, .type = type, .result = result});
}

/* ---- Describing and copying out ------------------------------------------------------------ */

tffi_array tensors_describe(tffi_job *job, tffi_value tensor) {
    tffi_array array = {.size = sizeof array};
    const slot *pinned = job_pin(job, &tensor, TFFI_TENSOR);
    if (pinned)
        bridge.tensor_describe(job, pinned->pointer, &array);
    return job->status ? (tffi_array){0} : array;
}

tffi_array tensors_describe_number(tffi_job *job, const tffi_value *tensor) {
    const slot *pinned = job_pin(job, tensor, TFFI_TENSOR);
    bool is_single = pinned && bridge.tensor_traits(pinned->pointer).element_count == 1;
    tffi_array array = is_single ? tensors_describe(job, *tensor) : (tffi_array){0};
    return array.rank == 0 ? array : (tffi_array){0};
}

/* Flattened, as bindings ask before many a call. */
__attribute__((flatten)) EXPORT int32_t tffi_tensor_describe(const tffi_value *tensor,
                                                             tffi_array *array,
                                                             tffi_value *result) {
    frame call;
    tffi_job *job = job_open(&call, NULL, result);
    if (job_given(job, tensor, "tensor") && job_given(job, array, "array")) {
        if (array->size < sizeof *array)
            job_fail(job, TFFI_ERROR_USAGE, "the array's `size` must be sizeof(tffi_array)");
        const slot *pinned = job_pin(job, tensor, TFFI_TENSOR);
        if (pinned)
            bridge.tensor_describe(job, pinned->pointer, array);
    }
    return job_finish(job, tffi_none(), result);
}

void tensors_copy_out(tffi_job *job, tffi_value tensor, int32_t type, int32_t order, void *buffer,
                      int64_t size) {
    tensor.name = NULL; /* a field of a result would be taken for a keyword */
    tffi_array source = tensors_describe(job, tensor), target = source;
    target.dtype = type == -1 ? source.dtype : type;
    target.device = TFFI_CPU;
    target.strides = NULL;
    target.data = buffer;
    if (order != TFFI_ROW_MAJOR && order != TFFI_COLUMN_MAJOR)
        job_fail(job, TFFI_ERROR_USAGE, "%d is not an order", order);
    if (job->status || !tensors_check(job, &target))
        return;
    if (size != tensors_extent(&target))
        job_fail(job, TFFI_ERROR_VALUE,
                 "the buffer has %" PRId64 " bytes, but the elements take %" PRId64, size,
                 tensors_extent(&target));
    if (job->status || size == 0)
        return;

    int64_t strides[TENSORS_MAX_RANK];
    if (order == TFFI_COLUMN_MAJOR) {
        for (int32_t i = 0; i < target.rank; i++)
            strides[i] = i == 0 ? 1 : strides[i - 1] * target.shape[i - 1];
        target.strides = strides;
    }
    if (elements_copy(&target, &source, source.element_count))
        return;
    if (!is_aligned(&target))
        align(job, &target);
    if (source.requires_grad)
        tensor = TFFI_CALL(job, "detach", tensor);
    if (source.layout != TFFI_STRIDED)
        tensor = TFFI_CALL(job, "to_dense", tensor);
    if (dtypes_get(source.dtype)->family == TFFI_FAMILY_QUANTIZED)
        tensor = TFFI_CALL(job, "dequantize", tensor);
    TFFI_CALL(job, "copy_", borrow(job, &target), tensor);
    if (target.data != buffer && !job->status)
        memcpy(buffer, target.data, (size_t)size);
}

static int32_t attempt_copy_out(const void *data) {
    const copy_request *asked = data;
    frame call;
    tffi_job *job = job_open(&call, asked->cx, asked->result);
    call.may_retry = true;
    if (job_given(job, asked->tensor, "tensor"))
        tensors_copy_out(job, *asked->tensor, asked->type, asked->order, asked->buffer,
                         asked->size);
    return job_close(job, tffi_none(), asked->result);
}

EXPORT int32_t tffi_tensor_copy_out(tffi_context *cx, const tffi_value *tensor, int32_t type,
                                    int32_t order, void *buffer, int64_t size, tffi_value *result) {
    return run_copy(attempt_copy_out,
                    &(copy_request){cx, NULL, tensor, type, order, buffer, size, result});
}
