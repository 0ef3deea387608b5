/* Calls an op on the dots of the R function that stands for it. They are read where they lie in the
 * function's frame, which costs less than making a list of them. */
#include "binding.h"

SEXP dots_of(SEXP frame) {
    SEXP dots = Rf_findVarInFrame(frame, R_DotsSymbol);
    return TYPEOF(dots) == DOTSXP ? dots : R_NilValue;
}

SEXP dots_value(SEXP cell) {
    SEXP given = CAR(cell);
    return TYPEOF(given) == PROMSXP ? Rf_eval(given, R_EmptyEnv) : given;
}

/* Any evaluation makes the value visible, and only invisible() undoes that. */
SEXP function_return(SEXP value, bool is_visible) {
    PROTECT(value);
    Rf_eval(is_visible ? R_NilValue : PROTECT(Rf_lang1(Rf_install("invisible"))), R_BaseEnv);
    UNPROTECT(is_visible ? 1 : 2);
    return value;
}

static const tffi_op *op_named(SEXP name) {
    if (TYPEOF(name) != STRSXP || XLENGTH(name) != 1 || STRING_ELT(name, 0) == NA_STRING)
        call_fail(TFFI_ERROR_TYPE, "the name of an op must be one string");
    return call_find(text_at(name, 0));
}

SEXP function_reference(SEXP name) { return R_MakeExternalPtr(NULL, R_NilValue, name); }

/* The fixed parts of function(...) .External2(C_function_call, REFERENCE, RECEIVER). */
static SEXP keyword, formals, external, routine;

void functions_start(void) {
    keyword = Rf_findFun(Rf_install("function"), R_BaseEnv);
    R_PreserveObject(formals = Rf_list1(R_MissingArg));
    SET_TAG(formals, R_DotsSymbol);
    external = Rf_findFun(Rf_install(".External2"), R_BaseEnv);
    routine = Rf_install("C_function_call");
}

/* The body holds values, so that a call has only the routine to look up. That must be a name, or
 * the function would not survive serialization. */
SEXP function_new(SEXP reference, SEXP receiver) {
    SEXP body = receiver == R_NilValue ? Rf_lang3(external, routine, reference)
                                       : Rf_lang4(external, routine, reference, receiver);
    SEXP function = Rf_eval(PROTECT(Rf_lang3(keyword, formals, body)), package);
    UNPROTECT(1);
    return function;
}

/* A reference is null until its first use, and again once R has serialized it. */
static const tffi_op *op_of(SEXP reference) {
    const tffi_op *op = R_ExternalPtrAddr(reference);
    if (!op)
        R_SetExternalPtrAddr(reference, (void *)(op = op_named(R_ExternalPtrProtected(reference))));
    return op;
}

static SEXP call_on(op_call call, SEXP dots, uint32_t first_flags) {
    arena memory;
    arena_open(&memory, dots);
    for (SEXP cell = dots; cell != R_NilValue; cell = CDR(cell))
        call.count++;
    tffi_value *value = arena_take(&memory, call.count);
    call.values = value;
    for (SEXP cell = dots; cell != R_NilValue; cell = CDR(cell), value++) {
        *value = argument_from(&memory, dots_value(cell));
        value->name = TAG(cell) == R_NilValue ? NULL : text_of(PRINTNAME(TAG(cell)));
        value->flags |= cell == dots ? first_flags : 0;
    }
    SEXP result = call_run(&call, dots);
    UNPROTECT(1);
    return function_return(result, result != R_NilValue);
}

SEXP function_call(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    op_call known = {.op = op_of(CADR(arguments))};
    SEXP receiver = CDDR(arguments);
    if (receiver == R_NilValue)
        return call_on(known, dots_of(frame), 0);
    SEXP dots = PROTECT(Rf_cons(CAR(receiver), dots_of(frame)));
    SEXP result =
        call_on(known, dots, handle_peek(CAR(dots)).kind == TFFI_TENSOR ? TFFI_RECEIVER : 0);
    UNPROTECT(1);
    return result;
}

SEXP function_call_named(SEXP call, SEXP op, SEXP arguments, SEXP frame) {
    (void)call, (void)op;
    op_call named = {.op = op_named(CADR(arguments)), .zero_based = Rf_asLogical(CADDR(arguments))};
    return call_on(named, dots_of(frame), 0);
}
