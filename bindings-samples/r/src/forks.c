/* Gives each forked worker its own random numbers. Its seed follows from the parent's generator and
 * from which fork it is since the parent was seeded, so a seed still repeats a whole run. */
#include "binding.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_uint fork_count;
static uint64_t fork_id; /* differs among all the processes forked from one seeded parent */
bool forks_need_seed;

/* The finalizer of SplitMix64. */
static uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void before_fork(void) { fork_count++; }

/* Ops can't run here, so the seed waits for the first call. */
static void in_child(void) {
    fork_id = mixed((forks_need_seed ? fork_id : 0) + fork_count);
    fork_count = 0;
    forks_need_seed = true;
}

void forks_start(void) { pthread_atfork(before_fork, NULL, in_child); }

void forks_reset_count(void) { fork_count = 0; }

void forks_seed(void) {
    forks_need_seed = false;
    SEXP draw = PROTECT(CALL("randint", tffi_int(INT64_MAX), tffi_list(NULL, 0)));
    uint64_t seed = mixed(*(const uint64_t *)array_describe(draw).data ^ fork_id);
    SEXP generator = PROTECT(call_values("torchffi::default_generator", NULL, 0));
    CALL("torchffi::manual_seed", tffi_int((int64_t)(seed >> 1)), handle_get(generator));
    tffi_value spent[] = {handle_get(draw), handle_get(generator)};
    tffi_release(spent);
    tffi_release(spent + 1);
    UNPROTECT(2);
}
