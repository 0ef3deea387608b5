/* The helpers of support.h. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

tffi_context *cx;

static tffi_value *kept;
static size_t kept_count;

void support_start(void) {
    cx = tffi_context_new();
    cr_assert_eq(tffi_scope_open(cx), TFFI_OK);
}

void support_finish(void) {
    while (kept_count > 0)
        tffi_release(&kept[--kept_count]);
    free(kept);
    tffi_context_free(cx);
    cx = NULL;
    if (live_handles() != 0) {
        cr_log_error("%s left %d handles live", criterion_current_test->name, (int)live_handles());
        abort();
    }
#ifdef __SANITIZE_ADDRESS__
    if (__lsan_do_recoverable_leak_check())
        abort();
#endif
}

tffi_value worked(int32_t status, tffi_value *result) {
    if (status != TFFI_OK)
        cr_assert_fail("%s: %s", tffi_status_name(status), result->text);
    if (result->flags & TFFI_ALLOCATED) {
        tffi_value *grown = realloc(kept, (kept_count + 1) * sizeof *kept);
        if (!grown)
            abort();
        kept = grown;
        kept[kept_count++] = *result;
    }
    tffi_value view = *result;
    view.flags &= ~(uint32_t)TFFI_ALLOCATED;
    return view;
}

void failed(int32_t status, tffi_value *result, int32_t expected, const char *mention) {
    cr_assert_eq(status, expected, "expected %s, but got %s: %s", tffi_status_name(expected),
                 tffi_status_name(status), status ? result->text : "");
    cr_assert(strstr(result->text, mention), "'%s' is not in: %s", mention, result->text);
    tffi_release(result);
}

tffi_value call(const char *name, const tffi_value *args, int64_t count) {
    tffi_value result;
    return worked(tffi_call_op(cx, name, args, count, &result), &result);
}

void call_fails(int32_t expected, const char *mention, const char *name, const tffi_value *args,
                int64_t count) {
    tffi_value result;
    failed(tffi_call_op(cx, name, args, count, &result), &result, expected, mention);
}

tffi_value vector_of(int32_t dtype, const double *numbers, int64_t count) {
    tffi_array array = {sizeof array, (void *)numbers, &count, NULL, 1, TFFI_FLOAT64};
    tffi_value result;
    return worked(tffi_tensor_copy_in(cx, &array, dtype, &result), &result);
}

tffi_array describe(tffi_value tensor) {
    tffi_array array = {sizeof array};
    tffi_value result;
    worked(tffi_tensor_describe(&tensor, &array, &result), &result);
    return array;
}

void assert_elements(tffi_value tensor, const double *expected, int64_t count) {
    double *actual = calloc((size_t)count, sizeof *actual);
    tffi_value result;
    worked(tffi_tensor_copy_out(cx, &tensor, TFFI_FLOAT64, TFFI_ROW_MAJOR, actual,
                                count * (int64_t)sizeof *actual, &result),
           &result);
    for (int64_t i = 0; i < count; i++)
        cr_assert(actual[i] == expected[i] || fabs(actual[i] - expected[i]) <= 1e-5,
                  "element %d is %g, not %g", (int)i, actual[i], expected[i]);
    free(actual);
}

tffi_value field(tffi_value record, const char *name) {
    for (int64_t i = 0; i < record.count; i++)
        if (record.items[i].name && strcmp(record.items[i].name, name) == 0)
            return tffi_named(NULL, record.items[i]);
    cr_assert_fail("the record has no field %s", name);
    return tffi_none();
}

int64_t live_handles(void) { return call("torchffi::live_handles", NULL, 0).integer; }
