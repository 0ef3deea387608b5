// Finding ops in libtorch's dispatcher, and calling them on a stack of IValues.
#include <ATen/core/dispatch/Dispatcher.h>

#include "bridge/table.hpp"

namespace bridge {
namespace {

bool operator_find(tffi_job *job, const char *name, const char *overload_name,
                   bridge_operator *result) try {
    const auto op = c10::Dispatcher::singleton().findSchema({name, overload_name});
    if (!op)
        return false;
    static_assert(sizeof(c10::OperatorHandle) <= sizeof result->handle);
    new (result->handle) c10::OperatorHandle(*op);
    result->schema = from_string(job, c10::toString(op->schema())).text;
    result->composite = op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
    result->tracked = op->hasKernelForDispatchKey(c10::DispatchKey::ADInplaceOrView);
    result->meets_autograd = result->composite ||
                             op->hasKernelForDispatchKey(c10::DispatchKey::Autograd) ||
                             op->hasKernelForDispatchKey(c10::DispatchKey::AutogradCPU) ||
                             op->hasKernelForDispatchKey(c10::DispatchKey::AutogradCUDA);
    return true;
} catch (...) {
    report_exception(job);
    return false;
}

void operator_each(tffi_job *job, bool (*wanted)(const char *, const char *),
                   void (*visit)(tffi_job *, const char *)) try {
    auto &dispatcher = c10::Dispatcher::singleton();
    for (const auto &name : dispatcher.getAllOpNames())
        if (wanted(name.name.c_str(), name.overload_name.c_str()))
            if (const auto op = dispatcher.findSchema(name))
                visit(job, c10::toString(op->schema()).c_str());
} catch (...) {
    report_exception(job);
}

tffi_value call_boxed(tffi_job *job, const tffi_value *args) {
    const auto &op = *static_cast<const c10::OperatorHandle *>(job->data);
    const auto &parameters = op.schema().arguments();
    const auto &returns = op.schema().returns();
    torch::jit::Stack stack;
    stack.reserve(parameters.size());
    for (size_t i = 0; i < parameters.size(); i++)
        stack.push_back(to_ivalue(job, args[i], parameters[i].type()));
    op.callBoxed(stack);

    if (returns.size() <= 1)
        return returns.empty() ? tffi_none() : from_field(job, stack.at(0), returns[0]);
    const tffi_value results = make_list(job, returns.size());
    for (size_t i = 0; i < returns.size(); i++)
        results.items[i] = from_field(job, stack.at(i), returns[i]);
    return results;
}

} // namespace

tffi_value from_field(tffi_job *job, const c10::IValue &value, const c10::Argument &field) {
    const auto *optional = field.real_type()->castRaw<c10::OptionalType>();
    const auto &type = optional && !value.isNone() ? optional->getElementType() : field.real_type();
    switch (type->kind()) {
    case c10::TypeKind::ScalarTypeType:
        return host->code(job, TFFI_DTYPE, value.toInt());
    case c10::TypeKind::LayoutType:
        return host->code(job, TFFI_LAYOUT, value.toInt());
    case c10::TypeKind::MemoryFormatType:
        return host->code(job, TFFI_MEMORY_FORMAT, value.toInt());
    default:
        return from_ivalue(job, value);
    }
}

void fill_dispatcher(bridge_table &table) {
    table.operator_find = operator_find;
    table.operator_each = operator_each;
    table.call_boxed = call_boxed;
}

} // namespace bridge
