/* A job is the bookkeeping of one call: its first failure, and all that it must let go of.
 *
 * Every function of the ABI that can fail is `job_open`, some work, and `job_close`. The work pins
 * handles, takes memory and makes values through the job and never cleans up, so an early return
 * or a C++ exception leaks nothing. A small call fits in the frame, and allocates nothing.
 */
#ifndef JOB_H
#define JOB_H

#include <stdalign.h>

#include "core/thread.h"

enum { JOB_INLINE_ENTRIES = 16, JOB_SCRATCH_SIZE = 512 };

typedef struct frame {
    tffi_job job;
    tffi_context *caller;
    thread *thread;
    tffi_value message;
    bool may_retry, has_context;
    int32_t scratch_used;
    int64_t entry_count, entry_capacity;
    tffi_value *entries; /* owned values, and the private kinds of job.c */
    tffi_context context;
    tffi_value inline_entries[JOB_INLINE_ENTRIES];
    alignas(16) char scratch[JOB_SCRATCH_SIZE];
} frame;

/* The loader adds the functions for a plugin's `start`. */
extern tffi_api job_api;

static inline frame *job_frame(tffi_job *job) { return (frame *)job; }

/* The settings of whoever made the call. */
static inline const settings *job_settings(tffi_job *job) {
    return &job_frame(job)->caller->settings;
}

/* The job has failed already if `result` is null. */
tffi_job *job_open(frame *frame, tffi_context *cx, const tffi_value *result);

/* Ends the job, and gives the caller its own copy of the answer, or the failure. */
int32_t job_close(tffi_job *job, tffi_value answer, tffi_value *result);

/* The two halves of job_close, for a caller that has more to do to its copy. */
tffi_value job_export(tffi_job *job, const tffi_value *answer);
int32_t job_finish(tffi_job *job, tffi_value owned, tffi_value *result);

/* The context for the job's own calls: see context_init_for_kernel. */
tffi_context *job_context(tffi_job *job);

/* ---- Into libtorch and back: job_guard.c --------------------------------------------------- */

/* Runs `body` under the caller's modes, with exceptions going to the job. */
void job_guard(tffi_job *job, bridge_skip skip, void (*body)(void *), void *data);
tffi_value job_guard_kernel(tffi_job *job, tffi_kernel kernel, const tffi_value *args);

/* Fails the job for a CUDA device that isn't there, where libtorch would list its kernels. */
void job_require_device(tffi_job *job, int64_t device);

/* Runs a kernel on a job of its own, under the thread's present modes. */
int32_t job_run(tffi_kernel kernel, void *data, tffi_value *result);

/* ---- Failure ------------------------------------------------------------------------------- */

tffi_value job_fail(tffi_job *job, int32_t status, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold, noinline));
tffi_value job_out_of_memory(tffi_job *job) __attribute__((cold, noinline));
tffi_value job_recover(tffi_job *job);
tffi_value job_format(tffi_job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fails the job unless a kernel with several results has answered with a list of them. */
bool job_check_results(tffi_job *job, const char *op, int32_t count, const tffi_value *answer);

/* Whether the job is still well. A null pointer fails it. */
static inline bool job_given(tffi_job *job, const void *pointer, const char *name) {
    if (UNLIKELY(!pointer))
        job_fail(job, TFFI_ERROR_USAGE, "`%s` is a null pointer", name);
    return pointer && !job->status;
}

/* ---- Things that last until the job ends --------------------------------------------------- */

/* Takes over the outcome of a function of the ABI, and gives a view of its result. */
tffi_value job_take(tffi_job *job, int32_t status, tffi_value *result);

/* Takes over an owned value, and gives a view of it. */
tffi_value job_keep(tffi_job *job, tffi_value owned);

/* A handle that takes over a reference to a tensor, and which the caller owns. Its storage counts
 * toward the live bytes unless `source`, which may be null, shares it. The undefined tensor is
 * None. */
tffi_value job_own_tensor(tffi_job *job, void *tensor, const void *source);

/* The same, as the job's. */
tffi_value job_adopt(tffi_job *job, void *tensor, const void *source);

/* As job_own_tensor, for a defined tensor that counts as this storage. */
tffi_value job_own_storage(tffi_job *job, void *tensor, bridge_storage storage);

/* Null unless the value is a live handle of this kind. */
slot *job_pin(tffi_job *job, const tffi_value *value, uint32_t kind);

/* Zeroed, and aligned to 16 bytes. Null on failure. */
void *job_allocate(tffi_job *job, int64_t count, int64_t item_size);

/* Runs `deleter(data)` when the job ends, or at once if it can't be recorded. */
bool job_defer(tffi_job *job, tffi_deleter deleter, void *data);

/* Makes sure that the job can take one more thing over. */
bool job_reserve(tffi_job *job);

int64_t job_mark(tffi_job *job);
void job_rewind(tffi_job *job, int64_t mark);

#endif
