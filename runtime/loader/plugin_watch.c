/* A tensor with a history that the kernel has described gets a checksum. If that changes and its
 * version doesn't, no op wrote to it. */
#include "loader/plugin_watch.h"

#include <libdeflate.h>
#include <pthread.h>
#include <stdlib.h>

#include "codes.h"
#include "core/tensors.h"
#include "core/values.h"
#include "dtypes.h"

typedef struct snapshot {
    struct snapshot *next;
    tffi_value tensor;
    int64_t version;
    uint32_t checksum;
} snapshot;

static bool is_differentiable(int32_t code) {
    const tffi_dtype_info *type = dtypes_get(code);
    return type && (type->family == TFFI_FAMILY_FLOATING || type->family == TFFI_FAMILY_COMPLEX);
}

static uint32_t checksum_of(const tffi_array *array) {
    return libdeflate_crc32(0, array->data, (size_t)tensors_extent(array));
}

static bool is_among(tffi_value tensors, tffi_value tensor) {
    for (int64_t i = 0; i < tensors.count; i++)
        if (tensors.items[i].handle == tensor.handle)
            return true;
    return false;
}

static void take_snapshot(tffi_job *job, watch *state, tffi_value tensor, const tffi_array *array) {
    snapshot *taken = malloc(sizeof *taken);
    if (!taken) {
        job_out_of_memory(job);
        return;
    }
    *taken = (snapshot){state->snapshots, values_copy(job, &tensor),
                        TFFI_CALL(job, "_version", tensor).integer, checksum_of(array)};
    state->snapshots = taken;
}

/* ---- The table that a watched job has ------------------------------------------------------ */

static tffi_api watching_api;
static _Thread_local watch *innermost;

/* A plugin may keep the table, and use it with a job that isn't watched. */
static watch *watch_of(const tffi_job *job) {
    return innermost && innermost->job == job ? innermost : NULL;
}

static tffi_array describe(tffi_job *job, tffi_value tensor) {
    watch *state = watch_of(job);
    tffi_array array = tensors_describe(job, tensor);
    if (!state || !array.data || !is_differentiable(array.dtype))
        return array;
    state->saw_tracked |= array.requires_grad;
    if (is_among(state->read_only, tensor))
        return array;
    if (array.requires_grad && array.device == TFFI_CPU)
        take_snapshot(job, state, tffi_named(NULL, tensor), &array);
    else
        state->made_elements = true;
    return array;
}

static void copy_out(tffi_job *job, tffi_value tensor, int32_t dtype, int32_t order, void *buffer,
                     int64_t size) {
    if (watch_of(job))
        innermost->saw_tracked |= tensors_describe(job, tensor).requires_grad;
    job_api.copy_out(job, tensor, dtype, order, buffer, size);
}

static const tffi_array *noted(const tffi_job *job, const tffi_array *array) {
    if (watch_of(job) && array)
        innermost->made_elements |= is_differentiable(array->dtype);
    return array;
}

static tffi_value copy_in(tffi_job *job, const tffi_array *array, int32_t dtype) {
    return job_api.copy_in(job, noted(job, array), dtype);
}

static tffi_value wrap(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner) {
    return job_api.wrap(job, noted(job, array), deleter, owner);
}

static void make_table(void) {
    watching_api = job_api;
    watching_api.describe = describe;
    watching_api.copy_out = copy_out;
    watching_api.copy_in = copy_in;
    watching_api.wrap = wrap;
}

/* ---- Beginning and ending ------------------------------------------------------------------ */

void watch_begin(tffi_job *job, watch *state, tffi_value read_only) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_table);
    *state = (watch){job, innermost, read_only};
    innermost = state;
    job->api = &watching_api;
}

static bool was_written_raw(tffi_job *job, const snapshot *taken) {
    if (TFFI_CALL(job, "_version", taken->tensor).integer != taken->version)
        return false;
    tffi_array array = tensors_describe(job, taken->tensor);
    return !job->status && checksum_of(&array) != taken->checksum;
}

bool watch_end(tffi_job *job) {
    watch *state = innermost;
    innermost = state->outer;
    job->api = &job_api;
    for (snapshot *taken = state->snapshots, *next; taken; taken = next) {
        next = taken->next;
        state->made_elements = state->made_elements || was_written_raw(job, taken);
        tffi_release(&taken->tensor);
        free(taken);
    }
    return state->saw_tracked && state->made_elements;
}
