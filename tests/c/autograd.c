/* Backward passes, hooks and custom functions through the C ABI. */
#include <pthread.h>

#include "support.h"

SUITE(autograd);

static tffi_value leaf(void) { return CALL("requires_grad_", DOUBLES(1, -2, 3)); }
static tffi_value grad_of(tffi_value tensor) { return CALL("autograd::get_grad", tensor); }

static void count_deletion(void *deletions) { ++*(int *)deletions; }

static tffi_value function(tffi_callback callback, tffi_deleter deleter, void *data) {
    tffi_value result;
    return worked(tffi_function_new(cx, callback, deleter, data, &result), &result);
}

/* A callback's ops run on its own context, in a scope that keeps only the answer. */
static tffi_value call_on(tffi_context *own, const char *name, const tffi_value *args,
                          int64_t count) {
    tffi_value result;
    int32_t status = tffi_call_op(own, name, args, count, &result);
    cr_assert_eq(status, TFFI_OK, "%s: %s", name, result.text);
    return result;
}

#define CALL_ON(own, name, ...) call_on(own, name, TFFI_ITEMS(__VA_ARGS__))

#define CALLBACK(name)                                                                             \
    static tffi_value name##_body(tffi_context *own, void *data, const tffi_value *args);          \
    static int32_t name(tffi_context *own, void *data, const tffi_value *args, int64_t count,      \
                        tffi_value *result) {                                                      \
        (void)count;                                                                               \
        tffi_scope_open(own);                                                                      \
        *result = name##_body(own, data, args);                                                    \
        return tffi_scope_close(own, result);                                                      \
    }                                                                                              \
    static tffi_value name##_body(__attribute__((unused)) tffi_context *own,                       \
                                  __attribute__((unused)) void *data,                              \
                                  __attribute__((unused)) const tffi_value *args)

static tffi_value copy_of(tffi_context *own, tffi_value value) {
    tffi_value copy;
    cr_assert_eq(tffi_value_copy(own, &value, &copy), TFFI_OK);
    return copy;
}

CALLBACK(answer_with_data) { return copy_of(own, *(const tffi_value *)data); }

CALLBACK(double_on_this_thread) {
    cr_assert(pthread_equal(*(pthread_t *)data, pthread_self()));
    return CALL_ON(own, "mul", args[0], tffi_int(2));
}

/* x to the power n. It also saves its output, which must not make a cycle. */
CALLBACK(power_forward) {
    tffi_value power = CALL_ON(own, "pow", args[1], args[2]);
    CALL_ON(own, "autograd::save_for_backward", args[0], LIST(args[1], args[2], power));
    return power;
}

CALLBACK(power_backward) {
    tffi_value saved = CALL_ON(own, "autograd::saved_values", args[0]);
    tffi_value slope =
        CALL_ON(own, "div", CALL_ON(own, "mul", saved.items[2], saved.items[1]), saved.items[0]);
    tffi_release(&saved);
    return copy_of(own, LIST(CALL_ON(own, "mul", args[1], slope), tffi_none()));
}

/* x times a factor, which it saves in a list. */
CALLBACK(scale_forward) {
    CALL_ON(own, "autograd::save_for_backward", args[0], LIST(tffi_int(0), LIST(args[2])));
    return CALL_ON(own, "mul", args[1], args[2]);
}

CALLBACK(scale_backward) {
    tffi_value saved = CALL_ON(own, "autograd::saved_values", args[0]);
    tffi_value gradient = CALL_ON(own, "mul", args[1], saved.items[1].items[0]);
    tffi_release(&saved);
    return copy_of(own, LIST(gradient, tffi_none()));
}

CALLBACK(keep_context) {
    *(tffi_value *)data = copy_of(NULL, args[0]);
    return power_forward_body(own, NULL, args);
}

static int32_t refuse(tffi_context *own, void *data, const tffi_value *args, int64_t count,
                      tffi_value *result) {
    (void)data, (void)args, (void)count;
    *result = copy_of(own, tffi_string("not today"));
    return TFFI_ERROR_FILE;
}

static tffi_value cube(tffi_value x, tffi_value backward) {
    return CALL("autograd::apply", function(power_forward, NULL, NULL), backward,
                LIST(x, tffi_int(3)), tffi_string("Cube"));
}

Test(autograd, backward_accumulates_and_grad_does_not) {
    tffi_value x = leaf(), squares = CALL("mul", x, x);
    cr_assert_eq(grad_of(x).kind, TFFI_NONE);
    CALL("backward", squares, DOUBLES(1, 10, 100), tffi_named("retain_graph", tffi_bool(1)));
    ASSERT_ELEMENTS(grad_of(x), 2, -40, 600);
    tffi_value sum = CALL("sum", squares);
    ASSERT_ELEMENTS(CALL("autograd::grad", LIST(sum), LIST(x), tffi_none(), tffi_bool(1)).items[0],
                    2, -4, 6);
    CALL("autograd::backward", LIST(sum, CALL("sum", x)));
    ASSERT_ELEMENTS(grad_of(x), 5, -43, 607);
    FAILS(TFFI_ERROR_RUNTIME, "second time", "backward", sum);

    CALL("autograd::set_grad", x, DOUBLES(7, 8, 9));
    ASSERT_ELEMENTS(grad_of(x), 7, 8, 9);
    CALL("autograd::set_grad", x, tffi_none());
    cr_assert_eq(grad_of(x).kind, TFFI_NONE);
    cr_assert_str_eq(CALL("autograd::grad_fn", sum).text, "SumBackward0");
    cr_assert_eq(CALL("autograd::grad_fn", x).kind, TFFI_NONE);
}

Test(autograd, bad_passes_and_gradients_are_refused) {
    tffi_value x = leaf(), y = CALL("exp", x), sum = CALL("sum", y), none = tffi_list(NULL, 0);
    tffi_value wide = CALL("expand", y, LIST(tffi_int(2), tffi_int(3)));
    FAILS(TFFI_ERROR_RUNTIME, "scalar outputs", "backward", y);
    FAILS(TFFI_ERROR_RUNTIME, "does not require grad", "backward", DOUBLES(1));
    FAILS(TFFI_ERROR_VALUE, "shape [2, 3], but its output has shape [3]", "backward", y, wide);
    FAILS(TFFI_ERROR_VALUE, "2 gradients for 1", "autograd::backward", LIST(y), LIST(y, y));
    FAILS(TFFI_ERROR_VALUE, "inputs is empty", "backward", sum, tffi_named("inputs", none));
    FAILS(TFFI_ERROR_VALUE, "inputs is empty", "autograd::grad", LIST(sum), none);
    FAILS(TFFI_ERROR_RUNTIME, "allow_unused", "autograd::grad", LIST(sum), LIST(x, leaf()));
    FAILS(TFFI_ERROR_VALUE, "shape [2]", "autograd::set_grad", x, DOUBLES(1, 2));
    FAILS(TFFI_ERROR_VALUE, "dtype", "autograd::set_grad", x, FLOATS(1, 2, 3));
    FAILS(TFFI_ERROR_VALUE, "its own gradient", "autograd::set_grad", x, x);
    cr_assert_eq(grad_of(x).kind, TFFI_NONE);
}

Test(autograd, a_hook_runs_on_this_thread_until_removed) {
    pthread_t thread = pthread_self();
    tffi_value x = leaf();
    tffi_value hook = CALL("register_hook", x, function(double_on_this_thread, NULL, &thread));
    CALL("backward", CALL("sum", x));
    CALL("autograd::remove_hook", hook);
    CALL("backward", CALL("sum", x));
    ASSERT_ELEMENTS(grad_of(x), 3, 3, 3);
    FAILS(TFFI_ERROR_RUNTIME, "doesn't require gradient", "register_hook", DOUBLES(1),
          function(refuse, NULL, NULL));
}

Test(autograd, a_callbacks_error_comes_back_and_the_next_pass_works) {
    tffi_value x = leaf(), refusing = function(refuse, NULL, NULL), number = tffi_int(1);
    FAILS(TFFI_ERROR_FILE, "not today", "autograd::apply", refusing, refusing, LIST(x));
    FAILS(TFFI_ERROR_FILE, "not today", "backward", CALL("sum", cube(x, refusing)));
    tffi_value hook = CALL("register_hook", x, refusing);
    FAILS(TFFI_ERROR_FILE, "not today", "backward", CALL("sum", x));
    CALL("autograd::remove_hook", hook);
    hook = CALL("register_hook", x, function(answer_with_data, NULL, &number));
    FAILS(TFFI_ERROR_TYPE, "a hook must return a tensor", "backward", CALL("sum", x));
    CALL("autograd::remove_hook", hook);
    CALL("backward", CALL("sum", x));
    ASSERT_ELEMENTS(grad_of(x), 1, 1, 1);
}

Test(autograd, a_custom_function_outlives_its_scope_and_differentiates_twice) {
    tffi_value x = leaf();
    tffi_scope_open(cx);
    tffi_value y = CALL("sum", cube(x, function(power_backward, NULL, NULL)));
    tffi_scope_close(cx, &y);
    ASSERT_ELEMENTS(y, 20);
    tffi_value slope =
        CALL("autograd::grad", LIST(y), LIST(x), tffi_named("create_graph", tffi_bool(1))).items[0];
    ASSERT_ELEMENTS(slope, 3, 12, 27);
    CALL("backward", CALL("sum", slope));
    ASSERT_ELEMENTS(grad_of(x), 6, -12, 18);
}

Test(autograd, a_kept_context_holds_no_graph_and_refuses_late_use) {
    int deletions = 0;
    tffi_value context, x = leaf();
    tffi_scope_open(cx);
    tffi_value y = CALL("autograd::apply", function(keep_context, NULL, &context),
                        function(power_backward, count_deletion, &deletions), LIST(x, tffi_int(2)));
    CALL("register_hook", y, function(refuse, count_deletion, &deletions));
    tffi_scope_close(cx, &y);
    cr_assert_eq(deletions, 0);
    tffi_release(&y);
    cr_assert_eq(deletions, 2);
    FAILS(TFFI_ERROR_USAGE, "forward or backward", "autograd::saved_values", context);
    FAILS(TFFI_ERROR_USAGE, "during the function's forward", "autograd::mark_dirty", context,
          LIST(x));
    tffi_release(&context);
}

Test(autograd, a_tensor_saved_inside_a_list_comes_back_and_is_watched_for_changes) {
    tffi_value x = leaf(), factor = DOUBLES(4, 5, 6), ones = DOUBLES(1, 1, 1);
    tffi_value y = CALL("autograd::apply", function(scale_forward, NULL, NULL),
                        function(scale_backward, NULL, NULL), LIST(x, factor));
    CALL("backward", y, ones, tffi_named("retain_graph", tffi_bool(1)));
    ASSERT_ELEMENTS(grad_of(x), 4, 5, 6);
    CALL("neg_", factor);
    FAILS(TFFI_ERROR_RUNTIME, "modified by an inplace operation", "backward", y, ones);
}

Test(autograd, wrong_answers_of_a_backward_formula_are_refused) {
    tffi_value x = leaf(), ones = DOUBLES(1, 1, 1), answer = ones;
    tffi_value backward = function(answer_with_data, NULL, &answer);
    FAILS(TFFI_ERROR_VALUE, "Cube returned 1 gradients for 2 inputs", "backward", cube(x, backward),
          ones);
    answer = LIST(ones, ones);
    FAILS(TFFI_ERROR_TYPE, "None for input 2 of 2", "backward", cube(x, backward), ones);
    answer = LIST(tffi_int(1), tffi_none());
    FAILS(TFFI_ERROR_TYPE, "a tensor or None for input 1", "backward", cube(x, backward), ones);
    answer = LIST(DOUBLES(1, 1), tffi_none());
    FAILS(TFFI_ERROR_RUNTIME, "invalid gradient", "backward", cube(x, backward), ones);
    FAILS(TFFI_ERROR_TYPE, "five items", "autograd::_record", backward, backward, LIST(x),
          tffi_string("Bare"));
}

Test(autograd, a_functions_outputs_keep_their_names_and_kinds) {
    tffi_value x = leaf();
    tffi_value answer = tffi_tuple(
        TFFI_ITEMS(tffi_named("count", tffi_int(4)), tffi_named("values", DOUBLES(5, 6))));
    tffi_value outputs = CALL("autograd::apply", function(answer_with_data, NULL, &answer),
                              function(refuse, NULL, NULL), LIST(x), tffi_string("Pair"));
    cr_assert(outputs.flags & TFFI_TUPLE);
    cr_assert_eq(field(outputs, "count").integer, 4);
    cr_assert_str_eq(CALL("autograd::grad_fn", field(outputs, "values")).text, "PairBackward");
}

Test(autograd, the_leaves_of_a_graph_are_listed_once_each) {
    tffi_value x = leaf(),
               sum = CALL("add", CALL("mul", x, x), CALL("mul", leaf(), DOUBLES(1, 1, 1)));
    cr_assert_eq(CALL("autograd::leaves", sum).count, 2);
    ASSERT_ELEMENTS(CALL("autograd::leaves", x).items[0], 1, -2, 3);
    cr_assert_eq(CALL("autograd::leaves", DOUBLES(1)).count, 0);
}

Test(autograd, a_recorded_tensor_inside_a_functions_list_is_refused) {
    tffi_value power = function(power_forward, NULL, NULL);
    FAILS(TFFI_ERROR_VALUE, "detach", "autograd::apply", power, power, LIST(leaf(), LIST(leaf())));
}

/* ---- Functions that go with their graph ---------------------------------------------------- */

CALLBACK(copy_first) { return CALL_ON(own, "clone", args[0]); }
CALLBACK(copy_second) { return CALL_ON(own, "clone", args[1]); }

#define RETAINED tffi_named("retain_graph", tffi_bool(1))

Test(autograd, a_hook_is_released_by_the_pass_that_frees_its_node) {
    int deletions = 0;
    tffi_value x = leaf(), hidden = CALL("neg", x), loss = CALL("sum", hidden);
    tffi_value hook = function(copy_first, count_deletion, &deletions);
    CALL("autograd::register_hook", hidden, hook);
    tffi_release(&hook);
    CALL("autograd::backward", loss, RETAINED);
    CALL("autograd::grad", LIST(loss), LIST(hidden));
    cr_assert_eq(deletions, 0);
    CALL("autograd::backward", loss);
    cr_assert_eq(deletions, 1);
    FAILS(TFFI_ERROR_RUNTIME, "retain_graph", "autograd::backward", loss);
    ASSERT_ELEMENTS(grad_of(x), -2, -2, -2);
}

Test(autograd, a_function_that_saved_tensors_is_released_with_them) {
    int deletions = 0;
    tffi_value backward = function(power_backward, count_deletion, &deletions);
    tffi_value power = CALL("autograd::apply", function(power_forward, NULL, NULL), backward,
                            LIST(leaf(), tffi_int(2)));
    tffi_release(&backward);
    CALL("autograd::backward", CALL("sum", power), RETAINED);
    cr_assert_eq(deletions, 0);
    CALL("autograd::backward", CALL("sum", power));
    cr_assert_eq(deletions, 1);
}

Test(autograd, one_that_saved_none_is_released_once_a_pass_has_not_run_it) {
    int deletions = 0;
    tffi_value backward = function(copy_second, count_deletion, &deletions);
    tffi_value same =
        CALL("autograd::apply", function(copy_second, NULL, NULL), backward, LIST(leaf()));
    tffi_release(&backward);
    for (int pass = 0; pass < 3; pass++)
        CALL("autograd::backward", CALL("sum", same));
    cr_assert_eq(deletions, 0);
    CALL("autograd::backward", CALL("sum", leaf()));
    cr_assert_eq(deletions, 1);
    FAILS(TFFI_ERROR_RUNTIME, "retain_graph", "autograd::backward", CALL("sum", same));
}
