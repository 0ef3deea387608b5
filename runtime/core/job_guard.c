/* A job's way into libtorch, through the bridge's guard, and libtorch's way back into a new job. */
#include "codes.h"
#include "core/job.h"

void job_guard(tffi_job *job, bridge_skip skip, void (*body)(void *), void *data) {
    frame *call = job_frame(job);
    thread *self = call->thread;
    const bridge_modes *modes = &call->caller->settings.modes;
    const tffi_context *outer = atomic_load_explicit(&self->caller, memory_order_relaxed);
    atomic_store_explicit(&self->caller, call->caller, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst); /* an exiting thread must see that, or we see it */
    if (UNLIKELY(!self->in_bridge))
        self->in_bridge = bridge.thread_meet();
    if (UNLIKELY(self->epoch != atomic_load_explicit(&thread_epoch, memory_order_relaxed)))
        bridge.guard(self->in_bridge, job, modes, SKIP_NOTHING, thread_catch_up, job);
    if (LIKELY(!job->status))
        bridge.guard(self->in_bridge, job, modes, skip, body, data);
    atomic_store_explicit(&self->caller, outer, memory_order_release);
}

typedef struct kernel_call {
    tffi_job *job;
    tffi_kernel kernel;
    const tffi_value *args;
    tffi_value answer;
} kernel_call;

static void call_kernel(void *data) {
    kernel_call *call = data;
    call->answer = call->kernel(call->job, call->args);
}

tffi_value job_guard_kernel(tffi_job *job, tffi_kernel kernel, const tffi_value *args) {
    kernel_call call = {job, kernel, args, tffi_none()};
    job_guard(job, SKIP_NOTHING, call_kernel, &call);
    return call.answer;
}

static void require_cuda(void *index) { bridge.require_cuda(*(int32_t *)index); }

void job_require_device(tffi_job *job, int64_t device) {
    int32_t index = codes_device_index(device);
    if (tffi_device_type(device) == TFFI_CUDA)
        job_guard(job, SKIP_NOTHING, require_cuda, &index);
}

int32_t job_run(tffi_kernel kernel, void *data, tffi_value *result) {
    thread *self = thread_self();
    tffi_context cx;
    context_init_for_kernel(&cx, self->caller ? self->caller : &self->null_context);
    context_set_modes(&cx, bridge.thread_modes());
    tffi_context_set_lock(&cx, NULL, NULL); /* the call that led here has left it, or needn't */
    frame call;
    tffi_job *job = job_open(&call, &cx, result);
    job->data = data;
    return job_close(job, kernel(job, NULL), result);
}
