/* R's `%*%`. */
#include "binding.h"

/* A tensor with fewer than two dimensions, or a plain vector, becomes a row or a column. */
static SEXP as_matrix(const operand *x, int32_t dtype, bool is_row, SEXP neighbour) {
    const int64_t count = x->array.element_count,
                  shape[] = {is_row ? 1 : count, is_row ? count : 1};
    tffi_array matrix = {.shape = shape, .rank = 2, .element_count = count};
    SEXP tensor = operand_as_tensor(x, dtype, x->array.rank == 2 ? &x->array : &matrix, neighbour);
    if (x->array.rank == 2 || !x->is_tensor)
        return tensor;
    tensor = CALL("reshape", handle_get(PROTECT(tensor)), tffi_int(shape[0]), tffi_int(shape[1]));
    UNPROTECT(1);
    return tensor;
}

/* A vector is a row on the left and a column on the right, unless only the other way conforms. */
SEXP product_apply(SEXP left, SEXP right) {
    operand first = operand_open(left, OPERAND_BESIDE),
            second = operand_open(right, OPERAND_BESIDE);
    if (first.array.rank > 2 || second.array.rank > 2)
        call_fail(TFFI_ERROR_VALUE,
                  "%%*%% takes vectors and matrices: for batches, call torch$matmul()");
    int32_t dtype = mode_at_least(operands_dtype(&first, &second), REALSXP);
    bool first_is_row = second.array.rank < 2 || second.array.shape[0] != 1;
    int64_t columns = first.array.rank == 2 ? first.array.shape[1] : first.array.element_count;
    tffi_value x = handle_get(PROTECT(as_matrix(&first, dtype, first_is_row, right)));
    tffi_value y = handle_get(PROTECT(as_matrix(&second, dtype, columns == 1, left)));
    SEXP product = CALL("mm", x, y);
    UNPROTECT(2);
    return product;
}
