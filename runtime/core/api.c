/* The table of functions that kernels get. torchffi_plugin.h describes each. */
#include "codes.h"
#include "core/objects.h"
#include "core/tensors.h"
#include "core/values.h"
#include "dtypes.h"

__attribute__((flatten)) static tffi_value call(tffi_job *job, const char *name,
                                                const tffi_value *args, int64_t count) {
    tffi_value result;
    if (job->status)
        return tffi_none();
    return job_take(job, tffi_call_op(job_context(job), name, args, count, &result), &result);
}

static int64_t get(tffi_job *job, int32_t setting) {
    return tffi_context_get(job_context(job), setting);
}

static int64_t get_callers(tffi_job *job, int32_t setting) {
    return tffi_context_get(job_frame(job)->caller, setting);
}

static void set(tffi_job *job, int32_t setting, int64_t value) {
    if (tffi_context_set(job_context(job), setting, value) != TFFI_OK)
        job_fail(job, TFFI_ERROR_USAGE, "setting %d doesn't exist, or can't take this value",
                 setting);
}

static void warn(tffi_job *job, const char *message) {
    context_warn(job_frame(job)->caller, message);
}

static tffi_value hold(tffi_job *job, tffi_value value) { return values_copy(job, &value); }

static tffi_value copy(tffi_job *job, tffi_value value) { return job_keep(job, hold(job, value)); }

static tffi_value take_bytes(tffi_job *job, void *data, int64_t count) {
    return job_keep(job, (tffi_value){TFFI_BYTES, TFFI_ALLOCATED, .data = data, .count = count});
}

static tffi_value wrap(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner) {
    tffi_value result;
    if (!job_reserve(job)) /* once the tensor exists, a failure would run the deleter */
        return tffi_none();
    return job_take(job, tffi_tensor_wrap(job_context(job), array, deleter, owner, &result),
                    &result);
}

tffi_api job_api = {
    .size = sizeof(tffi_api),
    .call = call,
    .invoke = objects_invoke,
    .get = get,
    .set = set,
    .fail = job_fail,
    .recover = job_recover,
    .warn = warn,
    .format = job_format,
    .allocate = job_allocate,
    .copy = copy,
    .mark = job_mark,
    .rewind = job_rewind,
    .hold = hold,
    .release = tffi_release,
    .describe = tensors_describe,
    .copy_in = tensors_copy_in,
    .wrap = wrap,
    .copy_out = tensors_copy_out,
    .object_new = objects_new,
    .object_get = objects_get,
    .function_new = objects_new_function,
    .get_callers = get_callers,
    .take_bytes = take_bytes,
    .dtype_info = dtypes_get,
    .code_name = codes_name,
    .code_find = codes_find,
};
