/* Selects a tensor's elements as `[` selects an array's. */
#include "binding.h"

SEXP indexing_reversed(SEXP tensor) {
    if (array_describe(tensor).rank < 2)
        return tensor;
    return CALL("torchffi::reverse_dims", handle_get(tensor));
}

SEXP indexing_flattened(SEXP tensor) {
    tffi_array array = array_describe(tensor);
    return array.rank == 1 ? tensor : indexing_in_shape(tensor, &array.element_count, 1);
}

SEXP indexing_in_shape(SEXP tensor, const int64_t *shape, int rank) {
    tffi_value *sizes = (tffi_value *)R_alloc((size_t)rank, sizeof *sizes);
    for (int i = 0; i < rank; i++)
        sizes[i] = tffi_int(shape[i]);
    return CALL("torchffi::reshape_column_major", handle_get(tensor), tffi_list(sizes, rank));
}

SEXP indexing_reshaped(SEXP tensor, SEXP dimensions) {
    SEXP result =
        PROTECT(indexing_in_shape(tensor, vector_sizes(dimensions), Rf_length(dimensions)));
    if (array_describe(result).data == array_describe(tensor).data)
        result = CALL("clone", handle_get(result));
    UNPROTECT(1);
    return result;
}

static SEXP select_by_dimension(SEXP tensor, const subscript *all, int rank, bool drop) {
    tffi_value *items = (tffi_value *)R_alloc(4 * (size_t)rank, sizeof *items);
    tffi_value *bounds = items + rank;
    SEXP held = PROTECT(Rf_allocVector(VECSXP, rank));
    for (int i = 0; i < rank; i++, bounds += 3) {
        if (!all[i].is_contiguous)
            items[i] = handle_get(SET_VECTOR_ELT(held, i, subscript_offsets(all + i, false)));
        else if (all[i].positions || (drop && all[i].count == 1))
            items[i] = subscript_as_slice(all + i, drop, bounds);
        else
            items[i] = tffi_none();
    }
    SEXP result = CALL("torchffi::extract", handle_get(tensor), tffi_list(items, rank));
    UNPROTECT(1);
    return result;
}

/* A lone subscript counts down the columns. */
static SEXP select_linear(SEXP tensor, SEXP offsets_or_mask) {
    tffi_value selection = handle_get(PROTECT(offsets_or_mask));
    SEXP cells = CALL("torchffi::extract.linear", handle_get(tensor), selection);
    UNPROTECT(1);
    return cells;
}

SEXP indexing_select(SEXP tensor, SEXP may_drop, SEXP frame) {
    SEXP mask = subscripts_mask(tensor, frame), result;
    if (mask)
        return select_linear(tensor, mask);
    int count;
    subscript *all = subscripts_open(tensor, frame, &count);
    /* One element found by a mask, or among several positions, is still a vector. */
    bool drop = Rf_asLogical(may_drop) && (count > 1 || all->is_single);
    if (count == array_describe(tensor).rank)
        result = select_by_dimension(tensor, all, count, drop);
    else if (all->positions)
        result = select_linear(tensor, subscript_offsets(all, drop));
    else
        result = CALL("clone", handle_get(tensor));
    UNPROTECT(1);
    return result;
}
