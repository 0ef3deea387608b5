/* R's operators. A plain number goes to the op as it is, and any other operand as a tensor.
 * Integers become int64. Operands that may overflow, or on which R and libtorch may differ, go to
 * R/edges.R.
 */
#include "binding.h"

/* Where an op takes a plain number in place of a tensor. */
enum { NOWHERE, SECOND, ANYWHERE };

/* What bounds an integer result: the first operand's magnitude, or the sum or product of both. */
enum { BOUNDED, LIKE_FIRST, LIKE_SUM, LIKE_PRODUCT };

/* On which NaNs and infinities libtorch's answer isn't R's. Those of complex numbers always count.
 */
enum { AGREES, DIFFERS, DIFFERS_FOR_FRACTIONS };

/* Half the range of int64, which leaves room for the rounding of a bound. */
#define SAFE_MAGNITUDE 0x1p62

typedef struct rule {
    const char *op;
    SEXPTYPE mode; /* the least in which R does it */
    int number, growth, edges;
    const char *mirrored; /* the op that gives the same for swapped operands */
} rule;

static const rule rules[] = {
    {"add", INTSXP, ANYWHERE, LIKE_SUM},
    {"mul", INTSXP, ANYWHERE, LIKE_PRODUCT},
    {"sub", INTSXP, ANYWHERE, LIKE_SUM},
    {"div", REALSXP, ANYWHERE},
    {"pow", REALSXP, ANYWHERE, .edges = DIFFERS_FOR_FRACTIONS},
    {"gt", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "lt"},
    {"lt", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "gt"},
    {"ge", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "le"},
    {"le", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "ge"},
    {"eq", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "eq"},
    {"ne", LGLSXP, SECOND, .edges = DIFFERS, .mirrored = "ne"},
    {"remainder", INTSXP, SECOND},
    {"floor_divide", INTSXP, SECOND, LIKE_FIRST, DIFFERS},
    {"logical_and", LGLSXP, NOWHERE, .edges = DIFFERS},
    {"logical_or", LGLSXP, NOWHERE, .edges = DIFFERS},
};

static const rule *rule_named(const char *op) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (strcmp(rules[i].op, op) == 0)
            return rules + i;
    call_fail(TFFI_ERROR_USAGE, "%s is not an operator", op);
}

/* floor_divide itself has no derivative. */
static SEXP call_binary(const char *op, tffi_value first, tffi_value second) {
    if (strcmp(op, "floor_divide") == 0)
        return CALL("div", first, second, tffi_named("rounding_mode", tffi_string("floor")));
    return CALL(op, first, second);
}

static bool may_overflow(const rule *how, const operand *first, const operand *second) {
    if (how->growth == BOUNDED)
        return false;
    double bound = range_magnitude(first);
    if (how->growth != LIKE_FIRST) {
        double other = range_magnitude(second);
        bound = how->growth == LIKE_SUM ? bound + other : bound * other;
    }
    return !(bound <= SAFE_MAGNITUDE);
}

static bool may_differ(const rule *how, const operand *first, const operand *second) {
    bool is_complex =
        mode_of(first->array.dtype) == CPLXSXP || mode_of(second->array.dtype) == CPLXSXP;
    if (!is_complex &&
        (how->edges == AGREES || (how->edges == DIFFERS_FOR_FRACTIONS && !second->is_tensor &&
                                  vector_is_whole(&second->elements))))
        return false;
    return !range_is_finite(first) || !range_is_finite(second);
}

/* `x` as a number that leaves the dtype of the tensor beside it as it is, or else None. */
static tffi_value number_beside(const rule *how, const operand *x, int32_t dtype) {
    SEXPTYPE type = TYPEOF(x->value);
    if ((type != REALSXP && type != INTSXP) || x->array.element_count != 1 || x->array.rank ||
        Rf_isObject(x->value))
        return tffi_none();
    double number = Rf_asReal(x->value);
    if (mode_of(dtype) == REALSXP)
        return tffi_float(number);
    if (mode_of(dtype) != INTSXP || !is_exact_integer(number))
        return tffi_none();
    range held = range_of_dtype(dtype);
    bool is_compared =
        how->mode == LGLSXP && dtype <= TFFI_INT64 && number >= held.least && number < held.beyond;
    bool stays = is_compared || (how->mode == INTSXP && dtype == TFFI_INT64);
    return stays ? tffi_int((int64_t)number) : tffi_none();
}

/* Null unless one operand is a number that the op takes. */
static SEXP apply_to_number(const rule *how, const operand *left, const operand *right) {
    if (how->number == NOWHERE || (!left->is_tensor && how->number != ANYWHERE && !how->mirrored))
        return NULL;
    const operand *tensor = left->is_tensor ? left : right;
    tffi_value number = number_beside(how, tensor == left ? right : left, tensor->array.dtype);
    if (number.kind == TFFI_NONE || (number.kind == TFFI_INT && may_overflow(how, left, right)))
        return NULL;
    tffi_value handle = handle_get(tensor->value);
    if (tensor == left || how->mirrored)
        return call_binary(tensor == left ? how->op : how->mirrored, handle, number);
    return call_binary(how->op, number, handle);
}

/* Two of these are left to the op, which scales a float16 by a wider number without rounding it. */
static bool is_floating_tensor(const operand *x) {
    return x->is_tensor && mode_of(x->array.dtype) == REALSXP;
}

static int32_t widened(int32_t dtype, SEXPTYPE mode) {
    dtype = mode_at_least(dtype, mode);
    return mode_of(dtype) == INTSXP ? TFFI_INT64 : dtype;
}

/* Without an op, the promoted tensor is the result. */
static SEXP apply_unary(const char *op, SEXP tensor, SEXPTYPE mode) {
    operand x = operand_open(tensor, OPERAND_BESIDE);
    int32_t dtype =
        mode == INTSXP ? widened(x.array.dtype, mode) : mode_at_least(x.array.dtype, mode);
    SEXP result = PROTECT(mode_cast(tensor, x.array.dtype, dtype));
    if (op) {
        bool sums = strcmp(op, "sum") == 0;
        bool grows =
            dtype == TFFI_INT64 && (sums || strcmp(op, "neg") == 0 || strcmp(op, "abs") == 0);
        if (grows &&
            range_magnitude(&x) * (sums ? (double)x.array.element_count : 1) > SAFE_MAGNITUDE)
            result = call_package("whole_result", Rf_list2(Rf_mkString(op), result));
        else if (strcmp(op, "logical_not") == 0 && !range_is_finite(&x))
            result = call_package("edge_result", Rf_list2(Rf_mkString(op), result));
        else
            result = CALL(op, handle_get(result));
    }
    UNPROTECT(1);
    return result;
}

SEXP operator_apply(SEXP name, SEXP left, SEXP right) {
    const rule *how = rule_named(CHAR(STRING_ELT(name, 0)));
    operand first = operand_open(left, OPERAND_BESIDE),
            second = operand_open(right, OPERAND_BESIDE);
    const char *careful = may_differ(how, &first, &second) ? "edge_result" : NULL;
    SEXP result = careful ? NULL : apply_to_number(how, &first, &second);
    if (result)
        return result;
    tffi_array shape = operands_shape(name, &first, &second);
    bool needs_casts = !is_floating_tensor(&first) || !is_floating_tensor(&second);
    int32_t dtype = needs_casts ? widened(operands_dtype(&first, &second), how->mode) : -1;
    /* A narrow float would round two integers to one. */
    if (how->mirrored && needs_casts && mode_of(dtype) == REALSXP && first.is_tensor &&
        second.is_tensor)
        dtype = TFFI_FLOAT64;
    if (dtype == TFFI_INT64 && may_overflow(how, &first, &second))
        careful = "whole_result";
    SEXP x = PROTECT(needs_casts ? operand_as_tensor(&first, dtype, &shape, right) : left);
    SEXP y = PROTECT(needs_casts ? operand_as_tensor(&second, dtype, &shape, left) : right);
    result = careful ? call_package(careful, Rf_list3(name, x, y))
                     : call_binary(how->op, handle_get(x), handle_get(y));
    UNPROTECT(2);
    return result;
}

SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode) {
    handle_get(tensor);
    return apply_unary(name == R_NilValue ? NULL : CHAR(STRING_ELT(name, 0)), tensor,
                       Rf_str2type(CHAR(STRING_ELT(mode, 0))));
}
