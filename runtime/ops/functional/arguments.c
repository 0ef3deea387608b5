/* Reads the arguments that several functions have: numbers, sizes, and names from a set. */
#include "ops/functional/functional.h"

tffi_value functional_ints(tffi_job *job, const int64_t *numbers, int64_t count) {
    tffi_value list = inspect_new_list(job, count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = tffi_int(numbers[i]);
    return list;
}

int64_t functional_size(const tffi_array *array, int32_t dim) {
    dim += dim < 0 ? array->rank : 0;
    return dim >= 0 && dim < array->rank ? array->shape[dim] : 0;
}

double functional_real(tffi_value number) {
    return number.kind == TFFI_FLOAT || number.kind == TFFI_COMPLEX ? number.real
           : number.kind == TFFI_UINT                               ? (double)number.a
                                                                    : (double)number.integer;
}

bool functional_is_floating(const tffi_array *array) {
    const tffi_dtype_info *type = ops_api->dtype_info(array->dtype);
    return type && type->family == TFFI_FAMILY_FLOATING;
}

tffi_value functional_choice(tffi_job *job, const char *parameter, tffi_value given,
                             const char *const *names) {
    int32_t found = given.kind == TFFI_STRING ? inspect_find_text(given, names) : -1;
    if (found >= 0)
        return tffi_int(found);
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

tffi_value functional_spread(tffi_job *job, const char *parameter, tffi_value given, int32_t dims) {
    if (!is_given(given))
        return given;
    tffi_value list = given.kind == TFFI_LIST ? given : tffi_list(&given, 1);
    if (list.count != 1 && list.count != dims)
        return REFUSE(job, "%s needs one number, or one for each of the %d spatial dimensions",
                      parameter, dims);
    tffi_value spread = inspect_new_list(job, dims);
    for (int64_t dim = 0; dim < spread.count; dim++) {
        spread.items[dim] = inspect_item(list, list.count == 1 ? 0 : dim);
        if (spread.items[dim].kind != TFFI_INT && spread.items[dim].kind != TFFI_FLOAT)
            return TFFI_FAIL(job, TFFI_ERROR_TYPE, "%s must be a number or a list of them",
                             parameter);
    }
    return spread;
}

tffi_value functional_scale_sizes(tffi_job *job, const char *parameter, tffi_value factors,
                                  const tffi_array *array) {
    tffi_value sizes = inspect_new_list(job, factors.count);
    for (int32_t dim = 0; dim < sizes.count; dim++) {
        double size = (double)functional_size(array, dim - (int32_t)sizes.count) *
                      functional_real(factors.items[dim]);
        sizes.items[dim] = size >= 0 && size < 0x1p63
                               ? tffi_int((int64_t)size)
                               : REFUSE(job, "%s is negative or too large", parameter);
    }
    return sizes;
}
