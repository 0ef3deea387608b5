/* Turns the subscripts of `[` and `[<-` into positions. Numbers within bounds already are that, and
 * R itself resolves any other subscript, in positions_of(). */
#include "binding.h"

#include <stdio.h>

/* An integer NA reads as a negative number. */
static double number_at(SEXP numbers, R_xlen_t i) {
    return TYPEOF(numbers) == REALSXP ? REAL_ELT(numbers, i) : INTEGER_ELT(numbers, i);
}

SEXP subscript_offsets(const subscript *selection, bool drop) {
    const int64_t count = selection->count;
    int64_t *offsets = (int64_t *)R_alloc((size_t)count, sizeof *offsets);
    for (R_xlen_t i = 0; i < count; i++)
        offsets[i] = selection->is_contiguous ? selection->first + i
                                              : (int64_t)number_at(selection->positions, i) - 1;
    tffi_array array = {.size = sizeof array,
                        .data = offsets,
                        .shape = &count,
                        .rank = !(drop && count == 1),
                        .dtype = TFFI_INT64};
    return array_copy_in(&array, TFFI_INT64);
}

/* Fills in a subscript whose extent is set. False unless `x` holds only positions within it. Only a
 * bare vector will do: a matrix may hold coordinates, and a class may give other bits. */
static bool read_positions(SEXP x, subscript *selection) {
    if ((TYPEOF(x) != REALSXP && TYPEOF(x) != INTSXP) || Rf_isObject(x) || Rf_isMatrix(x))
        return false;
    selection->positions = x;
    selection->count = XLENGTH(x);
    selection->is_contiguous = selection->count > 0;
    for (R_xlen_t i = 0; i < selection->count; i++) {
        double position = number_at(x, i);
        if (!(position >= 1 && position < (double)selection->extent + 1))
            return false;
        int64_t offset = (int64_t)position - 1;
        if (i == 0)
            selection->first = offset;
        selection->is_contiguous &= offset == selection->first + i;
    }
    return true;
}

/* For the subscript at `place`, the call missing(..1) or the like. Each is made once. */
static SEXP missing_call(int place) {
    static SEXP calls;
    if (!calls)
        R_PreserveObject(calls = Rf_list1(R_NilValue));
    SEXP cell = calls;
    for (int i = 0; i <= place; i++, cell = CDR(cell))
        if (CDR(cell) == R_NilValue) {
            char name[16];
            (void)snprintf(name, sizeof name, "..%d", i + 1);
            SEXP missing = Rf_findFun(Rf_install("missing"), R_BaseEnv);
            SETCDR(cell, Rf_list1(Rf_lang2(missing, Rf_install(name))));
        }
    return CAR(cell);
}

/* The subscript at `place` among the dots, or null if it is empty. Only missing() knows whether it
 * names an argument that a caller left empty. */
static SEXP given_at(SEXP frame, int place) {
    SEXP call = missing_call(place);
    return Rf_asLogical(Rf_eval(call, frame)) ? NULL : Rf_eval(CADR(call), frame);
}

static int count_given(SEXP frame) {
    static SEXP call;
    if (!call)
        R_PreserveObject(call = Rf_lang1(Rf_findFun(Rf_install("...length"), R_BaseEnv)));
    return Rf_asInteger(Rf_eval(call, frame));
}

/* A tensor of one element is left to the general path, which knows when to drop its dimension. */
SEXP subscripts_mask(SEXP tensor, SEXP frame) {
    SEXP given = count_given(frame) == 1 ? given_at(frame, 0) : NULL;
    if (!given || handle_peek(given).kind != TFFI_TENSOR)
        return NULL;
    tffi_array mask = array_describe(given), array = array_describe(tensor);
    bool is_whole = mask.dtype == TFFI_BOOLEAN && mask.strides && mask.element_count > 1 &&
                    array_same_shape(&mask, &array);
    return is_whole ? given : NULL;
}

/* Whether counting by rows and counting by columns reach different elements. */
static bool has_two_orders(const tffi_array *array) {
    int long_dimensions = 0;
    for (int i = 0; i < array->rank; i++)
        long_dimensions += array->shape[i] > 1;
    return long_dimensions > 1;
}

/* A tensor's positions come from ops, which count by rows and from the index base. `[` counts by
 * columns and from 1, so it takes them only where both agree. */
static SEXP values_of_tensor(SEXP given, SEXP whole) {
    tffi_array own = array_describe(given);
    bool is_mask = own.dtype == TFFI_BOOLEAN;
    if (!is_mask && tffi_context_get(context, TFFI_INDEX_BASE) == 0)
        call_fail(TFFI_ERROR_INDEX,
                  "`[` counts from 1, and under index base 0 a tensor's positions count from 0: "
                  "write x$index_select(0, i) or x$take(i), or x[as.vector(i) + 1]");
    tffi_array array = whole ? array_describe(whole) : (tffi_array){0};
    bool is_flat = is_mask ? own.element_count > 1 && !array_same_shape(&own, &array)
                           : own.rank != 2 || own.shape[1] != array.rank;
    if (is_flat && has_two_orders(&array))
        call_fail(TFFI_ERROR_INDEX,
                  "one flat tensor is an ambiguous subscript of a matrix or array: write %s to "
                  "count along the rows as PyTorch does, or x[as.vector(i)] to count down the "
                  "columns as R does",
                  is_mask ? "x$flatten()[i]" : "x$take(i) or x$put_(i, value)");
    return array_from_tensor(given);
}

/* Gives the R value that `selection` points to. `whole` is the tensor if the subscript stands
 * alone.
 */
static SEXP resolve(SEXP given, SEXP whole, subscript *selection) {
    PROTECT(given =
                handle_peek(given).kind == TFFI_TENSOR ? values_of_tensor(given, whole) : given);
    selection->is_single = Rf_xlength(given) == 1;
    if (!read_positions(given, selection)) {
        SEXP extents = whole ? array_shape(whole) : Rf_ScalarReal((double)selection->extent);
        given = call_package("positions_of", Rf_list2(given, extents));
        if (!read_positions(given, selection))
            call_fail(TFFI_ERROR_INDEX, "subscript out of bounds, or NA");
    }
    UNPROTECT(1);
    return given;
}

subscript *subscripts_open(SEXP tensor, SEXP frame, int *count) {
    tffi_array array = array_describe(tensor);
    int written = count_given(frame);
    bool is_lone = written <= 1;
    *count = is_lone ? 1 : written;
    if (!is_lone && *count != array.rank)
        call_fail(TFFI_ERROR_INDEX, "%d subscripts for a tensor of %d dimensions", *count,
                  array.rank);
    subscript *all = (subscript *)R_alloc((size_t)*count, sizeof *all);
    for (int i = 0; i < *count; i++) {
        int64_t extent = is_lone ? array.element_count : array.shape[i];
        all[i] = (subscript){.extent = extent, .count = extent, .is_contiguous = true};
    }
    SEXP held = PROTECT(Rf_allocVector(VECSXP, *count));
    for (int i = 0; i < written; i++) {
        SEXP given = given_at(frame, i);
        if (given)
            SET_VECTOR_ELT(held, i, resolve(given, is_lone ? tensor : NULL, all + i));
    }
    return all;
}

tffi_value subscript_as_slice(const subscript *selection, bool drop, tffi_value bounds[3]) {
    if (drop && selection->count == 1)
        return tffi_int(selection->first);
    bool is_part = selection->is_contiguous && selection->count < selection->extent;
    bounds[0] = is_part ? tffi_int(selection->first) : tffi_none();
    bounds[1] = is_part ? tffi_int(selection->first + selection->count) : tffi_none();
    bounds[2] = tffi_none();
    return tffi_span(TFFI_SLICE, bounds, 3);
}
