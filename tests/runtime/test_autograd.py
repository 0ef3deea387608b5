"""Autograd against PyTorch: most tests run one program on both libraries."""

import gc
import threading
import weakref

import pytest
import torch
import torchffi


def leaf(lib, values=(1.0, -2.0, 3.0)):
    return lib.tensor(list(values), dtype=lib.float64, requires_grad=True)


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def like_pytorch(program):
    def test():
        assert plain(program(torchffi)) == plain(program(torch))

    return test


def function(lib, forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (lib.autograd.Function,), methods).apply


def exponential(lib):
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    return function(lib, forward, lambda ctx, g: g * ctx.saved_tensors[0])


@like_pytorch
def test_backward_takes_a_gradient_and_accumulates(lib):
    x = leaf(lib)
    y = x * x
    y.backward(lib.ones_like(y) * 3, retain_graph=True)
    y.sum().backward()
    return x.grad


@like_pytorch
def test_backward_reaches_only_the_named_inputs(lib):
    x, w = leaf(lib), leaf(lib)
    lib.autograd.backward([(x * w).sum(), x.sum()], inputs=[x])
    return x.grad, w.grad


@like_pytorch
def test_grad_gives_second_derivatives_and_leaves_no_grad(lib):
    x, unused = leaf(lib), leaf(lib)
    first, nothing = lib.autograd.grad(
        (x**3).sum(), [x, unused], create_graph=True, allow_unused=True
    )
    return first, nothing, lib.autograd.grad(first.sum(), x), x.grad


@like_pytorch
def test_hooks_run_in_order_and_stop_when_removed(lib):
    x, seen = leaf(lib), []
    doubling = x.register_hook(lambda g: g * 2)
    x.register_hook(lambda g: seen.append(g.tolist()))
    x.sum().backward()
    doubling.remove()
    doubling.remove()
    x.sum().backward()
    return seen, x.grad


@like_pytorch
def test_removing_a_hook_from_before_an_in_place_op_spares_later_hooks(lib):
    x = leaf(lib)
    y = x * 1
    early = y.register_hook(lambda g: g * 7)
    y.mul_(2)
    y.register_hook(lambda g: g * 3)
    early.remove()
    y.sum().backward()
    return x.grad


@like_pytorch
def test_a_hook_may_remove_itself(lib):
    x = leaf(lib)
    hook = x.register_hook(lambda g: hook.remove() or g * 5)
    x.sum().backward()
    x.sum().backward()
    return x.grad


@like_pytorch
def test_a_function_that_saves_its_output_differentiates_twice(lib):
    x = leaf(lib)
    (first,) = lib.autograd.grad((exponential(lib)(x) * x).sum(), x, create_graph=True)
    return first, lib.autograd.grad(first.sum(), x)


@pytest.mark.parametrize("materialize", [True, False])
def test_a_function_with_mixed_inputs_and_outputs(materialize):
    def program(lib):
        seen = []

        def forward(ctx, x, power, constant):
            ctx.set_materialize_grads(materialize)
            ctx.save_for_backward(x, None, constant)
            rounded = x.round()
            ctx.mark_non_differentiable(rounded)
            seen.append(ctx.needs_input_grad)
            return x * 2, "text", x**power, rounded, x.argmax()

        def backward(ctx, *gradients):
            seen.extend([gradients, ctx.saved_tensors])
            return gradients[2] * 2 * ctx.saved_tensors[0], None, None, None

        x = leaf(lib)
        outputs = function(lib, forward, backward)(x, 2, lib.ones(2))
        outputs[2].sum().backward()
        return outputs, [getattr(y, "requires_grad", None) for y in outputs], seen, x.grad

    assert plain(program(torchffi)) == plain(program(torch))


@pytest.mark.parametrize("body", [lambda x: x, lambda x: x.view(3, 1), lambda x: x[1:]])
def test_an_output_that_is_the_input_or_its_view_takes_the_custom_gradient(body):
    x = leaf(torchffi)
    y = function(torchffi, lambda ctx, x: body(x), lambda ctx, g: torchffi.full_like(x, -7))(x)
    y.sum().backward()
    assert x.grad.tolist() == [-7, -7, -7]
    assert x.is_leaf
    with pytest.raises(torchffi.Error, match="custom Function"):
        y.mul_(2)


@like_pytorch
def test_a_function_may_work_in_place_on_a_view(lib):
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(3)

    x = leaf(lib)
    y = x * 1
    function(lib, forward, lambda ctx, g: g * 30)(y[1:])
    y.sum().backward()
    return y, x.grad


@like_pytorch
def test_a_function_without_saved_tensors_runs_backward_twice(lib):
    x = leaf(lib)
    y = function(lib, lambda ctx, x: x.sum(), lambda ctx, g: g.expand(3))(x)
    y.backward()
    y.backward()
    return x.grad


@like_pytorch
def test_backward_may_run_a_nested_pass(lib):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    def backward(ctx, g):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with lib.enable_grad():
            return lib.autograd.grad(x.sin(), x, g)

    x = leaf(lib)
    function(lib, forward, backward)(x).sum().backward()
    return x.grad


@like_pytorch
def test_callbacks_see_the_modes_of_their_moment(lib):
    seen = []

    def note(ctx, x):
        seen.append(lib.is_grad_enabled())
        return x * 1

    x = leaf(lib)
    for create_graph in (False, True):
        lib.autograd.grad(function(lib, note, note)(x).sum(), x, create_graph=create_graph)
    for mode in (lib.no_grad, lib.inference_mode):
        with mode():
            seen.append(function(lib, note, note)(x).requires_grad)
    return seen


def test_saved_tensors_are_checked_and_freed():
    x = leaf(torchffi)
    y = exponential(torchffi)(x)
    y.add_(1)
    with pytest.raises(torchffi.Error, match="modified by an inplace operation"):
        y.sum().backward()
    y = exponential(torchffi)(x)
    y.sum().backward()
    with pytest.raises(torchffi.Error, match="second time"):
        y.sum().backward()


def test_a_dropped_graph_frees_its_function_without_a_cycle():
    contexts = []

    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(x, y)
        contexts.append(weakref.ref(ctx))
        return y

    y = function(torchffi, forward, None)(leaf(torchffi))
    gc.collect()
    assert contexts[0]() is not None
    del y
    torchffi.call_op("torchffi::drain")
    assert contexts[0]() is None


def test_callbacks_run_on_the_thread_that_called_backward():
    x, threads = leaf(torchffi), []
    x.register_hook(lambda g: threads.append(threading.current_thread()))
    worker = threading.Thread(target=x.sum().backward)
    worker.start()
    worker.join()
    assert threads == [worker]


def test_callbacks_keep_the_callers_index_base():
    def forward(ctx, x):
        return x.unsqueeze(1)

    x = leaf(torchffi)
    with torchffi.index_base(1):
        y = function(torchffi, forward, lambda ctx, g: g.select(1, 1))(x)
        x.register_hook(lambda g: g * g.argmax())
        y.backward(y.detach())
    assert tuple(y.shape) == (1, 3)
    assert x.grad.tolist() == [3, -6, 9]


def test_the_graph_names_a_custom_function():
    y = exponential(torchffi)(leaf(torchffi))
    assert torchffi.call_op("autograd::grad_fn", y) == "MineBackward"
    assert torchffi.call_op("autograd::grad_fn", y * y) == "MulBackward0"
