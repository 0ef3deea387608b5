// TorchScript modules. The runtime opens their files, and passes Functions that read and write.
#include <caffe2/serialize/versions.h>
#include <torch/csrc/jit/serialization/import.h>

#include <cmath>

#include "bridge/streams.hpp"

namespace bridge {
namespace {

using torch::jit::Module;

const tffi_class module_class = {"ScriptModule", destroy<Module>};

Module &to_module(tffi_job *job, const tffi_value &value) {
    return to_object<Module>(job, value, module_class);
}

tffi_value from_module(tffi_job *job, Module module) {
    return job->api->object_new(job, &module_class, new Module(std::move(module)));
}

std::optional<c10::Device> optional_device(const tffi_value &value) {
    return value.kind == TFFI_NONE ? std::nullopt : std::optional(to_device(value.integer));
}

tffi_value newest_version(tffi_job *, const tffi_value *) {
    return tffi_int(caffe2::serialize::kMaxSupportedFileFormatVersion);
}

tffi_value module_read(tffi_job *job, const tffi_value *args) {
    auto input = std::make_shared<Input>(job, args[0], args[1].integer);
    return from_module(job, torch::jit::load(input, optional_device(args[2])));
}

tffi_value module_write(tffi_job *job, const tffi_value *args) {
    Output output(job, args[1]);
    std::ostream stream(&output);
    to_module(job, args[0]).save(stream);
    return tffi_none();
}

// ---- Calling a method ---------------------------------------------------------------------------

// A host with TFFI_WHOLE_FLOATS writes 3.0 for an int, and can't tell one item from a list of one.
tffi_value loosen(tffi_job *job, tffi_value value, const c10::TypePtr &type) {
    const auto inner = type->containedTypes();
    const auto kind = type->kind();
    if (kind == c10::TypeKind::OptionalType && value.kind != TFFI_NONE)
        return loosen(job, value, type->expectRef<c10::OptionalType>().getElementType());
    if (kind == c10::TypeKind::IntType && value.kind == TFFI_FLOAT &&
        std::abs(value.real) < 0x1p63 && value.real == std::trunc(value.real))
        return tffi_named(value.name, tffi_int(int64_t(value.real)));
    if (kind == c10::TypeKind::ListType && value.kind != TFFI_LIST && value.kind != TFFI_NONE)
        return tffi_named(value.name, loosen(job, tffi_list(&value, 1), type));
    if ((value.kind != TFFI_LIST && value.kind != TFFI_DICT) || inner.empty())
        return value;
    // A named list has only a dict's values, whose type is the last.
    const bool cycles = value.kind == TFFI_DICT || kind == c10::TypeKind::TupleType;
    tffi_value *items = make_list(job, value.count).items;
    for (int64_t i = 0; i < value.count; i++)
        items[i] = loosen(job, value.items[i], cycles ? inner[i % inner.size()] : inner.back());
    value.items = items;
    return value;
}

// The method's schema says what each value becomes. Its first parameter is the module.
torch::jit::Stack bind_arguments(tffi_job *job, const c10::FunctionSchema &schema,
                                 const tffi_value &positional, const tffi_value &keywords,
                                 bool loose) {
    const auto refusal = [&](const std::string &cause, int32_t status = TFFI_ERROR_TYPE) {
        return Failure(status, c10::str(schema, ": ", cause));
    };
    const std::vector<c10::Argument> &parameters = schema.arguments();
    if (size_t(positional.count) >= parameters.size())
        throw refusal("too many arguments");
    std::vector<const tffi_value *> given(parameters.size());
    for (int64_t i = 0; i < positional.count; i++)
        given[i + 1] = &positional.items[i];
    for (int64_t i = 0; i < keywords.count; i += 2) {
        std::string name = to_string(keywords.items[i]);
        int index = schema.argumentIndexWithName(name).value_or(0);
        if (index == 0 || given[index])
            throw refusal(index ? name + " is given twice" : "there is no parameter " + name);
        given[index] = &keywords.items[i + 1];
    }
    torch::jit::Stack stack;
    for (size_t i = 1; i < parameters.size(); i++) {
        const c10::Argument &parameter = parameters[i];
        if (!given[i] && !parameter.default_value())
            throw refusal(parameter.name() + " is missing");
        const c10::TypePtr &type = parameter.type();
        try {
            stack.push_back(
                !given[i] ? *parameter.default_value()
                          : to_ivalue(job, loose ? loosen(job, *given[i], type) : *given[i], type));
        } catch (const Failure &failure) {
            throw refusal(parameter.name() + ": " + failure.what(), failure.status);
        }
    }
    return stack;
}

tffi_value module_call(tffi_job *job, const tffi_value *args) {
    auto method = to_module(job, args[0]).find_method(to_string(args[3]));
    if (!method)
        throw Failure(TFFI_ERROR_VALUE, "the module has no method " + to_string(args[3]));
    const c10::FunctionSchema &schema = method->function().getSchema();
    return from_ivalue(job,
                       (*method)(bind_arguments(job, schema, args[1], args[2], args[4].integer)));
}

// ---- A module's state ---------------------------------------------------------------------------

tffi_value module_methods(tffi_job *job, const tffi_value *args) {
    auto methods = to_module(job, args[0]).get_methods();
    tffi_value names = make_list(job, methods.size());
    for (size_t i = 0; i < methods.size(); i++)
        names.items[i] = from_string(job, methods[i].name());
    return names;
}

tffi_value module_train(tffi_job *job, const tffi_value *args) {
    to_module(job, args[0]).train(job->count > 1 && args[1].integer);
    return tffi_none();
}

// Module::to would cast integer buffers too, and leave gradients behind.
tffi_value module_to(tffi_job *job, const tffi_value *args) {
    const bool casts = args[2].kind != TFFI_NONE;
    const auto dtype = c10::ScalarType(args[2].integer);
    const auto is_inexact = [](c10::ScalarType type) {
        return c10::isFloatingType(type) || c10::isComplexType(type);
    };
    TORCH_CHECK_TYPE(!casts || is_inexact(dtype), "jit::to: dtype must be floating or complex");
    const c10::AutoGradMode no_grad(false);
    const auto move = [&](const at::Tensor &tensor) {
        const c10::ScalarType present = tensor.scalar_type();
        tensor.set_data(tensor.to(optional_device(args[1]).value_or(tensor.device()),
                                  casts && is_inexact(present) ? dtype : present));
    };
    Module &module = to_module(job, args[0]);
    for (const at::Tensor &parameter : module.parameters()) {
        move(parameter);
        if (parameter.grad().defined())
            move(parameter.grad());
    }
    for (const at::Tensor &buffer : module.buffers())
        move(buffer);
    return tffi_none();
}

template <class Slots> tffi_value from_slots(tffi_job *job, const Slots &slots) {
    c10::Dict<std::string, at::Tensor> tensors;
    for (const auto &slot : slots)
        tensors.insert(slot.name, slot.value);
    return from_ivalue(job, tensors);
}

tffi_value module_parameters(tffi_job *job, const tffi_value *args) {
    return from_slots(job, to_module(job, args[0]).named_parameters());
}

tffi_value module_buffers(tffi_job *job, const tffi_value *args) {
    return from_slots(job, to_module(job, args[0]).named_buffers());
}

tffi_value module_attribute(tffi_job *job, const tffi_value *args) {
    std::string name = to_string(args[1]);
    for (const auto &slot : to_module(job, args[0]).named_attributes())
        if (slot.name == name)
            return slot.value.isModule() ? from_module(job, slot.value.toModule())
                                         : from_ivalue(job, slot.value);
    throw Failure(TFFI_ERROR_VALUE, "the module has no attribute " + name);
}

const tffi_op_def module_ops[] = {
    {"jit::_newest_version() -> int", newest_version, "The newest format that jit::_read reads."},
    {"jit::_read(Function read, int size, Device? device) -> ScriptModule", module_read,
     "Reads a TorchScript module."},
    {"jit::_write(ScriptModule module, Function write) -> ()", module_write,
     "Writes a TorchScript module."},
    {"jit::_call(ScriptModule module, Any[] args, Dict(str, Any)? kwargs, str method, "
     "bool whole_floats) -> Any",
     module_call, "Calls a module's method."},
    {"jit::methods(ScriptModule module) -> str[]", module_methods, "The names of its methods."},
    {"jit::train(ScriptModule module, bool mode=True) -> ()", module_train,
     "Puts a module and its submodules in training mode, or takes them out of it."},
    {"jit::eval(ScriptModule module) -> ()", module_train,
     "Takes a module and its submodules out of training mode."},
    {"jit::to(ScriptModule module, Device? device=None, ScalarType? dtype=None) -> ()", module_to,
     "Moves a module's parameters and buffers in place, and casts those that are floating."},
    {"jit::parameters(ScriptModule module) -> Dict(str, Tensor)", module_parameters,
     "A module's own parameters, not copies, by dotted name."},
    {"jit::buffers(ScriptModule module) -> Dict(str, Tensor)", module_buffers,
     "A module's own buffers, not copies, by dotted name."},
    {"jit::attribute(ScriptModule module, str name) -> Any", module_attribute,
     "An attribute or submodule, by dotted name."},
    {},
};
const Ops module_entry(module_ops);

} // namespace
} // namespace bridge
