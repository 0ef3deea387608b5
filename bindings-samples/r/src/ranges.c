/* Quick bounds on an operand's values. They let an operator skip the slow checks of
 * R/special_values.R, and so may err only on the side of caution. */
#include "binding.h"

/* Up to here, a loop over floats takes less time than calling an op. */
enum { MAX_SCANNED = 2048 };

enum { DEVICE_CPU = 0, DEVICE_META = 14, DEVICE_TYPES = 256 };

/* The length, in elements, of the memory from a tensor's first element to its last. Scanning the
 * gaps too can only widen a bound. 0 if that memory is not on the CPU, or is mostly gaps. */
static int64_t span_of(const tffi_array *array) {
    if (array->device != DEVICE_CPU || !array->data || !array->strides)
        return 0;
    int64_t span = 1;
    for (int i = 0; i < array->rank; i++)
        span += (array->shape[i] - 1) * array->strides[i];
    return span / 4 <= array->element_count ? span : 0;
}

static bool has_no_values(const tffi_array *array) {
    return array->element_count == 0 || array->device % DEVICE_TYPES == DEVICE_META;
}

range range_of_dtype(int32_t dtype) {
    static const range ranges[] = {
        [TFFI_UINT8] = {0, 0x1p8},   [TFFI_INT8] = {-0x1p7, 0x1p7},
        [TFFI_UINT16] = {0, 0x1p16}, [TFFI_INT16] = {-0x1p15, 0x1p15},
        [TFFI_UINT32] = {0, 0x1p32}, [TFFI_INT32] = {-0x1p31, 0x1p31},
        [TFFI_UINT64] = {0, 0x1p64}, [TFFI_INT64] = {-0x1p63, 0x1p63},
        [TFFI_BOOLEAN] = {0, 2},
    };
    return ranges[dtype];
}

/* The one element of a reduction, which is released at once. */
static tffi_value reduced(const char *op, SEXP tensor) {
    tffi_value total = handle_get(PROTECT(CALL(op, handle_get(tensor)))), number;
    int32_t status = tffi_call_op(context, "item", &total, 1, &number);
    tffi_release(&total);
    if (status != TFFI_OK)
        call_finish(status, &number, R_NilValue);
    UNPROTECT(1);
    return number;
}

/* A sum is finite only if all its terms are. */
bool range_is_finite(const operand *x) {
    const tffi_array *array = &x->array;
    if (!x->is_tensor)
        return vector_is_finite(&x->elements);
    if (mode_of(array->dtype) <= INTSXP || has_no_values(array))
        return true;
    int64_t span = span_of(array);
    bool is_finite = true, scans = span > 0 && span <= MAX_SCANNED;
    if (scans && array->dtype == TFFI_FLOAT32) {
        for (int64_t i = 0; i < span; i++)
            is_finite &= isfinite(((const float *)array->data)[i]) != 0;
    } else if (scans && array->dtype == TFFI_FLOAT64) {
        for (int64_t i = 0; i < span; i++)
            is_finite &= isfinite(((const double *)array->data)[i]) != 0;
    } else if (array->element_size == 1 || array->dtype == TFFI_COMPLEX32) {
        is_finite = false; /* libtorch can't sum these */
    } else {
        tffi_value sum = reduced("sum", x->value);
        is_finite = isfinite(sum.real) && (sum.kind != TFFI_COMPLEX || isfinite(sum.imaginary));
    }
    return is_finite;
}

double range_magnitude(const operand *x) {
    const tffi_array *array = &x->array;
    if (!x->is_tensor)
        return vector_magnitude(&x->elements);
    if (has_no_values(array))
        return 0;
    if (array->dtype != TFFI_INT64 || !array->strides)
        return range_of_dtype(array->dtype).beyond;
    int64_t span = span_of(array);
    if (!span)
        return fmax(-(double)reduced("amin", x->value).integer,
                    (double)reduced("amax", x->value).integer);
    const uint64_t *integers = array->data;
    /* For either sign, n ^ (n << 1) is at least |n|, and so is the OR of all those. */
    uint64_t changes = 0;
    for (int64_t i = 0; i < span; i++)
        changes |= integers[i] ^ integers[i] << 1;
    return (double)changes;
}
