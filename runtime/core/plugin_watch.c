/* A tensor with a history that the kernel has described gets a checksum. If that changes and its
 * version doesn't, no op wrote to it. */
#include "core/plugin_watch.h"

#include <libdeflate.h>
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
    const dtype *type = dtypes_get(code);
    return type && (type->family == DTYPE_FLOATING || type->family == DTYPE_COMPLEX);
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

OUT_OF_LINE static void note_description(tffi_job *job, tffi_value tensor,
                                         const tffi_array *array) {
    watch *state = job_frame(job)->watch;
    if (!array->data || !is_differentiable(array->dtype))
        return;
    state->saw_tracked |= array->requires_grad;
    if (is_among(state->read_only, tensor))
        return;
    if (array->requires_grad && array->device == DEVICE_CPU)
        take_snapshot(job, state, tffi_named(NULL, tensor), array);
    else
        state->made_elements = true;
}

tffi_array watch_describe(tffi_job *job, tffi_value tensor) {
    tffi_array array = tensors_describe(job, tensor);
    if (UNLIKELY(job_frame(job)->is_watched))
        note_description(job, tensor, &array);
    return array;
}

void watch_note_read(tffi_job *job, tffi_value tensor) {
    if (job_frame(job)->is_watched)
        job_frame(job)->watch->saw_tracked |= tensors_describe(job, tensor).requires_grad;
}

void watch_note_array(tffi_job *job, const tffi_array *array) {
    if (job_frame(job)->is_watched && array)
        job_frame(job)->watch->made_elements |= is_differentiable(array->dtype);
}

void watch_begin(tffi_job *job, watch *state, tffi_value read_only) {
    *state = (watch){.read_only = read_only};
    job_frame(job)->watch = state;
    job_frame(job)->is_watched = true;
}

static bool was_written_raw(tffi_job *job, const snapshot *taken) {
    if (TFFI_CALL(job, "_version", taken->tensor).integer != taken->version)
        return false;
    tffi_array array = tensors_describe(job, taken->tensor);
    return !job->status && checksum_of(&array) != taken->checksum;
}

bool watch_end(tffi_job *job) {
    watch *state = job_frame(job)->watch;
    job_frame(job)->is_watched = false;
    for (snapshot *taken = state->snapshots, *next; taken; taken = next) {
        next = taken->next;
        state->made_elements = state->made_elements || was_written_raw(job, taken);
        tffi_release(&taken->tensor);
        free(taken);
    }
    return state->saw_tracked && state->made_elements;
}
