// Adding to libtorch's dispatcher: a plugin's own ops, and its hooks on a library's ops.
//
// Hooks sit at keys that libraries and Python leave free: each backend's own autograd key, and
// BackendSelect. So a formula or an autocast kernel that comes later replaces nothing, and wins.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include "bridge/table.hpp"

namespace bridge {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::OperatorHandle;
using torch::jit::Stack;

// Nothing is ever unloaded, so a registration must outlive even the static destructors.
void keep(c10::RegistrationHandleRAII registration) {
    static auto &kept = *new std::vector<c10::RegistrationHandleRAII>;
    kept.push_back(std::move(registration));
}

void implement(const c10::OperatorName &name, DispatchKey key, c10::KernelFunction kernel) {
    keep(c10::Dispatcher::singleton().registerImpl(name, key, std::move(kernel), std::nullopt,
                                                   nullptr, "registered by torchffi"));
}

// The top of the stack, which holds these arguments or results.
tffi_value from_stack(tffi_job *job, const Stack &stack, const std::vector<c10::Argument> &fields) {
    const tffi_value list = make_list(job, fields.size());
    for (size_t i = 0; i < fields.size(); i++)
        list.items[i] = from_field(job, torch::jit::peek(stack, i, fields.size()), fields[i]);
    return list;
}

// Replaces the top `count` values of the stack with the op's results.
void push_results(tffi_job *job, const OperatorHandle &op, Stack &stack, size_t count,
                  const tffi_value &answer) {
    check(job);
    const auto &returns = op.schema().returns();
    if (returns.size() > 1 && (answer.kind != TFFI_LIST || size_t(answer.count) != returns.size()))
        throw Failure(TFFI_ERROR_PLUGIN,
                      "a kernel gave too few or too many results for " + op.schema().name());
    torch::jit::drop(stack, count);
    for (size_t i = 0; i < returns.size(); i++)
        stack.push_back(
            to_ivalue(job, returns.size() == 1 ? answer : answer.items[i], returns[i].type()));
}

// ---- A plugin's own ops

void call_by_name(const OperatorHandle &op, Stack *stack) {
    const auto &schema = op.schema();
    const auto &overload = schema.overload_name();
    const std::string name = schema.name() + "." + (overload.empty() ? "default" : overload);
    with_job([&](tffi_job *job) {
        const tffi_value args = from_stack(job, *stack, schema.arguments());
        for (int64_t i = 0; i < args.count; i++)
            args.items[i].name = schema.arguments()[i].name().c_str();
        push_results(job, op, *stack, args.count,
                     job->api->call(job, name.c_str(), args.items, args.count));
    });
}

void operator_export(tffi_job *job, const char *text) try {
    std::optional<c10::FunctionSchema> schema;
    try {
        schema = torch::jit::parseSchema(text, /*allow_typevars=*/false);
    } catch (const std::exception &) {
        return; // it uses a type that libtorch lacks
    }
    // Otherwise TorchScript assumes side effects, and so never drops or folds a call.
    if (schema->hasAnyAliasInfo())
        schema->setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
    implement(schema->operator_name(), DispatchKey::CompositeImplicitAutograd,
              c10::KernelFunction::makeFromBoxedFunction<call_by_name>());
    keep(c10::Dispatcher::singleton().registerDef(std::move(*schema), "registered by torchffi"));
} catch (...) {
    report_exception(job);
}

// ---- Hooks on a library's ops

bool needs_gradient(const OperatorHandle &op, const c10::IValue &value) {
    if (value.isList())
        return std::any_of(value.toListRef().begin(), value.toListRef().end(),
                           [&](const c10::IValue &item) { return needs_gradient(op, item); });
    if (!value.isTensor() || !value.toTensor().defined())
        return false;
    TORCH_CHECK_NOT_IMPLEMENTED(!value.toTensor()._fw_grad(0).defined(), op.schema().name(),
                                " has no forward-mode formula");
    return value.toTensor().requires_grad() && c10::GradMode::is_enabled();
}

// The tensors that a call may write to. A write to raw memory bumps no version counter, so
// theirs are bumped first.
class Writes {
  public:
    Writes(const c10::FunctionSchema &schema, c10::ArrayRef<c10::IValue> args) {
        for (size_t i = 0; i < args.size(); i++)
            if (const auto *alias = schema.arguments()[i].alias_info(); alias && writes(*alias))
                add(args[i]);
    }

    bool all_were_by_ops() const {
        return std::all_of(versions.begin(), versions.end(),
                           [](const auto &was) { return was.first._version() != was.second; });
    }

  private:
    static bool writes(const c10::AliasInfo &alias) {
        const auto &items = alias.containedTypes();
        return alias.isWrite() || std::any_of(items.begin(), items.end(), writes);
    }

    void add(const c10::IValue &value) {
        if (value.isList())
            for (const c10::IValue &item : value.toListRef())
                add(item);
        if (!value.isTensor() || !value.toTensor().defined() || value.toTensor().is_inference())
            return;
        value.toTensor().unsafeGetTensorImpl()->bump_version();
        versions.emplace_back(value.toTensor(), value.toTensor()._version());
    }

    std::vector<std::pair<at::Tensor, int64_t>> versions;
};

class Hooked : public c10::OperatorKernel {
  public:
    explicit Hooked(const bridge_hooks *hooks) : hooks(hooks) {}

    void operator()(const OperatorHandle &op, DispatchKeySet keys, Stack *stack) {
        if (autocast(op, keys, *stack))
            return;
        if (keys.has_any(c10::autograd_dispatch_keyset))
            return differentiate(op, keys, *stack);
        refuse_bad_arguments(op, keys, *stack);
        op.redispatchBoxed(
            keys & DispatchKeySet(DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect), stack);
    }

  private:
    const tffi_op_extras &extras() const {
        return *__atomic_load_n(&hooks->extras, __ATOMIC_ACQUIRE);
    }

    tffi_value run(tffi_job *job, tffi_kernel kernel, const OperatorHandle &op,
                   const Stack &stack) const {
        const tffi_value args = from_stack(job, stack, op.schema().arguments());
        job->data = extras().data;
        job->count = args.count;
        return kernel(job, args.items);
    }

    bool autocast(const OperatorHandle &op, DispatchKeySet keys, Stack &stack) const {
        const c10::BackendComponent backend = keys.highestBackendKey();
        const bool cuda = backend == c10::BackendComponent::CUDABit;
        const tffi_kernel kernel = cuda ? extras().autocast_cuda : extras().autocast_cpu;
        if (!kernel || (!cuda && backend != c10::BackendComponent::CPUBit) ||
            (cuda ? thread_modes().autocast_cuda : thread_modes().autocast_cpu) < 0)
            return false;
        with_job([&](tffi_job *job) {
            job->api->set(job, TFFI_AUTOCAST_CPU, -1);
            job->api->set(job, TFFI_AUTOCAST_CUDA, -1);
            push_results(job, op, stack, op.schema().arguments().size(),
                         run(job, kernel, op, stack));
        });
        return true;
    }

    // Meta tensors hold no data, and their sizes may be symbols.
    void refuse_bad_arguments(const OperatorHandle &op, DispatchKeySet keys, Stack &stack) const {
        if (extras().check && !keys.has_backend(c10::BackendComponent::MetaBit))
            with_job([&](tffi_job *job) { run(job, extras().check, op, stack); });
    }

    void differentiate(const OperatorHandle &op, DispatchKeySet keys, Stack &stack) const {
        if (op.hasKernelForDispatchKey(DispatchKey::Autograd))
            return op.callBoxedForDispatchKey(DispatchKey::Autograd, stack);
        const DispatchKey backend =
            c10::toRuntimePerBackendFunctionalityKey(DispatchKey::Dense, keys.highestBackendKey());
        const bool composite = op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd) &&
                               !op.hasKernelForDispatchKey(backend);
        const bool traced = composite && !extras().backward;
        const auto args = torch::jit::last(stack, op.schema().arguments().size());
        bool records = false;
        for (const c10::IValue &argument : args)
            records |= needs_gradient(op, argument);
        const Stack inputs = records ? args.vec() : Stack();
        const Writes writes(op.schema(), args);

        if (traced) {
            refuse_bad_arguments(op, keys, stack);
            op.callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, stack);
        } else {
            const c10::impl::ExcludeDispatchKeyGuard below(
                composite || op.schema().hasAnyAliasInfo()
                    ? c10::autograd_dispatch_keyset
                    : c10::autograd_dispatch_keyset_with_ADInplaceOrView);
            op.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
        }
        if (records)
            with_job([&](tffi_job *job) {
                const tffi_value given = from_stack(job, inputs, op.schema().arguments());
                const tffi_value results = from_stack(job, stack, op.schema().returns());
                push_results(
                    job, op, stack, results.count,
                    hooks->record(job, hooks, given, results, traced && writes.all_were_by_ops()));
            });
    }

    const bridge_hooks *hooks;
};

void operator_hook(tffi_job *job, const char *name, const char *overload_name,
                   const bridge_hooks *hooks) try {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload_name);
    std::vector<DispatchKey> keys = {DispatchKey::AutogradCPU, DispatchKey::AutogradCUDA,
                                     DispatchKey::AutogradOther};
    // No mode excludes this key, while inference mode excludes autograd's.
    if (hooks->extras->check || hooks->extras->autocast_cpu || hooks->extras->autocast_cuda) {
        TORCH_CHECK(!op.hasKernelForDispatchKey(DispatchKey::BackendSelect), name,
                    " picks its own backend, so it takes no check or autocast kernel");
        keys.push_back(DispatchKey::BackendSelect);
    }
    for (const DispatchKey key : keys)
        if (!op.hasKernelForDispatchKey(key))
            implement(op.operator_name(), key,
                      c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Hooked>(hooks)));
} catch (...) {
    report_exception(job);
}

} // namespace

void fill_library(bridge_table &table) {
    table.operator_export = operator_export;
    table.operator_hook = operator_hook;
}

} // namespace bridge
