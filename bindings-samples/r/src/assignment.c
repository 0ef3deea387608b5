/* Replaces a tensor's elements as `[<-` replaces an array's. */
#include "binding.h"

/* The offsets, in R's order, of the cells that the subscripts select. */
static SEXP cells_of(const subscript *all, int count) {
    R_xlen_t total = 1;
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(total, all[i].count, &total))
            call_fail(TFFI_ERROR_LIMIT, "the subscripts select more cells than R can count");
    SEXP offsets = PROTECT(Rf_allocVector(REALSXP, total));
    double *cells = REAL(offsets), stride = 1;
    if (total > 0)
        cells[0] = 0;
    /* Each dimension repeats the block that those before it made. Its first copy is that block. */
    for (R_xlen_t i = 0, block = 1; total > 0 && i < count; i++) {
        for (R_xlen_t copy = all[i].count; copy-- > 0;) {
            double shift = stride * (double)subscript_offset(all + i, copy);
            for (R_xlen_t cell = 0; cell < block; cell++)
                cells[copy * block + cell] = cells[cell] + shift;
        }
        block *= all[i].count;
        stride *= (double)all[i].extent;
    }
    UNPROTECT(1);
    return offsets;
}

/* For each write, the offset of its cell and that of its new value. */
typedef struct writes {
    int64_t *cells, *sources, count;
} writes;

/* R lets the last of several writes to a cell win, where libtorch promises no order. */
static writes last_writes(SEXP offsets, int64_t value_count) {
    R_xlen_t total = XLENGTH(offsets), rising = 1;
    const double *cells = REAL(offsets);
    while (rising < total && cells[rising - 1] < cells[rising])
        rising++;
    int64_t *memory = (int64_t *)R_alloc(2 * (size_t)total + 1, sizeof *memory);
    writes last = {memory, memory + total, 0};
    /* Nothing allocates while this is in use. */
    const int *is_overwritten = rising < total ? LOGICAL(Rf_duplicated(offsets, TRUE)) : NULL;
    for (R_xlen_t i = 0; i < total; i++)
        if (!is_overwritten || !is_overwritten[i]) {
            last.cells[last.count] = (int64_t)cells[i];
            last.sources[last.count++] = i % value_count;
        }
    return last;
}

/* A tensor whose elements, in PyTorch's order, are the new values in R's. */
static SEXP values_for(SEXP tensor, const operand *value, int32_t dtype) {
    const int64_t count = value->array.element_count;
    tffi_array flat = {.shape = &count, .rank = 1, .element_count = count};
    SEXP values = PROTECT(operand_as_tensor(value, dtype, &flat, tensor));
    if (value->is_tensor)
        values = array_on_device_of(tensor, indexing_reversed(values));
    UNPROTECT(1);
    return values;
}

static SEXP put(SEXP tensor, const writes *last, const operand *value, bool is_one_to_one) {
    int32_t own = array_describe(tensor).dtype, dtype = operand_holding_dtype(own, value);
    tffi_value values = handle_get(PROTECT(values_for(tensor, value, dtype)));
    if (!is_one_to_one) {
        SEXP sources = PROTECT(indexing_offsets(tensor, last->sources, last->count));
        SEXP taken = CALL("take", values, handle_get(sources));
        UNPROTECT(2);
        values = handle_get(PROTECT(taken));
    }
    tffi_value cells = handle_get(PROTECT(indexing_offsets(tensor, last->cells, last->count)));
    SEXP target = PROTECT(indexing_reversed(PROTECT(mode_cast(tensor, own, dtype))));
    SEXP result = indexing_reversed(PROTECT(CALL("put", handle_get(target), cells, values)));
    UNPROTECT(5);
    return result;
}

SEXP assignment_replace(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    SEXP tensor = CADR(arguments);
    int count = Rf_asInteger(CADDR(arguments));
    count += count == 0;
    SEXP cells = PROTECT(cells_of(subscripts_open(tensor, frame, count), count));
    operand value = operand_open(CADDDR(arguments), "the new value");
    int64_t total = XLENGTH(cells), given = value.array.element_count;
    if (total > 0 && (given == 0 || total % given != 0))
        call_fail(TFFI_ERROR_VALUE,
                  "number of items to replace is not a multiple of replacement length");
    writes last = last_writes(cells, given);
    SEXP result = put(tensor, &last, &value, last.count == total && given == total);
    UNPROTECT(2);
    return result;
}
