/* Copies R's column-major vectors into tensors, and refuses values that a dtype can't hold. */
#include "binding.h"

#include <math.h>

static const char *dtype_name(int32_t dtype) {
    tffi_value labelled, code = tffi_dtype(dtype);
    tffi_value_copy(context, &code, &labelled);
    return labelled.label;
}

/* How R stores the elements of `x`. A class, such as Date, may deny that they are numbers. */
static int32_t storage_of(SEXP x, const char *what) {
    SEXPTYPE type = TYPEOF(x);
    if ((type == REALSXP || type == INTSXP) &&
        (!Rf_isObject(x) || Rf_asLogical(call_package("is.numeric", Rf_list1(x))))) {
        if (type == INTSXP)
            return TFFI_INT32;
        return Rf_inherits(x, "integer64") ? TFFI_INT64 : TFFI_FLOAT64;
    }
    if (type == LGLSXP || type == CPLXSXP || type == RAWSXP)
        return type == LGLSXP ? TFFI_INT32 : type == CPLXSXP ? TFFI_COMPLEX128 : TFFI_UINT8;
    const char *given =
        Rf_isObject(x) ? text_at(Rf_getAttrib(x, R_ClassSymbol), 0) : Rf_type2char(type);
    call_fail(TFFI_ERROR_TYPE, "%s must be numeric, logical, complex or raw, not %s", what, given);
}

/* NaN for an NA of any type, and else the real part. */
static inline double number_at(const vector *x, R_xlen_t i) {
    switch (x->storage) {
    case TFFI_INT32:
        return ((const int *)x->data)[i] == NA_INTEGER ? NAN : (double)((const int *)x->data)[i];
    case TFFI_INT64:
        return integer_at(x->data, i) == INT64_MIN ? NAN : (double)integer_at(x->data, i);
    case TFFI_UINT8:
        return ((const Rbyte *)x->data)[i];
    case TFFI_COMPLEX128:
        return isnan(((const Rcomplex *)x->data)[i].i) ? NAN : ((const Rcomplex *)x->data)[i].r;
    default:
        return ((const double *)x->data)[i];
    }
}

static bool holds_missing(const vector *x) {
    for (R_xlen_t i = 0; i < x->count; i++)
        if (isnan(number_at(x, i)))
            return true;
    return false;
}

vector vector_open(SEXP x, const char *what) {
    int32_t storage = storage_of(x, what), dtype = storage;
    if (storage == TFFI_INT32)
        dtype = TYPEOF(x) == LGLSXP ? TFFI_BOOLEAN : TFFI_INT64;
    return (vector){DATAPTR_RO(x), XLENGTH(x), storage, dtype, what};
}

bool vector_is_finite(const vector *x) {
    for (R_xlen_t i = 0; i < x->count; i++)
        if (!isfinite(number_at(x, i)) ||
            (x->storage == TFFI_COMPLEX128 && !isfinite(((const Rcomplex *)x->data)[i].i)))
            return false;
    return true;
}

double vector_magnitude(const vector *x) {
    double most = 0;
    for (R_xlen_t i = 0; i < x->count; i++) {
        double magnitude = fabs(number_at(x, i));
        most = magnitude > most ? magnitude : most;
    }
    return most;
}

bool vector_is_whole(const vector *x) {
    for (R_xlen_t i = 0; i < x->count; i++)
        if (!is_exact_integer(number_at(x, i)))
            return false;
    return true;
}

/* A cast to an integer dtype drops fractions, as as.integer() does, but must not invent numbers. */
static void check_range(const vector *x, int32_t dtype) {
    if (dtype == TFFI_BOOLEAN && holds_missing(x))
        call_fail(TFFI_ERROR_VALUE, "%s holds NA or NaN, which bool can't", x->what);
    if (mode_of(dtype) != INTSXP)
        return;
    range held = range_of_dtype(dtype);
    for (R_xlen_t i = 0; i < x->count; i++) {
        double number = trunc(number_at(x, i));
        if (!(number >= held.least && number < held.beyond))
            call_fail(TFFI_ERROR_VALUE, "%s holds NA, or a number outside the range of %s", x->what,
                      dtype_name(dtype));
    }
}

/* Integers or logicals that hold NA, which only a double can stand for. */
static vector with_missing(const vector *x, int32_t dtype) {
    if (mode_of(dtype) <= INTSXP)
        call_fail(TFFI_ERROR_VALUE,
                  "%s holds NA, which a tensor of dtype %s can't: use a floating dtype", x->what,
                  dtype_name(dtype));
    double *numbers = (double *)R_alloc((size_t)x->count, sizeof *numbers);
    for (R_xlen_t i = 0; i < x->count; i++)
        numbers[i] = isnan(number_at(x, i)) ? NA_REAL : number_at(x, i);
    return (vector){numbers, x->count, TFFI_FLOAT64, TFFI_FLOAT64, x->what};
}

SEXP vector_copy_in(const vector *given, const int64_t *shape, int rank, int32_t dtype) {
    const vector stored = mode_of(given->dtype) <= INTSXP && holds_missing(given)
                              ? with_missing(given, dtype)
                              : *given;
    const vector *x = &stored;
    if (dtype != x->dtype)
        check_range(x, dtype);
    int64_t *strides = (int64_t *)R_alloc((size_t)rank, sizeof *strides), stride = 1;
    for (int i = 0; i < rank; stride *= shape[i++])
        strides[i] = stride;
    if (stride != x->count)
        call_fail(TFFI_ERROR_VALUE, "dim(x) disagrees with the length of x");
    tffi_array array = {.size = sizeof array,
                        .data = (void *)x->data,
                        .shape = shape,
                        .strides = strides,
                        .rank = rank,
                        .dtype = x->storage};
    return array_copy_in(&array, dtype);
}

const int64_t *vector_sizes(SEXP dimensions) {
    int64_t *sizes = (int64_t *)R_alloc((size_t)Rf_length(dimensions), sizeof *sizes);
    for (int i = 0; i < Rf_length(dimensions); i++)
        sizes[i] = TYPEOF(dimensions) == INTSXP ? INTEGER_ELT(dimensions, i)
                                                : (int64_t)REAL_ELT(dimensions, i);
    return sizes;
}

SEXP vector_dtype(SEXP x, SEXP what) {
    return result_label(TFFI_DTYPE, vector_open(x, Rf_translateChar(STRING_ELT(what, 0))).dtype);
}

SEXP vector_to_tensor(SEXP x, SEXP shape, SEXP dtype, SEXP what) {
    vector opened = vector_open(x, Rf_translateChar(STRING_ELT(what, 0)));
    if (shape == R_NilValue)
        shape = Rf_getAttrib(x, R_DimSymbol);
    const int64_t count = opened.count;
    bool is_flat = shape == R_NilValue;
    return vector_copy_in(&opened, is_flat ? &count : vector_sizes(shape),
                          is_flat ? 1 : Rf_length(shape),
                          dtype == R_NilValue ? opened.dtype : Rf_asInteger(dtype));
}
