/* Finding, loading and refusing plugins, and the ops that they define. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

#define FOLDER BUILD_FOLDER "/tests/plugins"

SUITE(plugins);

static void load(const char *name) {
    tffi_value result;
    worked(tffi_plugin_load(cx, name, &result), &result);
}

static void refused(const char *name, const char *mention) {
    tffi_value result;
    failed(tffi_plugin_load(cx, name, &result), &result, TFFI_ERROR_PLUGIN, mention);
}

static tffi_value leaf(tffi_value tensor) { return CALL("requires_grad_", tensor); }

static tffi_value gradient(tffi_value output, tffi_value input) {
    return CALL("autograd::grad", LIST(CALL("sum", output)), LIST(input),
                tffi_named("create_graph", tffi_bool(1)))
        .items[0];
}

Test(plugins, an_op_resolves_introspects_and_fails_like_any_other) {
    load(FOLDER "/softplus.so");
    load(FOLDER "/../plugins/softplus.so");
    cr_assert_eq(call("torchffi::plugins", NULL, 0).count, 1);

    tffi_value x = DOUBLES(0, 1, 1000);
    ASSERT_ELEMENTS(CALL("example::softplus", x), log(2), log1p(exp(1)), 1000);
    ASSERT_ELEMENTS(CALL("example::softplus", x, tffi_named("beta", tffi_int(2))), log(2) / 2,
                    log1p(exp(2)) / 2, 1000);
    FAILS(TFFI_ERROR_VALUE, "beta must be positive", "example::softplus", x, tffi_int(0));
    FAILS(TFFI_ERROR_TYPE, "beta", "example::softplus", x, tffi_string("two"));

    tffi_value overloads = CALL("torchffi::describe", tffi_string("example::softplus"));
    cr_assert_eq(overloads.count, 1);
    cr_assert_str_eq(field(overloads.items[0], "path").text, "c");
    cr_assert(strstr(field(overloads.items[0], "doc").text, "smooth relu"));
}

Test(plugins, a_formula_gives_first_and_second_derivatives) {
    load(FOLDER "/softplus.so");
    tffi_value x = leaf(DOUBLES(0, log(3)));
    tffi_value first = gradient(CALL("example::softplus", x), x);
    ASSERT_ELEMENTS(first, 0.5, 0.75);
    ASSERT_ELEMENTS(gradient(first, x), 0.25, 0.1875);

    tffi_value input = CALL("clone", x), output = CALL("example::softplus", input);
    CALL("zero_", input);
    FAILS(TFFI_ERROR_RUNTIME, "modified by an inplace", "autograd::backward", CALL("sum", output));

    tffi_context_set(cx, TFFI_GRAD, 0);
    cr_assert_not(describe(CALL("example::softplus", x)).requires_grad);
}

Test(plugins, a_formula_takes_lists_and_saved_results) {
    load(FOLDER "/features.so");
    tffi_value a = leaf(DOUBLES(0, 1)), b = leaf(DOUBLES(0, 1));
    tffi_value both = CALL("features::exp_sum", tffi_float(3), LIST(a, DOUBLES(0, 0), b));
    ASSERT_ELEMENTS(gradient(both.items[0], b), 3, 3 * exp(2));
    ASSERT_ELEMENTS(gradient(CALL("add", both.items[0], both.items[1]), a), 6, 3 * exp(2) + 3);
    FAILS(TFFI_ERROR_TYPE, "formula of features::misshapen", "autograd::backward",
          CALL("sum", CALL("features::misshapen", a)));
}

Test(plugins, without_a_formula_backward_follows_the_kernel_or_names_the_op) {
    load(FOLDER "/features.so");
    tffi_value x = leaf(FLOATS(1, 5, 2));
    tffi_value largest = CALL("features::largest", x, tffi_named("dim", tffi_int(0)));
    ASSERT_ELEMENTS(gradient(tffi_named(NULL, field(largest, "value")), x), 0, 1, 0);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "features::opaque has no backward formula",
          "autograd::backward", CALL("sum", CALL("add", CALL("features::opaque", x), x)));
}

Test(plugins, roles_shift_what_a_kernel_takes_and_gives) {
    load(FOLDER "/features.so");
    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    tffi_value largest = CALL("features::largest", FLOATS(1, 5, 2), tffi_named("dim", tffi_int(1)));
    ASSERT_ELEMENTS(field(largest, "index"), 2);
}

Test(plugins, an_op_with_no_roles_is_refused_under_base_1_where_it_may_hold_an_index) {
    load(FOLDER "/features.so");
    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "argument 'dim'", "features::amax", FLOATS(1), tffi_int(1));
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "argument 'self'", "features::opaque", LONGS(1));
    ASSERT_ELEMENTS(CALL("features::opaque", FLOATS(1)), 1);
}

Test(plugins, a_write_to_raw_memory_outdates_what_a_graph_saved) {
    load(FOLDER "/features.so");
    tffi_value factor = FLOATS(2, 3), loss = CALL("sum", CALL("mul", leaf(FLOATS(1, 1)), factor));
    ASSERT_ELEMENTS(CALL("features::square_", factor), 4, 9);
    FAILS(TFFI_ERROR_RUNTIME, "modified by an inplace", "autograd::backward", loss);
}

Test(plugins, backward_refuses_a_result_that_was_computed_in_part_on_raw_memory) {
    load(FOLDER "/features.so");
    static const char *const ops[] = {"features::square_", "features::square",
                                      "features::add_own_square"};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        tffi_value result = CALL(ops[i], CALL("clone", leaf(FLOATS(2, 3))));
        FAILS(TFFI_ERROR_NOT_IMPLEMENTED, ops[i], "autograd::backward", CALL("sum", result));
    }
    tffi_value parameter = leaf(FLOATS(2, 3));
    CALL("features::square_", parameter);
    ASSERT_ELEMENTS(gradient(CALL("mul", parameter, parameter), parameter), 8, 18);
}

Test(plugins, a_kernel_of_ops_keeps_its_gradient_though_it_describes_or_writes) {
    load(FOLDER "/features.so");
    tffi_value x = leaf(FLOATS(0, 2));
    ASSERT_ELEMENTS(gradient(CALL("features::exp_over_count", x), x), 0.5, exp(1) / 2);
    ASSERT_ELEMENTS(gradient(CALL("features::exp_", CALL("clone", x)), x), 1, exp(2));
}

Test(plugins, results_must_fit_the_schema) {
    load(FOLDER "/features.so");
    FAILS(TFFI_ERROR_PLUGIN, "returned int, where its schema has Tensor", "features::as_tensor",
          tffi_int(1));
    FAILS(TFFI_ERROR_PLUGIN, "returned None", "features::as_tensor", tffi_none());
    FAILS(TFFI_ERROR_PLUGIN, "list of 2 results", "features::as_pair", tffi_int(1));
    FAILS(TFFI_ERROR_PLUGIN, "has int[]", "features::as_pair",
          LIST(tffi_float(1), LIST(tffi_float(1))));
    tffi_value first = CALL("features::as_pair", LIST(tffi_int(2), LIST(tffi_int(1)))).items[0];
    cr_assert(first.kind == TFFI_FLOAT && first.real == 2);
}

Test(plugins, an_op_may_use_the_runtimes_own_types_but_not_define_more_ops) {
    load(FOLDER "/features.so");
    cr_assert_eq(CALL("features::byte_count", tffi_span(TFFI_BYTES, "a\0b", 3)).integer, 3);
    call_fails(TFFI_ERROR_USAGE, "only a plugin's `start`", "features::define_late", NULL, 0);
}

Test(plugins, a_name_is_never_looked_up_in_the_current_folder) {
    cr_assert_eq(chdir(FOLDER), 0);
    setenv("TORCHFFI_PLUGIN_PATH", ":.::../plugins:", 1);
    refused("softplus", "no plugin is named 'softplus'");
    refused("softplus.so", "put a slash in it");
    setenv("TORCHFFI_PLUGIN_PATH", "/absent:" FOLDER, 1);
    load("softplus");
    ASSERT_ELEMENTS(CALL("example::softplus", FLOATS(0)), log(2));
}

Test(plugins, a_bad_library_is_refused_with_its_cause) {
    static const char *const causes[][2] = {
        {FOLDER "/absent.so", "absent.so: No such file"},
        {FOLDER, "isn't a regular file"},
        {SOURCE_FOLDER "/LICENSE", "invalid ELF header"},
        {FOLDER "/no_entry.so", "no tffi_plugin_entry"},
        {FOLDER "/newer_abi.so", "needs a newer torchffi, with ABI version 2"},
        {FOLDER "/longer_table.so", "needs a newer torchffi"},
        {FOLDER "/missing_symbol.so", "undefined symbol: defined_nowhere"},
        {FOLDER "/aborting.so", "would end the process: Aborted"},
        {FOLDER "/exiting.so", "would end the process: it calls exit"},
    };
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        refused(causes[i][0], causes[i][1]);
    tffi_value result;
    failed(tffi_plugin_load(cx, NULL, &result), &result, TFFI_ERROR_USAGE, "name");
    FAILS(TFFI_ERROR_VALUE, "NUL", "torchffi::load_plugin", tffi_span(TFFI_STRING, "mpi\0x", 5));
    cr_assert_eq(call("torchffi::plugins", NULL, 0).count, 0);
    ASSERT_ELEMENTS(CALL("neg", FLOATS(1)), -1);
}

Test(plugins, a_failed_start_registers_nothing_and_can_be_tried_again) {
    static const char *const causes[][2] = {
        {"start", "faulty.so: the licence server is on holiday"},
        {"twice", "faulty::seven is defined twice"},
        {"taken", "aten::relu is defined twice"},
        {"schema", "faulty::broken(Tensor"},
        {"kernel", "has no kernel"},
        {"absent", "can't extend faulty::absent"},
        {"check", "does its own checks"},
        {"cycle", "loads itself"},
    };
    setenv("TORCHFFI_PLUGIN_PATH", FOLDER, 1);
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        setenv("FAULT", causes[i][0], 1);
        refused("faulty", causes[i][1]);
        call_fails(TFFI_ERROR_UNKNOWN_OP, "faulty::seven", "faulty::seven", NULL, 0);
    }
    unsetenv("FAULT");
    load("faulty");
    cr_assert_eq(call("faulty::seven", NULL, 0).integer, 7);
}

/* Half of the threads load, and all call ops until the plugin's op appears with its formula. */
static void *call_until_loaded(void *loads) {
    tffi_context *own = tffi_context_new();
    tffi_value x, y, ignored;
    int32_t status = TFFI_ERROR_UNKNOWN_OP;
    tffi_scope_open(own);
    tffi_call_op(own, "zeros", TFFI_ITEMS(tffi_int(1), tffi_named("requires_grad", tffi_bool(1))),
                 &x);
    if (loads && tffi_plugin_load(own, FOLDER "/softplus.so", &ignored) != TFFI_OK)
        abort();
    while (status == TFFI_ERROR_UNKNOWN_OP) {
        tffi_call_op(own, "neg", &x, 1, &ignored);
        status = tffi_call_op(own, "example::softplus", &x, 1, &y);
        if (status)
            tffi_release(&y);
    }
    status = status ? status : tffi_call_op(own, "autograd::backward", &y, 1, &ignored);
    tffi_context_free(own);
    return (void *)(intptr_t)status;
}

Test(plugins, loading_is_safe_while_other_threads_call_ops) {
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_until_loaded, i < 4 ? NULL : threads),
                     0);
    for (int i = 0; i < 8; i++) {
        void *status;
        pthread_join(threads[i], &status);
        cr_assert_eq((intptr_t)status, TFFI_OK);
    }
    cr_assert_eq(call("torchffi::plugins", NULL, 0).count, 1);
}

Test(plugins, torchvision_runs_with_no_python) {
    tffi_value result;
    int32_t status = tffi_plugin_load(cx, "torchvision", &result);
    if (status && strstr(result.text, "torchvision is not installed")) {
        tffi_release(&result);
        cr_skip_test("this libtorch has no torchvision beside it");
    }
    worked(status, &result);
    tffi_value boxes =
        CALL("view", FLOATS(0, 0, 2, 2, 0, 0, 2, 2.1, 5, 5, 6, 6), tffi_int(3), tffi_int(4));
    ASSERT_ELEMENTS(CALL("torchvision::nms", boxes, FLOATS(0.1, 0.9, 0.5), tffi_float(0.5)), 1, 2);

    /* One sample, in the middle of four pixels. */
    tffi_value x =
        leaf(CALL("view", FLOATS(1, 2, 3, 4), tffi_int(1), tffi_int(1), tffi_int(2), tffi_int(2)));
    tffi_value one = tffi_int(1), box = CALL("unsqueeze", FLOATS(0, 0, 0, 1, 1), tffi_int(0));
    tffi_value y = CALL("torchvision::roi_align", x, box, one, one, one, one, tffi_bool(0));
    ASSERT_ELEMENTS(y, 2.5);
    ASSERT_ELEMENTS(gradient(y, x), 0.25, 0.25, 0.25, 0.25);
    FAILS(TFFI_ERROR_INDEX, "batch index", "torchvision::roi_align", x, CALL("add", box, one), one,
          one, one, one, tffi_bool(0));

    tffi_value image = CALL("to", CALL("select", CALL("detach", x), tffi_int(0), tffi_int(0)),
                            tffi_dtype(TFFI_UINT8));
    tffi_value file = CALL("image::encode_png", image, tffi_int(6));
    ASSERT_ELEMENTS(CALL("image::decode_image", file, tffi_string("gray")), 1, 2, 3, 4);
}

Test(plugins, a_check_on_an_aten_op_is_not_skipped_by_a_short_cut) {
    tffi_value x = FLOATS(1, 2);
    ASSERT_ELEMENTS(CALL("mul", x, tffi_int(13)), 13, 26);
    load(FOLDER "/features.so");
    ASSERT_ELEMENTS(CALL("mul", x, tffi_int(3)), 3, 6);
    FAILS(TFFI_ERROR_VALUE, "unlucky", "fmod", x, tffi_int(13));
    FAILS(TFFI_ERROR_VALUE, "unlucky", "fmod", leaf(FLOATS(1)), tffi_int(13));
    FAILS(TFFI_ERROR_VALUE, "unlucky", "mul", x, tffi_int(13));
}
