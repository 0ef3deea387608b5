/* The fast path of R's operators: operands for which R and PyTorch plainly agree go straight to
 * the op. operate(), in R/operators.R, recycles, promotes or refuses all others. */
#include "binding.h"

#include <math.h>

/* Where an op takes a plain number in place of a tensor. */
enum { NOWHERE, SECOND, ANYWHERE };

typedef struct rule {
    const char *op;
    SEXPTYPE mode; /* the least in which R does it */
    int number;
    const char *mirrored; /* the op that gives the same for swapped operands */
    bool refuses_bool;
} rule;

static const rule rules[] = {
    {.op = "add", .mode = INTSXP, .number = ANYWHERE},
    {.op = "mul", .mode = INTSXP, .number = ANYWHERE},
    {.op = "sub", .mode = INTSXP, .number = ANYWHERE, .refuses_bool = true},
    {.op = "div", .mode = REALSXP, .number = ANYWHERE},
    {.op = "pow", .mode = REALSXP, .number = ANYWHERE},
    {.op = "gt", .mode = LGLSXP, .number = SECOND, .mirrored = "lt"},
    {.op = "lt", .mode = LGLSXP, .number = SECOND, .mirrored = "gt"},
    {.op = "ge", .mode = LGLSXP, .number = SECOND, .mirrored = "le"},
    {.op = "le", .mode = LGLSXP, .number = SECOND, .mirrored = "ge"},
    {.op = "eq", .mode = LGLSXP, .number = SECOND, .mirrored = "eq"},
    {.op = "ne", .mode = LGLSXP, .number = SECOND, .mirrored = "ne"},
    {.op = "remainder", .mode = INTSXP, .number = SECOND},
    {.op = "floor_divide", .mode = INTSXP, .number = SECOND},
    {.op = "logical_and", .mode = LGLSXP, .number = NOWHERE},
    {.op = "logical_or", .mode = LGLSXP, .number = NOWHERE},
};

static const rule *rule_named(const char *op) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (*rules[i].op == *op && strcmp(rules[i].op, op) == 0)
            return rules + i;
    call_fail(TFFI_ERROR_USAGE, "%s is not an operator", op);
}

static bool tensors_agree(const rule *how, SEXP left, SEXP right) {
    tffi_array first = array_describe(left), second = array_describe(right);
    if (mode_of(first.dtype) < how->mode && mode_of(second.dtype) < how->mode)
        return false;
    if (how->refuses_bool && (first.dtype == TFFI_BOOLEAN || second.dtype == TFFI_BOOLEAN))
        return false;
    if (array_same_shape(&first, &second))
        return true;
    /* PyTorch would wrap an integer with no dimensions into the other tensor's dtype. */
    bool may_wrap = first.dtype != second.dtype && mode_of(first.dtype) == INTSXP &&
                    mode_of(second.dtype) == INTSXP;
    return (!first.rank || !second.rank) && !may_wrap;
}

/* `x` as a number that leaves the tensor's dtype as it is, or else None. */
static tffi_value number_beside(const rule *how, SEXP x, SEXP tensor) {
    bool is_real = TYPEOF(x) == REALSXP;
    if ((!is_real && TYPEOF(x) != INTSXP) || XLENGTH(x) != 1 || Rf_isObject(x) || Rf_isArray(x))
        return tffi_none();
    double number = Rf_asReal(x);
    int32_t dtype = array_describe(tensor).dtype;
    if (mode_of(dtype) == REALSXP && (is_real || !isnan(number)))
        return tffi_float(number);
    bool whole = fabs(number) <= (double)EXACT_IN_DOUBLE && number == (double)(int64_t)number;
    return whole && dtype == TFFI_INT64 && how->mode <= INTSXP ? tffi_int((int64_t)number)
                                                               : tffi_none();
}

/* Null unless the operands can go straight to an op. */
static SEXP apply_directly(const rule *how, SEXP left, SEXP right) {
    tffi_value first = handle_peek(left), second = handle_peek(right);
    if (first.kind == TFFI_TENSOR && second.kind == TFFI_TENSOR)
        return tensors_agree(how, left, right) ? CALL(how->op, first, second) : NULL;
    if (first.kind == TFFI_TENSOR && how->number != NOWHERE) {
        second = number_beside(how, right, left);
        return second.kind == TFFI_NONE ? NULL : CALL(how->op, first, second);
    }
    if (second.kind != TFFI_TENSOR || (how->number != ANYWHERE && !how->mirrored))
        return NULL;
    first = number_beside(how, left, right);
    if (first.kind == TFFI_NONE)
        return NULL;
    return how->mirrored ? CALL(how->mirrored, second, first) : CALL(how->op, first, second);
}

SEXP operator_apply(SEXP name, SEXP left, SEXP right) {
    const rule *how = rule_named(CHAR(STRING_ELT(name, 0)));
    SEXP result = apply_directly(how, left, right);
    if (result)
        return result;
    SEXP mode = PROTECT(Rf_mkString(Rf_type2char(how->mode)));
    result = call_package("operate", Rf_list4(name, mode, left, right));
    UNPROTECT(1);
    return result;
}

SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode) {
    SEXP operand = PROTECT(mode_promote(tensor, mode));
    SEXP result = CALL(CHAR(STRING_ELT(name, 0)), handle_get(operand));
    UNPROTECT(1);
    return result;
}

SEXP operator_are_like_matrices(SEXP left, SEXP right) {
    if (handle_peek(left).kind != TFFI_TENSOR || handle_peek(right).kind != TFFI_TENSOR)
        return Rf_ScalarLogical(false);
    tffi_array first = array_describe(left), second = array_describe(right);
    return Rf_ScalarLogical(first.rank == 2 && second.rank == 2 && first.dtype == second.dtype &&
                            mode_of(first.dtype) >= REALSXP);
}
