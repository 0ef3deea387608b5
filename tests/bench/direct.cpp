// The small ops as direct C++ calls, each result freed at once.
#include <ATen/core/TensorBody.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include "timing.h"

int main() try {
    const at::Tensor a = at::rand({4, 4}), b = at::rand({4, 4}), c = at::rand({4, 4});
    const at::Tensor mask = a.gt(0.5), i = at::ones({2}, at::kLong);
    TIME("add", a.add(b));
    TIME("mul", a.mul(b));
    TIME("relu", a.relu());
    TIME("exp", a.exp());
    TIME("tanh", a.tanh());
    TIME("where", at::where(mask, a, b));
    TIME("times_number", a.mul(2.5));
    TIME("plus_number", a.add(1.5));
    TIME("greater_number", a.gt(0.5));
    TIME("add_", c.add_(b));
    TIME("relu_", c.relu_());
    TIME("view", a.view({2, 8}));
    TIME("transpose", a.transpose(0, 1));
    TIME("unsqueeze", a.unsqueeze(0));
    TIME("select", a.select(0, 1));
    TIME("slice", a.slice(0, 1, 3));
    TIME("index_select", a.index_select(0, i));
    TIME("sum", a.sum());
    TIME("sum_dim", a.sum(1));
    TIME("softmax", a.softmax(1));
    TIME("zeros", at::zeros({4, 4}));
    TIME("cat", at::cat({a, b}));
    TIME("mm", a.mm(b));
    TIME("add_alpha", a.add(b, 2));
    TIME("mean_keepdim", a.mean(1, true));
    TIME("max_dim", a.max(1));
} catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}
