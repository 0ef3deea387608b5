/* Records an op's call as a custom function, whose forward only hands over the finished results.
 *
 * autograd::apply follows flat lists of tensors, while an op's may be nested. So a value travels
 * as its tensors, in order, and its skeleton: a copy with a hole where each of them stood. */
#include "core/plugin_gradient.h"

#include <stdlib.h>

enum { HOLE = TFFI_ELLIPSIS };

static bool is_nested(tffi_value value) {
    return value.kind == TFFI_LIST || value.kind == TFFI_DICT;
}

static int64_t count_kind(tffi_value value, uint32_t kind) {
    int64_t count = value.kind == kind;
    for (int64_t i = 0; is_nested(value) && i < value.count; i++)
        count += count_kind(value.items[i], kind);
    return count;
}

/* Copies a value, exchanging each item of the given kind for the next of `*others`. */
static tffi_value exchange(tffi_job *job, tffi_value value, uint32_t kind, tffi_value **others) {
    if (value.kind == kind) {
        tffi_value other = **others;
        *(*others)++ = tffi_named(NULL, value);
        return tffi_named(value.name, other);
    }
    if (!is_nested(value))
        return value;
    tffi_value *items = job->api->allocate(job, value.count, sizeof *items);
    for (int64_t i = 0; items && i < value.count; i++)
        items[i] = exchange(job, value.items[i], kind, others);
    value.items = items;
    value.flags &= TFFI_TUPLE;
    return job->status ? tffi_none() : value;
}

typedef struct parts {
    tffi_value skeleton, tensors;
} parts;

static parts split(tffi_job *job, tffi_value value) {
    int64_t count = count_kind(value, TFFI_TENSOR);
    tffi_value *tensors = job->api->allocate(job, count, sizeof *tensors), *next = tensors;
    if (job->status)
        return (parts){tffi_none(), tffi_none()};
    for (int64_t i = 0; i < count; i++)
        tensors[i] = tffi_tagged(HOLE, 0);
    return (parts){exchange(job, value, TFFI_TENSOR, &next), tffi_list(tensors, count)};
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

static tffi_value join(tffi_job *job, tffi_value skeleton, tffi_value tensors) {
    tffi_value *next = concatenate(job, tensors, tffi_none()).items;
    return job->status ? tffi_none() : exchange(job, skeleton, HOLE, &next);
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

enum { ARGUMENTS, RESULTS, SAVED }; /* the skeletons of a node */

/* What the graph keeps of a call, besides the saved tensors. */
typedef struct node {
    const char *name;
    const tffi_op_extras *extras;

    tffi_value skeletons; /* held */
} node;

static void node_free(void *data) {
    tffi_release(&((node *)data)->skeletons);
    free(data);
}

/* Its data is the tensors of the results, and those to save. */
static tffi_value forward(tffi_job *job, const tffi_value *args) {
    const tffi_value *tensors = job->data;
    TFFI_CALL(job, "autograd::save_for_backward", args[0], tensors[1]);
    return tensors[0];
}

/* Takes the gradients at the skeleton's holes out of a formula's answer. */
static void gather(tffi_job *job, const node *self, tffi_value skeleton, tffi_value gradient,
                   tffi_value **next) {
    bool fits = gradient.kind == TFFI_NONE ||
                (skeleton.kind == HOLE && gradient.kind == TFFI_TENSOR) ||
                (skeleton.kind == TFFI_LIST && gradient.kind == TFFI_LIST &&
                 gradient.count <= skeleton.count);
    if (!fits && count_kind(skeleton, HOLE) > 0)
        TFFI_FAIL(job, TFFI_ERROR_TYPE,
                  "the backward formula of %s must give a gradient or None for each argument",
                  self->name);
    else if (skeleton.kind == HOLE)
        *(*next)++ = tffi_named(NULL, gradient);
    for (int64_t i = 0; fits && is_nested(skeleton) && i < skeleton.count; i++)
        gather(job, self, skeleton.items[i], i < gradient.count ? gradient.items[i] : tffi_none(),
               next);
}

static tffi_value backward(tffi_job *job, const tffi_value *args) {
    const node *self = job->data;
    const tffi_value *skeletons = self->skeletons.items;
    if (!self->extras->backward)
        return TFFI_FAIL(
            job, TFFI_ERROR_NOT_IMPLEMENTED,
            "%s has no backward formula: detach its result, or give it one in a plugin",
            self->name);
    tffi_value gradients = join(job, skeletons[RESULTS], tffi_list(args + 1, job->count - 1));
    tffi_value saved =
        join(job, skeletons[SAVED], TFFI_CALL(job, "autograd::saved_values", args[0]));
    tffi_value answer =
        run(job, self->extras->backward, self->extras->data, concatenate(job, gradients, saved));
    int64_t count = count_kind(skeletons[ARGUMENTS], HOLE);
    tffi_value *flat = job->api->allocate(job, count, sizeof *flat), *next = flat;
    if (!job->status)
        gather(job, self, skeletons[ARGUMENTS],
               answer.kind == TFFI_TENSOR ? tffi_list(&answer, 1) : answer, &next);
    return tffi_list(flat, count);
}

static tffi_value attach(tffi_job *job, const gradient_call *call, tffi_value results,
                         tffi_value saved) {
    parts in = split(job, call->arguments), out = split(job, results), kept = split(job, saved);
    if (out.tensors.count == 0)
        return results;
    node *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    tffi_value skeletons = tffi_list(TFFI_ITEMS(in.skeleton, out.skeleton, kept.skeleton));
    *self = (node){call->name, call->extras, job->api->hold(job, skeletons)};
    tffi_value tensors[] = {out.tensors, kept.tensors};
    tffi_value recorded =
        TFFI_CALL(job, "autograd::apply", job->api->function_new(job, forward, NULL, tensors),
                  job->api->function_new(job, backward, node_free, self), in.tensors,
                  tffi_string(call->name));
    return join(job, out.skeleton, recorded);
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

/* A tensor that the op wrote to takes the failing node from a copy of itself. */
static tffi_value record_failure(tffi_job *job, const gradient_call *call) {
    tffi_value nothing = tffi_list(NULL, 0), mutated = split(job, call->mutated).tensors;
    for (int64_t i = 0; i < mutated.count; i++) {
        tffi_value copy = TFFI_CALL(job, "clone", TFFI_CALL(job, "detach", mutated.items[i]));
        TFFI_CALL(job, "copy_", mutated.items[i], attach(job, call, copy, nothing));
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
