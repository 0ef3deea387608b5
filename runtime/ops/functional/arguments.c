/* Reads the arguments that several functions have: numbers, sizes, and names from a set. */
#include "ops/functional/functional.h"

int64_t functional_size(const tffi_array *array, int32_t dim) {
    dim += dim < 0 ? array->rank : 0;
    return dim >= 0 && dim < array->rank ? array->shape[dim] : 0;
}

bool functional_is_floating(const tffi_array *array) {
    const tffi_dtype_info *type = ops_api->dtype_info(array->dtype);
    return type && type->family == TFFI_FAMILY_FLOATING;
}

tffi_value functional_choice(tffi_job *job, const char *parameter, tffi_value given,
                             const char *const *names) {
    int32_t position = given.kind == TFFI_STRING ? inspect_find_text(given, names) : -1;
    if (position >= 0)
        return tffi_int(position);
    const char *listed = "";
    for (int i = 0; names[i]; i++)
        listed = job->api
                     ->format(job, "%s%s\"%s\"", listed,
                              i == 0         ? ""
                              : names[i + 1] ? ", "
                                             : " or ",
                              names[i])
                     .text;
    return REFUSE(job, "%s must be %s", parameter, listed);
}

tffi_value functional_expand(tffi_job *job, const char *parameter, tffi_value given, int32_t dims) {
    if (!is_given(given))
        return given;
    tffi_value list = given.kind == TFFI_LIST ? given : tffi_list(&given, 1);
    if (list.count != 1 && list.count != dims)
        return REFUSE(job, "%s needs one number, or one for each of the %d spatial dimensions",
                      parameter, dims);
    tffi_value expanded = inspect_new_list(job, dims);
    for (int64_t dim = 0; dim < expanded.count; dim++) {
        expanded.items[dim] = inspect_item(list, list.count == 1 ? 0 : dim);
        if (expanded.items[dim].kind != TFFI_INT && expanded.items[dim].kind != TFFI_FLOAT)
            return TFFI_FAIL(job, TFFI_ERROR_TYPE, "%s must be a number or a list of them",
                             parameter);
    }
    return expanded;
}

tffi_value functional_scale_sizes(tffi_job *job, const char *parameter, tffi_value factors,
                                  const tffi_array *array) {
    tffi_value sizes = inspect_new_list(job, factors.count);
    for (int32_t dim = 0; dim < sizes.count; dim++) {
        double size = (double)functional_size(array, dim - (int32_t)sizes.count) *
                      inspect_real(factors.items[dim]);
        sizes.items[dim] = size >= 0 && size < 0x1p63
                               ? tffi_int((int64_t)size)
                               : REFUSE(job, "%s is negative or too large", parameter);
    }
    return sizes;
}
