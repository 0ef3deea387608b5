/* R's operators. A plain number goes to the op as it is, and any other operand as a tensor.
 * Integers become int64. Operands that may overflow, or on which R and libtorch may differ, go to
 * R/special_values.R.
 */
#include "binding.h"

/* Where an op takes a plain number in place of a tensor. */
enum { NOWHERE, SECOND, ANYWHERE };

/* What bounds an integer result: the first operand's magnitude, or the sum or product of both. */
enum { BOUNDED, LIKE_FIRST, LIKE_SUM, LIKE_PRODUCT };

/* Whether libtorch and R agree when a real operand is NaN or infinite. For complex operands, they
 * are always taken to differ. */
enum { AGREES, DIFFERS, DIFFERS_FOR_FRACTIONS };

/* Half the range of int64, which leaves room for the rounding of a bound. */
#define SAFE_MAGNITUDE 0x1p62

typedef struct operator_rule {
    const char *op;
    SEXPTYPE mode;                 /* R promotes the operands to at least this type */
    int number, growth, nonfinite; /* from the three enums above */
    const char *swapped_op;        /* the op that gives the same for swapped operands */
} operator_rule;

static const operator_rule rules[] = {
    {"add", INTSXP, ANYWHERE, LIKE_SUM},
    {"mul", INTSXP, ANYWHERE, LIKE_PRODUCT},
    {"sub", INTSXP, ANYWHERE, LIKE_SUM},
    {"div", REALSXP, ANYWHERE},
    {"pow", REALSXP, ANYWHERE, .nonfinite = DIFFERS_FOR_FRACTIONS},
    {"gt", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "lt"},
    {"lt", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "gt"},
    {"ge", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "le"},
    {"le", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "ge"},
    {"eq", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "eq"},
    {"ne", LGLSXP, SECOND, .nonfinite = DIFFERS, .swapped_op = "ne"},
    {"remainder", INTSXP, SECOND},
    {"floor_divide", INTSXP, SECOND, LIKE_FIRST, DIFFERS},
    {"logical_and", LGLSXP, NOWHERE, .nonfinite = DIFFERS},
    {"logical_or", LGLSXP, NOWHERE, .nonfinite = DIFFERS},
};

static const operator_rule *rule_named(const char *op) {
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

static bool may_overflow(const operator_rule *rule, const operand *first, const operand *second) {
    if (rule->growth == BOUNDED)
        return false;
    double bound = range_magnitude(first);
    if (rule->growth != LIKE_FIRST) {
        double other = range_magnitude(second);
        bound = rule->growth == LIKE_SUM ? bound + other : bound * other;
    }
    return !(bound <= SAFE_MAGNITUDE);
}

static bool may_differ(const operator_rule *rule, const operand *first, const operand *second) {
    bool is_complex =
        mode_of(first->array.dtype) == CPLXSXP || mode_of(second->array.dtype) == CPLXSXP;
    if (!is_complex &&
        (rule->nonfinite == AGREES || (rule->nonfinite == DIFFERS_FOR_FRACTIONS &&
                                       !second->is_tensor && vector_is_whole(&second->elements))))
        return false;
    return !range_is_finite(first) || !range_is_finite(second);
}

/* `x` as a scalar argument, if R's result would have the other operand's `dtype`. Else None. */
static tffi_value number_beside(const operator_rule *rule, const operand *x, int32_t dtype) {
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
        rule->mode == LGLSXP && dtype <= TFFI_INT64 && number >= held.least && number < held.beyond;
    bool stays = is_compared || (rule->mode == INTSXP && dtype == TFFI_INT64);
    return stays ? tffi_int((int64_t)number) : tffi_none();
}

/* Null unless one operand is a number that the op takes. */
static SEXP apply_to_number(const operator_rule *rule, const operand *left, const operand *right) {
    if (rule->number == NOWHERE ||
        (!left->is_tensor && rule->number != ANYWHERE && !rule->swapped_op))
        return NULL;
    const operand *tensor = left->is_tensor ? left : right;
    tffi_value number = number_beside(rule, tensor == left ? right : left, tensor->array.dtype);
    if (number.kind == TFFI_NONE || (number.kind == TFFI_INT && may_overflow(rule, left, right)))
        return NULL;
    tffi_value handle = handle_get(tensor->value);
    if (tensor == left || rule->swapped_op)
        return call_binary(tensor == left ? rule->op : rule->swapped_op, handle, number);
    return call_binary(rule->op, number, handle);
}

/* Two floating tensors are not cast: the op can multiply a float16 by a wider scalar without first
 * rounding the scalar. */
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
            result = call_package("call_checking_overflow", Rf_list2(Rf_mkString(op), result));
        else if (strcmp(op, "logical_not") == 0 && !range_is_finite(&x))
            result = call_package("call_with_nonfinite", Rf_list2(Rf_mkString(op), result));
        else
            result = CALL(op, handle_get(result));
    }
    UNPROTECT(1);
    return result;
}

SEXP operator_apply(SEXP name, SEXP left, SEXP right) {
    const operator_rule *rule = rule_named(CHAR(STRING_ELT(name, 0)));
    operand first = operand_open(left, OPERAND_BESIDE),
            second = operand_open(right, OPERAND_BESIDE);
    const char *slow_path = may_differ(rule, &first, &second) ? "call_with_nonfinite" : NULL;
    SEXP result = slow_path ? NULL : apply_to_number(rule, &first, &second);
    if (result)
        return result;
    tffi_array shape = operands_shape(name, &first, &second);
    bool needs_casts = !is_floating_tensor(&first) || !is_floating_tensor(&second);
    int32_t dtype = needs_casts ? widened(operands_dtype(&first, &second), rule->mode) : -1;
    /* A narrow float would round two integers to one. */
    if (rule->swapped_op && needs_casts && mode_of(dtype) == REALSXP && first.is_tensor &&
        second.is_tensor)
        dtype = TFFI_FLOAT64;
    if (dtype == TFFI_INT64 && may_overflow(rule, &first, &second))
        slow_path = "call_checking_overflow";
    SEXP x = PROTECT(needs_casts ? operand_as_tensor(&first, dtype, &shape, right) : left);
    SEXP y = PROTECT(needs_casts ? operand_as_tensor(&second, dtype, &shape, left) : right);
    result = slow_path ? call_package(slow_path, Rf_list3(name, x, y))
                       : call_binary(rule->op, handle_get(x), handle_get(y));
    UNPROTECT(2);
    return result;
}

SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode) {
    handle_get(tensor);
    return apply_unary(name == R_NilValue ? NULL : CHAR(STRING_ELT(name, 0)), tensor,
                       Rf_str2type(CHAR(STRING_ELT(mode, 0))));
}
