/* The ops on a custom function's context, such as save_for_backward. */
#include "autograd_context.h"

#include <stddef.h>
#include <stdlib.h>

#include "autograd_tree.h"
#include "inspect.h"

static void context_destroy(void *data) {
    autograd_context *self = data;
    tffi_value *held[] = {&self->inputs, &self->outputs, &self->saved, &self->dirty,
                          &self->non_differentiable};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        tffi_release(held[i]);
    free(self);
}

const tffi_class autograd_context_class = {"AutogradContext", context_destroy};

void autograd_replace(tffi_job *job, tffi_value *held, tffi_value value) {
    tffi_value replacement = job->api->hold(job, value);
    job->api->release(held);
    *held = replacement;
}

static autograd_context *context_in_forward(tffi_job *job, tffi_value object) {
    autograd_context *self = job->api->object_get(job, object, &autograd_context_class);
    if (self && !self->in_forward)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "this can only be called during the function's forward");
    return job->status ? NULL : self;
}

/* The job's data is the offset of the context's field to set. */
static tffi_value set_field(tffi_job *job, const tffi_value *args) {
    autograd_context *self = context_in_forward(job, args[0]);
    if (self)
        autograd_replace(job, (tffi_value *)((char *)self + *(const size_t *)job->data), args[1]);
    return tffi_none();
}

static tffi_value saved_values(tffi_job *job, const tffi_value *args) {
    const autograd_context *self = job->api->object_get(job, args[0], &autograd_context_class);
    if (!self || !(self->in_forward || self->unpacked))
        return TFFI_FAIL(job, TFFI_ERROR_USAGE,
                         "saved values can only be read during the function's forward or backward");
    return tree_unflatten(job, self->saved, self->unpacked ? *self->unpacked : tffi_list(NULL, 0));
}

static tffi_value needs_input_grad(tffi_job *job, const tffi_value *args) {
    const autograd_context *self = job->api->object_get(job, args[0], &autograd_context_class);
    if (!self)
        return tffi_none();
    tffi_value needs = inspect_new_list(job, self->inputs.count);
    for (int64_t i = 0; i < needs.count; i++)
        needs.items[i] = tffi_bool(self->inputs.items[i].integer != 0);
    return needs;
}

static tffi_value set_materialize_grads(tffi_job *job, const tffi_value *args) {
    autograd_context *self = context_in_forward(job, args[0]);
    if (self)
        self->materializes = args[1].integer != 0;
    return tffi_none();
}

#define SETS(field)                                                                                \
    set_field, .data = &(size_t) { offsetof(autograd_context, field) }

const tffi_op_def context_ops[] = {
    {"autograd::save_for_backward(AutogradContext context, Any[] values) -> ()", SETS(saved),
     .doc = "In forward: keeps tensors and plain values for backward.", .flags = TFFI_OP_QUICK},
    {"autograd::saved_values(AutogradContext context) -> Any[]", saved_values,
     .doc = "What save_for_backward kept, in order.", .flags = TFFI_OP_QUICK},
    {"autograd::needs_input_grad(AutogradContext context) -> bool[]", needs_input_grad,
     .doc = "For each input, whether it requires a gradient.", .flags = TFFI_OP_QUICK},
    {"autograd::mark_dirty(AutogradContext context, Tensor[] tensors) -> ()", SETS(dirty),
     .doc = "In forward: names the inputs that it changed in place, which it must also return.",
     .flags = TFFI_OP_QUICK},
    {"autograd::mark_non_differentiable(AutogradContext context, Tensor[] tensors) -> ()",
     SETS(non_differentiable), .doc = "In forward: names the outputs that have no gradient.",
     .flags = TFFI_OP_QUICK},
    {"autograd::set_materialize_grads(AutogradContext context, bool value) -> ()",
     set_materialize_grads,
     .doc = "In forward: with False, backward gets None for an unused output, in place of zeros.",
     .flags = TFFI_OP_QUICK},
    {0}};
