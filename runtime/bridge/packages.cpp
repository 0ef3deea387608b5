// AOTInductor packages: models compiled to native code.
#include <torch/version.h>

#define HAS_PACKAGE_LOADER (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 6)
#if HAS_PACKAGE_LOADER
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#endif

#include <c10/core/GradMode.h>

#include <cstdlib>

#include "bridge/bridge.hpp"

namespace bridge {
namespace {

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
    for (const at::Tensor &input : inputs)
        TORCH_CHECK_VALUE(
            !input.requires_grad() || !c10::GradMode::is_enabled(),
            "a compiled model has no gradients, but an input requires one: detach it");
    return from_tensors(job, to_object<Package>(job, args[0], package_class).run(inputs));
}

tffi_value package_metadata(tffi_job *job, const tffi_value *args) {
    c10::Dict<std::string, std::string> metadata;
    for (const auto &[key, text] : to_object<Package>(job, args[0], package_class).get_metadata())
        metadata.insert(key, text);
    return from_ivalue(job, metadata);
}
#else
tffi_value package_load(tffi_job *, const tffi_value *) {
    throw Failure(TFFI_ERROR_NOT_IMPLEMENTED, "AOTInductor packages need libtorch 2.6 or later");
}
constexpr tffi_kernel package_run = package_load, package_metadata = package_load;
#endif

const tffi_op_def package_ops[] = {
    {"aoti::_load(str path, str model) -> CompiledModel", package_load, "Loads a package."},
    {"aoti::run(CompiledModel model, Tensor[] inputs) -> Tensor[]", package_run,
     "Runs a compiled model on its flattened inputs, and gives its flattened outputs."},
    {"aoti::metadata(CompiledModel model) -> Dict(str, str)", package_metadata,
     "What the compiler recorded in the package, such as its device."},
    {},
};
const Ops package_entry(package_ops);

} // namespace
} // namespace bridge
