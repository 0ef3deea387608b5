/* torchffi::tensor and the everyday spellings. tests/runtime compares them with PyTorch's. */
#include "support.h"

SUITE(spellings);

Test(spellings, nested_lists_keep_integers_exact_and_refuse_what_does_not_fit) {
    tffi_value uint64 = tffi_named("dtype", tffi_dtype(TFFI_UINT64));
    tffi_value largest = tffi_tagged(TFFI_UINT, -1);
    cr_assert_eq(CALL("item", CALL("torchffi::tensor", LIST(tffi_int(INT64_MAX)))).a, INT64_MAX);
    cr_assert_eq(CALL("item", CALL("torchffi::tensor", largest, uint64)).a, UINT64_MAX);
    FAILS(TFFI_ERROR_VALUE, "int64", "torchffi::tensor", largest);
    FAILS(TFFI_ERROR_VALUE, "uint64", "torchffi::tensor", tffi_int(-1), uint64);
    FAILS(TFFI_ERROR_VALUE, "length 1 at dim 1", "torchffi::tensor",
          LIST(LIST(tffi_int(1)), LIST(tffi_int(1), tffi_int(2))));
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "dtype", "torchffi::tensor", tffi_int(1),
          tffi_named("dtype", tffi_string("qint8")));

    tffi_value leaf =
        CALL("torchffi::tensor", tffi_float(1), tffi_named("device", tffi_string("meta")),
             tffi_named("requires_grad", tffi_bool(1)));
    cr_assert(describe(leaf).requires_grad && !describe(leaf).data);
    cr_assert(CALL("is_leaf", leaf).integer);
}

Test(spellings, a_move_or_cast_copies_only_when_it_must) {
    tffi_value a = FLOATS(1.5, 2);
    cr_assert_eq(describe(CALL("cpu", a)).data, describe(a).data);
    cr_assert_eq(describe(CALL("float", a)).data, describe(a).data);
    cr_assert_neq(CALL("float", a).handle, a.handle);
    tffi_value copy = tffi_named("copy", tffi_bool(1)),
               image = CALL("ones", tffi_int(1), tffi_int(2), tffi_int(3), tffi_int(4));
    cr_assert_neq(describe(CALL("to", a, tffi_string("cpu"), copy)).data, describe(a).data);
    tffi_value last = tffi_named("memory_format", tffi_string("channels_last"));
    cr_assert_eq(describe(CALL("float", image, last)).strides[1], 1);
    tffi_value ragged = CALL("_nested_tensor_from_tensor_list", LIST(a, FLOATS(3)));
    ASSERT_ELEMENTS(CALL("unbind", CALL("long", ragged)).items[0], 1, 2);
    cr_assert_null(describe(CALL("to", a, tffi_string("meta"))).data);
    ASSERT_ELEMENTS(CALL("long", a), 1, 2);
    FAILS(TFFI_ERROR_VALUE, "CUDA", "cuda", a, tffi_string("cpu"));
    FAILS(TFFI_ERROR_VALUE, "strided", "stride", CALL("to_sparse", a));
}

Test(spellings, dropout_trains_by_default_and_works_in_place_when_asked) {
    tffi_value ones = CALL("ones", tffi_int(1000));
    ASSERT_ELEMENTS(CALL("unique", CALL("dropout", ones)), 0, 2);
    ASSERT_ELEMENTS(CALL("unique", ones), 1);
    CALL("dropout", ones, tffi_float(0.75), tffi_named("inplace", tffi_bool(1)));
    ASSERT_ELEMENTS(CALL("unique", ones), 0, 4);
}

Test(spellings, a_row_reorders_arguments_and_fills_in_defaults) {
    tffi_value table = CALL("eye", tffi_int(2)), id = CALL("long", FLOATS(1));
    ASSERT_ELEMENTS(CALL("functional::embedding", id, table), 0, 1);
    tffi_value image = CALL("view", FLOATS(1, 4, 3, 2), tffi_int(1), tffi_int(4));
    ASSERT_ELEMENTS(CALL("functional::max_pool1d", image, tffi_int(2)), 4, 3);
    tffi_value both = CALL("functional::max_pool1d", image, tffi_int(2),
                           tffi_named("return_indices", tffi_bool(1)));
    cr_assert_str_eq(both.items[1].name, "indices");
    ASSERT_ELEMENTS(tffi_named(NULL, both.items[1]), 1, 2);
}

Test(spellings, a_row_works_in_place_and_reduces_as_asked) {
    tffi_value a = FLOATS(-1, 2);
    CALL("functional::relu", a, tffi_bool(1));
    ASSERT_ELEMENTS(a, 0, 2);
    tffi_value signs = FLOATS(1, 1), sum = tffi_named("reduction", tffi_string("sum"));
    ASSERT_ELEMENTS(CALL("functional::hinge_embedding_loss", a, signs), 1);
    ASSERT_ELEMENTS(CALL("functional::hinge_embedding_loss", a, signs, sum), 2);
    FAILS(TFFI_ERROR_VALUE, "\"sum\"", "functional::hinge_embedding_loss", a, signs,
          tffi_named("reduction", tffi_string("total")));
}
