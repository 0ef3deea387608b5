/* Replaces a tensor's elements as `[<-` replaces an array's, in a copy. Only a parameter is
 * written in place, since its optimizer and its store would not see a copy. */
#include "binding.h"

static R_xlen_t selected_count(const subscript *all, int count) {
    R_xlen_t total = 1;
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(total, all[i].count, &total))
            call_fail(TFFI_ERROR_LIMIT, "the subscripts select more cells than R can count");
    return total;
}

/* Whether this is a parameter: a leaf that requires a gradient. Fails if autograd is recording. */
static bool writes_in_place(SEXP tensor) {
    tffi_array array = array_describe(tensor);
    if (!array.requires_grad || !Rf_asLogical(CALL("is_leaf", handle_get(tensor))))
        return false;
    if (array_is_recorded(&array))
        call_fail(TFFI_ERROR_USAGE,
                  "can't assign into a leaf that requires a gradient: write with_no_grad(x[i] <- "
                  "value) to change it in place, or assign into x$clone()");
    return true;
}

/* A new value, and a tensor whose dtype can hold it. */
typedef struct assignment {
    SEXP tensor;
    operand value;
    int32_t dtype;
} assignment;

/* Leaves one entry on R's protection stack. */
static assignment assignment_open(SEXP tensor, SEXP given, bool is_in_place) {
    operand value = operand_open(given, "the new value");
    int32_t own = array_describe(tensor).dtype, dtype = operand_holding_dtype(own, &value);
    if (is_in_place && dtype != own)
        call_fail(TFFI_ERROR_TYPE, "a parameter keeps its dtype, which can't hold the new value");
    return (assignment){PROTECT(mode_cast(tensor, own, dtype)), value, dtype};
}

/* A tensor's elements in R's order, repeated until they fill the shape. */
static SEXP recycled(SEXP tensor, int64_t count, const tffi_array *shape) {
    if (count < shape->element_count) {
        tffi_value flat = handle_get(PROTECT(indexing_flattened(tensor)));
        tensor = CALL("repeat", flat, tffi_int(shape->element_count / count));
        UNPROTECT(1);
    }
    tensor = indexing_in_shape(PROTECT(tensor), shape->shape, shape->rank);
    UNPROTECT(1);
    return tensor;
}

/* The new value as a tensor that broadcasts to the shape. */
static SEXP value_in(const assignment *job, const tffi_array *shape) {
    SEXP value = operand_as_tensor(&job->value, job->dtype, shape, job->tensor);
    if (!job->value.is_tensor)
        return value;
    const tffi_array *given = &job->value.array;
    PROTECT(value = array_on_device_of(job->tensor, value));
    if (given->rank > 0 && !array_same_shape(given, shape))
        value = recycled(value, given->element_count, shape);
    UNPROTECT(1);
    return value;
}

/* Applies every contiguous subscript, as one view, and leaves the other dimensions whole. */
static SEXP view_of_slices(SEXP tensor, const subscript *all, int rank) {
    tffi_value *items = (tffi_value *)R_alloc(4 * (size_t)rank, sizeof *items);
    tffi_value *bounds = items + rank;
    for (int i = 0; i < rank; i++, bounds += 3)
        items[i] = subscript_as_slice(all + i, true, bounds);
    return CALL("torchffi::index", handle_get(tensor), tffi_list(items, rank));
}

/* One subscript for each dimension. The contiguous ones make a view, which drops the dimensions
 * where one position is selected. */
static void write_block(const assignment *job, SEXP result, const subscript *all, int count) {
    int64_t *sizes = (int64_t *)R_alloc((size_t)count, sizeof *sizes);
    tffi_value *positions = (tffi_value *)R_alloc((size_t)count, sizeof *positions);
    tffi_array shape = {.shape = sizes, .element_count = selected_count(all, count)};
    SEXP held = PROTECT(Rf_allocVector(VECSXP, count));
    for (int i = 0; i < count; i++) {
        if (all[i].count == 1)
            continue;
        if (!all[i].is_contiguous)
            SET_VECTOR_ELT(held, i, subscript_offsets(all + i, false));
        positions[shape.rank] = handle_peek(VECTOR_ELT(held, i));
        sizes[shape.rank++] = all[i].count;
    }
    tffi_value view = handle_get(PROTECT(view_of_slices(result, all, count)));
    tffi_value value = handle_get(PROTECT(value_in(job, &shape)));
    CALL("torchffi::assign_", view, tffi_list(positions, shape.rank), value);
    UNPROTECT(3);
}

/* A lone subscript counts down the columns. */
static void write_linear(const assignment *job, SEXP result, const subscript *selection) {
    const int64_t count = selection->count;
    const tffi_array flat = {.shape = &count, .rank = 1, .element_count = count};
    tffi_value value = handle_get(PROTECT(value_in(job, &flat)));
    tffi_value offsets = handle_get(PROTECT(subscript_offsets(selection, false)));
    CALL("torchffi::assign_", handle_get(PROTECT(indexing_reversed(result))), offsets, value);
    UNPROTECT(3);
}

static void write_whole(const assignment *job, SEXP result) {
    const tffi_array shape = array_describe(result);
    CALL("copy_", handle_get(result), handle_get(PROTECT(value_in(job, &shape))));
    UNPROTECT(1);
}

static SEXP replace_subscripted(SEXP tensor, SEXP value, SEXP frame, bool is_in_place) {
    int count;
    const subscript *all = subscripts_open(tensor, frame, &count);
    assignment job = assignment_open(tensor, value, is_in_place);
    int64_t total = selected_count(all, count), given = job.value.array.element_count;
    if (total > 0 && (given == 0 || total % given != 0))
        call_fail(TFFI_ERROR_VALUE,
                  "number of items to replace is not a multiple of replacement length");
    const tffi_array whole = array_describe(tensor);
    if (!whole.strides) /* its slices are copies, so a write to them would be lost */
        call_fail(TFFI_ERROR_TYPE, "can't assign to a sparse tensor: use x$to_dense()");
    SEXP result = PROTECT(is_in_place ? tensor : CALL("clone", handle_get(job.tensor)));
    if (total > 0 && count == whole.rank)
        write_block(&job, result, all, count);
    else if (total > 0 && all->is_contiguous && total == all->extent)
        write_whole(&job, result);
    else if (total > 0)
        write_linear(&job, result, all);
    UNPROTECT(3);
    return result;
}

static SEXP replace_masked(SEXP tensor, SEXP number, SEXP given) {
    assignment job = assignment_open(tensor, number, false);
    tffi_value value = handle_get(PROTECT(value_in(&job, &(tffi_array){.element_count = 1})));
    tffi_value mask = handle_get(PROTECT(array_on_device_of(tensor, given)));
    SEXP result = CALL("where", mask, value, handle_get(job.tensor));
    UNPROTECT(3);
    return result;
}

SEXP assignment_replace(SEXP tensor, SEXP value, SEXP frame) {
    bool is_tensor = handle_peek(value).kind == TFFI_TENSOR;
    if (writes_in_place(tensor)) {
        /* The value may be a view of the elements that it replaces. */
        PROTECT(value = is_tensor ? CALL("clone", handle_get(value)) : value);
        replace_subscripted(tensor, value, frame, true);
        UNPROTECT(1);
        return tensor;
    }
    bool is_number = is_tensor ? array_describe(value).rank == 0 : Rf_xlength(value) == 1;
    SEXP mask = is_number ? subscripts_mask(tensor, frame) : NULL;
    return mask ? replace_masked(tensor, value, mask)
                : replace_subscripted(tensor, value, frame, false);
}
