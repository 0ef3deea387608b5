/* The shapes are saved as a chain, each in the form that as_strided_ takes. */
#include "call/shapes.h"

#include "core/tensors.h"
#include "core/values.h"

struct shapes {
    const shapes *next;
    tffi_value tensor;
    int32_t rank;
    tffi_value sizes_and_strides[];
};

bool shapes_may_change(const schema *signature) {
    bool is_resize =
        strstr(signature->name, "resize") || strcmp(signature->name, "aten::set_") == 0;
    for (int32_t i = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].mutated &&
            (is_resize || signature->parameters[i].keyword_only))
            return true;
    return false;
}

static const shapes *add(tffi_job *job, const tffi_value *value, const shapes *saved) {
    for (int64_t i = 0; value->kind == TFFI_LIST && i < value->count; i++)
        saved = add(job, &value->items[i], saved);
    if (value->kind != TFFI_TENSOR || job->status)
        return saved;
    tffi_array array = tensors_describe(job, *value);
    if (job->status == TFFI_ERROR_NOT_IMPLEMENTED)
        job_recover(job); /* a nested tensor has no shape to save */
    size_t size = sizeof(shapes) + 2 * (size_t)array.rank * sizeof(tffi_value);
    shapes *added = array.strides ? job_allocate(job, 1, (int64_t)size) : NULL;
    if (!added)
        return saved;
    *added = (shapes){saved, values_make(TFFI_TENSOR, 0, value->handle, 0), array.rank};
    for (int32_t i = 0; i < array.rank; i++) {
        added->sizes_and_strides[i] = tffi_int(array.shape[i]);
        added->sizes_and_strides[array.rank + i] = tffi_int(array.strides[i]);
    }
    return added;
}

OUT_OF_LINE const shapes *shapes_save(tffi_job *job, const schema *signature,
                                      const tffi_value *matched) {
    const shapes *saved = NULL;
    for (int32_t i = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].mutated)
            saved = add(job, &matched[i], saved);
    return saved;
}

static bool has_changed(tffi_job *job, const shapes *saved) {
    tffi_array now = tensors_describe(job, saved->tensor);
    bool differs = now.rank != saved->rank;
    for (int32_t i = 0; !differs && now.strides && i < now.rank; i++)
        differs = now.shape[i] != saved->sizes_and_strides[i].integer ||
                  now.strides[i] != saved->sizes_and_strides[now.rank + i].integer;
    return differs;
}

/* as_strided_ never resizes, so its own failure doesn't lead back here. */
static void restore(tffi_job *job, const shapes *saved) {
    const tffi_value *sizes = saved->sizes_and_strides;
    TFFI_CALL(job, "as_strided_", saved->tensor, tffi_list(sizes, saved->rank),
              tffi_list(sizes + saved->rank, saved->rank));
    if (!job->status)
        return;
    job_recover(job); /* set_ has given it a storage that is too small for either shape */
    TFFI_CALL(job, "as_strided_", saved->tensor, tffi_int(0), tffi_int(1), tffi_int(0));
}

OUT_OF_LINE void shapes_restore(tffi_job *job, const shapes *saved) {
    int32_t status = job->status;
    const char *message = job_recover(job).text;
    job->api->set(job, TFFI_INFERENCE, 1); /* the one mode in which any tensor may be changed */
    for (; saved; saved = saved->next) {
        if (has_changed(job, saved))
            restore(job, saved);
        job_recover(job);
    }
    job_fail(job, status, "%s", message);
}
