/* Usage: released-host SOFTPLUS_PLUGIN
 *
 * What a binding does, by the released headers and their manual: scopes, callbacks, a plugin, and
 * the notices that a garbage collector acts on.
 */
#include <math.h>

#include "sample.h"

#define CHECK(truth) ((truth) ? (void)0 : sample_fail("line %d: %s is false", __LINE__, #truth))

static const double numbers[] = {-1, 0, 2};
enum { COUNT = sizeof numbers / sizeof *numbers };

static tffi_value ask(const char *op) { return sample_call(op, NULL, 0); }
static int64_t live_handles(void) { return ask("torchffi::live_handles").integer; }

static tffi_value input(void) {
    tffi_array array = {sizeof array, (void *)numbers, (int64_t[]){COUNT}, NULL, 1, TFFI_FLOAT64};
    tffi_value tensor;
    CHECK(tffi_tensor_copy_in(cx, &array, -1, &tensor) == TFFI_OK);
    return CALL("requires_grad_", tensor);
}

/* Whether the tensor holds `formula` of each of the numbers. */
static int holds(tffi_value tensor, double (*formula)(double)) {
    double found[COUNT];
    tffi_value result;
    CHECK(tffi_tensor_copy_out(cx, &tensor, -1, TFFI_ROW_MAJOR, found, sizeof found, &result) ==
          TFFI_OK);
    int matches = 0;
    for (int i = 0; i < COUNT; i++)
        matches += fabs(found[i] - formula(numbers[i])) < 1e-12;
    return matches == COUNT;
}

static double softplus(double x) { return log1p(exp(2 * x)) / 2; }
static double softplus_slope(double x) { return 1 / (1 + exp(-2 * x)); }
static double tripled_exp(double x) { return 3 * exp(x); }

static void a_plugin_gives_values_gradients_and_errors(const char *path) {
    tffi_value result, x = input();
    CHECK(tffi_plugin_load(cx, path, &result) == TFFI_OK);
    tffi_release(&result);
    tffi_value y = CALL("example::softplus", x, tffi_named("beta", tffi_int(2)));
    CHECK(holds(y, softplus));
    CALL("backward", CALL("sum", y));
    CHECK(holds(CALL("autograd::get_grad", x), softplus_slope));
    CHECK(tffi_call_op(cx, "example::softplus", TFFI_ITEMS(x, tffi_int(-1)), &result) ==
          TFFI_ERROR_VALUE);
    CHECK(strstr(result.text, "beta must be positive"));
    tffi_release(&result);
}

static void a_scope_releases_all_but_what_it_keeps(void) {
    int64_t before = live_handles();
    CHECK(tffi_scope_open(cx) == TFFI_OK);
    tffi_value dropped = input(), kept = CALL("exp", dropped), result;
    CHECK(tffi_scope_close(cx, &kept) == TFFI_OK);
    CHECK(live_handles() == before + 1 && holds(kept, exp));
    CHECK(tffi_call_op(cx, "neg", &dropped, 1, &result) == TFFI_ERROR_STALE_HANDLE);
    tffi_release(&result);
}

static int32_t triple(tffi_context *own, void *data, const tffi_value *args, int64_t count,
                      tffi_value *result) {
    (void)data;
    CHECK(count == 1);
    return tffi_call_op(own, "mul", TFFI_ITEMS(args[0], tffi_int(3)), result);
}

static void count_deletion(void *deletions) { ++*(int *)deletions; }

static void a_hook_runs_and_its_deleter_waits_for_the_drain(void) {
    static int deletions;
    CHECK(tffi_context_set(cx, TFFI_QUEUE_DELETERS, 1) == TFFI_OK);
    CHECK(tffi_scope_open(cx) == TFFI_OK);
    tffi_value hook, x = input();
    CHECK(tffi_function_new(cx, triple, count_deletion, &deletions, &hook) == TFFI_OK);
    CALL("autograd::register_hook", x, hook);
    CALL("backward", CALL("sum", CALL("exp", x)));
    CHECK(holds(CALL("autograd::get_grad", x), tripled_exp));
    CHECK(tffi_scope_close(cx, NULL) == TFFI_OK);
    CHECK(CALL("ones", tffi_int(1)).flags & TFFI_DRAIN && deletions == 0);
    ask("torchffi::drain");
    CHECK(deletions == 1);
}

/* The notice comes once the tensors have grown by 192 MiB. Each of these takes 16. */
static void a_collector_is_told_when_to_run(void) {
    enum { MOST = 16 };
    uint64_t garbage[MOST];
    for (int round = 0; round < 3; round++) {
        int64_t count = 0;
        for (uint32_t flags = 0; !(flags & TFFI_COLLECT); count++) {
            CHECK(count < MOST);
            tffi_value tensor = CALL("empty", tffi_int(4 << 20));
            garbage[count] = tensor.handle;
            flags = tensor.flags;
        }
        CHECK(count >= 12);
        CHECK(tffi_release_handles(garbage, count) == count << 24);
        CHECK(!ask("torchffi::collected").integer);
    }
    CHECK(CALL("empty", tffi_int(MOST << 22)).flags & TFFI_COLLECT);
    CHECK(ask("torchffi::collected").integer); /* nothing was freed, so it asks for a full one */
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && tffi_abi_version() == TFFI_ABI_VERSION);
    sample_start();
    a_plugin_gives_values_gradients_and_errors(argv[1]);
    a_scope_releases_all_but_what_it_keeps();
    a_hook_runs_and_its_deleter_waits_for_the_drain();
    a_collector_is_told_when_to_run();
    CHECK(tffi_scope_close(cx, NULL) == TFFI_OK && live_handles() == 0);
    tffi_context_free(cx);
    return EXIT_SUCCESS;
}
