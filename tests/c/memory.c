/* Counting the bytes of tensors, and having the host collect when they pile up. */
#include <stdlib.h>

#include "support.h"

SUITE(memory);

/* An allocator's blocks are up to a quarter larger than their tensors. */
static void assert_live_mib(int64_t least) {
    int64_t bytes = call("torchffi::live_bytes", NULL, 0).integer;
    cr_assert(bytes >= least << 20 && bytes < ((least << 20) + (least << 18) + (1 << 19)),
              "%g MiB are counted, for %d", (double)bytes / (1 << 20), (int)least);
}

Test(memory, live_bytes_raise_a_notice_until_the_host_collects) {
    tffi_value size = tffi_int(32 << 20), first = CALL("empty", size);
    cr_assert_not(CALL("view", first, tffi_int(-1)).flags & TFFI_COLLECT);
    assert_live_mib(128);
    cr_assert(CALL("empty", size).flags & TFFI_COLLECT);
    cr_assert(call("torchffi::collected", NULL, 0).integer, "nothing was freed");
    cr_assert_not(call("torchffi::collected", NULL, 0).integer, "that was a full collection");
    cr_assert_not(CALL("empty", size).flags & TFFI_COLLECT);
    cr_assert(call("torchffi::collected", NULL, 0).integer, "survivors add up");
    tffi_scope_close(cx, NULL);
    assert_live_mib(0);
}

/* Whether a full collection is asked for while 256 MiB are in use. The host then frees them. */
static bool a_round_wants_a_full_collection(void) {
    tffi_value in_use = CALL("empty", tffi_int(64 << 20));
    bool wants_full = call("torchffi::collected", NULL, 0).integer;
    if (wants_full)
        call("torchffi::collected", NULL, 0);
    tffi_release(&in_use);
    return wants_full;
}

Test(memory, a_level_that_a_full_collection_found_in_use_is_remembered_for_a_while) {
    cr_assert(a_round_wants_a_full_collection());
    for (int round = 0; round < 5; round++)
        cr_assert_not(a_round_wants_a_full_collection());
    for (int idle = 0; idle < 20; idle++)
        call("torchffi::collected", NULL, 0);
    cr_assert(a_round_wants_a_full_collection());
}

/* A result that the test's scope doesn't hold. */
static tffi_value owned(tffi_value result) {
    tffi_scope_detach(cx, &result);
    return result;
}

static void collect(int32_t full);

/* The sanitizers run without mimalloc, and then only a collector has the allocator count. */
static void have_the_allocator_count(void) {
    if (getenv("TORCHFFI_ALLOCATOR"))
        tffi_context_set_collector(cx, collect);
}

static void assert_a_graph_counts(void) {
    tffi_value weight = CALL("ones", tffi_int(1 << 20), tffi_named("requires_grad", tffi_bool(1)));
    tffi_scope_open(cx);
    tffi_value loss = owned(CALL("sum", CALL("exp", CALL("tanh", weight))));
    tffi_scope_close(cx, NULL);
    assert_live_mib(12); /* the weight, and the results that tanh and exp saved */
    tffi_release(&loss);
    assert_live_mib(4);
}

Test(memory, the_tensors_that_a_graph_saved_count) {
    have_the_allocator_count();
    assert_a_graph_counts();
}

Test(memory, a_sparse_tensors_indices_and_values_count) {
    have_the_allocator_count();
    tffi_scope_open(cx);
    tffi_value sparse = owned(CALL("to_sparse", CALL("ones", tffi_int(1 << 20))));
    tffi_scope_close(cx, NULL);
    assert_live_mib(12);
    tffi_release(&sparse);
}

Test(memory, a_hosts_array_counts_while_a_handle_holds_it) {
    const int64_t count = 1 << 20;
    tffi_array array = {sizeof array, malloc(4 << 20), &count, .rank = 1, .dtype = TFFI_FLOAT32};
    tffi_value result;
    cr_assert_eq(tffi_tensor_wrap(NULL, &array, free, array.data, &result), TFFI_OK);
    assert_live_mib(4);
    tffi_release(&result);
    assert_live_mib(0);
}

/* ---- A host's collector -------------------------------------------------------------------- */

static struct {
    tffi_value young, old;
    int young_collections, full_collections;
} host;

static void collect(int32_t full) {
    tffi_release(&host.young);
    if (full)
        tffi_release(&host.old);
    ++*(full ? &host.full_collections : &host.young_collections);
}

static tffi_value empty_mib(int64_t size) { return owned(CALL("empty", tffi_int(size << 18))); }

Test(memory, a_collection_waits_for_the_end_of_an_expression) {
    tffi_context_set_collector(cx, collect);
    host.young = empty_mib(200);
    cr_assert_not(host.young.flags & TFFI_COLLECT);
    CALL("is_floating_point", host.young);
    cr_assert_eq(host.young_collections, 0);
    CALL("ones", tffi_int(1));
    cr_assert(host.young_collections == 1 && host.full_collections == 0);
}

Test(memory, a_collection_waits_only_so_long) {
    tffi_context_set_collector(cx, collect);
    CALL("is_floating_point", CALL("empty", tffi_int(400 << 18)));
    cr_assert_eq(host.young_collections, 1);
}

Test(memory, a_full_collection_follows_a_young_one_that_freed_little) {
    tffi_context_set_collector(cx, collect);
    host.old = empty_mib(200);
    FLOATS(1);
    cr_assert(host.young_collections == 1 && host.full_collections == 1);
    assert_live_mib(0);
}

Test(memory, an_op_that_ran_out_of_memory_is_tried_again_after_a_full_collection) {
    tffi_context_set_collector(cx, collect);
    tffi_value result, size = tffi_int(INT64_C(1) << 50);
    cr_assert_eq(tffi_call_op(cx, "empty", &size, 1, &result), TFFI_ERROR_MEMORY);
    cr_assert(host.full_collections == 1 && !(result.flags & TFFI_RETRY));
    tffi_release(&result);
    FAILS(TFFI_ERROR_MEMORY, "", "resize_", FLOATS(1), size);
    cr_assert_eq(host.full_collections, 1, "an op that writes is not repeated");
}

static void start_without_mimalloc(void) {
    setenv("TORCHFFI_ALLOCATOR", "libtorch", 1);
    support_start();
}

TestSuite(memory_without_mimalloc, .init = start_without_mimalloc, .fini = support_finish);

Test(memory_without_mimalloc, a_host_with_a_collector_has_its_graphs_counted) {
    tffi_context_set_collector(cx, collect);
    assert_a_graph_counts();
}
