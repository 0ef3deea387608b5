/* Custom functions: a forward and a backward Function that autograd treats as one op.
 *
 * The bridge's node knows only tensors. This file takes them out of the inputs, outputs and saved
 * values, and puts them back. Once forward has ended a context holds no tensor and no Function of
 * the node, so neither the graph nor a host that keeps the context can form a cycle through it. */
#include <inttypes.h>
#include <stdlib.h>

#include "builtins.h"
#include "inspect.h"

typedef struct context {
    bool in_forward, materializes;
    tffi_value inputs;          /* for each input: None, or whether that tensor needs a gradient */
    tffi_value outputs;         /* for each output: None, or a hole for a tensor */
    tffi_value saved;           /* after forward, with holes for its tensors */
    tffi_value dirty, constant; /* the marked tensors, during forward */
    const tffi_value *unpacked; /* the saved tensors, during backward */
} context;

static void context_destroy(void *data) {
    context *self = data;
    tffi_value *held[] = {&self->inputs, &self->outputs, &self->saved, &self->dirty,
                          &self->constant};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        tffi_release(held[i]);
    free(self);
}

static const tffi_class context_class = {"AutogradContext", context_destroy};

/* ---- Lists with holes ---------------------------------------------------------------------- */

/* A hole stands where a tensor stood. No host's None has a payload. */
static tffi_value hole(void) { return tffi_tagged(TFFI_NONE, INT64_MIN); }

static bool is_hole(tffi_value value) {
    return value.kind == TFFI_NONE && value.integer == INT64_MIN;
}

static tffi_value tensors_of(tffi_job *job, tffi_value list) {
    tffi_value tensors = inspect_new_list(job, list.count);
    int64_t count = 0;
    for (int64_t i = 0; i < tensors.count; i++)
        if (list.items[i].kind == TFFI_TENSOR)
            tensors.items[count++] = inspect_item(list, i);
    return tffi_list(tensors.items, count);
}

/* The list with holes for its tensors. Its other items stay, or become None. */
static tffi_value punch(tffi_job *job, tffi_value list, bool keep_others) {
    tffi_value punched = inspect_new_list(job, list.count);
    for (int64_t i = 0; i < punched.count; i++) {
        if (list.items[i].kind == TFFI_TENSOR)
            punched.items[i] = tffi_named(list.items[i].name, hole());
        else if (keep_others)
            punched.items[i] = list.items[i];
    }
    return punched;
}

static tffi_value fill(tffi_job *job, tffi_value punched, tffi_value tensors) {
    tffi_value filled = inspect_new_list(job, punched.count);
    for (int64_t i = 0, next = 0; i < filled.count; i++) {
        tffi_value item = punched.items[i];
        bool takes_next = is_hole(item) && next < tensors.count;
        filled.items[i] = takes_next ? tffi_named(item.name, tensors.items[next++]) : item;
    }
    return filled;
}

/* ---- Applying a function ------------------------------------------------------------------- */

/* An answer is one value or a list of them. */
static tffi_value as_list(const tffi_value *answer) {
    return answer->kind == TFFI_LIST ? *answer : tffi_list(answer, 1);
}

static tffi_value invoke_on(tffi_job *job, tffi_value function, tffi_value object,
                            tffi_value list) {
    tffi_value args = inspect_new_list(job, list.count + 1);
    for (int64_t i = 0; i < args.count; i++)
        args.items[i] = i == 0 ? object : inspect_item(list, i - 1);
    return job->api->invoke(job, function, args.items, args.count);
}

static void replace(tffi_job *job, tffi_value *held, tffi_value value) {
    tffi_value replacement = job->api->hold(job, value);
    job->api->release(held);
    *held = replacement;
}

/* One call of autograd::apply, on its stack. */
typedef struct application {
    tffi_value forward, object, inputs;
    context *context;
    tffi_value answer; /* held: what forward returned */
} application;

/* Gives the bridge (outputs, saved, dirty, non-differentiable, whether to materialize). */
static tffi_value run_forward(tffi_job *job, const tffi_value *args) {
    (void)args;
    application *call = job->data;
    context *self = call->context;
    self->in_forward = true;
    tffi_value answer = invoke_on(job, call->forward, call->object, call->inputs);
    self->in_forward = false;
    tffi_value outputs = as_list(&answer);
    tffi_value report = TFFI_RESULTS(job, tensors_of(job, outputs), tensors_of(job, self->saved),
                                     tensors_of(job, self->dirty), tensors_of(job, self->constant),
                                     tffi_bool(self->materializes));
    replace(job, &call->answer, answer);
    replace(job, &self->outputs, punch(job, outputs, false));
    replace(job, &self->saved, punch(job, self->saved, true));
    job->api->release(&self->dirty);
    job->api->release(&self->constant);
    return report;
}

/* Keeps the gradients of the inputs that are tensors. As in PyTorch, spare Nones are fine. */
static tffi_value input_gradients(tffi_job *job, const context *self, tffi_value given,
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
    context *self = job->api->object_get(job, node->object, &context_class);
    if (!self)
        return tffi_none();
    const tffi_value *outer = self->unpacked;
    self->unpacked = &args[1];
    tffi_value answer =
        invoke_on(job, node->backward, node->object, fill(job, self->outputs, args[0]));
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

static tffi_value apply(tffi_job *job, const tffi_value *args) {
    context *self = calloc(1, sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    self->materializes = true;
    self->inputs = job->api->hold(job, describe_inputs(job, args[2]));
    tffi_value object = job->api->object_new(job, &context_class, self);
    application call = {.forward = args[0], .object = object, .inputs = args[2], .context = self};
    tffi_value tensors =
        TFFI_CALL(job, "autograd::_record", job->api->function_new(job, run_forward, NULL, &call),
                  formula_new(job, args[1], object, args[3]), tensors_of(job, args[2]), args[3]);
    tffi_value outputs = fill(job, punch(job, as_list(&call.answer), true), tensors);
    outputs.flags = call.answer.flags & TFFI_TUPLE;
    if (call.answer.kind != TFFI_LIST && outputs.count == 1)
        outputs = outputs.items[0];
    outputs = job->api->copy(job, outputs);
    job->api->release(&call.answer);
    return outputs;
}

/* ---- What forward and backward ask of their context ---------------------------------------- */

static context *context_in_forward(tffi_job *job, tffi_value object) {
    context *self = job->api->object_get(job, object, &context_class);
    if (self && !self->in_forward)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "this can only be called during the function's forward");
    return job->status ? NULL : self;
}

static bool holds_tensor(tffi_value value) {
    bool has_items = value.kind == TFFI_LIST || value.kind == TFFI_DICT;
    for (int64_t i = 0; has_items && i < value.count; i++)
        if (value.items[i].kind == TFFI_TENSOR || holds_tensor(value.items[i]))
            return true;
    return false;
}

static tffi_value save_for_backward(tffi_job *job, const tffi_value *args) {
    for (int64_t i = 0; i < args[1].count; i++)
        if (holds_tensor(args[1].items[i]))
            return TFFI_FAIL(job, TFFI_ERROR_TYPE,
                             "autograd can't track a saved tensor inside a list or dict: save each "
                             "tensor as a value of its own");
    context *self = context_in_forward(job, args[0]);
    if (self)
        replace(job, &self->saved, args[1]);
    return tffi_none();
}

static tffi_value saved_values(tffi_job *job, const tffi_value *args) {
    const context *self = job->api->object_get(job, args[0], &context_class);
    if (!self || !(self->in_forward || self->unpacked))
        return TFFI_FAIL(job, TFFI_ERROR_USAGE,
                         "saved values can only be read during the function's forward or backward");
    return fill(job, self->saved, self->unpacked ? *self->unpacked : tffi_list(NULL, 0));
}

static tffi_value needs_input_grad(tffi_job *job, const tffi_value *args) {
    const context *self = job->api->object_get(job, args[0], &context_class);
    if (!self)
        return tffi_none();
    tffi_value needs = inspect_new_list(job, self->inputs.count);
    for (int64_t i = 0; i < needs.count; i++)
        needs.items[i] = tffi_bool(self->inputs.items[i].integer != 0);
    return needs;
}

static tffi_value mark_dirty(tffi_job *job, const tffi_value *args) {
    context *self = context_in_forward(job, args[0]);
    if (self)
        replace(job, &self->dirty, args[1]);
    return tffi_none();
}

static tffi_value mark_non_differentiable(tffi_job *job, const tffi_value *args) {
    context *self = context_in_forward(job, args[0]);
    if (self)
        replace(job, &self->constant, args[1]);
    return tffi_none();
}

static tffi_value set_materialize_grads(tffi_job *job, const tffi_value *args) {
    context *self = context_in_forward(job, args[0]);
    if (self)
        self->materializes = args[1].integer != 0;
    return tffi_none();
}

static const tffi_op_def function_ops[] = {
    {"autograd::apply(Function forward, Function backward, Any[] inputs, "
     "str name=\"CustomFunction\") -> Any",
     apply,
     .doc = "Returns forward(context, inputs...), run without gradients. A backward pass calls "
            "backward(context, output gradients...) for one gradient or None per input."},
    {"autograd::save_for_backward(AutogradContext context, Any[] values) -> ()", save_for_backward,
     .doc = "In forward: keeps tensors and plain values for backward.", .flags = TFFI_OP_QUICK},
    {"autograd::saved_values(AutogradContext context) -> Any[]", saved_values,
     .doc = "What save_for_backward kept, in order.", .flags = TFFI_OP_QUICK},
    {"autograd::needs_input_grad(AutogradContext context) -> bool[]", needs_input_grad,
     .doc = "For each input, whether it requires a gradient.", .flags = TFFI_OP_QUICK},
    {"autograd::mark_dirty(AutogradContext context, Tensor[] tensors) -> ()", mark_dirty,
     .doc = "In forward: names the inputs that it changed in place, which it must also return.",
     .flags = TFFI_OP_QUICK},
    {"autograd::mark_non_differentiable(AutogradContext context, Tensor[] tensors) -> ()",
     mark_non_differentiable, .doc = "In forward: names the outputs that have no gradient.",
     .flags = TFFI_OP_QUICK},
    {"autograd::set_materialize_grads(AutogradContext context, bool value) -> ()",
     set_materialize_grads,
     .doc = "In forward: with False, backward gets None for an unused output, in place of zeros.",
     .flags = TFFI_OP_QUICK},
    {0}};
BUILTIN_OPS(function_ops);
