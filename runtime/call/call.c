/* The life of a call: resolve it, lower it, and run it. The cache spares most the first two. */
#include <inttypes.h>

#include "call/cache.h"
#include "call/run.h"
#include "core/collector.h"
#include "core/values.h"

enum { MOST_ARGUMENTS = 128 };

static const tffi_op *find(tffi_job *job, const char *name) {
    return job_given(job, name, "name") && runtime_ready(job) ? registry_find(job, name) : NULL;
}

static bool check_arguments(tffi_job *job, const tffi_value *args, int64_t count) {
    if (UNLIKELY(count < 0 || count > MOST_ARGUMENTS))
        job_fail(job, count < 0 ? TFFI_ERROR_USAGE : TFFI_ERROR_LIMIT,
                 "a call has 0 to %d arguments, not %" PRId64, MOST_ARGUMENTS, count);
    return count == 0 ? !job->status : job_given(job, args, "args");
}

/* Gives the arguments in the order that the lowered call takes them. */
OUT_OF_LINE static const tffi_value *resolve_and_lower(tffi_job *job, const tffi_op *op,
                                                       uint64_t key, const tffi_value *args,
                                                       int32_t count, lowered *call) {
    uint32_t version = registry_version();
    const tffi_value *ordered = resolve(job, op, args, count, &call->resolution);
    if (!job->status && lower(job, call, job_settings(job)->boxed) && key &&
        call->resolution.is_by_kinds && ordered == args)
        cache_add(job, op, key, call, args, version);
    return ordered;
}

/* Gives results that the caller owns. */
static tffi_value run(tffi_job *job, const tffi_op *op, const tffi_value *args, int32_t count) {
    uint64_t key = cache_key(job, args, count);
    lowered fresh;
    const lowered *call = cache_find(op, key, args);
    if (UNLIKELY(!call)) {
        args = resolve_and_lower(job, op, key, args, count, &fresh);
        call = &fresh;
    }
    if (UNLIKELY(job->status))
        return values_make(TFFI_NONE, 0, 0, 0);
    job_frame(job)->may_retry = call->resolution.overload->repeatable;
    return run_lowered(job, call, args);
}

/* The compiler flattens all that the usual call runs into this function, so mark whatever is rare
 * or large OUT_OF_LINE. `target` is an op or its name. */
__attribute__((flatten, noinline)) static int32_t call(tffi_context *cx, const void *target,
                                                       const tffi_value *args, int64_t count,
                                                       tffi_value *result, bool by_name) {
    frame frame;
    tffi_job *job = job_open(&frame, cx, result);
    const tffi_op *op = by_name ? find(job, target) : target;
    tffi_value owned = values_make(TFFI_NONE, 0, 0, 0);
    if (LIKELY(job_given(job, op, "op") && check_arguments(job, args, count)))
        owned = run(job, op, args, (int32_t)count);
    return job_finish(job, owned, result);
}

typedef struct request {
    tffi_context *cx;
    const void *target;
    const tffi_value *args;
    int64_t count;
    tffi_value *result;
    bool by_name;
} request;

static int32_t attempt(const void *data) {
    const request *asked = data;
    return call(asked->cx, asked->target, asked->args, asked->count, asked->result, asked->by_name);
}

__attribute__((flatten, noinline)) static int32_t
call_with_collector(tffi_context *cx, const void *target, const tffi_value *args, int64_t count,
                    tffi_value *result, bool by_name) {
    const request asked = {cx, target, args, count, result, by_name};
    return collector_call(cx, args, count, attempt, &asked, result);
}

EXPORT int32_t tffi_call_op(tffi_context *cx, const char *name, const tffi_value *args,
                            int64_t count, tffi_value *result) {
    return (collector_is_set(cx) ? call_with_collector : call)(cx, name, args, count, result, true);
}

EXPORT int32_t tffi_op_call(tffi_context *cx, const tffi_op *op, const tffi_value *args,
                            int64_t count, tffi_value *result) {
    return (collector_is_set(cx) ? call_with_collector : call)(cx, op, args, count, result, false);
}

EXPORT int32_t tffi_op_call_in_base(tffi_context *cx, int32_t base, const tffi_op *op,
                                    const tffi_value *args, int64_t count, tffi_value *result) {
    if (UNLIKELY(base != 0 && base != 1)) {
        frame frame;
        tffi_job *job = job_open(&frame, cx, result);
        return job_close(
            job, job_fail(job, TFFI_ERROR_USAGE, "the index base is 0 or 1, not %d", base), result);
    }
    bool *one_based = &(cx ? cx : &thread_self()->null_context)->settings.one_based,
         was = *one_based;
    *one_based = base;
    int32_t status = tffi_op_call(cx, op, args, count, result);
    *one_based = was;
    return status;
}

EXPORT int32_t tffi_op_find(const char *name, const tffi_op **op, tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, NULL, result);
    if (job_given(job, (const void *)op, "op"))
        *op = find(job, name);
    return job_close(job, tffi_none(), result);
}
