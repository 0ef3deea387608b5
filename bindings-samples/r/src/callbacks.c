/* R code that the runtime runs: Function objects, and the collector.
 *
 * Whatever jumps out of such a function (an error, an interrupt, a restart) is stopped at the edge
 * of the runtime, reported to it as a failure, and resumed once the op has returned. R's handlers
 * thus see the very condition that was signalled. */
#include "binding.h"

#include <setjmp.h>

/* One jump waits at a time, since no R code runs between stopping it and resuming it. */
static SEXP jump;
static bool jump_waits;

/* The functions that the runtime holds are in a ring through this cell, since R_ReleaseObject
 * would search all of them for each one. A cell's CAR is the one before, and its TAG the function,
 * or a weak reference to it if it has an owner. */
static SEXP ring;

void callbacks_start(void) {
    R_PreserveObject(jump = R_MakeUnwindCont());
    R_PreserveObject(ring = Rf_cons(R_NilValue, R_NilValue));
    SETCAR(ring, ring);
    SETCDR(ring, ring);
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

static void stop_jump(void *edge, Rboolean jumping) {
    if (jumping)
        longjmp(*(jmp_buf *)edge, 1);
}

static void run_up_to_edge(SEXP (*work)(void *), void *data) {
    jmp_buf edge;
    if (jump_waits)
        return;
    if (setjmp(edge))
        jump_waits = true;
    else
        R_UnwindProtect(work, data, stop_jump, &edge, jump);
}

static SEXP collect(void *full) {
    return call_package("collect_garbage", Rf_list1(Rf_ScalarLogical(*(int32_t *)full)));
}

void callback_collect(int32_t full) { run_up_to_edge(collect, &full); }

static int32_t run(tffi_context *child, void *cell, const tffi_value *args, int64_t count,
                   tffi_value *result) {
    invocation job = {TAG(cell), args, count, result, TFFI_OK};
    tffi_context *caller = context;
    const void *transient_memory = vmaxget();
    context = child;
    run_up_to_edge(invoke, &job);
    context = caller;
    vmaxset(transient_memory);
    if (!jump_waits)
        return job.status;
    *result = tffi_string("an R function did not return");
    return TFFI_ERROR_CALLBACK;
}

void callback_resume(tffi_value *result) {
    if (!jump_waits)
        return;
    jump_waits = false;
    tffi_release(result);
    R_ContinueUnwind(jump);
}

static SEXP remember(SEXP function) {
    SEXP cell = Rf_cons(ring, CDR(ring));
    SET_TAG(cell, function);
    SETCAR(CDR(ring), cell);
    SETCDR(ring, cell);
    return cell;
}

static void forget(void *cell) {
    SETCDR(CAR(cell), CDR(cell));
    SETCAR(CDR(cell), CAR(cell));
}

SEXP callback_wrap(SEXP function) {
    SEXP cell = remember(function);
    tffi_value result;
    int32_t status = tffi_function_new(context, run, forget, cell, &result);
    if (status != TFFI_OK)
        forget(cell);
    SEXP wrapper = PROTECT(call_finish(status, &result, R_NilValue));
    handle_keep(wrapper, cell);
    UNPROTECT(1);
    return wrapper;
}

void callback_give(SEXP wrapper, SEXP owner) {
    SEXP cell = CAR(handle_kept(wrapper));
    SET_TAG(cell, R_MakeWeakRef(owner, TAG(cell), R_NilValue, FALSE));
}
