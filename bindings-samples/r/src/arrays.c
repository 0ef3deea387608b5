/* Describes tensors, makes them from memory, and copies them to R's column-major vectors. */
#include "binding.h"

tffi_array array_describe(SEXP tensor) {
    tffi_value value = handle_get(tensor), result;
    tffi_array array = {.size = sizeof array};
    int32_t status = tffi_tensor_describe(&value, &array, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return array;
}

bool array_same_shape(const tffi_array *first, const tffi_array *second) {
    if (first->rank != second->rank)
        return false;
    for (int i = 0; i < first->rank; i++)
        if (first->shape[i] != second->shape[i])
            return false;
    return true;
}

SEXP array_shape(SEXP tensor) {
    tffi_array array = array_describe(tensor);
    SEXP bits = Rf_allocVector(REALSXP, array.rank);
    if (array.rank)
        memcpy(REAL(bits), array.shape, (size_t)array.rank * sizeof(int64_t));
    return integers_narrow(bits);
}

SEXP array_rank(SEXP tensor) { return Rf_ScalarInteger(array_describe(tensor).rank); }

SEXP array_length(SEXP tensor) {
    return Rf_ScalarReal((double)array_describe(tensor).element_count);
}

SEXP array_dtype(SEXP tensor) { return result_label(TFFI_DTYPE, array_describe(tensor).dtype); }
SEXP array_device(SEXP tensor) { return result_label(TFFI_DEVICE, array_describe(tensor).device); }
SEXP array_layout(SEXP tensor) { return result_label(TFFI_LAYOUT, array_describe(tensor).layout); }

SEXP array_requires_grad(SEXP tensor) {
    return Rf_ScalarLogical(array_describe(tensor).requires_grad);
}

SEXP array_copy_in(const tffi_array *array, int32_t dtype) {
    tffi_value result;
    return call_finish(tffi_tensor_copy_in(context, array, dtype, &result), &result, R_NilValue);
}

SEXP array_on_device_of(SEXP neighbour, SEXP tensor) {
    PROTECT(tensor);
    tffi_value device = tffi_tagged(TFFI_DEVICE, array_describe(neighbour).device);
    if (device.integer != array_describe(tensor).device)
        tensor = CALL("to", handle_get(tensor), tffi_named("device", device));
    UNPROTECT(1);
    return tensor;
}

static void copy_out(SEXP tensor, int32_t dtype, void *buffer, R_xlen_t count, size_t item_size) {
    tffi_value value = handle_get(tensor), result;
    call_finish(tffi_tensor_copy_out(context, &value, dtype, TFFI_COLUMN_MAJOR, buffer,
                                     count * (int64_t)item_size, &result),
                &result, R_NilValue);
}

static SEXP integers_from(SEXP tensor, const tffi_array *array) {
    R_xlen_t count = array->element_count;
    SEXP bits = PROTECT(Rf_allocVector(REALSXP, count));
    copy_out(tensor, TFFI_INT64, REAL(bits), count, sizeof(int64_t));
    for (R_xlen_t i = 0; array->dtype == TFFI_UINT64 && i < count; i++)
        if (integer_at(REAL(bits), i) < 0)
            call_fail(TFFI_ERROR_VALUE, "R has no integer type that holds 2^63 or more");
    SEXP integers = integers_narrow(bits);
    UNPROTECT(1);
    return integers;
}

bool array_is_recorded(const tffi_array *array) {
    return array->requires_grad && tffi_context_get(context, TFFI_GRAD) &&
           !tffi_context_get(context, TFFI_INFERENCE);
}

SEXP array_recorded(SEXP tensor) {
    tffi_array array = array_describe(tensor);
    return Rf_ScalarLogical(array_is_recorded(&array));
}

SEXP array_elements(SEXP tensor) {
    tffi_array array = array_describe(tensor);
    if (array_is_recorded(&array))
        call_fail(TFFI_ERROR_USAGE,
                  "this tensor requires a gradient, which R's own vectors would drop: use a torch$ "
                  "op to keep it, or x$detach() for the numbers alone");
    SEXPTYPE type = mode_of(array.dtype);
    if (type == INTSXP)
        return integers_from(tensor, &array);
    R_xlen_t count = array.element_count;
    SEXP vector = PROTECT(Rf_allocVector(type, count));
    if (type == LGLSXP)
        copy_out(tensor, TFFI_INT32, LOGICAL(vector), count, sizeof(int));
    else if (type == REALSXP)
        copy_out(tensor, TFFI_FLOAT64, REAL(vector), count, sizeof(double));
    else
        copy_out(tensor, TFFI_COMPLEX128, COMPLEX(vector), count, sizeof(Rcomplex));
    UNPROTECT(1);
    return vector;
}

SEXP array_from_tensor(SEXP tensor) {
    SEXP shape = PROTECT(array_shape(tensor));
    if (TYPEOF(shape) != INTSXP)
        call_fail(TFFI_ERROR_LIMIT, "a dimension of an R array is below 2^31: use as.vector()");
    SEXP elements = PROTECT(array_elements(tensor));
    if (XLENGTH(shape))
        Rf_setAttrib(elements, R_DimSymbol, shape);
    UNPROTECT(2);
    return elements;
}
