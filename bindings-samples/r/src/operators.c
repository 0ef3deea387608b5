/* The fast path of R's operators: operands for which R and PyTorch plainly agree go straight to
 * the op. operate(), in R/operators.R, recycles, promotes or refuses all others. */
#include "binding.h"

#include <math.h>

/* A whole number suits both kinds of tensor. */
enum { FLOATING = 1, INTEGRAL = 2 };

typedef struct operand {
    tffi_value value;
    int suits; /* the kinds of arithmetic that need no conversion of it */
    int rank;
    const int64_t *shape;
} operand;

static operand operand_of(SEXP x) {
    operand found = {.value = handle_peek(x)};
    if (found.value.kind == TFFI_TENSOR) {
        tffi_array array = array_describe(x);
        found.rank = array.rank;
        found.shape = array.shape;
        if (array.dtype == TFFI_FLOAT32 || array.dtype == TFFI_FLOAT64 ||
            array.dtype == TFFI_FLOAT16 || array.dtype == TFFI_BFLOAT16)
            found.suits = FLOATING;
        else if (array.dtype == TFFI_INT64)
            found.suits = INTEGRAL;
    } else if ((TYPEOF(x) == REALSXP || TYPEOF(x) == INTSXP) && XLENGTH(x) == 1 &&
               !Rf_isObject(x) && !Rf_isArray(x)) {
        double number = Rf_asReal(x);
        bool whole = fabs(number) <= (double)EXACT_IN_DOUBLE && number == (double)(int64_t)number;
        found.value = tffi_float(number);
        found.suits = whole ? FLOATING | INTEGRAL : TYPEOF(x) == REALSXP ? FLOATING : 0;
    }
    return found;
}

static bool is(const char *name, const char *op) { return strcmp(name, op) == 0; }

static bool agree(const char *name, const operand *left, const operand *right) {
    int both = left->suits & right->suits;
    /* R divides and raises integers as doubles. */
    if (!both || (both == INTEGRAL && (is(name, "div") || is(name, "pow"))))
        return false;
    /* Only these four take a number first. */
    if (left->value.kind != TFFI_TENSOR)
        return is(name, "mul") || is(name, "sub") || is(name, "add") || is(name, "div");
    return !left->rank || !right->rank ||
           (left->rank == right->rank &&
            memcmp(left->shape, right->shape, (size_t)left->rank * sizeof(int64_t)) == 0);
}

static tffi_value beside(const operand *x, const operand *other) {
    bool integral = x->value.kind == TFFI_FLOAT && other->suits == INTEGRAL;
    return integral ? tffi_int((int64_t)x->value.real) : x->value;
}

SEXP operator_apply(SEXP name, SEXP left, SEXP right) {
    const char *op = CHAR(STRING_ELT(name, 0));
    operand first = operand_of(left), second = operand_of(right);
    if (agree(op, &first, &second)) {
        op_call call = {op, TFFI_ITEMS(beside(&first, &second), beside(&second, &first)), false};
        return call_run(&call, R_NilValue);
    }
    SEXP operands = PROTECT(Rf_allocVector(VECSXP, 2));
    SET_VECTOR_ELT(operands, 0, left);
    SET_VECTOR_ELT(operands, 1, right);
    SEXP result = call_package("operate", Rf_list2(name, operands));
    UNPROTECT(1);
    return result;
}
