/* Custom functions: a forward and a backward Function that autograd treats as one op.
 *
 * The bridge's node knows only tensors. This file takes them out of the inputs, outputs and saved
 * values, and puts them back. As in PyTorch, it follows no input or output inside a list. */
#include <inttypes.h>
#include <stdlib.h>

#include "autograd_context.h"
#include "autograd_tree.h"
#include "inspect.h"

/* An answer is one value or a list of them. */
static tffi_value as_list(const tffi_value *answer) {
    return answer->kind == TFFI_LIST ? *answer : tffi_list(answer, 1);
}

static tffi_value invoke_on(tffi_job *job, tffi_value function, tffi_value object,
                            tffi_value list) {
    tffi_value args = inspect_concatenate(job, tffi_list(&object, 1), list);
    return job->api->invoke(job, function, args.items, args.count);
}

/* One call of autograd::apply, on its stack. */
typedef struct apply_call {
    tffi_value forward, object, inputs;
    autograd_context *context;
    tffi_value answer; /* held: what forward returned */
} apply_call;

/* Gives the bridge (outputs, saved, dirty, non-differentiable, whether to materialize). */
static tffi_value run_forward(tffi_job *job, const tffi_value *args) {
    (void)args;
    apply_call *call = job->data;
    autograd_context *self = call->context;
    self->in_forward = true;
    tffi_value answer = invoke_on(job, call->forward, call->object, call->inputs);
    self->in_forward = false;
    flat_tree outputs = tree_flatten(job, as_list(&answer), TREE_TOP_LEVEL);
    flat_tree saved = tree_flatten(job, self->saved, TREE_ALL_LEVELS);
    tffi_value report = TFFI_RESULTS(job, outputs.tensors, saved.tensors, self->dirty,
                                     self->non_differentiable, tffi_bool(self->materializes));
    for (int64_t i = 0; i < outputs.spec.count; i++)
        if (!tree_is_placeholder(outputs.spec.items[i]))
            outputs.spec.items[i] = tffi_none();
    autograd_replace(job, &call->answer, answer);
    autograd_replace(job, &self->outputs, outputs.spec);
    autograd_replace(job, &self->saved, saved.spec);
    job->api->release(&self->dirty);
    job->api->release(&self->non_differentiable);
    return report;
}

/* Keeps the gradients of the inputs that are tensors. As in PyTorch, trailing Nones are fine. */
static tffi_value input_gradients(tffi_job *job, const autograd_context *self, tffi_value given,
                                  const char *name) {
    while (given.count > self->inputs.count && given.items[given.count - 1].kind == TFFI_NONE)
        given.count--;
    if (given.count != self->inputs.count)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "the backward of %s returned %" PRId64 " gradients for %" PRId64 " inputs",
                         name, given.count, self->inputs.count);
    tffi_value gradients = inspect_new_list(job, given.count);
    int64_t count = 0;
    for (int64_t i = 0; i < gradients.count; i++) {
        uint32_t kind = given.items[i].kind;
        bool is_tensor = self->inputs.items[i].kind != TFFI_NONE;
        if (kind != TFFI_NONE && !(kind == TFFI_TENSOR && is_tensor))
            return TFFI_FAIL(job, TFFI_ERROR_TYPE,
                             "the backward of %s must return %s for input %" PRId64 " of %" PRId64
                             ", which is %s tensor",
                             name, is_tensor ? "a tensor or None" : "None", i + 1, given.count,
                             is_tensor ? "a" : "no");
        if (is_tensor)
            gradients.items[count++] = inspect_item(given, i);
    }
    return tffi_list(gradients.items, count);
}

/* What the node keeps, all held. */
typedef struct formula {
    tffi_value backward, object, name;
} formula;

static void formula_destroy(void *data) {
    formula *self = data;
    tffi_release(&self->backward);
    tffi_release(&self->object);
    tffi_release(&self->name);
    free(self);
}

/* Takes (output gradients, saved tensors) from the bridge, which admits one thread at a time. */
static tffi_value run_backward(tffi_job *job, const tffi_value *args) {
    const formula *node = job->data;
    autograd_context *self = job->api->object_get(job, node->object, &autograd_context_class);
    if (!self)
        return tffi_none();
    const tffi_value *outer = self->unpacked;
    self->unpacked = &args[1];
    tffi_value answer =
        invoke_on(job, node->backward, node->object, tree_unflatten(job, self->outputs, args[0]));
    self->unpacked = outer;
    return job->status ? tffi_none()
                       : input_gradients(job, self, as_list(&answer), node->name.text);
}

static tffi_value formula_new(tffi_job *job, tffi_value backward, tffi_value object,
                              tffi_value name) {
    formula *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *self = (formula){job->api->hold(job, backward), job->api->hold(job, object),
                      job->api->hold(job, name)};
    return job->api->function_new(job, run_backward, formula_destroy, self);
}

static tffi_value describe_inputs(tffi_job *job, tffi_value inputs) {
    tffi_value needs = inspect_new_list(job, inputs.count);
    for (int64_t i = 0; i < needs.count; i++)
        if (inputs.items[i].kind == TFFI_TENSOR)
            needs.items[i] = tffi_bool(job->api->describe(job, inputs.items[i]).requires_grad);
    return needs;
}

static void refuse_nested_gradients(tffi_job *job, tffi_value inputs, const char *name) {
    for (int64_t i = 0;
         i < inputs.count && job->api->get(job, TFFI_GRAD) && !job->api->get(job, TFFI_INFERENCE);
         i++) {
        if (!inspect_has_items(inputs.items[i]))
            continue;
        tffi_value tensors = tree_flatten(job, inputs.items[i], TREE_ALL_LEVELS).tensors;
        for (int64_t k = 0; k < tensors.count; k++)
            if (job->api->describe(job, tensors.items[k]).requires_grad)
                TFFI_FAIL(job, TFFI_ERROR_VALUE,
                          "%s: a tensor inside a list would get no gradient. Pass it as an input "
                          "of its own, or detach it",
                          name);
    }
}

static tffi_value apply(tffi_job *job, const tffi_value *args) {
    refuse_nested_gradients(job, args[2], args[3].text);
    autograd_context *self = calloc(1, sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    self->materializes = true;
    self->saved = self->dirty = self->non_differentiable = tffi_list(NULL, 0);
    self->inputs = job->api->hold(job, describe_inputs(job, args[2]));
    tffi_value object = job->api->object_new(job, &autograd_context_class, self);
    apply_call call = {.forward = args[0], .object = object, .inputs = args[2], .context = self};
    tffi_value tensors =
        TFFI_CALL(job, "autograd::_record", job->api->function_new(job, run_forward, NULL, &call),
                  formula_new(job, args[1], object, args[3]),
                  tree_flatten(job, args[2], TREE_TOP_LEVEL).tensors, args[3]);
    tffi_value outputs = tree_flatten(job, as_list(&call.answer), TREE_TOP_LEVEL).spec;
    outputs = tree_unflatten(job, outputs, tensors);
    if (call.answer.kind != TFFI_LIST && outputs.count == 1)
        outputs = outputs.items[0];
    outputs = job->api->copy(job, outputs);
    job->api->release(&call.answer);
    return outputs;
}

const tffi_op_def function_ops[] = {
    {"autograd::apply(Function forward, Function backward, Any[] inputs, "
     "str name=\"CustomFunction\") -> Any",
     apply,
     .doc = "Returns forward(context, inputs...), run without gradients. A backward pass calls "
            "backward(context, output gradients...) for one gradient or None per input."},
    {0}};
