"""What PyTorch's users write gives PyTorch's answer, or an error. Nothing is dropped or lost."""

import copy
import gc
import math
import warnings
import weakref

import numpy as np
import pytest
import torch
import torchffi as T

# Each leaves its answer in `r`. It finds a 3 by 4 matrix in `m`, and a leaf of three in `w`.
AS_IN_PYTORCH = [
    "m[[[0, 1], [1, 2]]] = 9; r = m",
    "i = t.arange(2); r = m[[i, i]], m[[i[0], i[1]]], m[[(0, 1), np.array([1, 2])]], m[[[0, 1]]]",
    "r = m[[0, slice(2)]], m[[None, 0]], m[[..., 1]], m[[[0]] * 32], m[[np.int64(1), 2]]",
    "with t.no_grad(), t.inference_mode(False): r = w * 2",
    "with t.no_grad():\n with t.inference_mode(False): pass\n r = w * 2",
    "with t.inference_mode(), t.enable_grad(): r = w * 2, t.is_grad_enabled()",
    "with t.autocast('cpu', t.float16), t.autocast('cpu', cache_enabled=False): r = m @ m.T",
    "n = t._nested_tensor_from_tensor_list([w, w[:2]])\n"
    "r = n.requires_grad, n.is_nested, w.is_nested, n.ndim, n.dtype == t.float32, n.is_cpu",
    "r = t.tensor([0.1, np.float64(0.1)]), t.tensor([np.int32(1), 2.5])",
    "r = t.tensor([np.float16(1), 1]), t.tensor([np.float32(1), np.int64(1)])",
    "r = t.tensor([[0.5], np.array([0.1])]), t.tensor([np.int64(1), 2], dtype=t.int8)",
    "with t.no_grad(): r = t.tensor([w[0], w[1]]), w.numpy().tolist()",
    "a, b, c = copy.deepcopy([m, m[1, ::2], m.view(t.int32)]); a.zero_(); r = b, c, b.stride()",
    "r = copy.deepcopy([m.to_sparse(), (m * 1j).conj(), m[:0], m[0].expand(2, 4)])",
    "r = t.autograd.grad(w.sum(), [w, m.requires_grad_()], materialize_grads=True)",
    "g = {'params': [w]}; o = t.optim.SGD([g], lr=1); g['lr'] = 0.5; step(o); r = w",
    "g = {'params': iter([w])}; o = t.optim.SGD([g], lr=1); g['lr'] = 2\n"
    "o.param_groups[0]['lr'] *= 2; step(o); r = w, g['lr'], o.param_groups[0]['params'][0] is w",
    "lr = t.tensor(1.0); o = t.optim.SGD([w], lr=lr); step(o); lr.fill_(0.25); step(o); r = w",
    "o = t.optim.SGD([w], lr=t.tensor(1.0)); o.param_groups[0]['lr'].mul_(0.5); step(o); r = w",
    "o = t.optim.SGD([w]); o.param_groups[0]['lr'] = lr = t.tensor(1.0); lr += 1; step(o); r = w",
]


def plain(value):
    if isinstance(value, T.Tensor | torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        return dtype, tuple(value.shape), value.requires_grad, value.to_dense().tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def outcome(text, t):
    w = t.tensor([1.0, 2, 3], requires_grad=True)

    def step(optimizer):
        w.sum().backward()
        optimizer.step()

    names = {"t": t, "np": np, "copy": copy, "m": t.arange(12.0).view(3, 4), "w": w, "step": step}
    exec(text, names)
    return plain(names.get("r"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", AS_IN_PYTORCH)
def test_code_gives_what_it_gives_in_pytorch(text):
    assert outcome(text, T) == outcome(text, torch)


@pytest.mark.parametrize(
    "text",
    [
        "t.tensor([w[0], 1.0])",
        "t.as_tensor(list(w))",
        "t.tensor([np.float32(1), w[0]])",
        "m[0, :3] = list(w)",
        "np.exp(w)",
        "np.add.reduce(w)",
        "np.linalg.norm(w)",
        "np.array([w[0], w[1]])",
        "a = np.zeros(3); a += w",
    ],
)
def test_what_would_drop_a_gradient_names_detach(text):
    with pytest.raises(T.Error, match="detach"):
        outcome(text, T)


def test_a_recorded_tensor_as_a_number_warns_as_in_pytorch():
    loss = T.tensor(4.0, requires_grad=True)
    for convert, expected in (float, 4), (math.sqrt, 2), (complex, 4):
        with pytest.warns(UserWarning, match="detach"):
            assert convert(loss) == expected
    with warnings.catch_warnings(action="error"):
        assert float(loss.detach()) == T.no_grad(float)(loss) == loss.item()


def test_an_array_meets_a_tensor_without_losing_a_write_or_a_gradient():
    array, weight = np.ones(2), T.ones(2, requires_grad=True)
    alias = array
    array += T.tensor([1.0, 2])
    assert alias is array and array.tolist() == [2, 3]
    (array * weight - np.float64(1) / weight + (array < weight)).sum().backward()
    assert weight.grad.tolist() == [3, 4]
    assert np.maximum(T.tensor([5.0, 0]), array).tolist() == [5, 3]


@pytest.mark.parametrize(
    "edit",
    [
        "o.param_groups[0]['params'].append(m)",
        "o.param_groups[0]['params'] += [m]",
        "o.param_groups[0]['params'] = [m]",
        "o.param_groups.append({'params': [m]})",
        "del o.param_groups[0]",
        "g['params'].pop()",
        "g['params'] = [m]; o.step()",
    ],
)
def test_an_edit_that_cant_reach_the_optimizer_is_refused(edit):
    with pytest.raises(TypeError, match="add_param_group"):
        outcome(f"g = {{'params': [w]}}; o = t.optim.SGD([g]); {edit}", T)


def test_a_parameter_is_always_the_same_object():
    store = T.params.Store()
    with T.scope():
        weight = (store / "head").get("weight", [2])
    bias = store.get("bias", [2])
    assert store.get("head.weight", [2]) is store.tie("tied", "head.weight") is weight
    assert [p for p in store.trainable() if p not in set((store / "head").trainable())] == [bias]
    assert set(T.optim.SGD(store).param_groups[0]["params"]) == {weight, bias}
    assert weight.tolist() == [0, 0]


def test_a_group_outlives_the_scope_of_its_parameters():
    with T.scope() as scope:
        optimizer = scope.keep(T.optim.SGD([T.ones(1, requires_grad=True)]))
    assert optimizer.param_groups[0]["params"][0].tolist() == [1]


# ---- Cycles through a graph ----


class Exp(T.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(scale)
        ctx.output = (x * scale).exp()
        return ctx.output

    @staticmethod
    def backward(ctx, gradient):
        (scale,) = ctx.saved_tensors
        return gradient * scale * ctx.output, None


def test_an_output_on_ctx_is_differentiable_and_is_freed_with_no_backward_pass():
    x = T.zeros((), requires_grad=True)
    y = Exp.apply(x, T.tensor(3.0))
    (slope,) = T.autograd.grad(y, x, create_graph=True)
    assert (slope.item(), T.autograd.grad(slope, x)[0].item()) == (3, 9)
    unused = weakref.ref(Exp.apply(x, T.tensor(3.0)))
    assert unused() is None


def test_a_hook_that_refers_to_its_tensor_goes_with_the_graph():
    def hooked(x):
        y = x * 2
        y.register_hook(lambda gradient: gradient * y)
        return y

    x = T.ones((), requires_grad=True)
    y = weakref.ref(hooked(x))
    y().backward()
    gc.collect()
    assert (y(), x.grad.item()) == (None, 4)
