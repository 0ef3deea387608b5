/* Calls: names, overloads, the kinds of argument and result, and errors. */
#include <malloc.h>
#include <math.h>

#include "support.h"

SUITE(calls);

static tffi_value square(void) {
    return CALL("view", FLOATS(1, 2, 3, 4), tffi_int(2), tffi_int(2));
}

static void on_both_paths(void (*check)(void)) {
    for (int boxed = 0; boxed <= 1; boxed++) {
        cr_assert_eq(tffi_context_set(cx, TFFI_BOXED, boxed), TFFI_OK);
        check();
    }
}

Test(calls, every_schema_agrees_with_the_dispatcher_and_nearly_all_use_libffi) {
    tffi_value problems = call("torchffi::check_schemas", NULL, 0);
    for (int64_t i = 0; i < problems.count; i++)
        cr_expect_fail("%s", problems.items[i].text);
    tffi_value ops = CALL("torchffi::ops", tffi_string("aten::*"));
    int64_t typed = 0,
            callable = field(call("torchffi::build_info", NULL, 0), "declared_ops").integer;
    for (int64_t i = 0; i < ops.count; i++) {
        typed += strcmp(field(ops.items[i], "path").text, "libffi") == 0;
        callable -= strcmp(field(ops.items[i], "path").text, "unsupported") == 0;
    }
    cr_assert_gt(callable, 2800);
    cr_assert_geq(100 * typed, 98 * callable, "%d of %d", (int)typed, (int)callable);
}

Test(calls, an_op_has_several_names_and_can_be_kept) {
    tffi_value a = FLOATS(1, 2), result;
    ASSERT_ELEMENTS(CALL("aten::sum", a), 3);
    ASSERT_ELEMENTS(CALL("sum.default", a), 3);
    FAILS(TFFI_ERROR_TYPE, "positional", "sum.default", a, tffi_int(0));
    const tffi_op *add;
    worked(tffi_op_find("add", &add, &result), &result);
    ASSERT_ELEMENTS(worked(tffi_op_call(cx, add, TFFI_ITEMS(a, a), &result), &result), 2, 4);
    ASSERT_ELEMENTS(worked(tffi_op_call(cx, add, TFFI_ITEMS(a, tffi_int(5)), &result), &result), 6,
                    7);
}

Test(calls, arguments_bind_by_position_keyword_and_receiver) {
    tffi_value a = FLOATS(1, 2), b = FLOATS(10, 20), receiver = a;
    receiver.flags = TFFI_RECEIVER;
    tffi_value mask = CALL("gt", a, tffi_int(1));
    ASSERT_ELEMENTS(CALL("where", receiver, mask, b), 10, 2);
    ASSERT_ELEMENTS(CALL("sub", tffi_named("alpha", tffi_int(2)), b, a), 8, 16);
    ASSERT_ELEMENTS(CALL("narrow", b, tffi_int(0), CALL("argmax", a), tffi_int(1)), 20);
    FAILS(TFFI_ERROR_TYPE, "must be int", "transpose", square(), tffi_bool(0), tffi_int(1));
    FAILS(TFFI_ERROR_TYPE, "must be bool", "argmax", a, tffi_int(0), tffi_int(1));
    FAILS(TFFI_ERROR_TYPE, "ScalarType", "sum", a, tffi_named("dtype", tffi_int(TFFI_FLOAT64)));
    FAILS(TFFI_ERROR_TYPE, "must be Tensor", "mm", square(), tffi_int(2));
    tffi_value learnt = CALL("requires_grad_", CALL("sum", a));
    FAILS(TFFI_ERROR_TYPE, "requires a gradient", "leaky_relu", a, learnt);
}

Test(calls, whole_floats_serve_as_ints_only_where_the_context_asks) {
    tffi_value ids = LONGS(1, 2);
    FAILS(TFFI_ERROR_TYPE, "float 0", "unsqueeze", ids, tffi_float(0));
    cr_assert_eq(describe(CALL("add", ids, tffi_float(1))).dtype, TFFI_FLOAT32);
    tffi_context_set(cx, TFFI_WHOLE_FLOATS, 1);
    cr_assert_eq(describe(CALL("unsqueeze", ids, tffi_float(0))).rank, 2);
    cr_assert_eq(describe(CALL("add", ids, tffi_float(1))).dtype, TFFI_INT64);
    cr_assert_eq(describe(CALL("sub", tffi_float(1), ids)).dtype, TFFI_INT64);
    cr_assert_eq(describe(CALL("add", ids, tffi_float(1.5))).dtype, TFFI_FLOAT32);
    FAILS(TFFI_ERROR_TYPE, "float 0.5", "unsqueeze", ids, tffi_float(0.5));
    FAILS(TFFI_ERROR_TYPE, "float 3.0000000000000004", "zeros", tffi_float((0.1 + 0.2) * 10));
}

static void check_rare_kinds(void) {
    tffi_value a = FLOATS(1, 2, 3, 4),
               four = LIST(tffi_int(1), tffi_int(2), tffi_int(2), tffi_int(2));
    tffi_value shared = CALL("set_", CALL("empty", tffi_int(0)), CALL("torchffi::storage", a));
    cr_assert_eq(describe(shared).data, describe(a).data);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "record_stream", "record_stream", a,
          call("torchffi::default_stream", NULL, 0));
    cr_assert_eq(describe(CALL("ones", four, tffi_named("device", tffi_string("meta")))).data,
                 NULL);
    cr_assert_eq(
        describe(CALL("zeros", four, tffi_named("layout", tffi_string("sparse_coo")))).layout, 1);
    tffi_value last = tffi_named("memory_format", tffi_string("channels_last"));
    cr_assert_eq(describe(CALL("empty", four, last)).strides[1], 1);
    cr_assert_str_eq(CALL("promote_types", tffi_string("half"), tffi_dtype(TFFI_BFLOAT16)).label,
                     "float32");
    ASSERT_ELEMENTS(CALL("slice", a, tffi_int(0), tffi_int(INT64_MIN), tffi_int(2)), 1, 2);
    cr_assert(describe(CALL("zeros", tffi_int(2), tffi_named("requires_grad", tffi_bool(1))))
                  .requires_grad);
}

Test(calls, rare_kinds_of_argument_and_result_pass) { on_both_paths(check_rare_kinds); }

Test(calls, numbers_above_int64_stay_exact) {
    tffi_value largest = CALL("full", LIST(tffi_int(1)), tffi_tagged(TFFI_UINT, -1),
                              tffi_named("dtype", tffi_string("uint64")));
    cr_assert_eq(CALL("item", largest).kind, TFFI_UINT);
    cr_assert_eq(CALL("item", largest).a, UINT64_MAX);
}

static void check_results(void) {
    tffi_value a = square(), values = FLOATS(0, 0), indices = LONGS(0, 0);
    tffi_value same = CALL("mul_", a, tffi_int(2));
    cr_assert(same.handle == a.handle && same.flags & TFFI_BORROWED);
    tffi_release(&same);
    tffi_value both =
        CALL("max", a, tffi_int(1), tffi_named("max", values), tffi_named("max_values", indices));
    cr_assert(both.flags & TFFI_TUPLE && field(both, "indices").flags & TFFI_BORROWED);
    cr_assert_eq(field(both, "values").handle, values.handle);
    ASSERT_ELEMENTS(values, 4, 8);
    cr_assert_eq(CALL("_foreach_zero_", LIST(a)).kind, TFFI_NONE);
    tffi_value x = CALL("ones", tffi_int(2), tffi_int(2)),
               row = CALL("ones", tffi_int(2), tffi_int(1));
    tffi_value gradients =
        CALL("native_layer_norm_backward", x, x, tffi_int(2), row, row, tffi_none(), tffi_none(),
             LIST(tffi_bool(1), tffi_bool(0), tffi_bool(0)));
    cr_assert(gradients.items[0].kind == TFFI_TENSOR && gradients.items[1].kind == TFFI_NONE);
}

Test(calls, mutated_arguments_come_back_borrowed_and_undefined_tensors_as_none) {
    on_both_paths(check_results);
}

/* The boxed path takes none of the short cuts. */
Test(calls, arithmetic_with_a_number_gives_libtorchs_bits) {
    const char *ops[] = {"add", "sub", "rsub", "mul", "div", "eq", "lt", "ge", "remainder", "fmod"};
    const char *types[] = {"float32", "float64", "int64", "bfloat16", "int32"};
    const tffi_value numbers[] = {tffi_float(0.1), tffi_float(1e300), tffi_int(16777217),
                                  tffi_int((INT64_C(1) << 53) + (1 << 29) + 1)};
    tffi_value source = DOUBLES(0.1, 3, 16777216, -7.25);
    for (int i = 0; i < 10 * 5 * 4; i++) {
        tffi_value operand = CALL("to", source, tffi_string(types[i / 10 % 5])), results[2];
        int32_t statuses[2];
        for (int boxed = 0; boxed <= 1; boxed++) {
            tffi_context_set(cx, TFFI_BOXED, boxed);
            statuses[boxed] = tffi_call_op(cx, ops[i % 10], TFFI_ITEMS(operand, numbers[i / 50]),
                                           &results[boxed]);
        }
        cr_assert_eq(statuses[0], statuses[1]);
        if (statuses[0] == TFFI_OK) {
            tffi_array typed = describe(results[0]), boxed = describe(results[1]);
            cr_assert_eq(typed.dtype, boxed.dtype);
            cr_assert_arr_eq(typed.data, boxed.data, 4 * (size_t)typed.element_size, "case %d", i);
        }
        tffi_release(&results[0]);
        tffi_release(&results[1]);
    }
}

Test(calls, gradients_through_a_number_have_libtorchs_bits) {
    const char *ops[] = {"add", "rsub", "mul", "div", "remainder", "mul_", "div_"};
    tffi_value x = CALL("requires_grad_", FLOATS(0.1, 3, -7.25)), gradients[2];
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        for (int boxed = 0; boxed <= 1; boxed++) {
            tffi_context_set(cx, TFFI_BOXED, boxed);
            tffi_value y = CALL("sin", CALL(ops[i], CALL("clone", x), tffi_float(0.3)));
            gradients[boxed] = CALL("autograd::grad", LIST(CALL("sum", y)), LIST(x)).items[0];
        }
        cr_assert_arr_eq(describe(gradients[0]).data, describe(gradients[1]).data,
                         3 * sizeof(float), "%s", ops[i]);
    }
}

Test(calls, a_number_that_autograd_saves_is_not_overwritten_by_the_next) {
    tffi_value x = CALL("requires_grad_", FLOATS(1, 2)), row = CALL("view", x, tffi_int(-1));
    tffi_value sum = CALL("add", CALL("mul", x, tffi_int(3)), CALL("mul", row, tffi_int(5)));
    ASSERT_ELEMENTS(CALL("mul", CALL("view", FLOATS(1, 2), tffi_int(-1)), tffi_int(7)), 7, 14);
    tffi_context_set(cx, TFFI_GRAD, 0);
    ASSERT_ELEMENTS(CALL("mul", x, tffi_int(11)), 11, 22);
    tffi_context_set(cx, TFFI_GRAD, 1);
    ASSERT_ELEMENTS(CALL("autograd::grad", LIST(CALL("sum", sum)), LIST(x)).items[0], 8, 8);
}

Test(calls, version_counters_and_views_survive_skipping_autograd) {
    tffi_value a = square();
    int64_t before = CALL("_version", a).integer;
    CALL("add_", a, a);
    CALL("zero_", CALL("select", a, tffi_int(0), tffi_int(0)));
    CALL("dropout_", CALL("flatten", a), tffi_float(1), tffi_bool(1)); /* both are composite */
    cr_assert_eq(CALL("_version", a).integer, before + 3);
    tffi_value base = FLOATS(1, 2), row = CALL("reshape", base, tffi_int(1), tffi_int(2));
    CALL("mul_", row, CALL("requires_grad_", FLOATS(3, 4)));
    cr_assert(describe(base).requires_grad);
    /* Inside this composite op, a copy writes to the result, and that is no new version of it. */
    cr_assert_eq(CALL("_version", CALL("to", FLOATS(1), tffi_dtype(TFFI_INT64))).integer, 0);
    FAILS(TFFI_ERROR_RUNTIME, "forward AD level", "_make_dual", a, square(), tffi_int(0));
}

Test(calls, ops_that_only_the_dispatcher_has_are_found_there) {
    tffi_value q = CALL("quantize_per_tensor", FLOATS(1, 2), tffi_float(0.5), tffi_int(0),
                        tffi_string("quint8"));
    ASSERT_ELEMENTS(CALL("quantized::add", q, q, tffi_float(0.5), tffi_int(0)), 2, 4);
}

static size_t heap_after_unknown_names(int count) {
    while (count-- > 0)
        call_fails(TFFI_ERROR_UNKNOWN_OP, "no op named", "absent", NULL, 0);
    return mallinfo2().uordblks;
}

Test(calls, an_unknown_name_takes_no_lasting_memory) {
    size_t settled = heap_after_unknown_names(5);
    cr_assert_lt(heap_after_unknown_names(100), settled + 32768);
}

Test(calls, each_failure_names_its_cause_and_leaves_the_next_call_working) {
    tffi_value a = square(), result, stale = FLOATS(1), copy = stale;
    tffi_release(&copy);
    FAILS(TFFI_ERROR_UNKNOWN_OP, "Did you mean 'matmul'", "matmull", a, a);
    FAILS(TFFI_ERROR_UNKNOWN_OP, "add.Scalar", "add.Tenser", a, a);
    FAILS(TFFI_ERROR_UNKNOWN_OP, "'absent::': first load the plugin", "absent::op", a);
    FAILS(TFFI_ERROR_TYPE, "'mat2' must be Tensor, but got str \"b\"", "mm", a, tffi_string("b"));
    FAILS(TFFI_ERROR_TYPE, "aten::mm(Tensor self, Tensor mat2)", "mm", a, a, a, a);
    FAILS(TFFI_ERROR_TYPE, "whose item 5 is None", "cat", LIST(a, a, a, a, a, tffi_none()));
    FAILS(TFFI_ERROR_TYPE, "too large for int64", "eye", tffi_tagged(TFFI_UINT, -1));
    FAILS(TFFI_ERROR_TYPE, "'alpha' must be given by keyword", "add", a, a, tffi_int(2));
    FAILS(TFFI_ERROR_RUNTIME, "2x2 and 1x1", "mm", a, CALL("eye", tffi_int(1)));
    FAILS(TFFI_ERROR_INDEX, "out of range", "sum", a, tffi_int(5));
    FAILS(TFFI_ERROR_LINALG, "singular", "linalg_inv", CALL("zeros_like", a));
    FAILS(TFFI_ERROR_VALUE, "\"sum\" (2)", "mse_loss", a, a, tffi_int(3));
    tffi_value ids = CALL("long", CALL("zeros_like", a));
    FAILS(TFFI_ERROR_VALUE, "offsets must have 1 dimension", "embedding_bag", a, ids, ids);
    FAILS(TFFI_ERROR_STALE_HANDLE, "released", "neg", stale);
    FAILS(TFFI_ERROR_STALE_HANDLE, "never existed", "cat",
          LIST(a, tffi_tagged(TFFI_TENSOR, -12345)));
    FAILS(TFFI_ERROR_USAGE, "null pointer", "cat", tffi_list(NULL, 2));
    FAILS(TFFI_ERROR_USAGE, "99 is not a kind", "neg", tffi_tagged(99, 0));
    FAILS(TFFI_ERROR_VALUE, "code of a dtype", "to", a, tffi_dtype(999));
    call_fails(TFFI_ERROR_USAGE, "`name`", NULL, &a, 1);
    call_fails(TFFI_ERROR_USAGE, "`args`", "neg", NULL, 1);
    call_fails(TFFI_ERROR_USAGE, "-1", "neg", &a, -1);
    failed(tffi_op_call(cx, NULL, &a, 1, &result), &result, TFFI_ERROR_USAGE, "`op`");
    cr_assert_eq(tffi_call_op(cx, "neg", &a, 1, NULL), TFFI_ERROR_USAGE);
    ASSERT_ELEMENTS(CALL("mm", a, a), 7, 10, 15, 22);
}

Test(calls, running_out_of_memory_says_whether_a_retry_is_safe) {
    tffi_value huge = tffi_int(INT64_C(1) << 50), result;
    int32_t status = tffi_call_op(cx, "empty", &huge, 1, &result);
    cr_assert(result.flags & TFFI_RETRY);
    failed(status, &result, TFFI_ERROR_MEMORY, "memory");
    status = tffi_call_op(cx, "resize_", TFFI_ITEMS(FLOATS(1), huge), &result);
    cr_assert_not(result.flags & TFFI_RETRY);
    failed(status, &result, TFFI_ERROR_MEMORY, "memory");
}

Test(calls, a_refused_resize_of_an_inference_tensor_leaves_its_shape) {
    tffi_context_set(cx, TFFI_INFERENCE, 1);
    tffi_value made = CALL("ones", tffi_int(3), tffi_int(4));
    tffi_context_set(cx, TFFI_INFERENCE, 0);
    FAILS(TFFI_ERROR_RUNTIME, "inference", "resize_", made, tffi_int(2));
    FAILS(TFFI_ERROR_RUNTIME, "inference", "neg", FLOATS(1, 2), tffi_named("out", made));
    cr_assert(describe(made).rank == 2 && describe(made).element_count == 12);
}

Test(calls, eigenvalues_of_a_matrix_with_a_nan_are_refused) {
    FAILS(TFFI_ERROR_LINALG, "holds a NaN", "linalg_eigvals",
          CALL("full", LIST(tffi_int(3), tffi_int(3)), tffi_float(NAN)));
}

Test(calls, warnings_wait_on_their_context) {
    tffi_context *other = tffi_context_new();
    tffi_value a = FLOATS(1, 2), result;
    tffi_value resized = CALL("add", a, a, tffi_named("out", FLOATS(0, 0, 0)));
    cr_assert(resized.flags & TFFI_WARNED);
    cr_assert_eq(worked(tffi_call_op(other, "torchffi::warnings", NULL, 0, &result), &result).count,
                 0);
    tffi_value warnings = call("torchffi::warnings", NULL, 0);
    cr_assert(warnings.count == 1 && strstr(warnings.items[0].text, "resized"));
    cr_assert_not(CALL("neg", a).flags & TFFI_WARNED);
    tffi_context_free(other);
}

Test(calls, modes_belong_to_the_context_and_not_the_thread) {
    tffi_value w = CALL("requires_grad_", square()), result;
    tffi_context_set(cx, TFFI_GRAD, 0);
    cr_assert_not(describe(CALL("mm", w, w)).requires_grad);
    cr_assert(describe(worked(tffi_call_op(NULL, "mm", TFFI_ITEMS(w, w), &result), &result))
                  .requires_grad);
    tffi_release(&result);
    tffi_context_set(cx, TFFI_GRAD, 1);
    tffi_context_set(cx, TFFI_INFERENCE, 1);
    cr_assert(CALL("is_inference", CALL("mm", w, w)).integer);
    tffi_context_set(cx, TFFI_INFERENCE, 0);
    tffi_context_set(cx, TFFI_AUTOCAST_CPU, TFFI_BFLOAT16);
    cr_assert_eq(describe(CALL("mm", w, w)).dtype, TFFI_BFLOAT16);
    tffi_context_set(cx, TFFI_AUTOCAST_CPU, -1);
    tffi_array plain = describe(CALL("mm", w, w));
    cr_assert(plain.dtype == TFFI_FLOAT32 && plain.requires_grad);
    cr_assert_eq(tffi_context_set(cx, TFFI_AUTOCAST_CPU, TFFI_INT64), TFFI_ERROR_USAGE);
    cr_assert_eq(tffi_context_set(cx, 99, 0), TFFI_ERROR_USAGE);
    cr_assert_eq(tffi_context_get(NULL, TFFI_GRAD), 1);
}

static int lock_depth, lock_leaves;

static void *leave(void) {
    lock_leaves++;
    lock_depth--;
    return &lock_depth;
}

static void resume(void *depth) { ++*(int *)depth; }

Test(calls, a_hosts_lock_is_left_only_for_long_work) {
    tffi_context_set_lock(cx, leave, resume);
    tffi_value small = square();
    CALL("mm", small, small);
    cr_assert_eq(lock_leaves, 0);
    tffi_value large = CALL("zeros", tffi_int(100), tffi_int(100));
    FAILS(TFFI_ERROR_RUNTIME, "shapes", "mm", large, small);
    CALL("t", large);
    cr_assert(lock_leaves == 2 && lock_depth == 0);
}

Test(calls, introspection_gives_what_help_and_completion_need) {
    tffi_value add = CALL("torchffi::describe", tffi_string("add_.Tensor")).items[0];
    tffi_value parameters = field(add, "parameters"), alpha = parameters.items[2];
    cr_assert(field(add, "method").integer && field(parameters.items[0], "mutated").integer);
    cr_assert(field(alpha, "keyword_only").integer && field(alpha, "default").integer == 1);
    cr_assert_str_eq(field(alpha, "type").text, "Scalar");
    tffi_value max = CALL("torchffi::describe", tffi_string("max.dim")).items[0];
    cr_assert_str_eq(field(field(max, "results").items[1], "name").text, "indices");
    cr_assert_eq(CALL("torchffi::ops", tffi_string("linalg_lsts?")).count, 2);
    tffi_value names = CALL("torchffi::names", tffi_string("quantized"));
    cr_assert(names.count > 50 && !strchr(field(names.items[0], "name").text, ':'));
}
