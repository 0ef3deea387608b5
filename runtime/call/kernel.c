/* Runs a kernel outside the host's lock, and turns its answer into the caller's results. */
#include "call/kernel.h"

#include "core/plugin_ops.h"
#include "core/values.h"

/* A new handle. Its bytes are already counted, so it adds none. */
static tffi_value export_argument(tffi_job *job, const tffi_value *tensor) {
    const slot *pinned = job_pin(job, tensor, TFFI_TENSOR);
    if (!pinned)
        return tffi_none();
    bridge.tensor_retain(pinned->pointer);
    return job_own_tensor(job, pinned->pointer, pinned->pointer);
}

static tffi_value export_result(tffi_job *job, const schema *signature, const tffi_value *matched,
                                const tffi_value *answer) {
    if (signature->results->source >= 0)
        return values_borrowed(&matched[signature->results->source]);
    bool is_self = answer->kind == TFFI_TENSOR && signature->parameter_count > 0 &&
                   matched->kind == TFFI_TENSOR && matched->handle == answer->handle;
    return is_self ? export_argument(job, answer) : job_export(job, answer);
}

/* The caller's own results: named as the schema names them, with a mutated argument as itself. */
static tffi_value export_results(tffi_job *job, const schema *signature, const tffi_value *matched,
                                 tffi_value answer) {
    const schema_field *results = signature->results;
    if (signature->result_count == 0 || job->status)
        return tffi_none();
    if (signature->result_count == 1)
        return export_result(job, signature, matched, &answer);
    if (answer.kind != TFFI_LIST || answer.count != signature->result_count)
        return job_fail(job, TFFI_ERROR_PLUGIN, "the kernel of %s must return a list of %d results",
                        signature->name, signature->result_count);
    tffi_value tuple = job_export(job, &answer);
    for (int32_t i = 0; i < tuple.count; i++) {
        if (results[i].source >= 0) {
            tffi_release(&tuple.items[i]);
            tuple.items[i] = values_borrowed(&matched[results[i].source]);
        }
        tuple.items[i].name = results[i].name;
    }
    tuple.flags |= TFFI_TUPLE;
    return tuple;
}

OUT_OF_LINE tffi_value kernel_run(tffi_job *job, overload *which, const tffi_value *matched) {
    const tffi_op_def *def = which->def;
    const settings *host = job_settings(job);
    job->data = def ? def->data : (void *)which->prepared.dispatched.handle;
    job->count = which->schema.parameter_count;
    if (job->status)
        return tffi_none();

    void (*resume)(void *) = def && def->flags & TFFI_OP_QUICK ? NULL : host->resume;
    void *lock = resume ? host->leave() : NULL;
    if (resume)
        tffi_context_set_lock(job_context(job), NULL, NULL);
    tffi_value answer = def && !which->throws
                            ? def->kernel(job, matched)
                            : job_guard_kernel(job, def ? def->kernel : bridge.call_boxed, matched);
    if (resume)
        resume(lock);
    if (!def && !which->declared && !job->status)
        answer = plugin_ops_guard_call(job, &which->schema, matched, answer);
    return export_results(job, &which->schema, matched, answer);
}
