/* Optimizers through the C ABI. tests/runtime/test_optim.py compares them with PyTorch's. */
#include <math.h>

#include "support.h"

SUITE(optim);

#define NUMBER(name, value) tffi_named(name, tffi_float(value))
#define ON(name) tffi_named(name, tffi_bool(1))

static tffi_value with_gradient(tffi_value values, tffi_value gradient) {
    CALL("autograd::set_grad", CALL("requires_grad_", values), gradient);
    return values;
}

static tffi_value *item(tffi_value dict, const char *key) {
    for (int64_t i = 0; i < dict.count; i += 2)
        if (strcmp(dict.items[i].text, key) == 0)
            return &dict.items[i + 1];
    cr_assert_fail("no key %s", key);
    return NULL;
}

static double rate_of(tffi_value optimizer, int group) {
    return item(CALL("optim::get_options", optimizer).items[group], "lr")->real;
}

Test(optim, first_steps_follow_the_formulas) {
    tffi_value w = with_gradient(DOUBLES(1, 1), DOUBLES(4, -2)), idle = DOUBLES(5);
    tffi_value sgd = CALL("optim::sgd", LIST(w, idle), tffi_float(0.1), NUMBER("momentum", 0.5));
    CALL("optim::step", sgd);
    CALL("optim::step", sgd);
    ASSERT_ELEMENTS(w, 0, 1.5); /* 1 - 0.1 * (g + 1.5 g) */
    ASSERT_ELEMENTS(idle, 5);
    CALL("optim::step", CALL("optim::adam", LIST(w), tffi_float(0.25)));
    ASSERT_ELEMENTS(w, -0.25, 1.75); /* by the rate, against the gradient's sign */
    CALL("optim::step", CALL("optim::adamw", LIST(w), tffi_float(0.5), NUMBER("weight_decay", 1)));
    ASSERT_ELEMENTS(w, -0.625, 1.375);
    CALL("optim::step", CALL("optim::rmsprop", LIST(w)));
    ASSERT_ELEMENTS(w, -0.725, 1.475); /* by 0.01 / sqrt(1 - 0.99) */

    CALL("optim::zero_grad", sgd, tffi_bool(0));
    ASSERT_ELEMENTS(CALL("autograd::get_grad", w), 0, 0);
    CALL("optim::zero_grad", sgd);
    cr_assert_eq(CALL("autograd::get_grad", w).kind, TFFI_NONE);
}

/* The same values, dense or with gaps or with a transposed gradient, must take the same steps. */
static void assert_layouts_agree(const char *name, tffi_value first, tffi_value second) {
    tffi_value shape = LIST(tffi_int(7), tffi_int(9)),
               precise = tffi_named("dtype", tffi_dtype(TFFI_FLOAT64));
    tffi_value fused = CALL("randn", shape, precise), crossed = CALL("clone", fused);
    tffi_value gapped = CALL("empty_strided", shape, LIST(tffi_int(20), tffi_int(2)), precise);
    CALL("copy_", gapped, fused);
    tffi_value optimizer = CALL(name, LIST(fused, crossed, gapped), NUMBER("lr", 0.03),
                                NUMBER("weight_decay", 0.1), ON("maximize"), first, second);
    for (int step = 0; step < 20; step++) {
        tffi_value transposed = CALL("t", CALL("randn", tffi_int(9), tffi_int(7), precise));
        with_gradient(crossed, transposed);
        with_gradient(fused, CALL("contiguous", transposed));
        with_gradient(gapped, CALL("contiguous", transposed));
        CALL("optim::step", optimizer);
    }
    cr_assert_lt(CALL("item", CALL("dist", crossed, gapped)).real, 1e-9, "%s", name);
    cr_assert_lt(CALL("item", CALL("dist", fused, gapped)).real, 1e-9, "%s", name);
}

Test(optim, fused_and_foreach_updates_agree_in_every_layout) {
    assert_layouts_agree("optim::sgd", NUMBER("momentum", 0.9), NUMBER("dampening", 0.3));
    assert_layouts_agree("optim::sgd", NUMBER("momentum", 0.9), ON("nesterov"));
    assert_layouts_agree("optim::sgd", NUMBER("momentum", 0), NUMBER("dampening", 0));
    assert_layouts_agree("optim::adam", NUMBER("eps", 0.01), ON("amsgrad"));
    assert_layouts_agree("optim::adamw", NUMBER("eps", 0.01), ON("amsgrad"));
}

Test(optim, a_graph_notices_that_its_weights_took_a_step) {
    const char *names[] = {"optim::sgd", "optim::adam", "optim::adamw", "optim::rmsprop"};
    for (int i = 0; i < 4; i++) {
        tffi_value w = with_gradient(FLOATS(1, 2), FLOATS(1, 1));
        tffi_value loss = CALL("sum", CALL("mul", w, w));
        CALL("optim::step", CALL(names[i], LIST(w)));
        FAILS(TFFI_ERROR_RUNTIME, "modified by an inplace operation", "backward", loss);
    }
}

Test(optim, weights_move_inside_autocast_and_inference_mode) {
    tffi_value w = CALL("requires_grad_", CALL("ones", tffi_int(1), tffi_int(1)));
    tffi_value x = CALL("ones", tffi_int(1), tffi_int(1));
    tffi_value optimizer = CALL("optim::adam", LIST(w), tffi_float(0.25));
    tffi_context_set(cx, TFFI_AUTOCAST_CPU, TFFI_BFLOAT16);
    for (int step = 0; step < 3; step++) {
        tffi_value y = CALL("linear", x, w);
        cr_assert_eq(describe(y).dtype, TFFI_BFLOAT16);
        ASSERT_ELEMENTS(y, 1 - 0.25 * step);
        CALL("optim::zero_grad", optimizer);
        CALL("backward", y);
        tffi_context_set(cx, TFFI_INFERENCE, step == 0);
        CALL("optim::step", optimizer);
        tffi_context_set(cx, TFFI_INFERENCE, 0);
    }
    cr_assert_eq(describe(w).dtype, TFFI_FLOAT32);
}

Test(optim, groups_follow_the_index_base_and_refusals_change_nothing) {
    tffi_value a = DOUBLES(1), b = DOUBLES(2), c = DOUBLES(3), slow = LIST(NUMBER("lr", 0.5));
    tffi_value optimizer = CALL("optim::sgd", LIST(LIST(tffi_named("params", a), NUMBER("lr", 2))));
    FAILS(TFFI_ERROR_VALUE, "twice", "optim::add_group", optimizer,
          LIST(tffi_named("params", LIST(b, a))));
    CALL("optim::add_group", optimizer,
         LIST(tffi_named("params", LIST(b, c)), NUMBER("momentum", 1)));
    cr_assert_eq(rate_of(optimizer, 1), 0.001);

    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    CALL("optim::set_options", optimizer, slow, tffi_int(2));
    cr_assert_eq(CALL("optim::parameters", optimizer, tffi_int(1)).count, 1);
    cr_assert_eq(CALL("optim::parameters", optimizer, tffi_int(-1)).count, 2);
    FAILS(TFFI_ERROR_INDEX, "has 2", "optim::set_options", optimizer, slow, tffi_int(3));
    FAILS(TFFI_ERROR_VALUE, "SGD has no option 'betas'", "optim::set_options", optimizer,
          LIST(NUMBER("lr", 9), NUMBER("betas", 0)));
    FAILS(TFFI_ERROR_VALUE, "nesterov needs", "optim::set_options", optimizer,
          LIST(NUMBER("lr", 9), ON("nesterov")));
    cr_assert(rate_of(optimizer, 0) == 2 && rate_of(optimizer, 1) == 0.5);
}

Test(optim, bad_parameters_and_options_are_refused) {
    tffi_value w = CALL("requires_grad_", DOUBLES(1));
    FAILS(TFFI_ERROR_VALUE, "no parameters", "optim::sgd", tffi_list(NULL, 0));
    FAILS(TFFI_ERROR_TYPE, "list or dict of tensors", "optim::sgd", LIST(w, tffi_int(1)));
    FAILS(TFFI_ERROR_TYPE, "'params'", "optim::sgd", LIST(LIST(NUMBER("lr", 1))));
    FAILS(TFFI_ERROR_VALUE, "not a leaf", "optim::sgd", LIST(CALL("exp", w)));
    FAILS(TFFI_ERROR_VALUE, "lr must not be negative", "optim::rmsprop", LIST(w), tffi_float(-1));
    FAILS(TFFI_ERROR_VALUE, "eps must be a finite", "optim::adam", LIST(w), NUMBER("eps", NAN));
    FAILS(TFFI_ERROR_VALUE, "betas must lie in [0, 1)", "optim::adam", LIST(w),
          tffi_named("betas", LIST(tffi_float(0.9), tffi_float(1))));
    FAILS(TFFI_ERROR_TYPE, "two numbers", "optim::adam", LIST(w),
          tffi_named("betas", LIST(tffi_float(0.9))));
}

Test(optim, a_state_resumes_as_r_spells_it_and_a_wrong_one_changes_nothing) {
    tffi_value w = with_gradient(DOUBLES(1, 1), DOUBLES(4, -2)), other = DOUBLES(1, 2, 3);
    tffi_value first = CALL("optim::sgd", LIST(w), tffi_float(0.1), NUMBER("momentum", 0.5));
    CALL("optim::step", first);
    tffi_value saved = CALL("optim::state_dict", first), second = CALL("optim::sgd", LIST(w));
    CALL("optim::step", first); /* must not reach the saved state */
    tffi_value groups = *item(saved, "param_groups"), state = item(saved, "state")->items[1];
    CALL("optim::load_state_dict", second,
         LIST(tffi_named("state", LIST(tffi_named("0", state))),
              tffi_named("param_groups", groups)));

    FAILS(TFFI_ERROR_VALUE, "not those of its groups", "optim::load_state_dict", second,
          LIST(tffi_named("state", LIST(tffi_named("7", state))),
               tffi_named("param_groups", groups)));
    FAILS(TFFI_ERROR_TYPE, "'param_groups'", "optim::load_state_dict", second, w);
    FAILS(TFFI_ERROR_VALUE, "not the state of Adam", "optim::load_state_dict",
          CALL("optim::adam", LIST(w)), saved);
    FAILS(TFFI_ERROR_VALUE, "has 1 parameters", "optim::load_state_dict",
          CALL("optim::sgd", LIST(w, other)), saved);
    FAILS(TFFI_ERROR_VALUE, "'momentum_buffer' has shape [2], but parameter 0 has shape [3]",
          "optim::load_state_dict", CALL("optim::sgd", LIST(other)), saved);
    CALL("optim::step", second);
    ASSERT_ELEMENTS(w, -0.6, 1.8); /* 1 - 0.1 * (g + 1.5 g + 1.5 g) */
}

Test(optim, clipping_scales_or_clamps_the_gradients) {
    tffi_value a = with_gradient(FLOATS(0), FLOATS(-3)), b = with_gradient(DOUBLES(0), DOUBLES(4));
    tffi_value all = LIST(a, b, FLOATS(1));
    ASSERT_ELEMENTS(CALL("optim::clip_grad_norm_", all, tffi_float(2.5)), 5);
    CALL("optim::clip_grad_value_", all, tffi_float(1.75));
    ASSERT_ELEMENTS(CALL("autograd::get_grad", a), -1.5);
    ASSERT_ELEMENTS(CALL("autograd::get_grad", b), 1.75);
    ASSERT_ELEMENTS(CALL("optim::clip_grad_norm_", FLOATS(1), tffi_float(1)), 0);
    FAILS(TFFI_ERROR_VALUE, "max_norm", "optim::clip_grad_norm_", all, tffi_float(-1));
    FAILS(TFFI_ERROR_RUNTIME, "not finite", "optim::clip_grad_norm_",
          with_gradient(a, FLOATS(INFINITY)), tffi_float(1), ON("error_if_nonfinite"));
}
