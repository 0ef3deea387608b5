/* Calls under index base 1. Expected values are PyTorch's, moved by one. */
#include "support.h"

static void start_one_based(void) {
    support_start();
    cr_assert_eq(tffi_context_set(cx, TFFI_INDEX_BASE, 1), TFFI_OK);
}

TestSuite(index_base, .init = start_one_based, .fini = support_finish, .timeout = 300);

#define I tffi_int
#define KEYWORD tffi_named
#define INTS(...) vector_of(TFFI_INT32, NUMBERS(__VA_ARGS__))
#define BYTES(...) vector_of(TFFI_UINT8, NUMBERS(__VA_ARGS__))

static tffi_value matrix(void) { return CALL("view", FLOATS(1, 5, 3, 7, 2, 4), I(2), I(3)); }

static void set_roles(const char *name, const char *line) {
    CALL("torchffi::set_roles", tffi_string(name), tffi_string(line));
}

static const char *roles_of(const char *name) {
    return field(CALL("torchffi::roles", tffi_string(name)).items[0], "roles").text;
}

Test(index_base, dimensions_shift_but_negatives_defaults_and_counts_do_not) {
    tffi_value a = matrix(), dims[] = {I(2), I(1)};
    ASSERT_ELEMENTS(CALL("sum", a, I(1)), 8, 7, 7);
    ASSERT_ELEMENTS(CALL("sum", a, I(-1)), 9, 13);
    ASSERT_ELEMENTS(CALL("permute", a, tffi_list(dims, 2)), 1, 7, 5, 2, 3, 4);
    cr_assert_eq(dims[0].integer, 2, "the caller's list was changed");
    ASSERT_ELEMENTS(CALL("rot90", a), 3, 4, 5, 2, 1, 7);
    ASSERT_ELEMENTS(CALL("diagonal", a, I(1)), 5, 4);
    ASSERT_ELEMENTS(CALL("tile", FLOATS(1, 2), LIST(I(2))), 1, 2, 1, 2);
    cr_assert_eq(CALL("size", a, I(2)).integer, 3);
    cr_assert_eq(describe(CALL("unsqueeze_", a, I(3))).shape[2], 1);
}

Test(index_base, a_zero_is_an_error_that_names_the_argument) {
    tffi_value a = matrix(), row = FLOATS(3, 4);
    FAILS(TFFI_ERROR_INDEX, "'dim' holds 0", "sum", a, I(0));
    FAILS(TFFI_ERROR_INDEX, "'dims' holds 0", "permute", a, I(1), I(0));
    FAILS(TFFI_ERROR_INDEX, "'start' holds 0", "slice", a, I(1), I(0));
    FAILS(TFFI_ERROR_INDEX, "'index' holds 0", "index_select", row, I(1), LONGS(1, 0));
    FAILS(TFFI_ERROR_INDEX, "'index' holds 0", "index_select", row, I(1), INTS(0));
    FAILS(TFFI_ERROR_INDEX, "'index' holds 0", "take", row, CALL("_neg_view", LONGS(-1, 0)));
    FAILS(TFFI_ERROR_INDEX, "count from 0, not from 1", "sum", a, I(3));
}

Test(index_base, index_tensors_shift_whatever_their_dtype_and_strides) {
    tffi_value row = FLOATS(3, 4, 2, 1), index = LONGS(4, 9, 1, 9);
    ASSERT_ELEMENTS(CALL("index_select", row, I(1), INTS(1, 4)), 3, 1);
    ASSERT_ELEMENTS(CALL("take", row, CALL("slice", index, KEYWORD("step", I(2)))), 1, 3);
    ASSERT_ELEMENTS(index, 4, 9, 1, 9);
    ASSERT_ELEMENTS(CALL("take", row, CALL("_neg_view", LONGS(-2, 1))), 4, 1);
    ASSERT_ELEMENTS(CALL("index", matrix(), LIST(tffi_none(), LONGS(-1, 1))), 3, 1, 4, 7);
    ASSERT_ELEMENTS(CALL("index", row, LIST(BYTES(0, 1, 0, 1))), 4, 1);
    ASSERT_ELEMENTS(CALL("index", row, LIST(CALL("gt", row, I(2)))), 3, 4);
    ASSERT_ELEMENTS(CALL("narrow.Tensor", row, I(1), CALL("squeeze", LONGS(2)), I(2)), 4, 2);
    ASSERT_ELEMENTS(CALL("tensor_split", row, LONGS(2)).items[1], 4, 2, 1);
    ASSERT_ELEMENTS(CALL("tensor_split", row, CALL("squeeze", LONGS(2))).items[1], 2, 1);

    tffi_value meta = KEYWORD("device", tffi_string("meta"));
    tffi_value order = CALL("argsort", CALL("empty", LIST(I(3)), meta));
    cr_assert_eq(describe(CALL("gather", order, I(1), order)).shape[0], 3);
}

Test(index_base, slices_include_their_end) {
    tffi_value row = FLOATS(3, 4, 2, 1);
    ASSERT_ELEMENTS(CALL("slice", row, I(1), I(2), I(3)), 4, 2);
    ASSERT_ELEMENTS(CALL("slice", row, I(1), I(-3), I(-1)), 4, 2);
    cr_assert_eq(describe(CALL("slice", row, I(1), I(1), I(0))).element_count, 0);
}

Test(index_base, labels_and_ids_shift_but_probabilities_do_not) {
    tffi_value scores = matrix(), none = KEYWORD("reduction", tffi_string("none"));
    ASSERT_ELEMENTS(CALL("nll_loss", scores, BYTES(2, 1), none), -5, -7);
    ASSERT_ELEMENTS(CALL("nll_loss", scores, LONGS(2, 1), none, KEYWORD("ignore_index", I(1))), -5,
                    0);
    tffi_value even = CALL("zeros", I(1), I(2)), certain = CALL("view", FLOATS(0, 1), I(1), I(2));
    ASSERT_ELEMENTS(CALL("cross_entropy_loss", even, certain), 0.693147);
    ASSERT_ELEMENTS(CALL("embedding", scores, INTS(2)), 7, 2, 4);
    ASSERT_ELEMENTS(CALL("one_hot", LONGS(1, 3)), 1, 0, 0, 0, 0, 1);
    ASSERT_ELEMENTS(CALL("bincount", LONGS(1, 3, 3)), 1, 0, 2);

    tffi_value bags = CALL("embedding_bag", scores, LONGS(2, 1, 2), LONGS(1, 2));
    ASSERT_ELEMENTS(bags.items[0], 7, 2, 4, 8, 7, 7);
}

Test(index_base, results_shift_in_outs_too) {
    tffi_value row = FLOATS(3, 0, 2), values = FLOATS(0, 0), indices = LONGS(0, 0);
    tffi_value best =
        CALL("max", matrix(), I(2), KEYWORD("max", values), KEYWORD("max_values", indices));
    cr_assert_eq(best.items[1].handle, indices.handle);
    ASSERT_ELEMENTS(values, 5, 7);
    ASSERT_ELEMENTS(indices, 2, 1);
    ASSERT_ELEMENTS(CALL("max", LONGS(3, 8)), 8);
    ASSERT_ELEMENTS(CALL("nonzero", CALL("gt", matrix(), I(4))), 1, 2, 2, 1);
    ASSERT_ELEMENTS(CALL("where", row).items[0], 1, 3);
    ASSERT_ELEMENTS(CALL("nonzero_static", row, KEYWORD("size", I(3))), 1, 3, -1);
    ASSERT_ELEMENTS(CALL("multinomial", FLOATS(0, 1, 0), I(1)), 2);
    ASSERT_ELEMENTS(CALL("arange", I(2)), 0, 1);
    ASSERT_ELEMENTS(CALL("linalg_lu_factor", CALL("eye", I(2))).items[1], 1, 2);

    tffi_value narrow = KEYWORD("out_int32", tffi_bool(1));
    tffi_value place = CALL("searchsorted", FLOATS(1, 3), FLOATS(0, 2, 4), narrow);
    cr_assert_eq(describe(place).dtype, TFFI_INT32);
    ASSERT_ELEMENTS(place, 1, 2, 3);

    tffi_value bytes = KEYWORD("dtype", tffi_dtype(TFFI_UINT8));
    ASSERT_ELEMENTS(CALL("aminmax", CALL("randperm", I(255), bytes)).items[1], 255);
    FAILS(TFFI_ERROR_VALUE, "don't fit in uint8", "randperm", I(256), bytes);
}

Test(index_base, indices_that_autograd_saves_are_not_shifted_under_it) {
    tffi_value x = CALL("requires_grad_", FLOATS(1, 9, 3)), best = CALL("max", x, I(1));
    ASSERT_ELEMENTS(best.items[1], 2);
    cr_assert_str_eq(best.items[1].name, "indices");
    ASSERT_ELEMENTS(CALL("autograd::grad", LIST(best.items[0]), LIST(x)).items[0], 0, 1, 0);
}

Test(index_base, a_sparse_tensor_keeps_its_own_indices) {
    tffi_value where = CALL("view", LONGS(1, 3), I(1), I(2));
    tffi_value sparse = CALL("coalesce", CALL("sparse_coo_tensor", where, FLOATS(5, 6)));
    ASSERT_ELEMENTS(CALL("indices", sparse), 1, 3);
    ASSERT_ELEMENTS(CALL("to_dense", sparse), 5, 0, 6);
}

Test(index_base, private_ops_are_refused_only_if_they_hold_an_index) {
    tffi_value row = LONGS(1, 2);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "base 0", "_softmax", FLOATS(1), I(1), tffi_bool(0));
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "base 0", "_unique", row);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "base 0", "select_backward", row, LIST(I(2)), I(1), I(1));
    ASSERT_ELEMENTS(CALL("_foreach_add", LIST(row), I(1)).items[0], 2, 3);
    ASSERT_ELEMENTS(CALL("_unsafe_view", row, LIST(I(2), I(1))), 1, 2);
}

/* The table knows only ATen, so libtorch's `quantized::` ops stand in for an extension's. */
Test(index_base, an_unknown_op_is_refused_when_it_meets_an_integer) {
    tffi_value type = tffi_string("quint8"), row = FLOATS(1, 2);
    tffi_value q = CALL("quantize_per_tensor", row, tffi_float(1), I(0), type);
    const char *cat = "quantized::cat.default";
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "argument 'dim'", cat, LIST(q), I(1), tffi_none(),
          tffi_none());
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "argument 'qx'", "quantized::relu6", LONGS(1));
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "its result", "quantized::embedding_bag_byte_prepack",
          matrix());
    ASSERT_ELEMENTS(CALL("dequantize", CALL("quantized::relu6", q)), 1, 2);

    set_roles(cat, "dim=dim");
    cr_assert_str_eq(roles_of(cat), "dim=dim");
    tffi_value twice = CALL(cat, LIST(q, q), I(1), tffi_none(), tffi_none());
    ASSERT_ELEMENTS(CALL("dequantize", twice), 1, 2, 1, 2);
}

Test(index_base, only_the_batch_column_of_boxes_shifts) {
    set_roles("alias_copy", "self=boxes");
    tffi_value boxes = CALL("view", FLOATS(1, 0, 0, 4, 4, 3, 1, 1, 2, 2), I(2), I(5));
    ASSERT_ELEMENTS(CALL("alias_copy", boxes), 0, 0, 0, 4, 4, 2, 1, 1, 2, 2);
    tffi_value by_columns = CALL("t", CALL("contiguous", CALL("t", CALL("double", boxes))));
    ASSERT_ELEMENTS(CALL("alias_copy", by_columns), 0, 0, 0, 4, 4, 2, 1, 1, 2, 2);
    ASSERT_ELEMENTS(boxes, 1, 0, 0, 4, 4, 3, 1, 1, 2, 2);
    FAILS(TFFI_ERROR_INDEX, "holds 0", "alias_copy", CALL("zeros", I(1), I(5)));
    FAILS(TFFI_ERROR_VALUE, "whole numbers", "alias_copy", CALL("add", boxes, tffi_float(0.5)));
}

Test(index_base, a_wrong_line_of_roles_is_explained_and_changes_nothing) {
    static const char *const lines[][2] = {
        {"axis=dim", "\"axis=dim\" names no parameter"},
        {"dim=axis", "\"dim=axis\" has no known role"},
        {"dim=", "has no known role"},
        {"-> plain index index", "has no result"},
        {"-> boxes", "parameters only"},
        {"-> a=index", "one result"},
        {"max_values=index", "writes to"},
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        FAILS(TFFI_ERROR_VALUE, lines[i][1], "torchffi::set_roles", tffi_string("max.dim_max"),
              tffi_string(lines[i][0]));
    cr_assert_str_eq(roles_of("max.dim_max"), "dim=dim -> plain index");
}

Test(index_base, help_shows_defaults_as_the_caller_would_spell_them) {
    static const char *const shown[][2] = {
        {"flatten.using_ints", "int start_dim=1, int end_dim=-1)"},
        {"rot90.default", "int k=1, int[] dims=[1,2])"},
        {"diagonal.default", "int offset=0, int dim1=1, int dim2=2)"},
    };
    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    for (size_t i = 0; i < sizeof shown / sizeof *shown; i++) {
        tffi_value help = CALL("torchffi::describe", tffi_string(shown[i][0])).items[0];
        cr_expect(strstr(field(help, "schema").text, shown[i][1]), "%s",
                  field(help, "schema").text);
    }
    tffi_value help = CALL("torchffi::describe", tffi_string("cosine_similarity")).items[0];
    cr_assert_eq(field(field(help, "parameters").items[2], "default").integer, 2);
    FAILS(TFFI_ERROR_TYPE, "int dim=2", "cosine_similarity", FLOATS(1));
    tffi_context_set(cx, TFFI_INDEX_BASE, 0);
    FAILS(TFFI_ERROR_TYPE, "int dim=1", "cosine_similarity", FLOATS(1));
}
