/* The CUDA stream of a context. The other cuda:: ops are the bridge's. */
#include "builtins/builtins.h"
#include "core/job.h"

static tffi_value set_stream(tffi_job *job, const tffi_value *args) {
    frame *call = job_frame(job);
    if (call->caller == &call->thread->null_context)
        return TFFI_FAIL(job, TFFI_ERROR_USAGE,
                         "cuda::set_stream needs a context to keep the stream in");
    tffi_value code =
        args[0].kind == TFFI_NONE ? tffi_int(0) : TFFI_CALL(job, "cuda::_stream_code", args[0]);
    if (!job->status)
        call->caller->settings.modes.cuda_stream = (int32_t)code.integer;
    return tffi_none();
}

static const tffi_op_def cuda_ops[] = {
    {"cuda::set_stream(Stream? stream) -> ()", set_stream,
     "Queues this context's later calls on a stream, and makes its device the current one. None "
     "goes back to the thread's own stream."},
    {NULL},
};
BUILTIN_OPS(cuda_ops);
