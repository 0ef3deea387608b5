/* Brings two operands, of which at least one is a tensor, to one dtype and shape as R would. */
#include "binding.h"

operand operand_open(SEXP x, const char *what) {
    if (handle_peek(x).kind == TFFI_TENSOR)
        return (operand){.value = x, .is_tensor = true, .array = array_describe(x)};
    vector elements = vector_open(x, what);
    SEXP dimensions = Rf_getAttrib(x, R_DimSymbol);
    return (operand){.value = x,
                     .elements = elements,
                     .array = {.shape = vector_sizes(dimensions),
                               .rank = Rf_length(dimensions),
                               .dtype = elements.dtype,
                               .element_count = elements.count}};
}

/* Whole doubles count as integers, since `1` is how R spells one. */
int32_t operand_holding_dtype(int32_t dtype, const operand *x) {
    SEXPTYPE mode = mode_of(x->array.dtype);
    if (x->is_tensor && mode == INTSXP && mode_of(dtype) == INTSXP && dtype != x->array.dtype) {
        if (dtype > TFFI_INT64 || x->array.dtype > TFFI_INT64)
            return TFFI_INT64; /* libtorch promotes no unsigned dtype but uint8 */
        return CALL_FOR_DTYPE("promote_types", tffi_dtype(dtype), tffi_dtype(x->array.dtype));
    }
    if (!x->is_tensor && mode == REALSXP && mode_of(dtype) < mode && vector_is_whole(&x->elements))
        mode = INTSXP;
    return mode_at_least(dtype, mode);
}

int32_t operands_dtype(const operand *left, const operand *right) {
    if (!left->is_tensor)
        return operand_holding_dtype(right->array.dtype, left);
    /* PyTorch's rule would wrap an integer with no dimensions into the other tensor's dtype. */
    if (!right->is_tensor || left->array.dtype == right->array.dtype ||
        (mode_of(left->array.dtype) == INTSXP && mode_of(right->array.dtype) == INTSXP))
        return operand_holding_dtype(left->array.dtype, right);
    return CALL_FOR_DTYPE("result_type", handle_get(left->value), handle_get(right->value));
}

/* Tensors are arrays, but one with a single element and at most one dimension is a number. */
static bool is_array(const operand *x) {
    return x->array.rank > 1 || (x->array.rank == 1 && x->array.element_count != 1);
}

tffi_array operands_shape(SEXP op, const operand *left, const operand *right) {
    if (is_array(left) && is_array(right) && !array_same_shape(&left->array, &right->array))
        call_package("refuse_shapes", Rf_list3(op, left->value, right->value));
    if (is_array(left) || is_array(right))
        return is_array(left) ? left->array : right->array;
    const tffi_array *plain = left->is_tensor ? &right->array : &left->array;
    if (plain->element_count == 1)
        return left->array.rank ? left->array : right->array;
    return (tffi_array){
        .shape = &plain->element_count, .rank = 1, .element_count = plain->element_count};
}

/* The shape in which `count` elements broadcast as they would recycle: the first dimensions of
 * `whole`, and then ones. Null unless they fill those dimensions exactly. */
static const int64_t *leading_part(const tffi_array *whole, int64_t count) {
    int64_t *part = (int64_t *)R_alloc((size_t)whole->rank, sizeof *part), filled = 1;
    for (int i = 0; i < whole->rank; filled *= part[i++])
        part[i] = filled < count ? whole->shape[i] : 1;
    return filled == count && count <= whole->element_count ? part : NULL;
}

static SEXP vector_recycled(const operand *x, int32_t dtype, const tffi_array *shape) {
    if (x->elements.count == shape->element_count)
        return vector_copy_in(&x->elements, shape->shape, shape->rank, dtype);
    if (x->elements.count == 1)
        return vector_copy_in(&x->elements, NULL, 0, dtype);
    const int64_t *part = leading_part(shape, x->elements.count);
    if (part)
        return vector_copy_in(&x->elements, part, shape->rank, dtype);
    SEXP count = Rf_ScalarReal((double)shape->element_count);
    SEXP repeated = PROTECT(call_package("recycled", Rf_list2(x->value, count)));
    vector elements = vector_open(repeated, x->elements.what);
    SEXP tensor = vector_copy_in(&elements, shape->shape, shape->rank, dtype);
    UNPROTECT(1);
    return tensor;
}

SEXP operand_as_tensor(const operand *x, int32_t dtype, const tffi_array *shape, SEXP neighbour) {
    if (x->is_tensor)
        return mode_cast(x->value, x->array.dtype, dtype);
    return array_on_device_of(neighbour, vector_recycled(x, dtype, shape));
}
