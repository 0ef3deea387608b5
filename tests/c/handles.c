/* Handles, scopes, notices and threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "churn.h"
#include "support.h"

SUITE(handles);

static bool is_live(tffi_value tensor) {
    tffi_array array = {sizeof array};
    tffi_value result;
    int32_t status = tffi_tensor_describe(&tensor, &array, &result);
    tffi_release(&result);
    return status == TFFI_OK;
}

Test(handles, a_second_release_does_not_touch_the_slots_next_owner) {
    tffi_value first = FLOATS(1), once = first, twice = first, duplicate;
    worked(tffi_value_copy(cx, &first, &duplicate), &duplicate);
    tffi_release(&once);
    tffi_value next = FLOATS(2);
    tffi_release(&twice);
    tffi_release(NULL);
    cr_assert(!is_live(first) && once.kind == TFFI_NONE);
    ASSERT_ELEMENTS(next, 2);
    ASSERT_ELEMENTS(duplicate, 1);
}

Test(handles, many_are_released_at_once_and_tell_their_bytes) {
    tffi_value tensors[11], kept = FLOATS(1);
    uint64_t handles[15] = {0};
    for (int i = 0; i < 11; i++) {
        tensors[i] = CALL("zeros", tffi_int(1000));
        handles[i] = tensors[i].handle;
    }
    handles[11] = handles[10];
    handles[12] = CALL("view", tensors[0], tffi_int(-1)).handle;
    handles[14] = kept.handle;
    cr_assert_eq(tffi_release_handles(handles, 14), 11 * 4000);
    for (int i = 0; i < 14; i++)
        cr_assert(handles[i] == 0 && !is_live(tensors[i % 11]));
    cr_assert_eq(tffi_release_handles(NULL, 1) + tffi_release_handles(&handles[14], -1), 0);
    cr_assert(is_live(kept));
}

Test(handles, a_handle_can_move_out_of_a_list) {
    tffi_value parts;
    cr_assert_eq(tffi_call_op(cx, "unbind", TFFI_ITEMS(FLOATS(1, 2)), &parts), TFFI_OK);
    tffi_value moved = parts.items[0], left = parts.items[1];
    parts.items[0].kind = TFFI_NONE;
    tffi_release(&parts);
    cr_assert(is_live(moved) && !is_live(left));
}

Test(handles, a_scope_releases_all_but_what_it_keeps) {
    tffi_value weight = FLOATS(1, 2);
    tffi_scope_open(cx);
    tffi_scope_open(cx);
    tffi_value dropped = CALL("neg", weight), kept = CALL("neg", weight),
               detached = CALL("neg", weight);
    CALL("sub_", weight, dropped);
    tffi_scope_detach(cx, &detached);
    tffi_value keep = LIST(tffi_int(1), LIST(kept, weight));
    cr_assert_eq(tffi_scope_close(cx, &keep), TFFI_OK);
    cr_assert(!is_live(dropped) && is_live(kept));
    cr_assert_eq(tffi_scope_close(cx, NULL), TFFI_OK);
    cr_assert(!is_live(kept) && is_live(detached));
    ASSERT_ELEMENTS(weight, 2, 4);
    tffi_release(&detached);
    tffi_release(&dropped);
    cr_assert_eq(tffi_scope_open(NULL), TFFI_ERROR_USAGE);
    cr_assert_eq(tffi_scope_close(cx, NULL), TFFI_OK);
    cr_assert_eq(tffi_scope_close(cx, NULL), TFFI_ERROR_USAGE);
}

Test(handles, a_long_scope_keeps_track_while_its_log_is_squeezed) {
    tffi_value a = FLOATS(1), kept[100];
    int64_t before = live_handles();
    tffi_scope_open(cx);
    for (int i = 0; i < 100 * 100; i++) {
        tffi_value made = CALL("neg", a);
        if (i % 100 == 0)
            kept[i / 100] = made;
        else if (i % 7)
            tffi_release(&made);
    }
    tffi_value keep = tffi_list(kept, 100);
    tffi_scope_close(cx, &keep);
    cr_assert_eq(live_handles(), before + 100);
    cr_assert(is_live(kept[0]) && is_live(kept[99]));
}

Test(handles, threads_start_the_runtime_call_and_release_each_others_handles) {
    cr_assert_eq(churn_on_threads(), 0);
}

static atomic_int rounds;

static void *train_forever(void *unused) {
    for (;; rounds++) {
        tffi_value weight, square, done, learns = tffi_named("requires_grad", tffi_bool(1));
        tffi_call_op(NULL, "rand", TFFI_ITEMS(tffi_int(60), tffi_int(60), learns), &weight);
        tffi_call_op(NULL, "mm", TFFI_ITEMS(weight, weight), &square);
        tffi_call_op(NULL, "backward", TFFI_ITEMS(square, weight), &done);
        tffi_release(&weight);
        tffi_release(&square);
        tffi_release(&done);
    }
    return unused;
}

/* Exits once two such threads have made progress. The alarm ends an exit that waits in vain. */
static void assert_clean_exit(void *(*work)(void *), int least_rounds) {
    pid_t child = fork();
    if (child == 0) {
        pthread_t worker;
        tffi_value result;
        tffi_start(NULL, &result);
        for (int i = 0; i < 2; i++)
            pthread_create(&worker, NULL, work, NULL);
        while (rounds < least_rounds)
            usleep(1000);
        alarm(9);
        exit(7);
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    cr_assert(WIFEXITED(outcome) && WEXITSTATUS(outcome) == 7, "wait status %d", outcome);
}

Test(handles, exit_is_clean_while_other_threads_call_ops) { assert_clean_exit(train_forever, 100); }

static int32_t freeze(tffi_context *own, void *data, const tffi_value *args, int64_t count,
                      tffi_value *result) {
    (void)own, (void)data, (void)args, (void)count, (void)result;
    for (rounds++;;)
        pause();
    return TFFI_OK;
}

static void *freeze_in_a_hook(void *unused) {
    tffi_value leaf, hook, result, learns = tffi_named("requires_grad", tffi_bool(1));
    tffi_call_op(NULL, "ones", TFFI_ITEMS(tffi_int(1), learns), &leaf);
    tffi_function_new(NULL, freeze, NULL, NULL, &hook);
    tffi_call_op(NULL, "register_hook", TFFI_ITEMS(leaf, hook), &result);
    tffi_call_op(NULL, "backward", &leaf, 1, &result);
    return unused;
}

Test(handles, exit_passes_threads_that_are_frozen_in_a_callback) {
    assert_clean_exit(freeze_in_a_hook, 2);
}

static int64_t threads_here(void) {
    tffi_value count;
    return tffi_call_op(NULL, "torchffi::get_num_threads", NULL, 0, &count) ? -1 : count.integer;
}

static void *set_three_threads(void *unused) {
    tffi_value result;

    tffi_call_op(NULL, "torchffi::set_num_threads", TFFI_ITEMS(tffi_int(3)), &result);
    return unused;
}

Test(handles, a_thread_count_reaches_threads_that_already_ran_and_a_child_gets_one) {
    CALL("torchffi::set_num_threads", tffi_int(2));
    tffi_value large = CALL("ones", tffi_int(1 << 20)), sum;
    cr_assert_eq(threads_here(), 2);
    pthread_t setter;
    cr_assert_eq(pthread_create(&setter, NULL, set_three_threads, NULL), 0);
    pthread_join(setter, NULL);
    cr_assert_eq(threads_here(), 3);
    FAILS(TFFI_ERROR_VALUE, "1 to", "torchffi::set_num_threads", tffi_int(0));

    pid_t child = fork();
    if (child == 0)
        _exit(tffi_call_op(NULL, "sum", &large, 1, &sum) != TFFI_OK || threads_here() != 1);
    int outcome = -1;
    waitpid(child, &outcome, 0);
    cr_assert_eq(outcome, 0);
}
