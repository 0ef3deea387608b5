/* Helpers with which the built-in ops read and make shapes, strings, lists and dicts. */
#include "inspect.h"

#include <inttypes.h>

bool inspect_same_shape(const tffi_array *left, const tffi_array *right) {
    if (left->rank != right->rank)
        return false;
    for (int32_t i = 0; i < left->rank; i++)
        if (left->shape[i] != right->shape[i])
            return false;
    return true;
}

tffi_array inspect_array_of_shape(tffi_job *job, tffi_value shape) {
    int64_t *sizes = job->api->allocate(job, shape.count + 1, sizeof *sizes);
    for (int64_t i = 0; sizes && i < shape.count; i++)
        sizes[i] = shape.items[i].integer;
    return (tffi_array){sizeof(tffi_array), .shape = sizes, .rank = sizes ? (int)shape.count : 0};
}

const char *inspect_shape_text(tffi_job *job, const tffi_array *array) {
    enum { MAX_SHOWN = 16 };
    tffi_value text = tffi_string("");
    for (int32_t i = 0; i < array->rank && i < MAX_SHOWN; i++)
        text = job->api->format(job, "%s%s%" PRId64, text.text, i ? ", " : "", array->shape[i]);
    text = job->api->format(job, "[%s%s]", text.text, array->rank > MAX_SHOWN ? ", ..." : "");
    return job->status ? "" : text.text;
}

bool inspect_is_text(tffi_value value, const char *text) {
    return value.kind == TFFI_STRING && (size_t)value.count == strlen(text) &&
           memcmp(value.text, text, (size_t)value.count) == 0;
}

int32_t inspect_find_text(tffi_value value, const char *const *names) {
    for (int32_t i = 0; names[i]; i++)
        if (inspect_is_text(value, names[i]))
            return i;
    return -1;
}

const char *const *inspect_sparse_parts(int32_t layout) {
    static const struct {
        const char *layout, *parts[4];
    } sparse[] = {
        {"sparse_coo", {"_indices", "_values"}},
        {"sparse_csr", {"crow_indices", "col_indices", "values"}},
        {"sparse_bsr", {"crow_indices", "col_indices", "values"}},
        {"sparse_csc", {"ccol_indices", "row_indices", "values"}},
        {"sparse_bsc", {"ccol_indices", "row_indices", "values"}},
    };
    const char *name = ops_api->code_name(TFFI_LAYOUT, layout);
    for (size_t i = 0; name && i < sizeof sparse / sizeof *sparse; i++)
        if (strcmp(name, sparse[i].layout) == 0)
            return sparse[i].parts;
    return NULL;
}

bool inspect_is_mapping(tffi_value value) {
    if (value.kind != TFFI_LIST)
        return value.kind == TFFI_DICT;
    for (int64_t i = 0; i < value.count; i++)
        if (!value.items[i].name)
            return false;
    return true;
}

int64_t inspect_count(tffi_value container) {
    return container.kind == TFFI_DICT ? container.count / 2 : container.count;
}

tffi_value inspect_key(tffi_value mapping, int64_t index) {
    return mapping.kind == TFFI_DICT ? mapping.items[2 * index]
                                     : tffi_string(mapping.items[index].name);
}

tffi_value inspect_item(tffi_value container, int64_t index) {
    return tffi_named(NULL, container.items[container.kind == TFFI_DICT ? 2 * index + 1 : index]);
}

tffi_value inspect_find(tffi_value mapping, const char *key) {
    int64_t count = inspect_is_mapping(mapping) ? inspect_count(mapping) : 0;
    for (int64_t i = 0; i < count; i++)
        if (inspect_is_text(inspect_key(mapping, i), key))
            return inspect_item(mapping, i);
    return tffi_none();
}

tffi_value inspect_new_list(tffi_job *job, int64_t count) {
    const tffi_value *items = job->api->allocate(job, count, sizeof *items);
    return tffi_list(items, items ? count : 0);
}

tffi_value inspect_ints(tffi_job *job, const int64_t *numbers, int64_t count) {
    tffi_value list = inspect_new_list(job, count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = tffi_int(numbers[i]);
    return list;
}

tffi_value inspect_reversed(tffi_job *job, tffi_value list) {
    tffi_value copy = inspect_new_list(job, list.count);
    for (int64_t i = 0; i < copy.count; i++)
        copy.items[i] = inspect_item(list, list.count - 1 - i);
    return copy;
}

tffi_value inspect_concatenate(tffi_job *job, tffi_value head, tffi_value tail) {
    tffi_value list = inspect_new_list(job, head.count + tail.count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = i < head.count ? inspect_item(head, i) : inspect_item(tail, i - head.count);
    return list;
}

tffi_value inspect_on_device(tffi_job *job, tffi_value tensor, int32_t device) {
    if (job->api->describe(job, tensor).device == device)
        return tensor;
    return TFFI_CALL(job, "to.device_only", tensor, tffi_tagged(TFFI_DEVICE, device));
}

tffi_value inspect_new_dict(tffi_job *job, int64_t capacity) {
    return tffi_span(TFFI_DICT, job->api->allocate(job, capacity, 2 * sizeof(tffi_value)), 0);
}

void inspect_put(tffi_value *dict, tffi_value key, tffi_value value) {
    if (!dict->items)
        return;
    dict->items[dict->count++] = key;
    dict->items[dict->count++] = value;
}
