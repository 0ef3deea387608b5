/* Copies between R's column-major vectors and tensors, and describes tensors. */
#include "binding.h"

#include <math.h>

tffi_array array_describe(SEXP tensor) {
    tffi_value value = handle_get(tensor), result;
    tffi_array array = {.size = sizeof array};
    int32_t status = tffi_tensor_describe(&value, &array, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return array;
}

SEXP array_shape(SEXP tensor) {
    SEXP bits = PROTECT(Rf_allocVector(REALSXP, array_describe(tensor).rank));
    if (XLENGTH(bits))
        memcpy(REAL(bits), array_describe(tensor).shape, (size_t)XLENGTH(bits) * sizeof(int64_t));
    SEXP shape = integers_narrow(bits);
    UNPROTECT(1);
    return shape;
}

/* A copy has the label that names its dtype, device or layout. */
static SEXP name_of(uint32_t kind, int32_t code) {
    tffi_value value = tffi_tagged(kind, code), copy;
    return call_finish(tffi_value_copy(context, &value, &copy), &copy, R_NilValue);
}

SEXP array_dtype(SEXP tensor) { return name_of(TFFI_DTYPE, array_describe(tensor).dtype); }
SEXP array_device(SEXP tensor) { return name_of(TFFI_DEVICE, array_describe(tensor).device); }
SEXP array_layout(SEXP tensor) { return name_of(TFFI_LAYOUT, array_describe(tensor).layout); }

SEXP array_requires_grad(SEXP tensor) {
    return Rf_ScalarLogical(array_describe(tensor).requires_grad);
}

/* Only a bare vector can be a run: a matrix may hold coordinates, and a class gives other bits. */
SEXP array_is_run(SEXP subscript, SEXP extent) {
    bool is_real = TYPEOF(subscript) == REALSXP;
    if ((!is_real && TYPEOF(subscript) != INTSXP) || XLENGTH(subscript) == 0 ||
        Rf_isObject(subscript) || Rf_isMatrix(subscript))
        return Rf_ScalarLogical(false);
    R_xlen_t count = XLENGTH(subscript);
    double first = Rf_asReal(subscript);
    bool is_run =
        first >= 1 && first == floor(first) && first + (double)(count - 1) <= Rf_asReal(extent);
    for (R_xlen_t i = 1; is_run && i < count; i++)
        is_run =
            (is_real ? REAL_ELT(subscript, i) : INTEGER_ELT(subscript, i)) == first + (double)i;
    return Rf_ScalarLogical(is_run);
}

/* How R stores the elements of `x`. */
static int32_t storage_of(SEXP x) {
    switch (TYPEOF(x)) {
    case REALSXP:
        return Rf_inherits(x, "integer64") ? TFFI_INT64 : TFFI_FLOAT64;
    case CPLXSXP:
        return TFFI_COMPLEX128;
    case RAWSXP:
        return TFFI_UINT8;
    default:
        return TFFI_INT32;
    }
}

/* as_tensor() has checked `x`. `shape` holds doubles, and `dtype` is a code. */
SEXP array_to_tensor(SEXP x, SEXP shape, SEXP dtype) {
    call_collect_if_due();
    int rank = Rf_length(shape), code = Rf_asInteger(dtype);
    int64_t *sizes = (int64_t *)R_alloc(2 * (size_t)rank + 1, sizeof(int64_t));
    int64_t *strides = sizes + rank, stride = 1;
    for (int i = 0; i < rank; i++) {
        sizes[i] = (int64_t)REAL_ELT(shape, i);
        strides[i] = stride;
        stride *= sizes[i];
    }
    if (stride != XLENGTH(x))
        call_fail(TFFI_ERROR_VALUE, "dim(x) disagrees with the length of x");
    tffi_array array = {.size = sizeof array,
                        .data = (void *)DATAPTR_RO(x),
                        .shape = sizes,
                        .strides = strides,
                        .rank = rank,
                        .dtype = storage_of(x)};
    tffi_value result;
    int32_t status = tffi_tensor_copy_in(context, &array, code, &result);
    if (status == TFFI_ERROR_MEMORY && call_should_retry(&result))
        status = tffi_tensor_copy_in(context, &array, code, &result);
    return call_finish(status, &result, R_NilValue);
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

/* The elements in R's order. `mode` is "logical", "integer", "double" or "complex". */
SEXP array_from_tensor(SEXP tensor, SEXP mode) {
    tffi_array array = array_describe(tensor);
    SEXPTYPE type = Rf_str2type(CHAR(Rf_asChar(mode)));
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
