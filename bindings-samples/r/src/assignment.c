/* Replaces a tensor's elements as `[<-` replaces an array's. */
#include "binding.h"

static R_xlen_t cell_count(const subscript *all, int count) {
    R_xlen_t total = 1;
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(total, all[i].count, &total))
            call_fail(TFFI_ERROR_LIMIT, "the subscripts select more cells than R can count");
    return total;
}

/* The offsets, in R's order, of the cells that the subscripts select. */
static SEXP cells_of(const subscript *all, int count) {
    R_xlen_t total = cell_count(all, count);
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

/* A new value, and a tensor whose dtype can hold it. */
typedef struct assignment {
    SEXP tensor;
    operand value;
    int32_t dtype;
} assignment;

/* Leaves one entry on R's protection stack. */
static assignment assignment_open(SEXP tensor, SEXP given) {
    operand value = operand_open(given, "the new value");
    int32_t own = array_describe(tensor).dtype, dtype = operand_holding_dtype(own, &value);
    return (assignment){PROTECT(mode_cast(tensor, own, dtype)), value, dtype};
}

/* A vector is recycled to the shape, and a tensor keeps its own. */
static SEXP value_in(const assignment *job, const tffi_array *shape) {
    SEXP value = operand_as_tensor(&job->value, job->dtype, shape, job->tensor);
    return job->value.is_tensor ? array_on_device_of(job->tensor, value) : value;
}

/* The general way. `put` reads its tensors in PyTorch's order, so each is reversed. */
static SEXP replace_cells(const assignment *job, const subscript *all, int count) {
    const int64_t given = job->value.array.element_count;
    SEXP offsets = PROTECT(cells_of(all, count));
    writes last = last_writes(offsets, given);
    tffi_array flat = {.shape = &given, .rank = 1, .element_count = given};
    tffi_value values = handle_get(PROTECT(indexing_reversed(PROTECT(value_in(job, &flat)))));
    if (last.count != XLENGTH(offsets) || last.count != given) {
        SEXP sources = PROTECT(indexing_offsets(job->tensor, last.sources, last.count, 1));
        SEXP taken = CALL("take", values, handle_get(sources));
        UNPROTECT(2);
        values = handle_get(PROTECT(taken));
    }
    SEXP cells = PROTECT(indexing_offsets(job->tensor, last.cells, last.count, 1));
    tffi_value target = handle_get(PROTECT(indexing_reversed(job->tensor)));
    SEXP result = indexing_reversed(PROTECT(CALL("put", target, handle_get(cells), values)));
    UNPROTECT(6);
    return result;
}

/* The cells of one subscript for each dimension, without the dimensions of one position. */
typedef struct block {
    tffi_array array;        /* only the shape and the count */
    const subscript *spread; /* the one that is not a run, if any */
    int spread_dimension;
} block;

/* False if several subscripts are not runs, or one may repeat a position. */
static bool read_block(const subscript *all, int count, block *cells) {
    int64_t *shape = (int64_t *)R_alloc((size_t)count, sizeof *shape);
    *cells = (block){.array = {.shape = shape, .element_count = cell_count(all, count)}};
    for (const subscript *chosen = all; chosen < all + count; chosen++) {
        if (!chosen->is_run) {
            if (cells->spread || !chosen->is_rising)
                return false;
            cells->spread = chosen;
            cells->spread_dimension = cells->array.rank;
        }
        if (chosen->count != 1)
            shape[cells->array.rank++] = chosen->count;
    }
    return true;
}

/* A tensor of another shape would have to be reordered first. */
static bool broadcasts(const operand *value, const block *cells) {
    return !value->is_tensor || value->array.rank == 0 ||
           array_same_shape(&value->array, &cells->array);
}

static SEXP replace_block(const assignment *job, const subscript *all, int count,
                          const block *cells) {
    SEXP result = PROTECT(CALL("clone", handle_get(job->tensor)));
    tffi_value view = handle_get(PROTECT(indexing_runs(result, all, count, true)));
    tffi_value value = handle_get(PROTECT(value_in(job, &cells->array)));
    if (cells->spread) {
        int last = cells->spread_dimension;
        tffi_value *indices = (tffi_value *)S_alloc(last + 1, sizeof *indices); /* all None */
        indices[last] = handle_get(PROTECT(indexing_offsets_of(result, cells->spread, false)));
        CALL("index_put_", view, tffi_list(indices, last + 1), value);
        UNPROTECT(1);
    } else {
        CALL("copy_", view, value);
    }
    UNPROTECT(3);
    return result;
}

static SEXP replace_subscripted(SEXP tensor, SEXP value, SEXP frame) {
    int count;
    const subscript *all = subscripts_open(tensor, frame, &count);
    assignment job = assignment_open(tensor, value);
    int64_t total = cell_count(all, count), given = job.value.array.element_count;
    if (total > 0 && (given == 0 || total % given != 0))
        call_fail(TFFI_ERROR_VALUE,
                  "number of items to replace is not a multiple of replacement length");
    block cells;
    tffi_array whole = array_describe(tensor);
    /* A block of a sparse tensor is no view, so a write to it would be lost. */
    bool is_block = whole.strides && count == whole.rank && read_block(all, count, &cells) &&
                    broadcasts(&job.value, &cells);
    SEXP result =
        is_block ? replace_block(&job, all, count, &cells) : replace_cells(&job, all, count);
    UNPROTECT(2);
    return result;
}

static SEXP replace_masked(SEXP tensor, SEXP number, SEXP given) {
    assignment job = assignment_open(tensor, number);
    tffi_value value = handle_get(PROTECT(value_in(&job, &(tffi_array){.element_count = 1})));
    tffi_value mask = handle_get(PROTECT(array_on_device_of(tensor, given)));
    SEXP result = CALL("where", mask, value, handle_get(job.tensor));
    UNPROTECT(3);
    return result;
}

SEXP assignment_replace(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    SEXP tensor = CADR(arguments), value = CADDR(arguments);
    bool is_number = handle_peek(value).kind == TFFI_TENSOR ? array_describe(value).rank == 0
                                                            : Rf_xlength(value) == 1;
    SEXP mask = is_number ? subscripts_mask(tensor, frame) : NULL;
    return mask ? replace_masked(tensor, value, mask) : replace_subscripted(tensor, value, frame);
}
