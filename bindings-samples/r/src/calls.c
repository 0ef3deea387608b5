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

SEXP call_answer_notice(const char *op) {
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
    if (status == TFFI_OK && !notices)
        return result_take(result, arguments);
    if (notices & TFFI_COLLECT)
        collector_note(result);
    SEXP value = PROTECT(result_take(result, arguments));
    if (notices & TFFI_DRAIN)
        call_answer_notice("torchffi::drain");
    if (notices & TFFI_WARNED)
        call_package("warn", Rf_list1(call_answer_notice("torchffi::warnings")));
    if (status != TFFI_OK)
        signal_failure(status, value);
    UNPROTECT(1);
    return value;
}

bool call_should_retry(tffi_value *result) {
    if (!(result->flags & TFFI_RETRY))
        return false;
    tffi_release(result);
    R_gc();
    return true;
}

const tffi_op *call_find(const char *name) {
    const tffi_op *op = NULL;
    tffi_value result;
    int32_t status = tffi_op_find(name, &op, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return op;
}

static int32_t attempt(const op_call *call, tffi_value *result) {
    if (!call->zero_based)
        return tffi_op_call(context, call->op, call->values, call->count, result);
    int64_t base = tffi_context_get(context, TFFI_INDEX_BASE);
    tffi_context_set(context, TFFI_INDEX_BASE, 0);
    int32_t status = tffi_op_call(context, call->op, call->values, call->count, result);
    tffi_context_set(context, TFFI_INDEX_BASE, base);
    return status;
}

SEXP call_run(const op_call *call, SEXP arguments) {
    collector_run_if_due(call->values, call->count);
    tffi_value result;
    int32_t status = attempt(call, &result);
    if (status == TFFI_ERROR_MEMORY && call_should_retry(&result))
        status = attempt(call, &result);
    return call_finish(status, &result, arguments);
}

SEXP call_values(const char *name, const tffi_value *values, int64_t count) {
    return call_run(&(op_call){call_find(name), values, count, true}, R_NilValue);
}

int32_t call_for_dtype(const char *name, const tffi_value *values, int64_t count) {
    tffi_value result;
    int32_t status = tffi_call_op(context, name, values, count, &result);
    if (status != TFFI_OK)
        call_finish(status, &result, R_NilValue);
    return (int32_t)result.integer;
}
