/* R's operators. A plain number goes to the op as it is, and any other operand as a tensor. */
#include "binding.h"

/* Where an op takes a plain number in place of a tensor. */
enum { NOWHERE, SECOND, ANYWHERE };

typedef struct rule {
    const char *op;
    SEXPTYPE mode; /* the least in which R does it */
    int number;
    const char *mirrored; /* the op that gives the same for swapped operands */
    const char *sign;     /* the op for one operand */
} rule;

static const rule rules[] = {
    {.op = "add", .mode = INTSXP, .number = ANYWHERE},
    {.op = "mul", .mode = INTSXP, .number = ANYWHERE},
    {.op = "sub", .mode = INTSXP, .number = ANYWHERE, .sign = "neg"},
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

/* `x` as a number that leaves the tensor's dtype as it is, or else None. */
static tffi_value number_beside(const rule *how, SEXP x, SEXP tensor) {
    bool is_real = TYPEOF(x) == REALSXP;
    if ((!is_real && TYPEOF(x) != INTSXP) || XLENGTH(x) != 1 || Rf_isObject(x) || Rf_isArray(x))
        return tffi_none();
    double number = Rf_asReal(x);
    int32_t dtype = array_describe(tensor).dtype;
    if (mode_of(dtype) == REALSXP && (is_real || !ISNAN(number)))
        return tffi_float(number);
    bool stays = is_exact_integer(number) && dtype == TFFI_INT64 && how->mode <= INTSXP;
    return stays ? tffi_int((int64_t)number) : tffi_none();
}

/* Null unless one operand is a number that the op takes. */
static SEXP apply_to_number(const rule *how, SEXP left, SEXP right) {
    tffi_value first = handle_peek(left), second = handle_peek(right);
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

/* Two of these are left to the op, which scales a float16 by a wider number without rounding it. */
static bool is_floating_tensor(const operand *x) {
    return x->is_tensor && mode_of(x->array.dtype) == REALSXP;
}

/* Without an op, the promoted tensor is the result. */
static SEXP apply_unary(const char *op, SEXP tensor, SEXPTYPE mode) {
    int32_t own = array_describe(tensor).dtype;
    SEXP operand = PROTECT(mode_cast(tensor, own, mode_at_least(own, mode)));
    SEXP result = op ? CALL(op, handle_get(operand)) : operand;
    UNPROTECT(1);
    return result;
}

SEXP operator_apply(SEXP name, SEXP left, SEXP right) {
    const rule *how = rule_named(CHAR(STRING_ELT(name, 0)));
    if (right == R_MissingArg)
        return apply_unary(how->sign, left, how->mode);
    SEXP result = apply_to_number(how, left, right);
    if (result)
        return result;
    operand first = operand_open(left, OPERAND_BESIDE),
            second = operand_open(right, OPERAND_BESIDE);
    tffi_array shape = operands_shape(name, &first, &second);
    if (is_floating_tensor(&first) && is_floating_tensor(&second))
        return CALL(how->op, handle_get(left), handle_get(right));
    int32_t dtype = mode_at_least(operands_dtype(&first, &second), how->mode);
    tffi_value x = handle_get(PROTECT(operand_as_tensor(&first, dtype, &shape, right)));
    tffi_value y = handle_get(PROTECT(operand_as_tensor(&second, dtype, &shape, left)));
    result = CALL(how->op, x, y);
    UNPROTECT(2);
    return result;
}

SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode) {
    return apply_unary(name == R_NilValue ? NULL : CHAR(STRING_ELT(name, 0)), tensor,
                       Rf_str2type(CHAR(STRING_ELT(mode, 0))));
}
