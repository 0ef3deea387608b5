/* Starts and ends MPI, and keeps the ranks in step. */
#include "world.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static world everyone;
static pid_t owner; /* the process that joined, or 0 */

void world_check(tffi_job *job, int code) {
    if (code == MPI_SUCCESS)
        return;
    char message[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, message, &length);
    TFFI_FAIL(job, TFFI_ERROR_RUNTIME, "MPI failed: %s", message);
}

/* Whether every rank gave the same number. True if MPI fails, which then sets `code`. */
static bool all_equal(uint64_t number, int *code) {
    uint64_t common[] = {number, ~number}; /* between them, the bits on which all ranks agree */
    *code = MPI_Allreduce(MPI_IN_PLACE, common, 2, MPI_UINT64_T, MPI_BAND, everyone.communicator);
    return *code != MPI_SUCCESS || (common[0] | common[1]) == UINT64_MAX;
}

/* Runs as MPI_Finalize starts, whoever calls it. Until the other ranks finish too, this one fails
 * each of their collectives, which would otherwise wait for it forever. */
static int wait_for_others(MPI_Comm self, int key, void *value, void *unused) {
    (void)self, (void)key, (void)value, (void)unused;
    int code;
    while (!all_equal(0, &code))
        continue;
    return code;
}

/* MPI_Finalize waits for the other ranks. One that fails must skip it, so that mpiexec sees it
 * die and stops the others, which may be waiting for it in a collective. */
static void leave(int exit_status, void *unused) {
    (void)unused;
    int finalized;
    if (exit_status != 0 || getpid() != owner || pthread_mutex_trylock(&lock) != 0)
        return;
    MPI_Finalized(&finalized);
    if (!finalized)
        MPI_Finalize();
    pthread_mutex_unlock(&lock);
}

/* A host that started MPI itself also ends it. Our own communicator keeps our messages, and our
 * error handler, apart from its. */
static void join(tffi_job *job) {
    int initialized, threading, key;
    MPI_Initialized(&initialized);
    if (!initialized) {
        world_check(job, MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading));
        if (job->status)
            return;
        on_exit(leave, NULL);
    }
    world_check(job, MPI_Comm_dup(MPI_COMM_WORLD, &everyone.communicator));
    if (job->status)
        return;
    MPI_Comm_set_errhandler(everyone.communicator, MPI_ERRORS_RETURN);
    MPI_Comm_rank(everyone.communicator, &everyone.rank);
    MPI_Comm_size(everyone.communicator, &everyone.size);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_for_others, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    owner = getpid();
}

/* Whoever started MPI may have promised it that only that thread would call. */
static bool thread_is_allowed(void) {
    int initialized, threading = MPI_THREAD_SERIALIZED, is_main = true;
    MPI_Initialized(&initialized);
    if (initialized) {
        MPI_Query_thread(&threading);
        MPI_Is_thread_main(&is_main);
    }
    return is_main || threading >= MPI_THREAD_SERIALIZED;
}

tffi_value world_run(tffi_job *job, world_body body, const tffi_value *args) {
    int finalized;
    pthread_mutex_lock(&lock);
    MPI_Finalized(&finalized);
    if (finalized)
        TFFI_FAIL(job, TFFI_ERROR_RUNTIME, "MPI has been finalized");
    else if (owner && owner != getpid())
        TFFI_FAIL(job, TFFI_ERROR_RUNTIME, "a forked child can't use its parent's MPI");
    else if (!thread_is_allowed())
        TFFI_FAIL(job, TFFI_ERROR_RUNTIME,
                  "only the thread that started MPI may use it: start it with "
                  "MPI_THREAD_SERIALIZED or more");
    else if (!owner)
        join(job);
    job->api->set(job, TFFI_GRAD, 0);
    tffi_value result = job->status ? tffi_none() : body(job, &everyone, args);
    pthread_mutex_unlock(&lock);
    return result;
}

/* One step of FNV-1a, on a word. */
static uint64_t mix(uint64_t hash, int64_t word) { return (hash ^ (uint64_t)word) * 0x100000001B3; }

static uint64_t fingerprint(tffi_job *job, uint64_t hash, tffi_value value) {
    if (value.kind == TFFI_TENSOR) {
        tffi_array array = job->api->describe(job, value);
        for (int32_t i = 0; i < array.rank; i++)
            hash = mix(hash, array.shape[i]);
        return mix(mix(mix(hash, array.rank), array.dtype), array.layout);
    }
    if (value.kind == TFFI_INT)
        return mix(hash, value.integer);
    for (int64_t i = 0; i < value.count; i++)
        hash = value.kind == TFFI_LIST ? fingerprint(job, hash, value.items[i])
                                       : mix(hash, value.text[i]);
    return mix(hash, value.count);
}

void world_agree(tffi_job *job, const char *op, const tffi_value *args) {
    uint64_t hash =
        fingerprint(job, 0, tffi_list(TFFI_ITEMS(tffi_string(op), tffi_list(args, job->count))));
    int code;
    if (!all_equal(hash, &code))
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "%s: the ranks disagree, or one has ended. All must call the same op, with the "
                  "same shapes, dtypes, layouts and options",
                  op);
    world_check(job, code);
}
