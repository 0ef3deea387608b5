/* The runtime's own allocations: a small call makes none, and any one of them may fail. */
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "support.h"
#include "watch.h"

SUITE(allocations);

Test(allocations, a_small_call_allocates_nothing_of_ours) {
    tffi_value a = CALL("ones", tffi_int(4), tffi_int(4)), result, four = tffi_int(4),
               one = tffi_int(1);
    const struct {
        const char *name;
        const tffi_value *args;
        int64_t count;
    } calls[] = {{"add", TFFI_ITEMS(a, a)},
                 {"view", TFFI_ITEMS(a, tffi_int(2), tffi_int(8))},
                 {"transpose", TFFI_ITEMS(a, tffi_int(0), one)},
                 {"sum", TFFI_ITEMS(a, one)},
                 {"zeros", TFFI_ITEMS(four, four)},
                 {"mm", TFFI_ITEMS(a, a)},
                 {"relu", &a, 1},
                 {"mul", TFFI_ITEMS(a, tffi_float(2))},
                 {"cat", TFFI_ITEMS(LIST(a, a))}};
    for (int round = 0; round < 2; round++) {
        watch_start(0, false);
        for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
            cr_assert_eq(tffi_call_op(NULL, calls[i].name, calls[i].args, calls[i].count, &result),
                         TFFI_OK);
            tffi_release(&result);
        }
        long count = watch_stop();
        cr_assert(round == 0 ? count > 0 : count == 0, "%ld in round %d", count, round);
    }
}

static size_t heap_after(tffi_value a, int calls, int failures) {
    int32_t statuses = TFFI_OK;
    for (tffi_value view; calls-- > 0; tffi_release(&view))
        statuses |= tffi_call_op(cx, "t", &a, 1, &view);
    cr_assert_eq(statuses, TFFI_OK);
    for (; failures > 0; failures -= 2) {
        FAILS(TFFI_ERROR_TYPE, "missing", "mm", a);
        FAILS(TFFI_ERROR_INDEX, "out of range", "sum", a, tffi_int(5));
    }
    return mallinfo2().uordblks;
}

Test(allocations, ten_million_calls_and_ten_thousand_failures_leave_the_heap_flat) {
    tffi_value a = CALL("ones", tffi_int(4), tffi_int(4));
    size_t before = heap_after(a, 1000, 10);
    cr_assert_leq(heap_after(a, 10000000, 10000), before + 10000);
}

/* A scenario stops at its first failure. Its handles are the scope's, and the rest waits here. */
static int32_t status;
static tffi_value results[64];
static int result_count;

static tffi_value *next_result(void) { return &results[result_count++]; }

static tffi_value outcome(int32_t latest) {
    status = latest;
    return status ? tffi_none() : results[result_count - 1];
}

#define STEP(function, ...)                                                                        \
    (status ? tffi_none() : outcome(function(cx, __VA_ARGS__, next_result())))

static tffi_value try_op(const char *name, const tffi_value *args, int64_t count) {
    return STEP(tffi_call_op, name, args, count);
}

#define TRY(name, ...) try_op(name, TFFI_ITEMS(__VA_ARGS__))

static int32_t run(void (*scenario)(void), long nth, long *count) {
    status = tffi_scope_open(cx);
    watch_start(nth, false);
    scenario();
    *count = watch_stop();
    if (status && status != TFFI_ERROR_MEMORY)
        cr_assert(strstr(results[result_count - 1].text, "memory") ||
                      strstr(results[result_count - 1].text, "Nearest"),
                  "allocation %ld: %s", nth, results[result_count - 1].text);
    while (result_count > 0)
        tffi_release(&results[--result_count]);
    tffi_scope_close(cx, NULL);
    return status;
}

/* First cold, when first calls allocate what lasts; then warm, when nothing may be left over. */
static void fail_each_allocation(void (*scenario)(void), int32_t usual) {
    int64_t handles = live_handles();
    for (int warm = 0; warm <= 1; warm++) {
        long count = 0, nth = 1, outstanding = watch_outstanding();
        for (; run(scenario, nth, &count) != usual || count >= nth; nth++) {
            cr_assert_geq(count, nth, "the scenario failed by itself");
            cr_assert_eq(live_handles(), handles, "allocation %ld leaked a handle", nth);
            cr_assert(!warm || watch_outstanding() <= outstanding, "allocation %ld leaked memory",
                      nth);
        }
        cr_assert_gt(nth, 3);
    }
}

static void give_nothing_back(void *owner) { (void)owner; }

static void use_tensors(void) {
    static double data[40];
    tffi_array array = {sizeof array, data, (int64_t[]){20, 2}, NULL, 2, TFFI_FLOAT64};
    tffi_value a = STEP(tffi_tensor_copy_in, &array, TFFI_FLOAT32);
    STEP(tffi_tensor_wrap, &array, give_nothing_back, NULL);
    tffi_value rows = TRY("unbind", a);
    STEP(tffi_value_copy, &rows);
    TRY("max", TRY("mul", TRY("stack", rows), tffi_float(2)), tffi_int(1));
    TRY("torchffi::format", TRY("torchffi::tensor", LIST(LIST(tffi_int(1)), LIST(tffi_int(2)))));
    TRY("torchffi::index", a, LIST(LIST(tffi_int(1), tffi_int(2)), tffi_none()));
    tffi_value twice = TRY("torchffi::tensor", LIST(tffi_int(1), tffi_int(1)));
    TRY("torchffi::assign_", a, LIST(twice, twice), TRY("ones", tffi_int(2)));
    TRY("torchffi::describe", tffi_string("neg"));
    TRY("torchffi::generator", tffi_int(1));
    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    TRY("sort", a, tffi_int(1));
    tffi_context_set(cx, TFFI_INDEX_BASE, 0);
    TRY("mm", a, tffi_string("wrong"));
}

Test(allocations, each_may_fail_in_calls_and_tensors) {
    fail_each_allocation(use_tensors, TFFI_ERROR_TYPE);
}

static int32_t pass_on(tffi_context *own, void *data, const tffi_value *args, int64_t count,
                       tffi_value *result) {
    (void)data;
    return tffi_value_copy(own, &args[count - 1], result);
}

static void train(void) {
    tffi_value store = try_op("params::store", NULL, 0),
               function = STEP(tffi_function_new, pass_on, NULL, NULL);
    tffi_value weight =
        TRY("params::get", store, tffi_string("layer.weight"), LIST(tffi_int(2), tffi_int(2)));
    tffi_value optimizer = TRY("optim::adam", store);
    TRY("autograd::register_hook", weight, function);
    TRY("autograd::backward", TRY("sum", TRY("autograd::apply", function, function, LIST(weight))));
    TRY("optim::step", optimizer);
    TRY("optim::load_state_dict", optimizer, TRY("optim::state_dict", optimizer));
}

Test(allocations, each_may_fail_in_training) { fail_each_allocation(train, TFFI_OK); }

static void save_and_load(void) {
    tffi_value weights = LIST(tffi_named("weight", TRY("ones", tffi_int(3))));
    TRY("io::load", TRY("io::save_bytes", weights));
    TRY("io::load",
        TRY("io::save_bytes", weights, tffi_named("format", tffi_string("safetensors"))));
}

Test(allocations, each_may_fail_in_weight_files) { fail_each_allocation(save_and_load, TFFI_OK); }

Test(allocations, each_block_may_fail_at_start_up) {
    tffi_value result;
    long nth = 1;
    for (watch_start(nth, true); tffi_start(NULL, &result) != TFFI_OK; watch_start(++nth, true)) {
        cr_assert(strstr(result.text, "memory"), "block %ld: %s", nth, result.text);
        tffi_release(&result);
    }
    watch_stop();
    cr_assert_gt(nth, 10);
    ASSERT_ELEMENTS(CALL("neg", FLOATS(1)), -1);
}

static long resident_megabytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    cr_assert(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE) >> 20;
}

Test(allocations, freed_tensors_go_back_to_the_system_when_idle) {
    CALL("ones", tffi_int(1));
    long before = resident_megabytes();
    tffi_value large = CALL("ones", tffi_int(100 << 20));
    cr_assert_gt(resident_megabytes(), before + 350);
    tffi_release(&large);
    for (int waits = 0; waits < 600 && resident_megabytes() > before + 50; waits++)
        usleep(100 * 1000);
    cr_assert_leq(resident_megabytes(), before + 50);
}
