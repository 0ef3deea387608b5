// libtorch's zip archives, and the two kinds of model that come in them: TorchScript modules and
// AOTInductor packages. The runtime opens the files, and passes Functions that read and write them.
#include <ATen/ops/empty.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>

#define HAS_PACKAGE_LOADER (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 6)
#if HAS_PACKAGE_LOADER
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#endif

#include <cmath>
#include <cstdlib>

#include "bridge/bridge.hpp"

namespace bridge {
namespace {

using caffe2::serialize::PyTorchStreamReader;
using caffe2::serialize::PyTorchStreamWriter;
using torch::jit::Module;

tffi_value make_dict(tffi_job *job, const std::vector<tffi_value> &pairs) {
    tffi_value dict = make_list(job, pairs.size());
    std::copy(pairs.begin(), pairs.end(), dict.items);
    dict.kind = TFFI_DICT;
    return dict;
}

// ---- Streams ----------------------------------------------------------------------------------

// Reads through a Function (int offset, int size) -> bytes.
class Input final : public caffe2::serialize::ReadAdapterInterface {
  public:
    Input(tffi_job *job, const tffi_value &function, int64_t size)
        : api_(job->api), function_(api_->hold(job, function)), size_(size) {
        check(job);
    }
    ~Input() override { api_->release(&function_); }

    size_t size() const override { return size_; }

    // Pieces bound the memory that a read takes. Past the end a read is short, as a file's is.
    size_t read(uint64_t offset, void *into, size_t size, const char *) const override {
        size = offset < size_ ? std::min(size, size_ - offset) : 0;
        for (size_t done = 0; done < size; done += piece_size)
            with_job([&](tffi_job *job) {
                auto count = int64_t(std::min(piece_size, size - done));
                const tffi_value args[] = {tffi_int(int64_t(offset + done)), tffi_int(count)};
                tffi_value bytes = api_->invoke(job, function_, args, 2);
                if (bytes.kind == TFFI_BYTES && bytes.count == count)
                    memcpy(static_cast<char *>(into) + done, bytes.data, count);
                else
                    TFFI_FAIL(job, TFFI_ERROR_TYPE, "a reader must return the bytes asked for");
            });
        return size;
    }

  private:
    static constexpr size_t piece_size = 256 << 10;
    const tffi_api *api_;
    tffi_value function_;
    size_t size_;
};

// Writes through a Function (bytes). A failure stays on the job, unseen by libtorch, whose writer
// would throw from its destructor.
struct Output final : std::streambuf {
    Output(tffi_job *job, const tffi_value &function) : job(job), function(function) {}

    std::streamsize xsputn(const char *bytes, std::streamsize size) override {
        tffi_value piece = tffi_span(TFFI_BYTES, bytes, size);
        job->api->invoke(job, function, &piece, 1);
        return size;
    }

    tffi_job *job;
    tffi_value function;
};

// ---- Zip archives -----------------------------------------------------------------------------

const tffi_class zip_class = {"ZipReader", destroy<PyTorchStreamReader>};

tffi_value zip_open(tffi_job *job, const tffi_value *args) {
    auto input = std::make_shared<Input>(job, args[0], args[1].integer);
    return job->api->object_new(job, &zip_class, new PyTorchStreamReader(input));
}

tffi_value zip_find(tffi_job *job, const tffi_value *args) {
    auto &reader = to_object<PyTorchStreamReader>(job, args[0], zip_class);
    std::string name = to_string(args[1]);
    if (!reader.hasRecord(name))
        return tffi_none();
    tffi_value place = make_list(job, 2);
    place.items[0] = tffi_int(int64_t(reader.getRecordOffset(name)));
    place.items[1] = tffi_int(int64_t(reader.getRecordSize(name)));
    return place;
}

tffi_value zip_extract(tffi_job *job, const tffi_value *args) {
    auto &reader = to_object<PyTorchStreamReader>(job, args[0], zip_class);
    std::string name = to_string(args[1]);
    auto dtype = c10::ScalarType(args[2].integer);
    auto count = int64_t(reader.getRecordSize(name) / c10::elementSize(dtype));
    at::Tensor tensor = at::empty({count}, dtype);
    reader.getRecord(name, tensor.data_ptr(), tensor.storage().nbytes());
    return from_tensor(job, std::move(tensor));
}

tffi_value zip_write(tffi_job *job, const tffi_value *args) {
    Output output(job, args[0]);
    PyTorchStreamWriter writer([&](const void *bytes, size_t size) {
        return size_t(output.sputn(static_cast<const char *>(bytes), std::streamsize(size)));
    });
    for (int64_t i = 0; i < args[1].count && !job->status; i += 2) {
        std::string name = to_string(args[1].items[i]);
        const tffi_value &content = args[1].items[i + 1];
        if (content.kind == TFFI_BYTES || content.kind == TFFI_STRING) {
            writer.writeRecord(name, content.data, content.count);
        } else {
            at::Tensor tensor = to_tensor(job, content).cpu().contiguous();
            writer.writeRecord(name, tensor.const_data_ptr(), tensor.nbytes());
        }
    }
    writer.writeEndOfFile();
    return tffi_none();
}

// ---- TorchScript ------------------------------------------------------------------------------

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
    c10::AutoGradMode no_grad(false);
    auto move = [&](const at::Tensor &tensor) {
        bool cast =
            args[2].kind != TFFI_NONE && (tensor.is_floating_point() || tensor.is_complex());
        tensor.set_data(tensor.to(optional_device(args[1]).value_or(tensor.device()),
                                  cast ? c10::ScalarType(args[2].integer) : tensor.scalar_type()));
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
    std::vector<tffi_value> pairs;
    for (const auto &slot : slots)
        pairs.insert(pairs.end(), {from_string(job, slot.name), from_tensor(job, slot.value)});
    return make_dict(job, pairs);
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

// ---- AOTInductor ------------------------------------------------------------------------------

#if HAS_PACKAGE_LOADER
using Package = torch::inductor::AOTIModelPackageLoader;
const tffi_class package_class = {"CompiledModel", destroy<Package>};

tffi_value package_load(tffi_job *job, const tffi_value *args) {
    // Compiled code trusts its inputs' dtypes, shapes and strides, and reads out of bounds if they
    // are wrong. This variable is the only switch for its checks.
    setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", 0);
    return job->api->object_new(job, &package_class,
                                new Package(to_string(args[0]), to_string(args[1])));
}

tffi_value package_run(tffi_job *job, const tffi_value *args) {
    std::vector<at::Tensor> inputs = to_tensors(job, args[1]);
    return from_tensors(job, to_object<Package>(job, args[0], package_class).run(inputs));
}

tffi_value package_metadata(tffi_job *job, const tffi_value *args) {
    std::vector<tffi_value> pairs;
    for (const auto &[key, text] : to_object<Package>(job, args[0], package_class).get_metadata())
        pairs.insert(pairs.end(), {from_string(job, key), from_string(job, text)});
    return make_dict(job, pairs);
}
#else
tffi_value package_load(tffi_job *, const tffi_value *) {
    throw Failure(TFFI_ERROR_NOT_IMPLEMENTED, "AOTInductor packages need libtorch 2.6 or later");
}
constexpr tffi_kernel package_run = package_load, package_metadata = package_load;
#endif

const tffi_op_def table[] = {
    {"io::_zip_open(Function read, int size) -> ZipReader", zip_open, "Opens a zip archive."},
    {"io::_zip_find(ZipReader reader, str name) -> int[]?", zip_find,
     "A record's offset and uncompressed size, or None."},
    {"io::_zip_extract(ZipReader reader, str name, ScalarType dtype) -> Tensor", zip_extract,
     "A record's uncompressed elements."},
    {"io::_zip_write(Function write, Dict(str, Any) records) -> ()", zip_write,
     "Writes a zip archive of bytes and tensors."},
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
    {"aoti::_load(str path, str model) -> CompiledModel", package_load, "Loads a package."},
    {"aoti::run(CompiledModel model, Tensor[] inputs) -> Tensor[]", package_run,
     "Runs a compiled model on its flattened inputs, and gives its flattened outputs."},
    {"aoti::metadata(CompiledModel model) -> Dict(str, str)", package_metadata,
     "What the compiler recorded in the package, such as its device."},
    {},
};

const Ops ops(table);

} // namespace
} // namespace bridge
