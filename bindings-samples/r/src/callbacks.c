/* R code that the runtime runs: Function objects, and the collector.
 *
 * Whatever jumps out of such a function (an error, an interrupt, a restart) is stopped before it
 * reaches the runtime, reported to it as a failure, and resumed once the op has returned. R's
 * handlers thus see the very condition that was signalled. */
#include "binding.h"

#include <setjmp.h>

/* One jump waits at a time, since no R code runs between stopping it and resuming it. */
static SEXP jump;
static bool jump_is_pending;

/* The head of a circular, doubly linked list that protects the functions which the runtime holds.
 * (R_ReleaseObject takes linear time.) A cell's CAR is the previous cell, and its TAG is the
 * function, or a weak reference to it if it has an owner. */
static SEXP callbacks;

void callbacks_start(void) {
    R_PreserveObject(jump = R_MakeUnwindCont());
    R_PreserveObject(callbacks = Rf_cons(R_NilValue, R_NilValue));
    SETCAR(callbacks, callbacks);
    SETCDR(callbacks, callbacks);
}

typedef struct invocation {
    SEXP function;
    const tffi_value *args;
    int64_t count;
    tffi_value *result;
    int32_t status;
} invocation;

static SEXP invoke(void *data) {
    invocation *job = data;
    SEXP call = PROTECT(Rf_allocVector(LANGSXP, job->count + 1)), cell = call;
    bool is_owned = TYPEOF(job->function) == WEAKREFSXP;
    SETCAR(call, is_owned ? R_WeakRefValue(job->function) : job->function);
    for (int64_t i = 0; i < job->count; i++) {
        cell = CDR(cell);
        SETCAR(cell, result_copy(job->args + i));
    }
    SEXP answer = PROTECT(Rf_eval(call, R_GlobalEnv));
    arena memory;
    arena_open(&memory, PROTECT(Rf_list1(answer)));
    tffi_value value = argument_from(&memory, answer);
    job->status = tffi_value_copy(context, &value, job->result);
    UNPROTECT(4);
    return R_NilValue;
}

static void stop_jump(void *target, Rboolean jumping) {
    if (jumping)
        longjmp(*(jmp_buf *)target, 1);
}

static void run_catching_jumps(SEXP (*work)(void *), void *data) {
    jmp_buf target;
    if (jump_is_pending)
        return;
    if (setjmp(target))
        jump_is_pending = true;
    else
        R_UnwindProtect(work, data, stop_jump, &target, jump);
}

static SEXP collect(void *full) {
    return call_package("collect_garbage", Rf_list1(Rf_ScalarLogical(*(int32_t *)full)));
}

void callback_collect(int32_t full) { run_catching_jumps(collect, &full); }

static int32_t run(tffi_context *child, void *cell, const tffi_value *args, int64_t count,
                   tffi_value *result) {
    invocation job = {TAG(cell), args, count, result, TFFI_OK};
    tffi_context *caller = context;
    const void *transient_memory = vmaxget();
    context = child;
    run_catching_jumps(invoke, &job);
    context = caller;
    vmaxset(transient_memory);
    if (!jump_is_pending)
        return job.status;
    *result = tffi_string("an R function did not return");
    return TFFI_ERROR_CALLBACK;
}

void callback_resume(tffi_value *result) {
    if (!jump_is_pending)
        return;
    jump_is_pending = false;
    tffi_release(result);
    R_ContinueUnwind(jump);
}

static SEXP callback_register(SEXP function) {
    SEXP cell = Rf_cons(callbacks, CDR(callbacks));
    SET_TAG(cell, function);
    SETCAR(CDR(callbacks), cell);
    SETCDR(callbacks, cell);
    return cell;
}

static void callback_unregister(void *cell) {
    SETCDR(CAR(cell), CDR(cell));
    SETCAR(CDR(cell), CAR(cell));
}

SEXP callback_wrap(SEXP function) {
    SEXP cell = callback_register(function);
    tffi_value result;
    int32_t status = tffi_function_new(context, run, callback_unregister, cell, &result);
    if (status != TFFI_OK)
        callback_unregister(cell);
    SEXP wrapper = PROTECT(call_finish(status, &result, R_NilValue));
    handle_keep(wrapper, cell);
    UNPROTECT(1);
    return wrapper;
}

void callback_give(SEXP wrapper, SEXP owner) {
    SEXP cell = CAR(handle_kept(wrapper));
    SET_TAG(cell, R_MakeWeakRef(owner, TAG(cell), R_NilValue, FALSE));
}
