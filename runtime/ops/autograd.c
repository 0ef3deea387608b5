/* Backward passes and gradients, with the checks that PyTorch makes in its Python layer. */
#include <inttypes.h>

#include "inspect.h"

/* From a depth of 60, libtorch moves a nested pass, and so its callbacks, to another thread. */
enum { NESTING_LIMIT = 50 };
static _Thread_local int nesting;

/* The engine would sum a gradient that is too large down to its output's shape. */
static void check_grad_outputs(tffi_job *job, tffi_value outputs, tffi_value grad_outputs) {
    if (grad_outputs.count != outputs.count) {
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "got %" PRId64 " gradients for %" PRId64 " outputs",
                  grad_outputs.count, outputs.count);
        return;
    }
    for (int64_t i = 0; i < grad_outputs.count; i++) {
        if (grad_outputs.items[i].kind == TFFI_NONE)
            continue;
        tffi_array output = job->api->describe(job, outputs.items[i]);
        tffi_array gradient = job->api->describe(job, grad_outputs.items[i]);
        if (!inspect_same_shape(&output, &gradient))
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "a gradient has shape %s, but its output has shape %s",
                      inspect_shape_text(job, &gradient), inspect_shape_text(job, &output));
    }
}

/* `graph` points at retain_graph, which create_graph follows. */
static tffi_value run_engine(tffi_job *job, tffi_value outputs, tffi_value grad_outputs,
                             tffi_value inputs, const tffi_value *graph, bool accumulate) {
    const tffi_value empty = tffi_list(NULL, 0);
    if (inputs.kind == TFFI_LIST && inputs.count == 0)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "inputs is empty");
    if (nesting == NESTING_LIMIT)
        return TFFI_FAIL(job, TFFI_ERROR_LIMIT, "backward passes nest more than %d deep",
                         NESTING_LIMIT);
    if (grad_outputs.kind == TFFI_LIST)
        check_grad_outputs(job, outputs, grad_outputs);
    nesting++;
    tffi_value gradients = TFFI_CALL(job, "autograd::_run_engine", outputs,
                                     grad_outputs.kind == TFFI_LIST ? grad_outputs : empty,
                                     inputs.kind == TFFI_LIST ? inputs : empty,
                                     graph[0].kind == TFFI_NONE ? graph[1] : graph[0], graph[1],
                                     tffi_bool(accumulate));
    nesting--;
    return gradients;
}

static tffi_value backward(tffi_job *job, const tffi_value *args) {
    run_engine(job, tffi_list(&args[0], 1), tffi_list(&args[1], 1), args[4], &args[2], true);
    return tffi_none();
}

static tffi_value backward_list(tffi_job *job, const tffi_value *args) {
    run_engine(job, args[0], args[1], args[4], &args[2], true);
    return tffi_none();
}

static tffi_value grad(tffi_job *job, const tffi_value *args) {
    tffi_value gradients = run_engine(job, args[0], args[2], args[1], &args[3], false);
    for (int64_t i = 0; i < gradients.count && !args[5].integer; i++)
        if (gradients.items[i].kind == TFFI_NONE)
            return TFFI_FAIL(job, TFFI_ERROR_RUNTIME,
                             "one of the inputs was not used in the graph: set allow_unused to get "
                             "None for it");
    return gradients;
}

static void check_gradient(tffi_job *job, tffi_value self, tffi_value gradient) {
    tffi_array tensor = job->api->describe(job, self), given = job->api->describe(job, gradient);
    if (!inspect_same_shape(&tensor, &given))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "the gradient has shape %s, but the tensor has shape %s",
                  inspect_shape_text(job, &given), inspect_shape_text(job, &tensor));
    else if (tensor.dtype != given.dtype || tensor.device != given.device)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "the gradient must have the tensor's %s",
                  tensor.dtype != given.dtype ? "dtype" : "device");
    else if (TFFI_CALL(job, "autograd::_identity", self).integer ==
             TFFI_CALL(job, "autograd::_identity", gradient).integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a tensor can't be its own gradient");
}

static tffi_value set_grad(tffi_job *job, const tffi_value *args) {
    if (args[1].kind != TFFI_NONE)
        check_gradient(job, args[0], args[1]);
    return TFFI_CALL(job, "autograd::_set_gradients", tffi_list(args, 1), args[1]);
}

static tffi_value register_hook(tffi_job *job, const tffi_value *args) {
    return job->api->call(job, "autograd::register_hook", args, job->count);
}

#define GRAPH_OPTIONS "bool? retain_graph=None, bool create_graph=False"
#define BACKWARD                                                                                   \
    "backward(Tensor self, Tensor? gradient=None, " GRAPH_OPTIONS ", Tensor[]? inputs=None) -> ()"

const tffi_op_def autograd_ops[] = {
    {"autograd::" BACKWARD, backward,
     .doc = "Adds a tensor's gradient to the .grad of the graph's leaves, or of `inputs`."},
    {"autograd::backward.list(Tensor[] tensors, Tensor?[]? grad_tensors=None, " GRAPH_OPTIONS
     ", Tensor[]? inputs=None) -> ()",
     backward_list, .doc = "One backward pass from several tensors."},
    {"aten::" BACKWARD, backward, .doc = "autograd::backward as a method.",
     .flags = TFFI_OP_METHOD},
    {"autograd::grad(Tensor[] outputs, Tensor[] inputs, Tensor?[]? "
     "grad_outputs=None, " GRAPH_OPTIONS ", bool allow_unused=False) -> Tensor?[]",
     grad, .doc = "The gradients of outputs with respect to inputs. No .grad changes."},
    {"autograd::set_grad(Tensor self, Tensor? grad) -> ()", set_grad,
     .doc = "Sets a tensor's .grad to None, or to a tensor of its shape, dtype and device.",
     .flags = TFFI_OP_QUICK},
    {"aten::register_hook(Tensor self, Function hook) -> Hook", register_hook,
     .doc = "autograd::register_hook as a method.", .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {0}};
