// An ordinary libtorch extension, which knows nothing of torchffi. No op has a backward formula.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace {

void triple_into(const at::Tensor &source, const at::Tensor &target) {
    const at::Tensor dense = source.contiguous();
    for (int64_t i = 0; i < dense.numel(); i++)
        target.mutable_data_ptr<float>()[i] = 3 * dense.const_data_ptr<float>()[i];
}

at::Tensor triple(const at::Tensor &source) {
    at::Tensor target = source.new_empty(source.sizes());
    triple_into(source, target);
    return target;
}

at::Tensor square(const at::Tensor &source) { return source.mul(source); }

} // namespace

TORCH_LIBRARY(extension, library) {
    library.def("triple(Tensor source) -> Tensor");
    library.impl("triple", c10::kCPU, triple);
    library.def("triple_into(Tensor source, Tensor(a!) target) -> ()");
    library.impl("triple_into", c10::kCPU, triple_into);
    // With no dispatch key, libtorch expects a kernel to be made of differentiable ops.
    library.def("triple_anywhere", triple);
    library.def("triple_into_anywhere(Tensor source, Tensor(a!) target) -> ()", triple_into);
    library.def("square", square);
}
