/* Calls ops, and turns their failures and notices into R's conditions. */
#include "binding.h"

#include <stdarg.h>
#include <stdio.h>

SEXP call_package(const char *function, SEXP arguments) {
    PROTECT(arguments);
    for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell))
        if (TYPEOF(CAR(cell)) == SYMSXP || TYPEOF(CAR(cell)) == LANGSXP)
            SETCAR(cell, Rf_lang2(R_QuoteSymbol, CAR(cell)));
    SEXP call = PROTECT(Rf_lcons(Rf_install(function), arguments));
    SEXP result = Rf_eval(call, package);
    UNPROTECT(2);
    return result;
}

static _Noreturn void signal_failure(int32_t status, SEXP message) {
    PROTECT(message);
    call_package("fail", Rf_list2(PROTECT(Rf_mkString(tffi_status_name(status))), message));
    __builtin_unreachable();
}

void call_fail(int32_t status, const char *format, ...) {
    char message[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(message, sizeof message, format, values);
    va_end(values);
    signal_failure(status, Rf_mkString(message));
}

/* Calls an op that a notice names. Notices on its own result wait for the next call. */
static SEXP call_for_notice(const char *op) {
    tffi_value result;
    int32_t status = tffi_call_op(context, op, NULL, 0, &result);
    SEXP value = result_take(&result, R_NilValue);
    if (status != TFFI_OK)
        signal_failure(status, value);
    return value;
}

SEXP call_finish(int32_t status, tffi_value *result, SEXP arguments) {
    callback_resume(result);
    uint32_t notices = result->flags & TFFI_NOTICES;
    SEXP value = PROTECT(result_take(result, arguments));
    if (notices & TFFI_DRAIN)
        call_for_notice("torchffi::drain");
    if (notices & TFFI_WARNED)
        call_package("warn", Rf_list1(call_for_notice("torchffi::warnings")));
    if (status != TFFI_OK)
        signal_failure(status, value);
    UNPROTECT(1);
    return value;
}

const tffi_op *call_find(const char *name) {
    const tffi_op *op = NULL;
    tffi_value result;
    int32_t status = tffi_op_find(name, &op, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return op;
}

SEXP call_run(const op_call *call, SEXP arguments) {
    if (forks_need_seed)
        forks_seed();
    if (call->keeps_doubles)
        tffi_context_set(context, TFFI_WHOLE_FLOATS, 0);
    tffi_value result;
    int32_t status =
        call->zero_based
            ? tffi_op_call_in_base(context, 0, call->op, call->values, call->count, &result)
            : tffi_op_call(context, call->op, call->values, call->count, &result);
    if (call->keeps_doubles)
        tffi_context_set(context, TFFI_WHOLE_FLOATS, 1);
    return call_finish(status, &result, arguments);
}

SEXP call_values(const char *name, const tffi_value *values, int64_t count) {
    return call_run(&(op_call){call_find(name), values, count, .zero_based = true}, R_NilValue);
}

int32_t call_for_dtype(const char *name, const tffi_value *values, int64_t count) {
    tffi_value result;
    int32_t status = tffi_call_op(context, name, values, count, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return (int32_t)result.integer;
}
