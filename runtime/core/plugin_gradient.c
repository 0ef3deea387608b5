/* Records an op's call as a custom function, whose forward only hands over the finished results.
 *
 * autograd::apply follows no tensor inside a list, as an op's may be, so it gets them flat. */
#include "core/plugin_gradient.h"

#include <stdlib.h>

#include "builtins/autograd_holes.h"

static bool is_nested(tffi_value value) {
    return value.kind == TFFI_LIST || value.kind == TFFI_DICT;
}

/* The list `head`, and then the list `tail`, in the job's memory. */
static tffi_value concatenate(tffi_job *job, tffi_value head, tffi_value tail) {
    tffi_value *items = job->api->allocate(job, head.count + tail.count, sizeof *items);
    if (job->status)
        return tffi_none();
    for (int64_t i = 0; i < head.count + tail.count; i++)
        items[i] = tffi_named(NULL, i < head.count ? head.items[i] : tail.items[i - head.count]);
    return tffi_list(items, head.count + tail.count);
}

bool gradient_required(tffi_job *job, tffi_value value) {
    for (int64_t i = 0; is_nested(value) && i < value.count; i++)
        if (gradient_required(job, value.items[i]))
            return true;
    return value.kind == TFFI_TENSOR && job->api->describe(job, value).requires_grad;
}

static tffi_value run(tffi_job *job, tffi_kernel kernel, void *data, tffi_value args) {
    tffi_value function = job->api->function_new(job, kernel, NULL, data);
    return job->api->invoke(job, function, args.items, args.count);
}

/* ---- The custom function ------------------------------------------------------------------- */

/* What the graph keeps of a call, besides the saved values. */
typedef struct node {
    const char *name;
    const tffi_op_extras *extras;
    tffi_value arguments, results; /* their skeletons, held */
} node;

static void node_free(void *data) {
    node *self = data;
    tffi_release(&self->arguments);
    tffi_release(&self->results);
    free(self);
}

/* Its data is the tensors of the results, and the values to save. */
static tffi_value forward(tffi_job *job, const tffi_value *args) {
    const tffi_value *lists = job->data;
    TFFI_CALL(job, "autograd::save_for_backward", args[0], lists[1]);
    return lists[0];
}

/* Takes the gradients at the skeleton's holes out of a formula's answer. */
static void gather(tffi_job *job, const node *self, tffi_value skeleton, tffi_value gradient,
                   tffi_value **next) {
    bool fits = gradient.kind == TFFI_NONE ||
                (holes_is_one(skeleton) && gradient.kind == TFFI_TENSOR) ||
                (skeleton.kind == TFFI_LIST && gradient.kind == TFFI_LIST &&
                 gradient.count <= skeleton.count);
    if (!fits && holes_count(skeleton) > 0)
        TFFI_FAIL(job, TFFI_ERROR_TYPE,
                  "the backward formula of %s must give a gradient or None for each argument",
                  self->name);
    else if (holes_is_one(skeleton))
        *(*next)++ = tffi_named(NULL, gradient);
    for (int64_t i = 0; fits && is_nested(skeleton) && i < skeleton.count; i++)
        gather(job, self, skeleton.items[i], i < gradient.count ? gradient.items[i] : tffi_none(),
               next);
}

static tffi_value backward(tffi_job *job, const tffi_value *args) {
    const node *self = job->data;
    if (!self->extras->backward)
        return TFFI_FAIL(
            job, TFFI_ERROR_NOT_IMPLEMENTED,
            "%s has no backward formula: detach its result, or give it one in a plugin",
            self->name);
    tffi_value gradients = holes_fill(job, self->results, tffi_list(args + 1, job->count - 1));
    tffi_value saved = TFFI_CALL(job, "autograd::saved_values", args[0]);
    tffi_value answer =
        run(job, self->extras->backward, self->extras->data, concatenate(job, gradients, saved));
    int64_t count = holes_count(self->arguments);
    tffi_value *flat = job->api->allocate(job, count, sizeof *flat), *next = flat;
    if (!job->status)
        gather(job, self, self->arguments,
               answer.kind == TFFI_TENSOR ? tffi_list(&answer, 1) : answer, &next);
    return tffi_list(flat, count);
}

static tffi_value attach(tffi_job *job, const gradient_call *call, tffi_value results,
                         tffi_value saved) {
    parts in = holes_split(job, call->arguments, HOLES_ALL_LEVELS);
    parts out = holes_split(job, results, HOLES_ALL_LEVELS);
    if (out.tensors.count == 0)
        return results;
    node *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *self = (node){call->name, call->extras, job->api->hold(job, in.skeleton),
                   job->api->hold(job, out.skeleton)};
    tffi_value lists[] = {out.tensors, tffi_list(saved.items, saved.count)};
    tffi_value recorded =
        TFFI_CALL(job, "autograd::apply", job->api->function_new(job, forward, NULL, lists),
                  job->api->function_new(job, backward, node_free, self), in.tensors,
                  tffi_string(call->name));
    return holes_fill(job, out.skeleton, recorded);
}

static tffi_value record_formula(tffi_job *job, const gradient_call *call) {
    const tffi_op_extras *extras = call->extras;
    tffi_value saved = call->arguments;
    if (extras->save)
        saved =
            run(job, extras->save, extras->data, concatenate(job, call->arguments, call->results));
    if (saved.kind != TFFI_LIST)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "the `save` of %s must return a list", call->name);
    return attach(job, call, call->results, saved);
}

/* A tensor that the op wrote to takes the failing node from a copy of itself. A parameter has no
 * history to spoil. */
static tffi_value record_failure(tffi_job *job, const gradient_call *call) {
    tffi_value nothing = tffi_list(NULL, 0);
    for (int64_t i = 0; i < call->mutated.count; i++) {
        tffi_value target = call->mutated.items[i];
        if (gradient_required(job, target) && TFFI_CALL(job, "is_leaf", target).integer)
            continue;
        tffi_value copy = TFFI_CALL(job, "clone", TFFI_CALL(job, "detach", target));
        TFFI_CALL(job, "copy_", target, attach(job, call, copy, nothing));
    }
    return attach(job, call, call->results, nothing);
}

tffi_value gradient_record(tffi_job *job, const gradient_call *call) {
    if (call->extras->backward)
        return record_formula(job, call);
    if (call->traced &&
        (gradient_required(job, call->results) || gradient_required(job, call->mutated)))
        return call->results;
    return record_failure(job, call);
}
