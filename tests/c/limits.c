/* The limits of docs/limits.md, and growth, under caps on memory and CPU time. Each test is a
 * process of its own. tests/runtime has those that need files or callbacks. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

enum { MEMORY_CAP = 1 << 30, SECONDS_CAP = 30 };

/* The memory is counted from here on, since a sanitizer has reserved terabytes already. */
static void cap(void) {
    char text[256] = "", *next = text;
    FILE *sizes = fopen("/proc/self/statm", "r");
    cr_assert(sizes && fgets(text, sizeof text, sizes) && fclose(sizes) == 0);
    rlim_t data_pages = 0;
    for (int column = 0; column < 6; column++)
        data_pages = strtoul(next, &next, 10);
    rlim_t bytes = data_pages * (rlim_t)getpagesize() + MEMORY_CAP;
    cr_assert(setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}) == 0 &&
              setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS_CAP, SECONDS_CAP}) == 0);
}

static void start(void) {
    support_start();
    FLOATS(1);
    cap();
}

TestSuite(limits, .init = start, .fini = support_finish, .timeout = 300);

#define PAST(mention, ...) FAILS(TFFI_ERROR_LIMIT, mention, __VA_ARGS__)

Test(limits, a_call_past_a_limit_is_refused) {
    static char name[4098];
    static tffi_value many[129];
    memset(name, 'a', sizeof name - 1);
    tffi_value cycle = tffi_list(&cycle, 1), result;
    call_fails(TFFI_ERROR_LIMIT, "128 arguments", "zeros", many, 129);
    PAST("more than 64 deep", "cat", cycle);
    PAST("more than 268435456 items", "cat", tffi_list(many, (1 << 28) + 1));
    /* A shared list counts each time. This one passes the limit by way of first items alone. */
    tffi_value shared = tffi_list(&shared, 1 << 23);
    PAST("more than 268435456 items", "cat", shared);
    failed(tffi_value_copy(cx, &shared, &result), &result, TFFI_ERROR_LIMIT, "268435456 items");
    PAST("longer than 4096 bytes", name, tffi_none());
    PAST("longer than 4096 bytes", "cat", LIST(tffi_named(name, FLOATS(1))));
    failed(tffi_plugin_load(cx, name, &result), &result, TFFI_ERROR_LIMIT, "longer than");
    FAILS(TFFI_ERROR_VALUE, "4096", "torchffi::set_num_threads", tffi_int(4097));

    tffi_array array = {.size = sizeof array, .data = name, .rank = 65};
    failed(tffi_tensor_copy_in(cx, &array, -1, &result), &result, TFFI_ERROR_LIMIT, "64 dim");
    failed(tffi_tensor_wrap(cx, &array, NULL, NULL, &result), &result, TFFI_ERROR_LIMIT, "64 dim");
}

Test(limits, warnings_and_printed_elements_stop_at_their_limits) {
    tffi_value one = FLOATS(1), twos[33];
    for (int size = 2; size < 200; size++)
        CALL("neg", one, tffi_named("out", CALL("zeros", tffi_int(size))));
    cr_assert_eq(call("torchffi::warnings", NULL, 0).count, 100);

    for (int i = 0; i < 33; i++)
        twos[i] = tffi_int(2);
    for (int rank = 21; rank <= 33; rank += 12) {
        tffi_value text = CALL("torchffi::format", CALL("expand", one, tffi_list(twos, rank)));
        cr_assert(strstr(text.text, "tensor(..., size=(2, 2,") ||
                  strstr(text.text, "tensor(...,\n       size=(2, 2,"));
    }
}

/* Scanning the live handles or the open scopes once for each would take many minutes. */
Test(limits, a_million_handles_in_wide_and_deep_scopes_take_linear_time) {
    enum { COUNT = 1000000 };
    tffi_value one = FLOATS(1), *copies = calloc(COUNT, sizeof *copies);
    int32_t status = copies ? tffi_scope_open(cx) : TFFI_ERROR_MEMORY;
    for (int i = 0; i < COUNT && !status; i++)
        status = tffi_value_copy(cx, &one, &copies[i]);
    tffi_value half = tffi_list(copies, COUNT / 2);
    cr_assert(!status && !tffi_scope_close(cx, &half));
    int64_t kept = live_handles();
    cr_assert(kept > COUNT / 2 && kept < COUNT / 2 + 10);

    for (int i = 0; i < COUNT && !status; i++)
        status = tffi_scope_open(cx) | tffi_value_copy(cx, &one, &copies[i]);
    for (int i = 0; i < COUNT && !status; i++)
        status = tffi_scope_close(cx, &copies[COUNT - 1]);
    cr_assert(!status && live_handles() == kept + 1);
    free(copies);
}

Test(limits, a_scope_closes_even_if_what_it_should_keep_holds_itself) {
    tffi_value items[3];
    cr_assert_eq(tffi_scope_open(cx), TFFI_OK);
    items[0] = FLOATS(1);
    items[1] = items[2] = tffi_list(items, 3);
    cr_assert_eq(tffi_scope_close(cx, &items[1]), TFFI_OK);
    ASSERT_ELEMENTS(items[0], 1);
}
