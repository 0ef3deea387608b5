/* Flattens and unflattens values. A placeholder is a None with a payload, which no host's None has.
 */
#include "autograd_tree.h"

#include "inspect.h"

#define PLACEHOLDER tffi_tagged(TFFI_NONE, INT64_MIN)

bool tree_is_placeholder(tffi_value value) {
    return value.kind == TFFI_NONE && value.a == PLACEHOLDER.a;
}

static bool is_tensor(tffi_value value) { return value.kind == TFFI_TENSOR; }

static bool has_items(tffi_value value, int32_t levels) {
    return levels > 0 && inspect_is_container(value);
}

static int64_t count_where(bool (*wanted)(tffi_value), tffi_value value, int32_t levels) {
    int64_t count = wanted(value);
    for (int64_t i = 0; has_items(value, levels) && i < value.count; i++)
        count += count_where(wanted, value.items[i], levels - 1);
    return count;
}

int64_t tree_count(tffi_value spec) {
    return count_where(tree_is_placeholder, spec, TREE_ALL_LEVELS);
}

/* Copies a value, swapping each wanted item with the next of the list `others`. */
static tffi_value swap_where(tffi_job *job, bool (*wanted)(tffi_value), tffi_value value,
                             int32_t levels, tffi_value *others) {
    if (wanted(value) && others->count > 0) {
        tffi_value other = *others->items;
        *others->items++ = tffi_named(NULL, value);
        others->count--;
        return tffi_named(value.name, other);
    }
    if (!has_items(value, levels))
        return value;
    tffi_value copy = inspect_new_list(job, value.count);
    for (int64_t i = 0; i < copy.count; i++)
        copy.items[i] = swap_where(job, wanted, value.items[i], levels - 1, others);
    copy.kind = value.kind;
    copy.flags = value.flags & TFFI_TUPLE;
    return tffi_named(value.name, copy);
}

flat_tree tree_flatten(tffi_job *job, tffi_value value, int32_t levels) {
    tffi_value tensors = inspect_new_list(job, count_where(is_tensor, value, levels));
    for (int64_t i = 0; i < tensors.count; i++)
        tensors.items[i] = PLACEHOLDER;
    tffi_value rest = tensors;
    return (flat_tree){swap_where(job, is_tensor, value, levels, &rest), tensors};
}

tffi_value tree_unflatten(tffi_job *job, tffi_value spec, tffi_value items) {
    tffi_value rest = inspect_new_list(job, items.count);
    for (int64_t i = 0; i < rest.count; i++)
        rest.items[i] = items.items[i];
    return swap_where(job, tree_is_placeholder, spec, TREE_ALL_LEVELS, &rest);
}
