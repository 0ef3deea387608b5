/* The parameter store through the C ABI. tests/runtime/test_params.py tries it on PyTorch's files.
 */
#include <stdio.h>

#include "support.h"

SUITE(params);

#define ON(name) tffi_named(name, tffi_bool(1))
#define GET(store, name, size, ...)                                                                \
    CALL("params::get", store, tffi_string(name), LIST(tffi_int(size)), __VA_ARGS__)
#define GET_FAILS(status, mention, store, name, size, ...)                                         \
    FAILS(status, mention, "params::get", store, tffi_string(name), LIST(tffi_int(size)),          \
          __VA_ARGS__)
#define PLAIN tffi_named("optional", tffi_bool(0))

static tffi_value child(tffi_value store, const char *name) {
    return CALL("params::child", store, tffi_string(name));
}

static void assert_paths(tffi_value list, const char *first, int64_t count) {
    cr_assert_eq(list.count, count);
    cr_assert_str_eq(list.items[0].text, first);
}

Test(params, an_entry_is_a_cast_copy_that_outlives_its_scope) {
    tffi_value source = FLOATS(1, 2);
    tffi_value weights =
        LIST(tffi_named("mlp.in_proj.weight", source), tffi_named("steps", LONGS(7)),
             tffi_named("mean", FLOATS(3)), tffi_named("kept", FLOATS(4)));
    tffi_value store =
        CALL("params::store", weights, tffi_named("dtype", tffi_dtype(TFFI_FLOAT64)));
    tffi_scope_open(cx);
    tffi_context_set(cx, TFFI_INFERENCE, 1);
    CALL("mul_", GET(child(child(store, "mlp"), "in_proj"), "weight", 2, PLAIN), tffi_int(10));
    tffi_context_set(cx, TFFI_INFERENCE, 0);
    tffi_scope_close(cx, NULL);

    tffi_value weight = GET(store, "mlp.in_proj.weight", 2, PLAIN);
    ASSERT_ELEMENTS(weight, 10, 20);
    ASSERT_ELEMENTS(source, 1, 2);
    cr_assert(describe(weight).dtype == TFFI_FLOAT64 && describe(weight).requires_grad);
    cr_assert_not(CALL("is_inference", weight).integer);
    cr_assert_eq(describe(GET(store, "steps", 1, PLAIN)).dtype, TFFI_INT64);
    tffi_value mean =
        GET(store, "mean", 1, ON("buffer"), tffi_named("dtype", tffi_dtype(TFFI_FLOAT32)));
    cr_assert_eq(describe(mean).dtype, TFFI_FLOAT32);
    GET(store, "kept", 1, ON("frozen"));
    cr_assert_eq(CALL("params::trainable", store).count, 1);
    CALL("params::freeze", store, tffi_bool(0));
    cr_assert_eq(CALL("params::trainable", store).count, 2);
    cr_assert_eq(CALL("params::state_dict", store).count, 2 * 4);
    cr_assert_str_eq(CALL("params::state_dict", child(store, "mlp")).items[0].text,
                     "in_proj.weight");

    tffi_value meta = CALL("params::store", weights, tffi_named("device", tffi_string("meta")));
    cr_assert_null(describe(GET(meta, "mean", 1, PLAIN)).data);
}

Test(params, faults_are_reported_by_full_path) {
    tffi_value store = CALL("params::store", LIST(tffi_named("net.fc.weight", FLOATS(1, 2)),
                                                  tffi_named("net.fc2.weight", FLOATS(1))));
    tffi_value layer = child(store, "net.fc");
    GET_FAILS(TFFI_ERROR_VALUE, "'net.fc.bias' is missing", layer, "bias", 2, PLAIN);
    GET_FAILS(TFFI_ERROR_VALUE, "a loader has 'net.fc.weight'", store, "fc.weight", 2, PLAIN);
    GET_FAILS(TFFI_ERROR_VALUE, "'net.fc.weight' has shape [2], but the module asks for [3]", layer,
              "weight", 3, PLAIN);
    GET(layer, "weight", 2, PLAIN);
    GET_FAILS(TFFI_ERROR_VALUE, "asks for [3]", layer, "weight", 3, PLAIN);
    cr_assert_eq(GET(layer, "bias", 2, ON("optional")).kind, TFFI_NONE);
    GET_FAILS(TFFI_ERROR_VALUE, "'net.fc.bias' is missing", layer, "bias", 2, PLAIN);

    cr_assert_eq(field(CALL("params::report", layer), "unused").count, 0);
    FAILS(TFFI_ERROR_VALUE, "1 of the keys: 'net.fc2.weight'", "params::finish", store);
    FAILS(TFFI_ERROR_VALUE, "not its child", "params::finish", layer);
    CALL("params::finish", store, tffi_bool(0));
    assert_paths(field(CALL("params::report", store), "unused"), "net.fc2.weight", 1);
    assert_paths(field(CALL("params::report", store), "absent"), "net.fc.bias", 1);
    GET_FAILS(TFFI_ERROR_VALUE, "the store is finished", store, "net.fc2.weight", 1, PLAIN);
    ASSERT_ELEMENTS(GET(layer, "weight", 2, PLAIN), 1, 2);
}

static int32_t load_by_length(tffi_context *own, void *data, const tffi_value *args, int64_t count,
                              tffi_value *result) {
    (void)data, (void)count;
    if (args[0].count > 3)
        return TFFI_OK;
    return tffi_call_op(own, "full", TFFI_ITEMS(args[1], tffi_float((double)args[0].count)),
                        result);
}

Test(params, loaders_chain_rename_and_skip) {
    tffi_value function,
        weights = LIST(tffi_named("old.a", FLOATS(1)), tffi_named("older", FLOATS(2)),
                       tffi_named("fc.weight", FLOATS(3)));
    function = worked(tffi_function_new(cx, load_by_length, NULL, NULL, &function), &function);
    tffi_value body = CALL("params::loader", weights, tffi_named("prefix", tffi_string("body")),
                           tffi_named("rename", LIST(tffi_named("old", tffi_string("new")))),
                           tffi_named("skip", LIST(tffi_string("fc.*"))));
    tffi_value extra = CALL("params::loader", function, tffi_named("prefix", tffi_string("extra")));
    tffi_value store =
        CALL("params::store", LIST(body, extra, CALL("params::fresh", tffi_string("head"))));
    ASSERT_ELEMENTS(GET(store, "body.new.a", 1, PLAIN), 1);
    ASSERT_ELEMENTS(GET(store, "body.older", 1, PLAIN), 2);
    ASSERT_ELEMENTS(GET(store, "extra.abc", 2, PLAIN), 3, 3);
    ASSERT_ELEMENTS(GET(store, "head.bias", 1, tffi_named("init", tffi_float(0.5))), 0.5);
    GET_FAILS(TFFI_ERROR_VALUE, "missing", store, "body.fc.weight", 1, PLAIN);
    GET_FAILS(TFFI_ERROR_VALUE, "missing", store, "extra.long", 1, PLAIN);
    GET_FAILS(TFFI_ERROR_VALUE, "missing", store, "header.bias", 1, PLAIN);
    assert_paths(field(CALL("params::report", store), "initialized"), "head.bias", 1);
    CALL("params::finish", store);

    FAILS(TFFI_ERROR_VALUE, "two keys of the source are named 'older'", "params::loader", weights,
          tffi_named("rename", LIST(tffi_named("old.a", tffi_string("older")))));
    FAILS(TFFI_ERROR_VALUE, "need a file or dict", "params::loader", function,
          tffi_named("skip", LIST(tffi_string("*"))));
}

Test(params, tied_entries_are_one_tensor) {
    tffi_value store =
        CALL("params::store", LIST(tffi_named("a", FLOATS(1)), tffi_named("b", FLOATS(2))));
    FAILS(TFFI_ERROR_VALUE, "no entry yet", "params::tie", store, tffi_string("c"),
          tffi_string("a"));
    tffi_value a = GET(store, "a", 1, PLAIN), head = child(store, "head");
    FAILS(TFFI_ERROR_VALUE, "other values", "params::tie", store, tffi_string("b"),
          tffi_string("a"));
    for (int repeat = 0; repeat < 2; repeat++)
        cr_assert_eq(describe(CALL("params::tie", head, tffi_string("c"), tffi_string("a"))).data,
                     describe(a).data);
    cr_assert_eq(CALL("params::trainable", store).count, 1);
    cr_assert_eq(CALL("params::trainable", head).count, 1);
    GET(store, "b", 1, PLAIN);
    FAILS(TFFI_ERROR_VALUE, "another entry", "params::tie", store, tffi_string("b"),
          tffi_string("a"));
}

Test(params, bad_requests_are_refused) {
    tffi_value store = CALL("params::store", tffi_none());
    GET_FAILS(TFFI_ERROR_VALUE, "'glorot' is none of", store, "w", 1,
              tffi_named("init", tffi_string("glorot")));
    GET_FAILS(TFFI_ERROR_VALUE, "two dimensions", store, "w", 1,
              tffi_named("init", tffi_string("xavier_normal")));
    GET_FAILS(TFFI_ERROR_TYPE, "init must be", store, "w", 1, tffi_named("init", FLOATS(1)));
    GET_FAILS(TFFI_ERROR_VALUE, "can't be empty", store, "", 1, PLAIN);
    GET_FAILS(TFFI_ERROR_RUNTIME, "negative", store, "w", -1, PLAIN);
    FAILS(TFFI_ERROR_VALUE, "NUL", "params::child", store, tffi_span(TFFI_STRING, "a\0b", 3));
    FAILS(TFFI_ERROR_TYPE, "source must be", "params::store", tffi_int(3));
    FAILS(TFFI_ERROR_VALUE, "floating", "params::store",
          tffi_named("dtype", tffi_dtype(TFFI_INT64)));
    FAILS(TFFI_ERROR_TYPE, "rename must be", "params::loader", FLOATS(1),
          tffi_named("rename", LIST(tffi_int(1))));
    FAILS(TFFI_ERROR_TYPE, "a saver must be", "params::save", store, tffi_int(3));
    cr_assert_eq(CALL("params::state_dict", store).count, 0);
}

static void ask_for_many(tffi_value store, int count) {
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "layers.%d.bias", i);
        GET(store, name, 1, tffi_named("init", tffi_int(i)));
    }
}

Test(params, ten_thousand_entries_load_and_train) {
    enum { COUNT = 10000 };
    tffi_value first = CALL("params::store", tffi_none());
    ask_for_many(first, COUNT);
    tffi_value second = CALL("params::store", CALL("params::state_dict", first));
    ask_for_many(second, COUNT);
    CALL("params::finish", second);
    tffi_value all = CALL("params::trainable", second);
    CALL("backward", CALL("sum", CALL("cat", all)));
    CALL("optim::step", CALL("optim::sgd", second, tffi_float(1)));
    cr_assert(CALL("equal", CALL("cat", all), CALL("arange", tffi_float(-1), tffi_float(COUNT - 1)))
                  .integer);
}
