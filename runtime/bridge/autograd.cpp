// What autograd offers only in C++: its engine, a tensor's gradient, hooks and custom nodes.
// The rules of the public ops are in ops/autograd.c and ops/autograd_function.c.
#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/graph_task.h>

#include <memory>
#include <mutex>
#include <unordered_set>

#include "bridge/autocast.hpp"
#include "bridge/graph_callback.hpp"

namespace bridge {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// For what a Function returned, which no schema has checked.
static variable_list tensors_in(tffi_job *job, const tffi_value &answer) {
    if (answer.kind != TFFI_LIST)
        throw Failure(TFFI_ERROR_TYPE, "expected a list of tensors");
    return to_tensors(job, answer);
}

// The node of every custom function. Function<T> is the one way to make a node that is the same in
// every libtorch.
struct CustomFunction : torch::autograd::Function<CustomFunction> {
    struct State : torch::CustomClassHolder {
        State(tffi_job *job, const tffi_value &backward, std::string name)
            : backward(std::make_shared<GraphCallback>(job, backward)), name(std::move(name)) {}
        std::shared_ptr<GraphCallback> backward;
        std::string name;
        bool saves = false, materializes = true;
        std::recursive_mutex running;
    };

    static State &state_of(const AutogradContext &context) {
        return static_cast<State &>(*context.saved_data.at("state").toCapsule());
    }

    static variable_list forward(AutogradContext *context, const Callback *body,
                                 const c10::intrusive_ptr<State> &state, at::TensorList) {
        context->saved_data["state"] = c10::IValue::make_capsule(state);
        variable_list outputs;
        with_job([&](tffi_job *job) {
            const tffi_value report = (*body)(job, {});
            if (report.kind != TFFI_LIST || report.count != 5)
                throw Failure(TFFI_ERROR_TYPE, "autograd::_record needs a report of five items");
            const tffi_value *answer = report.items;
            outputs = tensors_in(job, answer[0]);
            context->save_for_backward(tensors_in(job, answer[1]));
            context->mark_dirty(tensors_in(job, answer[2]));
            context->mark_non_differentiable(tensors_in(job, answer[3]));
            state->saves = answer[1].count > 0;
            state->materializes = answer[4].integer != 0;
        });
        return outputs;
    }

    // The engine calls CustomNode::apply below. Only torch.compile's autograd comes here.
    static variable_list backward(AutogradContext *, const variable_list &) {
        throw Failure(TFFI_ERROR_NOT_IMPLEMENTED, "compiled autograd can't run a custom function");
    }
};

using CustomNode = torch::autograd::CppNode<CustomFunction>;

} // namespace bridge

// libtorch's own version holds the node's lock throughout, and so would hang on a backward formula
// that differentiates through its own node.
template <> bridge::variable_list bridge::CustomNode::apply(variable_list &&inputs) {
    auto &state = bridge::CustomFunction::state_of(ctx_);
    variable_list saved, results;
    if (state.saves) {
        const std::lock_guard<std::mutex> lock(mutex_);
        saved = ctx_.get_saved_variables();
    }
    const std::shared_ptr<bridge::Callback> backward = state.backward->get();
    at::OptionalDeviceGuard device;
    for (size_t i = 0; state.materializes && i < inputs.size(); i++)
        if (!inputs[i].defined())
            inputs[i] = output_info_[i].zeros(device);
    const std::lock_guard<std::recursive_mutex> lock(state.running);
    bridge::with_job([&](tffi_job *job) {
        const tffi_value gradients = bridge::from_tensors(job, inputs);
        results = bridge::tensors_in(
            job, (*backward)(job, {gradients, bridge::from_tensors(job, saved)}));
    });
    state.backward->after_node(!state.saves); // PyTorch lets a node that saved nothing run again
    return results;
}

namespace bridge {
namespace {

tffi_value record(tffi_job *job, const tffi_value *args) {
    const Callback body(job, args[0]);
    const auto state = c10::make_intrusive<CustomFunction::State>(job, args[1], to_string(args[3]));
    const variable_list inputs = to_tensors(job, args[2]);
    return from_tensors(job, CustomFunction::apply(&body, state, at::TensorList(inputs)));
}

// The engine's worker threads stay idle, so that callbacks run on the thread that called in.
tffi_value run_engine(tffi_job *job, const tffi_value *args) {
    auto &state = c10::AutogradState::get_tls_state();
    const auto restore = c10::make_scope_exit([&state, was = state.get_multithreading_enabled()] {
        state.set_multithreading_enabled(was);
        forget_casts(); // the pass may have cast weights without gradients
        if (torch::autograd::get_current_graph_task_id() < 0)
            GraphCallback::after_pass();
    });
    state.set_multithreading_enabled(false);
    const variable_list outputs = to_tensors(job, args[0]), gradients = to_tensors(job, args[1]),
                        inputs = to_tensors(job, args[2]);
    const bool retain = args[3].integer != 0, create = args[4].integer != 0;
    if (args[5].integer == 0)
        return from_tensors(
            job, torch::autograd::grad(outputs, inputs, gradients, retain, create, true));
    torch::autograd::backward(outputs, gradients, retain, create, inputs);
    return make_list(job, 0);
}

tffi_value get_gradient(tffi_job *job, const tffi_value *args) {
    return from_tensor(job, to_tensor(job, args[0]).grad());
}

tffi_value get_gradients(tffi_job *job, const tffi_value *args) {
    const tffi_value gradients = make_list(job, size_t(args[0].count));
    for (int64_t i = 0; i < args[0].count; i++)
        gradients.items[i] = get_gradient(job, &args[0].items[i]);
    return gradients;
}

tffi_value set_gradients(tffi_job *job, const tffi_value *args) {
    for (int64_t i = 0; i < args[0].count; i++)
        to_tensor(job, args[0].items[i]).mutable_grad() = to_tensor(job, args[1]);
    return tffi_none();
}

tffi_value bump_versions(tffi_job *job, const tffi_value *args) {
    for (int64_t i = 0; i < args[0].count; i++)
        to_tensor(job, args[0].items[i]).unsafeGetTensorImpl()->bump_version();
    return tffi_none();
}

tffi_value identity(tffi_job *job, const tffi_value *args) {
    return tffi_int(reinterpret_cast<intptr_t>(to_tensor(job, args[0]).unsafeGetTensorImpl()));
}

tffi_value node_name(tffi_job *job, const tffi_value *args) {
    const auto &node = to_tensor(job, args[0]).grad_fn();
    if (const auto *custom = dynamic_cast<const CustomNode *>(node.get()))
        return from_string(job, CustomFunction::state_of(custom->ctx_).name + "Backward");
    return node ? from_string(job, node->name()) : tffi_none();
}

tffi_value leaves(tffi_job *job, const tffi_value *args) {
    const at::Tensor &self = to_tensor(job, args[0]);
    if (!self.grad_fn())
        return from_tensors(job, self.requires_grad() ? variable_list{self} : variable_list{});
    variable_list variables;
    std::vector<const torch::autograd::Node *> waiting = {self.grad_fn().get()};
    std::unordered_set<const torch::autograd::Node *> seen;
    while (!waiting.empty()) {
        const torch::autograd::Node *node = waiting.back();
        waiting.pop_back();
        for (const torch::autograd::Edge &edge : node->next_edges())
            if (edge.function && seen.insert(edge.function.get()).second)
                waiting.push_back(edge.function.get());
        if (const auto *leaf = dynamic_cast<const torch::autograd::AccumulateGrad *>(node))
            variables.push_back(leaf->variable);
    }
    return from_tensors(job, variables);
}

// The graph owns the callback, and a Hook only watches it. libtorch's hook numbers won't serve:
// they start again after an in-place op, and using one would keep the tensor alive.
const tffi_class hook_class = {"Hook", destroy<std::weak_ptr<GraphCallback>>};

// Runs after a node does, and so not in a pass that only wants the gradient which arrives there.
struct FreeWithGraph : torch::autograd::FunctionPostHook {
    explicit FreeWithGraph(std::shared_ptr<GraphCallback> hook) : hook(std::move(hook)) {}
    variable_list operator()(const variable_list &outputs, const variable_list &) override {
        hook->after_node(false);
        return outputs;
    }
    std::shared_ptr<GraphCallback> hook;
};

at::Tensor run_hook(const std::shared_ptr<Callback> &hook, const at::Tensor &gradient) {
    at::Tensor replacement;
    if (hook)
        with_job([&](tffi_job *job) {
            const tffi_value answer = (*hook)(job, {from_tensor(job, gradient)});
            if (answer.kind != TFFI_TENSOR && answer.kind != TFFI_NONE)
                throw Failure(TFFI_ERROR_TYPE, "a hook must return a tensor or None");
            replacement = to_tensor(job, answer);
        });
    return replacement;
}

tffi_value register_hook(tffi_job *job, const tffi_value *args) {
    const at::Tensor &self = to_tensor(job, args[0]);
    const auto hook = std::make_shared<GraphCallback>(job, args[1]);
    self.register_hook(
        [hook](const at::Tensor &gradient) { return run_hook(hook->get(), gradient); });
    if (const auto &node = self.grad_fn())
        node->add_post_hook(std::make_unique<FreeWithGraph>(hook));
    return job->api->object_new(job, &hook_class, new std::weak_ptr<GraphCallback>(hook));
}

tffi_value remove_hook(tffi_job *job, const tffi_value *args) {
    if (const auto hook = to_object<std::weak_ptr<GraphCallback>>(job, args[0], hook_class).lock())
        hook->remove();
    return tffi_none();
}

constexpr tffi_op_def quick(const char *schema, tffi_kernel kernel, const char *doc) {
    return {schema, kernel, doc, nullptr, nullptr, TFFI_OP_QUICK};
}

constexpr tffi_op_def table[] = {
    {"autograd::_run_engine(Tensor[] outputs, Tensor?[] gradients, Tensor[] inputs, "
     "bool retain_graph, bool create_graph, bool accumulate) -> Tensor?[]",
     run_engine, "Runs a backward pass, for autograd::backward and autograd::grad.", nullptr,
     nullptr, 0},
    {"autograd::_record(Function forward, Function backward, Tensor[] inputs, str name) "
     "-> Tensor[]",
     record, "Adds a node to the graph, for autograd::apply.", nullptr, nullptr, 0},
    quick("autograd::get_grad(Tensor self) -> Tensor?", get_gradient,
          "A tensor's .grad, or None if it has none."),
    quick("autograd::_get_gradients(Tensor[] tensors) -> Tensor?[]", get_gradients,
          "Each tensor's gradient."),
    quick("autograd::_set_gradients(Tensor[] tensors, Tensor? gradient) -> ()", set_gradients,
          "Replaces each tensor's gradient, unchecked."),
    quick("autograd::_bump_versions(Tensor[] tensors) -> ()", bump_versions,
          "Tells autograd that these tensors were written to."),
    quick("autograd::_identity(Tensor self) -> int", identity,
          "A number that all handles of one tensor share, while it lives."),
    quick("autograd::grad_fn(Tensor self) -> str?", node_name,
          "The name of the node that made a tensor, or None for a leaf."),
    quick("autograd::leaves(Tensor self) -> Tensor[]", leaves,
          "The tensors whose .grad a backward pass from this one would add to."),
    quick("autograd::register_hook(Tensor self, Function hook) -> Hook", register_hook,
          "Calls hook(gradient) whenever the tensor's gradient is computed. A tensor that it "
          "returns replaces the gradient. Unless the tensor is a leaf, the hook is released when a "
          "backward pass frees the graph."),
    quick("autograd::remove_hook(Hook hook) -> ()", remove_hook,
          "Stops a hook and releases its function. Releasing the Hook alone does neither."),
    {}};
const Ops ops(table);

} // namespace
} // namespace bridge
