/* The call path: names, paths, results and errors. */
#include "support.h"

SUITE(calls);

Test(calls, every_declared_schema_agrees_with_the_dispatcher) {
    tffi_value problems = call("torchffi::check_schemas", NULL, 0);
    for (int64_t i = 0; i < problems.count; i++)
        cr_expect_fail("%s", problems.items[i].text);
    tffi_value ops = call("torchffi::ops", NULL, 0);
    int64_t typed = 0;
    for (int64_t i = 0; i < ops.count; i++)
        typed += strcmp(field(ops.items[i], "path").text, "libffi") == 0;
    cr_log_warn("%d of %d", (int)typed, (int)ops.count);
    tffi_value a = FLOATS(1, 2, 3, 4);
    for (int boxed = 0; boxed < 2; boxed++) {
        tffi_context_set(cx, TFFI_BOXED, boxed);
        ASSERT_ELEMENTS(CALL("add", a, a, tffi_named("alpha", tffi_int(2))), 3, 6, 9, 12);
        tffi_value m = CALL("view", a, tffi_int(2), tffi_int(2));
        ASSERT_ELEMENTS(CALL("mm", m, m), 7, 10, 15, 22);
        ASSERT_ELEMENTS(CALL("linalg_inv", m), -2, 1, 1.5, -0.5);
        ASSERT_ELEMENTS(field(CALL("max", m, tffi_int(1)), "values"), 2, 4);
        ASSERT_ELEMENTS(CALL("cat", CALL("split", a, tffi_int(1))), 1, 2, 3, 4);
        ASSERT_ELEMENTS(CALL("index", m, LIST(tffi_none(), LONGS(1))), 2, 4);
        ASSERT_ELEMENTS(CALL("sub", tffi_int(1), a), 0, -1, -2, -3);
        cr_assert(describe(CALL("zeros", tffi_int(2), tffi_named("requires_grad", tffi_bool(1))))
                      .requires_grad);
        FAILS(TFFI_ERROR_RUNTIME, "matrix", "mm", a, a);
        FAILS(TFFI_ERROR_TYPE, "mat2", "mm", a);
    }
}
