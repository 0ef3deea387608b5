/* The shapes are saved as a chain, in the job's memory. */
#include "call/shapes.h"

#include "core/tensors.h"
#include "core/values.h"
#include "op_facts.h"

struct shapes {
    const shapes *next;
    uint64_t handle;
    int32_t rank;
    int64_t sizes_and_strides[];
};

bool shapes_may_change(const overload *overload) {
    const schema *schema = &overload->schema;
    for (int32_t i = 0; overload->declared && i < schema->parameter_count; i++)
        if (schema->parameters[i].mutated &&
            (overload->facts & FACT_RESIZES || schema->parameters[i].keyword_only))
            return true;
    return false;
}

static const shapes *add(tffi_job *job, const tffi_value *value, const shapes *saved) {
    if (value->kind != TFFI_TENSOR || job->status)
        return saved;
    tffi_array array = tensors_describe(job, *value);
    if (job->status == TFFI_ERROR_NOT_IMPLEMENTED)
        job_recover(job); /* a nested tensor has no shape to save */
    size_t size = sizeof(shapes) + 2 * (size_t)array.rank * sizeof(int64_t);
    shapes *added = array.strides ? job_allocate(job, 1, (int64_t)size) : NULL;
    if (!added)
        return saved;
    *added = (shapes){saved, value->handle, array.rank};
    for (int32_t i = 0; i < array.rank; i++) {
        added->sizes_and_strides[i] = array.shape[i];
        added->sizes_and_strides[array.rank + i] = array.strides[i];
    }
    return added;
}

const shapes *shapes_save(tffi_job *job, const tffi_value *value, const shapes *saved) {
    bool is_list = value->kind == TFFI_LIST;
    for (int64_t i = 0; i < (is_list ? value->count : 1); i++)
        saved = add(job, is_list ? &value->items[i] : value, saved);
    return saved;
}

static bool has_changed(const shapes *saved, const tffi_array *now) {
    bool differs = now->rank != saved->rank;
    for (int32_t i = 0; !differs && now->strides && i < now->rank; i++)
        differs = now->shape[i] != saved->sizes_and_strides[i] ||
                  now->strides[i] != saved->sizes_and_strides[now->rank + i];
    return differs;
}

/* as_strided_ never resizes, so its own failure doesn't lead back here. */
static void restore(tffi_job *job, const shapes *saved) {
    const tffi_value tensor = values_make(TFFI_TENSOR, 0, saved->handle, 0);
    const tffi_array now = tensors_describe(job, tensor);
    tffi_value *numbers = job_allocate(job, 2 * (int64_t)saved->rank, sizeof *numbers);
    if (!numbers || !has_changed(saved, &now))
        return;
    for (int32_t i = 0; i < 2 * saved->rank; i++)
        numbers[i] = tffi_int(saved->sizes_and_strides[i]);
    TFFI_CALL(job, "as_strided_", tensor, tffi_list(numbers, saved->rank),
              tffi_list(numbers + saved->rank, saved->rank));
    if (!job->status)
        return;
    job_recover(job); /* set_ has given it a storage that is too small for either shape */
    TFFI_CALL(job, "as_strided_", tensor, tffi_int(0), tffi_int(1), tffi_int(0));
}

OUT_OF_LINE void shapes_restore(tffi_job *job, const shapes *saved) {
    int32_t status = job->status;
    const char *message = job_recover(job).text;
    job->api->set(job, TFFI_INFERENCE, 1); /* the one mode in which any tensor may be changed */
    for (; saved; saved = saved->next) {
        restore(job, saved);
        job_recover(job);
    }
    job_fail(job, status, "%s", message);
}
