/* Adds a finished call of a plugin's or an extension's op to the graph, as a custom function whose
 * forward only returns the results. autograd::apply ignores tensors inside lists, so the op's
 * arguments and results are flattened first. */
#include <stdlib.h>

#include "ops/autograd_tree.h"
#include "ops/inspect.h"

static tffi_value invoke(tffi_job *job, tffi_value function, tffi_value args) {
    return job->api->invoke(job, function, args.items, args.count);
}

/* ---- The custom function ------------------------------------------------------------------- */

/* The parameters of autograd::_attach. */
enum { NAME, ARGUMENTS, RESULTS, MUTATED, SAVE, BACKWARD };

/* What the graph keeps of a call, besides the saved values. All are held. */
typedef struct node {
    tffi_value name, formula;
    tffi_value arguments, results; /* their specs */
} node;

static void node_free(void *data) {
    node *self = data;
    tffi_release(&self->name);
    tffi_release(&self->formula);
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

/* Collects the gradient for each of the spec's placeholders from a formula's result. */
static void gather(tffi_job *job, const node *self, tffi_value spec, tffi_value gradient,
                   tffi_value **next) {
    bool fits =
        gradient.kind == TFFI_NONE || (tree_is_placeholder(spec) && gradient.kind == TFFI_TENSOR) ||
        (spec.kind == TFFI_LIST && gradient.kind == TFFI_LIST && gradient.count <= spec.count);
    if (!fits && tree_count(spec) > 0)
        TFFI_FAIL(job, TFFI_ERROR_TYPE,
                  "the backward formula of %s must give a gradient or None for each argument",
                  self->name.text);
    else if (tree_is_placeholder(spec))
        *(*next)++ = tffi_named(NULL, gradient);
    for (int64_t i = 0; fits && inspect_is_container(spec) && i < spec.count; i++)
        gather(job, self, spec.items[i], i < gradient.count ? gradient.items[i] : tffi_none(),
               next);
}

static tffi_value backward(tffi_job *job, const tffi_value *args) {
    const node *self = job->data;
    if (self->formula.kind == TFFI_NONE)
        return TFFI_FAIL(
            job, TFFI_ERROR_NOT_IMPLEMENTED,
            "%s has no backward formula: detach its result, or give it one in a plugin",
            self->name.text);
    tffi_value gradients = tree_unflatten(job, self->results, tffi_list(args + 1, job->count - 1));
    tffi_value saved = TFFI_CALL(job, "autograd::saved_values", args[0]);
    tffi_value answer = invoke(job, self->formula, inspect_concatenate(job, gradients, saved));
    int64_t count = tree_count(self->arguments);
    tffi_value *flat = job->api->allocate(job, count, sizeof *flat), *next = flat;
    if (!job->status)
        gather(job, self, self->arguments,
               answer.kind == TFFI_TENSOR ? tffi_list(&answer, 1) : answer, &next);
    return tffi_list(flat, count);
}

static tffi_value attach(tffi_job *job, const tffi_value *call, tffi_value results,
                         tffi_value saved) {
    flat_tree in = tree_flatten(job, call[ARGUMENTS], TREE_ALL_LEVELS);
    flat_tree out = tree_flatten(job, results, TREE_ALL_LEVELS);
    if (out.tensors.count == 0)
        return results;
    node *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *self = (node){job->api->hold(job, call[NAME]), job->api->hold(job, call[BACKWARD]),
                   job->api->hold(job, in.spec), job->api->hold(job, out.spec)};
    tffi_value lists[] = {out.tensors, tffi_list(saved.items, saved.count)};
    tffi_value recorded =
        TFFI_CALL(job, "autograd::apply", job->api->function_new(job, forward, NULL, lists),
                  job->api->function_new(job, backward, node_free, self), in.tensors, call[NAME]);
    return tree_unflatten(job, out.spec, recorded);
}

static tffi_value record_formula(tffi_job *job, const tffi_value *call) {
    tffi_value saved =
        call[SAVE].kind == TFFI_NONE
            ? call[ARGUMENTS]
            : invoke(job, call[SAVE], inspect_concatenate(job, call[ARGUMENTS], call[RESULTS]));
    if (saved.kind != TFFI_LIST)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "the `save` of %s must return a list",
                         call[NAME].text);
    return attach(job, call, call[RESULTS], saved);
}

/* For an op with no formula, attaches a node that fails. A tensor that the op wrote to gets it by
 * copying from a clone that has it. Leaves are skipped: they have no history. */
static tffi_value record_failure(tffi_job *job, const tffi_value *call) {
    tffi_value nothing = tffi_list(NULL, 0);
    for (int64_t i = 0; i < call[MUTATED].count; i++) {
        tffi_value target = call[MUTATED].items[i];
        if (job->api->describe(job, target).requires_grad &&
            TFFI_CALL(job, "is_leaf", target).integer)
            continue;
        tffi_value copy = TFFI_CALL(job, "clone", TFFI_CALL(job, "detach", target));
        TFFI_CALL(job, "copy_", target, attach(job, call, copy, nothing));
    }
    return attach(job, call, call[RESULTS], nothing);
}

static tffi_value record(tffi_job *job, const tffi_value *args) {
    return args[BACKWARD].kind == TFFI_NONE ? record_failure(job, args) : record_formula(job, args);
}

const tffi_op_def formula_ops[] = {
    {"autograd::_attach(str name, Any[] arguments, Any[] results, Tensor[] mutated, Function? "
     "save, Function? backward) -> Any[]",
     record, .flags = TFFI_OP_QUICK},
    {0}};
