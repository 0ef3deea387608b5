/* Turns the subscripts of `[` and `[<-` into positions. Numbers within bounds already are that, and
 * R itself resolves any other subscript, in positions_of(). */
#include "binding.h"

#include <stdio.h>

/* An integer NA reads as a negative number. */
static double number_at(SEXP numbers, R_xlen_t i) {
    return TYPEOF(numbers) == REALSXP ? REAL_ELT(numbers, i) : INTEGER_ELT(numbers, i);
}

int64_t subscript_offset(const subscript *chosen, R_xlen_t i) {
    return chosen->is_run ? chosen->first + i : (int64_t)number_at(chosen->positions, i) - 1;
}

/* Fills in a subscript whose extent is set. False unless `x` holds only positions within it. Only a
 * bare vector will do: a matrix may hold coordinates, and a class may give other bits. */
static bool read_positions(SEXP x, subscript *chosen) {
    if ((TYPEOF(x) != REALSXP && TYPEOF(x) != INTSXP) || Rf_isObject(x) || Rf_isMatrix(x))
        return false;
    chosen->positions = x;
    chosen->count = XLENGTH(x);
    chosen->is_run = chosen->count > 0;
    for (R_xlen_t i = 0; i < chosen->count; i++) {
        double position = number_at(x, i);
        if (!(position >= 1 && position < (double)chosen->extent + 1))
            return false;
        if (i == 0)
            chosen->first = (int64_t)position - 1;
        chosen->is_run &= (int64_t)position - 1 == chosen->first + i;
    }
    return true;
}

SEXP subscript_given(SEXP frame, int place) {
    char name[16];
    (void)snprintf(name, sizeof name, "..%d", place + 1);
    SEXP symbol = Rf_install(name), question = PROTECT(Rf_lang2(Rf_install("missing"), symbol));
    bool is_empty = Rf_asLogical(Rf_eval(question, frame));
    UNPROTECT(1);
    return is_empty ? NULL : Rf_eval(symbol, frame);
}

/* Gives the R value that `chosen` points to. `shape` is null unless the subscript stands alone. */
static SEXP resolve(SEXP given, SEXP shape, subscript *chosen) {
    PROTECT(given = handle_peek(given).kind == TFFI_TENSOR ? array_from_tensor(given) : given);
    chosen->is_single = Rf_xlength(given) == 1;
    if (!read_positions(given, chosen)) {
        SEXP extents = shape ? shape : Rf_ScalarReal((double)chosen->extent);
        given = call_package("positions_of", Rf_list2(given, extents));
        if (!read_positions(given, chosen))
            call_fail(TFFI_ERROR_INDEX, "subscript out of bounds, or NA");
    }
    UNPROTECT(1);
    return given;
}

subscript *subscripts_open(SEXP tensor, SEXP frame, int count) {
    tffi_array array = array_describe(tensor);
    if (count > 1 && count != array.rank)
        call_fail(TFFI_ERROR_INDEX, "%d subscripts for a tensor of %d dimensions", count,
                  array.rank);
    subscript *all = (subscript *)R_alloc((size_t)count, sizeof *all);
    for (int i = 0; i < count; i++) {
        int64_t extent = count == 1 ? array.element_count : array.shape[i];
        all[i] = (subscript){.extent = extent, .count = extent, .is_run = true};
    }
    SEXP held = PROTECT(Rf_allocVector(VECSXP, count));
    SEXP shape = count == 1 ? array_shape(tensor) : NULL;
    PROTECT(shape ? shape : R_NilValue);
    for (int i = 0; i < count; i++) {
        SEXP given = subscript_given(frame, i);
        if (given)
            SET_VECTOR_ELT(held, i, resolve(given, shape, all + i));
    }
    UNPROTECT(1);
    return all;
}
