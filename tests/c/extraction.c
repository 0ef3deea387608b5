/* Reading and reshaping in the order of R's and Julia's arrays. */
#include "support.h"

SUITE(extraction);

/* The rows 1 2 3 and 4 5 6. */
static tffi_value matrix(void) {
    return CALL("view", FLOATS(1, 2, 3, 4, 5, 6), tffi_int(2), tffi_int(3));
}

#define SLICE(start, stop)                                                                         \
    tffi_span(TFFI_SLICE, TFFI_ITEMS(tffi_int(start), tffi_int(stop), tffi_none()))

static void assert_subscripts_cross(tffi_value self) {
    ASSERT_ELEMENTS(CALL("torchffi::extract", self, LIST(LONGS(1, 0), LONGS(2, 2, 0))), 6, 6, 4, 3,
                    3, 1);
    ASSERT_ELEMENTS(CALL("torchffi::extract", self, LIST(tffi_none(), SLICE(1, 3))), 2, 3, 5, 6);
    tffi_value row = CALL("torchffi::extract", self, LIST(tffi_int(1), LONGS(2, 0)));
    cr_assert_eq(describe(row).rank, 1);
    ASSERT_ELEMENTS(row, 6, 4);
    tffi_value one = CALL("torchffi::extract", self, LIST(CALL("squeeze", LONGS(1)), tffi_int(1)));
    cr_assert_eq(describe(one).rank, 0);
    ASSERT_ELEMENTS(one, 5);
    ASSERT_ELEMENTS(CALL("torchffi::extract.linear", self, LONGS(1, 2)), 4, 2);
    FAILS(TFFI_ERROR_INDEX, "out of bounds", "torchffi::extract", self,
          LIST(tffi_int(2), tffi_none()));
}

Test(extraction, each_dimension_has_its_own_positions) { assert_subscripts_cross(matrix()); }

Test(extraction, so_it_does_in_a_sparse_tensor) {
    assert_subscripts_cross(CALL("to_sparse", matrix()));
    assert_subscripts_cross(CALL("to_sparse_csr", matrix()));
}

Test(extraction, a_selection_is_a_copy_even_of_neighbours) {
    tffi_value self = matrix();
    CALL("zero_", CALL("torchffi::extract", self, LIST(tffi_int(0), SLICE(0, 2))));
    CALL("zero_", CALL("torchffi::extract", self, LIST(tffi_none(), tffi_none())));
    ASSERT_ELEMENTS(self, 1, 2, 3, 4, 5, 6);
}

Test(extraction, masks_and_reshapes_run_down_the_columns) {
    ASSERT_ELEMENTS(CALL("torchffi::extract", matrix(), CALL("gt", matrix(), tffi_int(1))), 4, 2, 5,
                    3, 6);
    ASSERT_ELEMENTS(
        CALL("torchffi::reshape_column_major", matrix(), LIST(tffi_int(3), tffi_int(-1))), 1, 5, 4,
        3, 2, 6);
    ASSERT_ELEMENTS(CALL("torchffi::reverse_dims", CALL("unsqueeze", matrix(), tffi_int(1))), 1, 4,
                    2, 5, 3, 6);
}

Test(extraction, subscripts_that_mean_something_else_are_refused) {
    FAILS(TFFI_ERROR_INDEX, "1 subscripts for a tensor of 2", "torchffi::extract", matrix(),
          LIST(tffi_int(0)));
    FAILS(TFFI_ERROR_TYPE, "int64 tensor", "torchffi::extract", matrix(),
          LIST(tffi_none(), FLOATS(1)));
    FAILS(TFFI_ERROR_INDEX, "mask has shape [3]", "torchffi::extract", matrix(),
          CALL("gt", FLOATS(1, 2, 3), tffi_int(1)));
}

Test(extraction, one_call_can_have_a_base_of_its_own) {
    const tffi_op *op = NULL;
    tffi_value result;
    cr_assert_eq(tffi_op_find("torchffi::extract", &op, &result), TFFI_OK);
    const tffi_value args[] = {matrix(), LIST(tffi_int(1), LONGS(3, 1))};
    ASSERT_ELEMENTS(worked(tffi_op_call_in_base(cx, 1, op, args, 2, &result), &result), 3, 1);
    cr_assert_eq(tffi_context_get(cx, TFFI_INDEX_BASE), 0);
    failed(tffi_op_call_in_base(cx, 2, op, args, 2, &result), &result, TFFI_ERROR_USAGE, "0 or 1");
}
