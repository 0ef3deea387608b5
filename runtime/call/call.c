/* The life of a call: match, shift indices, run on one of three paths, and hand the results over.
 */
#include "call/index_base.h"
#include "call/match.h"
#include "call/numbers.h"
#include "call/prepare.h"
#include "call/typed.h"
#include "core/values.h"

/* A kernel of ours, of a plugin or of the bridge. The boxed path is one of the bridge's. */
__attribute__((noinline)) static tffi_value run_kernel(tffi_job *job, overload *which,
                                                       const tffi_value *matched) {
    const tffi_op_def *def = which->def;
    const settings *host = job_settings(job);
    job->data = def ? def->data : (void *)which->prepared.dispatched.handle;
    job->count = which->schema.parameter_count;

    void (*resume)(void *) = def && def->flags & TFFI_OP_QUICK ? NULL : host->resume;
    void *lock = resume ? host->leave() : NULL;
    if (resume)
        tffi_context_set_lock(job_context(job), NULL, NULL);
    tffi_value answer = def && !which->throws
                            ? def->kernel(job, matched)
                            : job_guard_kernel(job, def ? def->kernel : bridge.call_boxed, matched);
    if (resume)
        resume(lock);
    return answer;
}

__attribute__((always_inline)) static inline tffi_value run(tffi_job *job, overload *which,
                                                            const tffi_value *matched) {
    if (!prepare(job, which))
        return tffi_none();
    if (UNLIKELY(which->prepared.refuse))
        which->prepared.refuse(job, &which->schema, matched);
    if (which->prepared.path == PATH_LIBFFI && !job_settings(job)->boxed) {
        overload *twin = which->prepared.twin;
        void **number =
            twin && prepare(job, twin) && twin->prepared.plan ? numbers_tensor(job, matched) : NULL;
        tffi_value answer;
        if (typed_call(job, number ? twin : which, matched, number, &answer))
            return answer;
    }
    return job->status ? tffi_none() : run_kernel(job, which, matched);
}

static tffi_value run_in_base(tffi_job *job, overload *which, tffi_value *matched) {
    if (!job_settings(job)->one_based)
        return run(job, which, matched);
    const roles *shifts = index_base_roles(job, which);
    if (shifts && !shifts->acts)
        return run(job, which, matched);
    if (shifts)
        index_base_shift_in(job, &which->schema, shifts, matched);
    if (job->status)
        return tffi_none();
    return index_base_shift_out(job, &which->schema, shifts, matched, run(job, which, matched));
}

static tffi_value borrowed(const tffi_value *argument) {
    return values_make(argument->kind, TFFI_BORROWED, argument->handle, 0);
}

/* The caller's own results: named as the schema names them, with a mutated argument as itself. */
static tffi_value export_results(tffi_job *job, const schema *signature, const tffi_value *matched,
                                 const tffi_value *answer) {
    const schema_field *results = signature->results;
    if (signature->result_count == 0 || job->status)
        return tffi_none();
    if (signature->result_count == 1)
        return results->source >= 0 ? borrowed(&matched[results->source]) : job_export(job, answer);
    if (answer->kind != TFFI_LIST || answer->count != signature->result_count)
        return job_fail(job, TFFI_ERROR_PLUGIN, "the kernel of %s must return a list of %d results",
                        signature->name, signature->result_count);
    tffi_value tuple = job_export(job, answer);
    for (int32_t i = 0; i < tuple.count; i++) {
        if (results[i].source >= 0) {
            tffi_release(&tuple.items[i]);
            tuple.items[i] = borrowed(&matched[results[i].source]);
        }
        tuple.items[i].name = results[i].name;
    }
    tuple.flags |= TFFI_TUPLE;
    return tuple;
}

static int32_t call(tffi_job *job, const tffi_op *op, const tffi_value *args, int64_t count,
                    tffi_value *result) {
    tffi_value matched[SCHEMA_MAX_PARAMETERS], owned = tffi_none();
    overload *which = job->status ? NULL : match(job, op, args, count, matched);
    if (which) {
        job_frame(job)->may_retry = which->repeatable;
        overload *plain = which->factory ? which->factory : which;
        tffi_value answer = run_in_base(job, plain, matched);
        if (which->factory && matched[plain->schema.parameter_count].integer)
            TFFI_CALL(job, "requires_grad_", answer);
        owned = export_results(job, &which->schema, matched, &answer);
    }
    return job_finish(job, &owned, result);
}

static const tffi_op *find(tffi_job *job, const char *name) {
    return job_given(job, name, "name") && runtime_ready(job) ? registry_find(job, name) : NULL;
}

EXPORT int32_t tffi_call_op(tffi_context *cx, const char *name, const tffi_value *args,
                            int64_t count, tffi_value *result) {
    frame room;
    tffi_job *job = job_open(&room, cx, result);
    return call(job, find(job, name), args, count, result);
}

EXPORT int32_t tffi_op_find(const char *name, const tffi_op **op, tffi_value *result) {
    frame room;
    tffi_job *job = job_open(&room, NULL, result);
    if (job_given(job, (const void *)op, "op"))
        *op = find(job, name);
    return job_close(job, tffi_none(), result);
}

EXPORT int32_t tffi_op_call(tffi_context *cx, const tffi_op *op, const tffi_value *args,
                            int64_t count, tffi_value *result) {
    frame room;
    tffi_job *job = job_open(&room, cx, result);
    job_given(job, op, "op");
    return call(job, op, args, count, result);
}
