"""Autograd, optimizers, files, TorchScript, the parameter store and plugins, in Python's idiom."""

import io
import os
import threading
import traceback
import weakref

import pytest
import torch
import torchffi as T


def test_gradients_are_read_set_and_taken_again():
    x = T.tensor([1.0, 2.0])
    x.requires_grad = True
    y = (x**3).sum()
    assert (x.grad, x.is_leaf, y.grad_fn) == (None, True, "SumBackward0")
    (slope,) = T.autograd.grad(y, x, create_graph=True)
    T.autograd.backward(slope, T.ones(2))
    assert (slope.tolist(), x.grad.tolist()) == ([3, 12], [6, 12])
    x.grad = None
    x.data = T.tensor([5.0, 6.0])
    (x * x).sum().backward()
    assert x.grad.tolist() == [10, 12]


def test_a_hook_runs_on_the_calling_thread_until_it_is_removed():
    x, threads = T.ones(1, requires_grad=True), []

    def double(gradient):
        threads.append(threading.get_ident())
        return gradient * 2

    alive = weakref.ref(double)
    with x.register_hook(double):
        del double
        (x * 3).backward()
    (x * 3).backward()
    assert (x.grad.item(), threads, alive()) == (9, [threading.get_ident()], None)


class Power(T.autograd.Function):
    @staticmethod
    def forward(ctx, x, settings):
        assert not T.is_grad_enabled() and ctx.needs_input_grad == (True, False)
        ctx.save_for_backward(x)
        (ctx.exponent,) = settings
        return x**ctx.exponent

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return gradient * ctx.exponent * x ** (ctx.exponent - 1), None


class PowerWithSetup(Power):
    @staticmethod
    def forward(x, settings):
        return x ** min(settings)

    @staticmethod
    def setup_context(ctx, inputs, output):
        x, (ctx.exponent,) = inputs
        ctx.save_for_backward(x)


@pytest.mark.parametrize("function", [Power, PowerWithSetup])
def test_a_custom_function_has_two_derivatives_inside_a_scope(function):
    x = T.tensor(2.0, requires_grad=True)
    with T.scope():
        y = function.apply(x, {3})
        (slope,) = T.autograd.grad(y, x, create_graph=True)
        slope.backward()
        assert (y.item(), slope.item()) == (8, 12)
    assert x.grad.item() == 12


@pytest.mark.parametrize("exception", [KeyError, KeyboardInterrupt])
def test_a_callbacks_exception_comes_back_as_itself(exception):
    def failing_hook(gradient):
        raise exception("mine")

    x = T.ones(1, requires_grad=True)
    with x.register_hook(failing_hook), pytest.raises(exception, match="mine") as failure:
        x.sum().backward()
    assert traceback.extract_tb(failure.tb)[-1].name == "failing_hook"
    with pytest.raises(T.Error):
        x.view(5)


def test_a_callbacks_unusable_answer_is_an_error():
    x = T.ones(1, requires_grad=True)
    with x.register_hook(lambda gradient: object()), pytest.raises(TypeError, match="'object'"):
        x.sum().backward()


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_optimizers_read_as_pytorchs_do(name):
    def train(library):
        a, b, c = (library.tensor([x, 2.0], dtype=library.float64) for x in (1.0, -3.0, 4.0))
        weights = [weight.requires_grad_() for weight in (a, b, c)]
        groups = [{"params": iter([a])}, {"params": [b], "lr": 0.5}]
        optimizer = getattr(library.optim, name)(groups, 0.1, weight_decay=0.2)
        optimizer.add_param_group({"params": [c]})

        def closure():
            optimizer.zero_grad()
            (a * b * c).sum().backward()
            return library.nn.utils.clip_grad_norm_(weights, 1.0).item()

        norms = []
        for _ in range(3):
            norms.append(optimizer.step(closure))
            optimizer.param_groups[1]["lr"] *= 0.5
            optimizer.load_state_dict(optimizer.state_dict())
        assert optimizer.param_groups[2]["params"][0].tolist() == c.tolist()
        return norms + library.cat(weights).tolist()

    assert train(T) == pytest.approx(train(torch), abs=1e-9)


def test_checkpoints_pass_to_and_from_pytorch(tmp_path):
    path = tmp_path / "poids d'été.pt"
    plain = {"epoch": 3, 1: (0.5, None), "bytes": b"\0", "list": [True, "text"]}
    T.save(plain | {"weight": T.arange(3), "dtype": T.int8}, path)
    theirs = torch.load(path, weights_only=True)
    assert theirs.pop("weight").tolist() == [0, 1, 2] and theirs == plain | {"dtype": torch.int8}
    torch.save(plain | {"weight": torch.ones(2), "dtype": torch.int8}, path)
    ours = T.load(path)
    assert ours.pop("weight").tolist() == [1, 1] and ours == plain | {"dtype": T.int8}


def test_a_path_need_not_be_utf_8(tmp_path):
    path = os.fsdecode(os.fsencode(tmp_path) + b"/\xe9t\xe9 1.safetensors")
    T.save({"weight": T.ones(1)}, path)
    assert os.listdir(os.fsencode(tmp_path)) == [b"\xe9t\xe9 1.safetensors"]
    assert T.load(path)["weight"].tolist() == [1]


def test_weights_pass_through_file_objects():
    file = io.BytesIO()
    T.save({"weight": T.eye(2)}, file, format="safetensors")
    assert T.load(io.BytesIO(file.getvalue()))["weight"].tolist() == [[1, 0], [0, 1]]


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 1)

    def forward(self, x: torch.Tensor, scale: float = 1.0):
        return self.linear(x) * scale

    @torch.jit.export
    def count(self, words: dict[str, int]):
        return len(words), self.training


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_script_is_called_as_in_pytorch(tmp_path):
    theirs = torch.jit.script(Scaled())
    theirs.save(tmp_path / "theirs.pt")
    T.jit.load(tmp_path / "theirs.pt").save(tmp_path / "ours.pt")
    ours = T.jit.load(tmp_path / "ours.pt").eval()
    assert ours(T.ones(2), scale=2.0).tolist() == theirs(torch.ones(2), scale=2.0).tolist()
    assert ours.count({"a": 1}) == (1, False)
    assert ours.linear.weight.tolist() == theirs.linear.weight.tolist()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert [p.dtype for p in ours.to(T.float64).parameters()] == [T.float64] * 2
    assert not hasattr(ours, "missing")


def test_the_store_chains_loaders_and_saves_through_a_function():
    def sevens(path, shape):
        return T.full(shape, 7.0) if path == "head.0.weight" else None

    store = T.params.Store([{"body": T.ones(2), "spare": T.ones(1)}, sevens, T.params.fresh()])
    store.get("body", [2], frozen=True)
    (store / "head" / 0).get("weight", [1])
    store.get("bias", [1], init=0.5)
    saved = {}
    store.save(lambda path, value: saved.update({path: value.tolist()}))
    assert saved == {"body": [1, 1], "head.0.weight": [7], "bias": [0.5]}
    assert (len(store.trainable()), store.report().unused) == (2, ["spare"])
    with pytest.raises(T.Error, match="spare"):
        store.finish()
