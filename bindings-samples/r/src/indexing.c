/* Selects a tensor's elements as `[` selects an array's. */
#include "binding.h"

SEXP indexing_reversed(SEXP tensor) {
    int rank = array_describe(tensor).rank;
    if (rank < 2)
        return tensor;
    tffi_value *order = (tffi_value *)R_alloc((size_t)rank, sizeof *order);
    for (int i = 0; i < rank; i++)
        order[i] = tffi_int(rank - 1 - i);
    return CALL("permute", handle_get(tensor), tffi_list(order, rank));
}

SEXP indexing_flattened(SEXP tensor) {
    if (array_describe(tensor).rank == 1)
        return tensor;
    SEXP flat = CALL("reshape", handle_get(PROTECT(indexing_reversed(tensor))), tffi_int(-1));
    UNPROTECT(1);
    return flat;
}

SEXP indexing_in_shape(SEXP tensor, const int64_t *shape, int rank) {
    tffi_value *sizes = (tffi_value *)R_alloc((size_t)rank, sizeof *sizes);
    for (int i = 0; i < rank; i++)
        sizes[i] = tffi_int(shape[rank - 1 - i]);
    tffi_value source = handle_get(PROTECT(indexing_reversed(tensor)));
    tensor = indexing_reversed(PROTECT(CALL("reshape", source, tffi_list(sizes, rank))));
    UNPROTECT(2);
    return tensor;
}

SEXP indexing_reshaped(SEXP tensor, SEXP dimensions) {
    return indexing_in_shape(tensor, vector_sizes(dimensions), Rf_length(dimensions));
}

static SEXP offsets_beside(SEXP tensor, const subscript *chosen, bool drop) {
    return array_on_device_of(tensor, subscript_offsets(chosen, drop));
}

SEXP indexing_runs(SEXP tensor, const subscript *all, int rank, bool drop) {
    tffi_value *items = (tffi_value *)R_alloc(4 * (size_t)rank, sizeof *items);
    tffi_value *slice = items + rank;
    bool narrows = false;
    for (int i = 0; i < rank; i++, slice += 3) {
        bool is_part = all[i].is_run && all[i].count < all[i].extent;
        bool is_dropped = drop && all[i].count == 1;
        slice[0] = is_part ? tffi_int(all[i].first) : tffi_none();
        slice[1] = is_part ? tffi_int(all[i].first + all[i].count) : tffi_none();
        slice[2] = tffi_none();
        items[i] = is_dropped ? tffi_int(all[i].first) : tffi_span(TFFI_SLICE, slice, 3);
        narrows |= is_part || is_dropped;
    }
    return narrows ? CALL("torchffi::index", handle_get(tensor), tffi_list(items, rank)) : tensor;
}

/* Runs go first, so that the copies which other positions need are as small as they can be. */
static SEXP select_by_dimension(SEXP tensor, const subscript *all, int rank, bool drop) {
    PROTECT_INDEX place;
    PROTECT_WITH_INDEX(tensor = indexing_runs(tensor, all, rank, drop), &place);
    for (int i = 0, dimension = 0; i < rank; i++) {
        if (!all[i].is_run) {
            tffi_value offsets = handle_get(PROTECT(offsets_beside(tensor, all + i, false)));
            tensor = CALL("index_select", handle_get(tensor), tffi_int(dimension), offsets);
            UNPROTECT(1);
            REPROTECT(tensor, place);
        }
        dimension += !drop || all[i].count != 1;
    }
    UNPROTECT(1);
    return tensor;
}

/* A lone subscript counts down the columns. */
static SEXP select_cells(SEXP tensor, const subscript *chosen, bool drop) {
    tffi_value offsets = handle_get(PROTECT(offsets_beside(tensor, chosen, drop)));
    SEXP cells = CALL("take", handle_get(PROTECT(indexing_reversed(tensor))), offsets);
    UNPROTECT(2);
    return cells;
}

static SEXP select_by_mask(SEXP tensor, SEXP given) {
    tffi_value mask = handle_get(PROTECT(array_on_device_of(tensor, indexing_reversed(given))));
    tffi_value source = handle_get(PROTECT(indexing_reversed(tensor)));
    SEXP cells = CALL("masked_select", source, mask);
    UNPROTECT(2);
    return cells;
}

static SEXP selected(SEXP tensor, bool drop, SEXP frame) {
    SEXP mask = subscripts_mask(tensor, frame);
    if (mask)
        return select_by_mask(tensor, mask);
    int count;
    subscript *all = subscripts_open(tensor, frame, &count);
    /* One element found by a mask, or among several positions, is still a vector. */
    drop = drop && (count > 1 || all->is_single);
    if (count == array_describe(tensor).rank)
        tensor = select_by_dimension(tensor, all, count, drop);
    else if (all->positions)
        tensor = select_cells(tensor, all, drop);
    UNPROTECT(1);
    return tensor;
}

SEXP indexing_select(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    return function_return(selected(CADR(arguments), Rf_asLogical(CADDR(arguments)), frame), true);
}
