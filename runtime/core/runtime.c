/* The state of the process, and the core's locks. */
#include <pthread.h>

#include "core/job.h"

bridge_table bridge;
runtime_paths paths;
void *libtorch_library;
atomic_bool runtime_started;

static pthread_mutex_t locks[LOCK_COUNT];

OUT_OF_LINE static bool start(tffi_job *job) {
    tffi_value result;
    if (!job->status)
        job_take(job, tffi_start(NULL, &result), &result);
    return !job->status;
}

bool runtime_ready(tffi_job *job) { return LIKELY(runtime_started) || start(job); }

void lock_take(lock index) { pthread_mutex_lock(&locks[index]); }
void lock_give(lock index) { pthread_mutex_unlock(&locks[index]); }

static void before_fork(void) {
    for (lock index = 0; index < LOCK_COUNT; index++)
        lock_take(index);
}

static void after_fork(void) {
    for (lock index = 0; index < LOCK_COUNT; index++)
        lock_give(index);
}

__attribute__((constructor)) static void make_locks(void) {
    for (lock index = 0; index < LOCK_COUNT; index++)
        pthread_mutex_init(&locks[index], NULL);
    pthread_atfork(before_fork, after_fork, after_fork);
}
