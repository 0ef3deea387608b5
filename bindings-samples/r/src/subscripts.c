/* Turns the subscripts of `[` and `[<-` into positions. Numbers within bounds already are that, and
 * R itself resolves any other subscript, in positions_of(). */
#include "binding.h"

#include <stdio.h>

/* An integer NA reads as a negative number. */
static double number_at(SEXP numbers, R_xlen_t i) {
    return TYPEOF(numbers) == REALSXP ? REAL_ELT(numbers, i) : INTEGER_ELT(numbers, i);
}

SEXP subscript_offsets(const subscript *chosen, bool drop) {
    const int64_t count = chosen->count;
    int64_t *offsets = (int64_t *)R_alloc((size_t)count, sizeof *offsets);
    for (R_xlen_t i = 0; i < count; i++)
        offsets[i] =
            chosen->is_run ? chosen->first + i : (int64_t)number_at(chosen->positions, i) - 1;
    tffi_array array = {.size = sizeof array,
                        .data = offsets,
                        .shape = &count,
                        .rank = !(drop && count == 1),
                        .dtype = TFFI_INT64};
    return array_copy_in(&array, TFFI_INT64);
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
        int64_t offset = (int64_t)position - 1;
        if (i == 0)
            chosen->first = offset;
        chosen->is_run &= offset == chosen->first + i;
    }
    return true;
}

/* The call missing(..1), or the like for a later place. Each is made once. */
static SEXP question_about(int place) {
    static SEXP questions;
    if (!questions)
        R_PreserveObject(questions = Rf_list1(R_NilValue));
    SEXP cell = questions;
    for (int i = 0; i <= place; i++, cell = CDR(cell))
        if (CDR(cell) == R_NilValue) {
            char name[16];
            (void)snprintf(name, sizeof name, "..%d", i + 1);
            SEXP missing = Rf_findFun(Rf_install("missing"), R_BaseEnv);
            SETCDR(cell, Rf_list1(Rf_lang2(missing, Rf_install(name))));
        }
    return CAR(cell);
}

/* The value of the cell at `place` among the dots, or null if it is empty. Only missing() knows
 * whether it names an argument that a caller left empty. */
static SEXP given_at(SEXP frame, SEXP cell, int place) {
    bool is_empty = cell == R_NilValue || Rf_asLogical(Rf_eval(question_about(place), frame));
    return is_empty ? NULL : dots_value(cell);
}

/* A tensor of one element is left to the general path, which knows when to drop its dimension. */
SEXP subscripts_mask(SEXP tensor, SEXP frame) {
    SEXP dots = dots_of(frame), given = CDR(dots) == R_NilValue ? given_at(frame, dots, 0) : NULL;
    if (!given || handle_peek(given).kind != TFFI_TENSOR)
        return NULL;
    tffi_array mask = array_describe(given), array = array_describe(tensor);
    bool is_whole = mask.dtype == TFFI_BOOLEAN && mask.strides && mask.element_count > 1 &&
                    array_same_shape(&mask, &array);
    return is_whole ? given : NULL;
}

/* Gives the R value that `chosen` points to. `whole` is the tensor if the subscript stands alone.
 */
static SEXP resolve(SEXP given, SEXP whole, subscript *chosen) {
    PROTECT(given = handle_peek(given).kind == TFFI_TENSOR ? array_from_tensor(given) : given);
    chosen->is_single = Rf_xlength(given) == 1;
    if (!read_positions(given, chosen)) {
        SEXP extents = whole ? array_shape(whole) : Rf_ScalarReal((double)chosen->extent);
        given = call_package("positions_of", Rf_list2(given, extents));
        if (!read_positions(given, chosen))
            call_fail(TFFI_ERROR_INDEX, "subscript out of bounds, or NA");
    }
    UNPROTECT(1);
    return given;
}

subscript *subscripts_open(SEXP tensor, SEXP frame, int *count) {
    tffi_array array = array_describe(tensor);
    SEXP cell = dots_of(frame);
    bool is_lone = CDR(cell) == R_NilValue;
    *count = is_lone ? 1 : Rf_length(cell);
    if (!is_lone && *count != array.rank)
        call_fail(TFFI_ERROR_INDEX, "%d subscripts for a tensor of %d dimensions", *count,
                  array.rank);
    subscript *all = (subscript *)R_alloc((size_t)*count, sizeof *all);
    for (int i = 0; i < *count; i++) {
        int64_t extent = is_lone ? array.element_count : array.shape[i];
        all[i] = (subscript){.extent = extent, .count = extent, .is_run = true};
    }
    SEXP held = PROTECT(Rf_allocVector(VECSXP, *count));
    for (int i = 0; i < *count; i++, cell = CDR(cell)) {
        SEXP given = given_at(frame, cell, i);
        if (given)
            SET_VECTOR_ELT(held, i, resolve(given, is_lone ? tensor : NULL, all + i));
    }
    return all;
}
