/* The race of churn.h. It uses no Criterion, which can't run under ThreadSanitizer. */
#include "churn.h"

#include <pthread.h>
#include <stdatomic.h>

#include "torchffi.h"

enum { THREADS = 8, ROUNDS = 2000, PLUGIN_ROUND = 20 };

static _Atomic uint64_t shared_handle;
static atomic_int wrong;

static void expect(int32_t status, int32_t also_allowed, tffi_value *result) {
    wrong += status != TFFI_OK && status != also_allowed;
    tffi_release(result);
}

/* Each round uses a handle that the others may be releasing, and then replaces it. */
static void *churn(void *unused) {
    static const char *const ops[] = {"neg",  "unbind",           "exp", "sort", "t",
                                      "relu", "torchffi::format", "sqrt"};
    tffi_context *cx = tffi_context_new();
    for (int round = 0; round < ROUNDS; round++) {
        tffi_value fresh, result, theirs = tffi_tagged(TFFI_TENSOR, (int64_t)shared_handle);
        tffi_context_set(cx, TFFI_INDEX_BASE, round / 8 % 2);
        tffi_scope_open(cx);
        wrong +=
            tffi_call_op(cx, "ones", TFFI_ITEMS(tffi_int(round % 50 ? 3 : 300)), &fresh) != TFFI_OK;
        expect(tffi_call_op(cx, ops[round % 8], &theirs, 1, &result), TFFI_ERROR_STALE_HANDLE,
               &result);
        expect(tffi_call_op(cx, "mul", TFFI_ITEMS(fresh, tffi_float(2)), &result), TFFI_OK,
               &result);
        if (round == PLUGIN_ROUND)
            expect(tffi_plugin_load(cx, BUILD_FOLDER "/tests/plugins/softplus.so", &result),
                   TFFI_OK, &result);
        expect(tffi_call_op(cx, "example::softplus", &fresh, 1, &result),
               round < PLUGIN_ROUND ? TFFI_ERROR_UNKNOWN_OP : TFFI_OK, &result);
        tffi_scope_close(cx, &fresh);
        theirs.handle = atomic_exchange(&shared_handle, fresh.handle);
        tffi_release(&theirs);
    }
    tffi_context_free(cx);
    return unused;
}

int churn_on_threads(void) {
    pthread_t threads[THREADS];
    int started = 0;
    while (started < THREADS && pthread_create(&threads[started], NULL, churn, NULL) == 0)
        started++;
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    tffi_value last = tffi_tagged(TFFI_TENSOR, (int64_t)shared_handle);
    tffi_release(&last);
    return wrong + THREADS - started;
}
