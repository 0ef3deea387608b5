/* Selects a tensor's elements as `[` selects an array's. */
#include "binding.h"

SEXP indexing_reversed(SEXP tensor) {
    int rank = array_describe(tensor).rank;
    tffi_value *order = (tffi_value *)R_alloc((size_t)rank, sizeof *order);
    for (int i = 0; i < rank; i++)
        order[i] = tffi_int(rank - 1 - i);
    return CALL("permute", handle_get(tensor), tffi_list(order, rank));
}

SEXP indexing_offsets(SEXP tensor, const int64_t *offsets, int64_t count) {
    tffi_array array = {.size = sizeof array,
                        .data = (void *)offsets,
                        .shape = &count,
                        .rank = 1,
                        .dtype = TFFI_INT64};
    return array_on_device_of(tensor, array_copy_in(&array, TFFI_INT64));
}

static SEXP offsets_for(SEXP tensor, const subscript *chosen) {
    int64_t *offsets = (int64_t *)R_alloc((size_t)chosen->count, sizeof *offsets);
    for (R_xlen_t i = 0; i < chosen->count; i++)
        offsets[i] = subscript_offset(chosen, i);
    return indexing_offsets(tensor, offsets, chosen->count);
}

/* Takes every run at once, as a view, and leaves the other dimensions whole. */
static SEXP take_runs(SEXP tensor, const subscript *all, int rank, bool drop) {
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
    PROTECT_WITH_INDEX(tensor = take_runs(tensor, all, rank, drop), &place);
    for (int i = 0, dimension = 0; i < rank; i++) {
        if (!all[i].is_run) {
            tffi_value offsets = handle_get(PROTECT(offsets_for(tensor, all + i)));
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
    tffi_value offsets = handle_get(PROTECT(offsets_for(tensor, chosen)));
    tffi_value source = handle_get(PROTECT(indexing_reversed(tensor)));
    SEXP cells = PROTECT(CALL("take", source, offsets));
    if (drop)
        cells = CALL("squeeze", handle_get(cells));
    UNPROTECT(3);
    return cells;
}

/* A tensor of one element is left to the general path, which knows when to drop its dimension. */
static bool is_whole_mask(SEXP given, SEXP tensor) {
    if (handle_peek(given).kind != TFFI_TENSOR)
        return false;
    tffi_array mask = array_describe(given), array = array_describe(tensor);
    return mask.dtype == TFFI_BOOLEAN && mask.strides && mask.element_count > 1 &&
           array_same_shape(&mask, &array);
}

static SEXP select_by_mask(SEXP tensor, SEXP given) {
    tffi_value mask = handle_get(PROTECT(array_on_device_of(tensor, indexing_reversed(given))));
    tffi_value source = handle_get(PROTECT(indexing_reversed(tensor)));
    SEXP cells = CALL("masked_select", source, mask);
    UNPROTECT(2);
    return cells;
}

SEXP indexing_select(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    SEXP tensor = CADR(arguments);
    int count = Rf_asInteger(CADDR(arguments));
    bool drop = Rf_asLogical(CADDDR(arguments));
    if (count <= 1) {
        SEXP given = subscript_given(frame, 0);
        if (!given)
            return tensor;
        if (is_whole_mask(given, tensor))
            return select_by_mask(tensor, given);
    }
    subscript *all = subscripts_open(tensor, frame, count);
    /* One element found by a mask, or among several positions, is still a vector. */
    drop = drop && (count > 1 || all->is_single);
    SEXP result = count == array_describe(tensor).rank
                      ? select_by_dimension(tensor, all, count, drop)
                      : select_cells(tensor, all, drop);
    UNPROTECT(1);
    return result;
}
