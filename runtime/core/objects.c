/* Objects behind handles, and Functions: objects that hold a kernel or a host's callback. */
#include "core/objects.h"

#include <stdlib.h>

#include "core/notices.h"
#include "core/values.h"

tffi_value objects_new(tffi_job *job, const tffi_class *type, void *data) {
    object *fresh = malloc(sizeof *fresh);
    if (!fresh) {
        if (type->destroy)
            type->destroy(data);
        return job_out_of_memory(job);
    }
    *fresh = (object){1, type, data};
    uint64_t handle =
        handles_new(&job_frame(job)->thread->free_slots, TFFI_OBJECT, fresh, (bridge_storage){0});
    return handle ? job_keep(job, (tffi_value){TFFI_OBJECT, .handle = handle, .label = type->name})
                  : job_out_of_memory(job);
}

static const object *pin_object(tffi_job *job, const tffi_value *value) {
    const slot *pinned = job_pin(job, value, TFFI_OBJECT);
    return pinned ? pinned->pointer : NULL;
}

const tffi_class *objects_class(tffi_job *job, const tffi_value *value) {
    const object *found = pin_object(job, value);
    return found ? found->type : NULL;
}

void *objects_get(tffi_job *job, tffi_value value, const tffi_class *type) {
    const object *found = pin_object(job, &value);
    if (found && found->type != type)
        job_fail(job, TFFI_ERROR_TYPE, "expected %s, but got %s", type->name, found->type->name);
    return found && !job->status ? found->data : NULL;
}

/* ---- Functions ----------------------------------------------------------------------------- */

typedef struct function {
    tffi_kernel kernel; /* one of these two is set */
    tffi_callback callback;
    void *data;
    tffi_deleter deleter;
    void *owner;
} function;

static void destroy_function(void *data) {
    function *dead = data;
    if (dead->deleter)
        dead->deleter(dead->owner);
    free(dead);
}

static const tffi_class function_class = {"Function", destroy_function};

static tffi_value new_function(tffi_job *job, function parts) {
    function *fresh = malloc(sizeof *fresh);
    if (!fresh) {
        if (parts.deleter)
            parts.deleter(parts.owner);
        return job_out_of_memory(job);
    }
    *fresh = parts;
    return objects_new(job, &function_class, fresh);
}

tffi_value objects_new_function(tffi_job *job, tffi_kernel kernel, tffi_deleter deleter,
                                void *data) {
    return new_function(job, (function){kernel, NULL, data, deleter, data});
}

EXPORT int32_t tffi_function_new(tffi_context *cx, tffi_callback callback, tffi_deleter deleter,
                                 void *data, tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, cx, result);
    if (!callback)
        return job_close(job, job_fail(job, TFFI_ERROR_USAGE, "`callback` is a null pointer"),
                         result);
    pending_deleter *pending = notices_new_deleter(frame.caller, deleter, data);
    if (!pending)
        return job_close(job, job_out_of_memory(job), result);
    tffi_value object =
        new_function(job, (function){NULL, callback, data, notices_run_deleter, pending});
    if (job_close(job, object, result) == TFFI_OK)
        pending->armed = true;
    return job->status;
}

static tffi_value invoke_kernel(tffi_job *job, const function *callee, const tffi_value *args,
                                int64_t count) {
    frame frame;
    tffi_value result;
    tffi_job *inner = job_open(&frame, job_context(job), &result);
    inner->data = callee->data;
    inner->count = count;
    return job_take(job, job_close(inner, callee->kernel(inner, args), &result), &result);
}

static tffi_value invoke_callback(tffi_job *job, const function *callee, const tffi_value *args,
                                  int64_t count) {
    /* The host gets a copy, which has the labels and NULs that results have. */
    tffi_value given = tffi_list(args, count), result = tffi_none();
    given = job_keep(job, values_copy(job, &given));
    if (job->status)
        return tffi_none();
    tffi_context cx;
    context_init_for_callback(&cx, job_context(job));
    const tffi_context *caller = thread_leave_libtorch(job_frame(job)->thread);
    int32_t status = callee->callback(&cx, callee->data, given.items, count, &result);
    thread_reenter_libtorch(job_frame(job)->thread, caller);
    tffi_scope_detach(&cx, &result);
    context_clear(&cx);
    if (status == TFFI_OK && !values_check(job, &result))
        return tffi_none();
    return job_take(
        job, status == TFFI_OK || tffi_status_name(status) ? status : TFFI_ERROR_CALLBACK, &result);
}

tffi_value objects_invoke(tffi_job *job, tffi_value value, const tffi_value *args, int64_t count) {
    const function *callee = objects_get(job, value, &function_class);
    if (!callee)
        return tffi_none();
    return (callee->kernel ? invoke_kernel : invoke_callback)(job, callee, args, count);
}
