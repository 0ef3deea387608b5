/* Runs an instruction. A boxed call is a kernel too: the bridge's. */
#include "execute/execute.h"

#include "execute/libffi.h"

static tffi_value call_kernel(tffi_job *job, const callee *callee, const tffi_value *operands) {
    const settings *host = job_settings(job);
    void (*resume)(void *) = callee->is_quick ? NULL : host->resume;
    void *lock = resume ? host->leave() : NULL;
    if (resume)
        tffi_context_set_lock(job_context(job), NULL, NULL);
    job->data = callee->data;
    job->count = callee->schema->parameter_count;
    tffi_value answer = callee->throws ? job_guard_kernel(job, callee->kernel, operands)
                                       : callee->kernel(job, operands);
    if (resume)
        resume(lock);
    return answer;
}

OUT_OF_LINE static bool run_kernel(tffi_job *job, const callee *callee, const tffi_value *operands,
                                   tffi_value *results) {
    const schema *schema = callee->schema;
    const tffi_value answer = call_kernel(job, callee, operands);
    int32_t count = schema->result_count;
    if (!job_check_results(job, schema->name, count, &answer))
        return false;
    for (int32_t i = 0; i < count; i++)
        results[i] = schema->results[i].source >= 0
                         ? tffi_tagged(RESULT_OPERAND, 0)
                         : job_export(job, count > 1 ? &answer.items[i] : &answer);
    return true;
}

bool execute(tffi_job *job, const instruction *instruction, const tffi_value *operands,
             tffi_value *results) {
    if (UNLIKELY(job->status))
        return false;
    return LIKELY(instruction->plan) ? libffi_call(job, instruction, operands, results)
                                     : run_kernel(job, instruction->callee, operands, results);
}
