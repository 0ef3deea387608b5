/* Converts the runtime's results to R values. */
#include "binding.h"

#include <limits.h>

int64_t integer_at(const double *bits, R_xlen_t i) {
    int64_t integer;
    memcpy(&integer, bits + i, sizeof integer);
    return integer;
}

SEXP integers_narrow(SEXP bits) {
    double *data = REAL(bits);
    R_xlen_t count = XLENGTH(bits);
    int64_t least = 0, most = 0;
    for (R_xlen_t i = 0; i < count; i++) {
        int64_t integer = integer_at(data, i);
        least = integer < least ? integer : least;
        most = integer > most ? integer : most;
    }
    /* The least value of each width is R's, or bit64's, NA. */
    if (least == INT64_MIN)
        call_fail(TFFI_ERROR_VALUE, "R has no integer type that holds -2^63");
    if (least < -EXACT_IN_DOUBLE || most > EXACT_IN_DOUBLE)
        return call_package("as_integer64", Rf_list1(bits));
    if (least <= INT_MIN || most > INT_MAX) {
        for (R_xlen_t i = 0; i < count; i++)
            data[i] = (double)integer_at(data, i);
        return bits;
    }
    PROTECT(bits);
    SEXP narrow = Rf_allocVector(INTSXP, count);
    int *integers = INTEGER(narrow);
    for (R_xlen_t i = 0; i < count; i++)
        integers[i] = (int)integer_at(data, i);
    UNPROTECT(1);
    return narrow;
}

/* The R vector of `count` values, all of the first one's kind. Null if R has none for that kind. */
static SEXP vector_of(const tffi_value *items, R_xlen_t count) {
    SEXP vector;
    switch (items->kind) {
    case TFFI_BOOL:
        vector = Rf_allocVector(LGLSXP, count);
        for (R_xlen_t i = 0; i < count; i++)
            LOGICAL(vector)[i] = (int)items[i].integer;
        return vector;
    case TFFI_INT:
    case TFFI_FLOAT:
        vector = Rf_allocVector(REALSXP, count);
        for (R_xlen_t i = 0; i < count; i++)
            memcpy(REAL(vector) + i, &items[i].a, sizeof(double));
        return items->kind == TFFI_INT ? integers_narrow(vector) : vector;
    case TFFI_STRING:
        vector = PROTECT(Rf_allocVector(STRSXP, count));
        for (R_xlen_t i = 0; i < count; i++) {
            if (items[i].count > INT_MAX)
                call_fail(TFFI_ERROR_LIMIT, "a string of the result is too long for R");
            SET_STRING_ELT(vector, i, Rf_mkCharLenCE(items[i].text, (int)items[i].count, CE_UTF8));
        }
        UNPROTECT(1);
        return vector;
    default:
        return NULL;
    }
}

typedef struct search {
    uint64_t handle;
    SEXP found;
} search;

static void compare(SEXP wrapper, void *data) {
    search *wanted = data;
    if (handle_peek(wrapper).handle == wanted->handle)
        wanted->found = wrapper;
}

/* A borrowed handle has an owner already: the argument, or else a tensor made from an R array. */
static SEXP borrowed_of(const tffi_value *value, SEXP arguments) {
    search wanted = {value->handle, NULL};
    for (SEXP cell = arguments; cell != R_NilValue && !wanted.found; cell = CDR(cell))
        handles_visit(CAR(cell), compare, &wanted);
    return wanted.found ? wanted.found : result_copy(value);
}

static SEXP value_of(tffi_value *value, SEXP arguments);

/* A list of every `step`th item. It has names if the items do. */
static SEXP list_of(tffi_value *items, R_xlen_t count, R_xlen_t step, SEXP arguments) {
    R_CheckStack();
    SEXP list = PROTECT(Rf_allocVector(VECSXP, count)), names = R_NilValue;
    PROTECT_INDEX names_index;
    PROTECT_WITH_INDEX(names, &names_index);
    for (R_xlen_t i = 0; i < count; i++) {
        tffi_value *item = items + i * step;
        if (item->name && names == R_NilValue)
            REPROTECT(names = Rf_allocVector(STRSXP, count), names_index);
        if (item->name)
            SET_STRING_ELT(names, i, Rf_mkCharCE(item->name, CE_UTF8));
        SET_VECTOR_ELT(list, i, value_of(item, arguments));
    }
    if (names != R_NilValue)
        Rf_namesgets(list, names);
    UNPROTECT(2);
    return list;
}

static SEXP dict_of(tffi_value *dict, SEXP arguments) {
    R_xlen_t count = dict->count / 2;
    SEXP keys = PROTECT(list_of(dict->items, count, 2, arguments));
    SEXP values = PROTECT(list_of(count ? dict->items + 1 : NULL, count, 2, arguments));
    SEXP list = call_package("dict_as_list", Rf_list2(keys, values));
    UNPROTECT(2);
    return list;
}

static SEXP bytes_of(const tffi_value *value) {
    SEXP bytes = Rf_allocVector(RAWSXP, value->count);
    if (value->count)
        memcpy(RAW(bytes), value->data, (size_t)value->count);
    return bytes;
}

static SEXP value_of(tffi_value *value, SEXP arguments) {
    switch (value->kind) {
    case TFFI_NONE:
        return R_NilValue;
    case TFFI_TENSOR:
    case TFFI_OBJECT:
        return value->flags & TFFI_BORROWED ? borrowed_of(value, arguments) : handle_wrap(value);
    case TFFI_BOOL:
    case TFFI_INT:
    case TFFI_FLOAT:
    case TFFI_STRING:
        return vector_of(value, 1);
    case TFFI_COMPLEX:
        return Rf_ScalarComplex((Rcomplex){.r = value->real, .i = value->imaginary});
    case TFFI_BYTES:
        return bytes_of(value);
    case TFFI_LIST:
        return list_of(value->items, value->count, 1, arguments);
    case TFFI_DICT:
        return dict_of(value, arguments);
    case TFFI_DTYPE:
    case TFFI_DEVICE:
    case TFFI_LAYOUT:
    case TFFI_MEMORY_FORMAT:
        return Rf_mkString(value->label);
    case TFFI_UINT:
        call_fail(TFFI_ERROR_VALUE, "R has no integer type that holds 2^63 or more");
    default:
        call_fail(TFFI_ERROR_TYPE, "R has no value for a slice or an ellipsis");
    }
}

static bool is_uniform_list(const tffi_value *value) {
    if (value->kind != TFFI_LIST || value->flags & TFFI_TUPLE || value->count == 0)
        return false;
    for (int64_t i = 0; i < value->count; i++)
        if (value->items[i].kind != value->items->kind || value->items[i].name)
            return false;
    return true;
}

typedef struct conversion {
    tffi_value *value;
    SEXP arguments;
} conversion;

/* Only the outermost list becomes a vector. Inside a checkpoint, a list of one number must go back
 * to the runtime as a list, and R could not tell its vector from the number. */
static SEXP convert(void *data) {
    conversion *job = data;
    tffi_value *value = job->value;
    SEXP vector = is_uniform_list(value) ? vector_of(value->items, value->count) : NULL;
    return vector ? vector : value_of(value, job->arguments);
}

static void release(void *value) { tffi_release(value); }

/* Any allocation can jump, since R acts on a waiting interrupt after a collection. */
SEXP result_take(tffi_value *value, SEXP arguments) {
    conversion job = {value, arguments};
    return R_ExecWithCleanup(convert, &job, release, value);
}

SEXP result_copy(const tffi_value *value) {
    tffi_value copy;
    return call_finish(tffi_value_copy(context, value, &copy), &copy, R_NilValue);
}

/* The runtime fills in a code's name when it copies the value. */
SEXP result_label(uint32_t kind, int32_t code) {
    tffi_value value = tffi_tagged(kind, code);
    return result_copy(&value);
}
