/* Parameters' names, and how a saved group is matched to an optimizer's by them. A state dict
 * numbers its parameters, but the order of a dict or a store may differ from run to run. */
#include "optim.h"

static bool is_named_tensor(tffi_value pair) {
    return pair.kind == TFFI_LIST && pair.count == 2 && pair.items[0].kind == TFFI_STRING &&
           pair.items[1].kind == TFFI_TENSOR;
}

tffi_value optim_as_mapping(tffi_job *job, tffi_value params) {
    if (params.kind == TFFI_OBJECT)
        return TFFI_CALL(job, "params::_named_trainable", params);
    bool are_pairs = params.kind == TFFI_LIST && params.count > 0;
    for (int64_t i = 0; are_pairs && i < params.count; i++)
        are_pairs = is_named_tensor(params.items[i]);
    if (!are_pairs)
        return params;
    tffi_value dict = inspect_new_dict(job, params.count);
    for (int64_t i = 0; i < params.count; i++)
        inspect_put(&dict, inspect_item(params.items[i], 0), inspect_item(params.items[i], 1));
    return dict;
}

/* Keys that are numbers serve as their digits. Other keys leave the group without names. */
tffi_value optim_names(tffi_job *job, tffi_value params) {
    if (!inspect_is_mapping(params) || params.count == 0)
        return tffi_none();
    tffi_value names = inspect_new_list(job, inspect_count(params));
    for (int64_t i = 0; i < names.count; i++) {
        tffi_value key = inspect_key(params, i);
        names.items[i] = key.kind == TFFI_INT ? job->api->format(job, "%ld", key.integer) : key;
        if (names.items[i].kind != TFFI_STRING)
            return tffi_none();
    }
    return names;
}

/* Whether two names are equal apart from leading parts such as "module." */
static bool differ_by_prefix(tffi_value one, tffi_value other) {
    if (one.count < other.count)
        return differ_by_prefix(other, one);
    int64_t start = one.count - other.count;
    return (start == 0 || one.text[start - 1] == '.') &&
           (other.count == 0 || memcmp(one.text + start, other.text, (size_t)other.count) == 0);
}

/* Gives the first of `names` that `saved` lacks, or -1. */
static int64_t match_exactly(tffi_job *job, tffi_value names, tffi_value saved, int64_t *places) {
    lookup *positions = NULL;
    for (int64_t i = 0; i < saved.count; i++)
        lookup_set(job, &positions, saved.items[i], i);
    int64_t missing = -1;
    for (int64_t i = names.count; i-- > 0;) {
        places[i] = lookup_find(positions, names.items[i]);
        lookup_remove(positions, names.items[i]);
        missing = places[i] < 0 ? i : missing;
    }
    lookup_free(positions);
    return missing;
}

const int64_t *optim_match_names(tffi_job *job, const optim_group *group, tffi_value saved) {
    tffi_value names = group->names;
    int64_t count = group->parameters.count;
    int64_t *places = job->api->allocate(job, count, sizeof *places), missing = 0;
    bool has_names = names.kind != TFFI_NONE && saved.count > 0;
    bool valid = !has_names || saved.count == count, same_order = true;
    for (int64_t i = 0; has_names && valid && i < count; i++) {
        valid = saved.items[i].kind == TFFI_STRING;
        same_order &= valid && differ_by_prefix(names.items[i], saved.items[i]);
    }
    if (!valid)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a saved group's 'param_names' must name each parameter");
    if (job->status || (has_names && (missing = match_exactly(job, names, saved, places)) < 0))
        return places;
    if (!same_order)
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "the saved group has no parameter '%s': correct its 'param_names', or remove "
                  "them to match by position",
                  names.items[missing].text);
    for (int64_t i = 0; i < count; i++)
        places[i] = i;
    return places;
}
