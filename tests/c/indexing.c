/* torchffi::index, index_put_ and assign_. tests/runtime checks them at large. */
#include "support.h"

SUITE(indexing);

#define SLICE(...) tffi_span(TFFI_SLICE, TFFI_ITEMS(__VA_ARGS__))
#define ALL SLICE(tffi_none(), tffi_none(), tffi_none())
#define ELLIPSIS tffi_tagged(TFFI_ELLIPSIS, 0)
#define AT(tensor, ...) CALL("torchffi::index", tensor, LIST(__VA_ARGS__))
#define PUT(tensor, value, ...) CALL("torchffi::index_put_", tensor, LIST(__VA_ARGS__), value)
#define REFUSED(status, mention, tensor, ...)                                                      \
    FAILS(status, mention, "torchffi::index", tensor, LIST(__VA_ARGS__))

static tffi_value two_by_three(void) {
    return CALL("view", FLOATS(0, 1, 2, 3, 4, 5), tffi_int(2), tffi_int(3));
}

Test(indexing, each_kind_of_item_selects_as_in_pytorch) {
    tffi_value a = two_by_three();
    ASSERT_ELEMENTS(AT(a, tffi_int(-1)), 3, 4, 5);
    ASSERT_ELEMENTS(AT(a, ALL, SLICE(tffi_none(), tffi_int(9), tffi_int(2))), 0, 2, 3, 5);
    ASSERT_ELEMENTS(AT(a, ELLIPSIS, tffi_int(1)), 1, 4);
    ASSERT_ELEMENTS(AT(a, CALL("gt", a, tffi_int(3))), 4, 5);
    ASSERT_ELEMENTS(AT(a, LONGS(1, 0), LIST(tffi_int(0), tffi_int(2))), 3, 2);
    ASSERT_ELEMENTS(AT(a, ALL, LIST(tffi_bool(1), tffi_bool(0), tffi_bool(1))), 0, 2, 3, 5);
    cr_assert_eq(describe(AT(a, ALL, tffi_none())).shape[1], 1);
    cr_assert_eq(describe(AT(a, tffi_bool(0))).shape[0], 0);
    cr_assert_eq(describe(AT(a, ELLIPSIS)).data, describe(a).data);
}

Test(indexing, assignment_writes_in_place_and_returns_its_argument) {
    tffi_value a = two_by_three(), same = PUT(a, tffi_int(9), tffi_int(0), tffi_int(0));
    cr_assert(same.handle == a.handle && same.flags & TFFI_BORROWED);
    PUT(a, LIST(tffi_int(7), tffi_float(8.5)), ALL, tffi_int(1));
    PUT(a, tffi_float(-1), CALL("eq", a, tffi_int(5)));
    PUT(a, CALL("view", FLOATS(6), tffi_int(1), tffi_int(1)), tffi_int(1), LONGS(0));
    ASSERT_ELEMENTS(a, 9, 7, 2, 6, 8.5, -1);
}

Test(indexing, assignment_to_a_sparse_tensor_is_refused) {
    FAILS(TFFI_ERROR_TYPE, "sparse", "torchffi::index_put_", CALL("to_sparse", two_by_three()),
          LIST(tffi_int(0), tffi_int(1)), tffi_int(9));
}

Test(indexing, a_bad_item_is_an_error_that_names_it) {
    tffi_value a = two_by_three();
    REFUSED(TFFI_ERROR_INDEX, "dimension 1 with size 3", a, tffi_int(0), tffi_int(3));
    REFUSED(TFFI_ERROR_INDEX, "out of bounds", a, tffi_int(INT64_MIN));
    REFUSED(TFFI_ERROR_INDEX, "too many indices", a, ALL, ALL, ALL);
    REFUSED(TFFI_ERROR_INDEX, "valid indices", a, tffi_float(1));
    REFUSED(TFFI_ERROR_INDEX, "indices", a, LIST(tffi_float(0.5)));
    REFUSED(TFFI_ERROR_VALUE, "step", a, SLICE(tffi_none(), tffi_none(), tffi_int(-1)));
    REFUSED(TFFI_ERROR_TYPE, "slice", a, SLICE(tffi_float(0), tffi_none(), tffi_none()));
    REFUSED(TFFI_ERROR_STALE_HANDLE, "stale", a, tffi_tagged(TFFI_TENSOR, 12345));
    FAILS(TFFI_ERROR_TYPE, "numbers", "torchffi::index_put_", a, LIST(ALL), tffi_string("1"));
}

#define ASSIGN(...) CALL("torchffi::assign_", __VA_ARGS__)
#define NOT_ASSIGNED(status, mention, ...) FAILS(status, mention, "torchffi::assign_", __VA_ARGS__)

Test(indexing, positions_count_from_the_index_base) {
    tffi_value a = two_by_three(), seven = FLOATS(7), rows = LIST(LONGS(2), LONGS(1, -1));
    tffi_value first = LONGS(1);
    tffi_context_set(cx, TFFI_INDEX_BASE, 1);
    ASSIGN(a, rows, seven);
    ASSIGN(a, first, seven);
    ASSERT_ELEMENTS(a, 7, 1, 2, 7, 4, 7);
}

Test(indexing, positions_on_the_cpu_serve_another_device) {
    tffi_value meta = tffi_string("meta"), a = CALL("to", two_by_three(), meta);
    tffi_value values = CALL("to", FLOATS(7, 8), meta);
    cr_assert_eq(ASSIGN(a, LIST(tffi_none(), LONGS(1, 0)), values).handle, a.handle);
    cr_assert_eq(ASSIGN(a, LONGS(1, 0), values).handle, a.handle);
}

Test(indexing, bad_positions_are_refused_before_any_write) {
    tffi_value a = two_by_three(), nine = FLOATS(9), none = tffi_none();
    NOT_ASSIGNED(TFFI_ERROR_INDEX, "out of bounds for size 3", a, LIST(none, LONGS(0, 3)), nine);
    NOT_ASSIGNED(TFFI_ERROR_INDEX, "out of bounds for size 6", a, LONGS(0, -7), nine);
    NOT_ASSIGNED(TFFI_ERROR_INDEX, "for 2 dimensions", a, LIST(LONGS(0)), nine);
    NOT_ASSIGNED(TFFI_ERROR_TYPE, "int64", a, FLOATS(0), nine);
    NOT_ASSIGNED(TFFI_ERROR_RUNTIME, "size", a, LIST(none, LONGS(0, 0)), FLOATS(1, 2, 3));
    ASSERT_ELEMENTS(a, 0, 1, 2, 3, 4, 5);
}
