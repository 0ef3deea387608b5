"""Every op of `functional::` and `torch::` against PyTorch's function of its name: signature,
values, gradients, writes, warnings and errors, under both index bases."""

import inspect
import random
import warnings
from pathlib import Path

import pytest
import spelling_samples
import torch
import torch.nn.functional as F
import torchffi
from by_name import aliasing, calls_of, find
from torch.testing._internal.common_methods_invocations import op_db
from twins import difference, name_of, outcome, tensors_in

PREFIX = "nn.functional."
PUBLIC = sorted(
    name
    for name, member in vars(F).items()
    if inspect.isroutine(member)
    and member.__module__ in ("torch", "torch._C._nn", F.__name__)
    and not name.startswith(("_", "assert_"))
)
ENTRIES = [info for info in op_db if info.name.startswith(PREFIX)]
MOST_SAMPLES = 150  # of an entry. `make conformance` compares the values of all.


def names_in(namespace):
    return sorted(record.name for record in torchffi.call_op("torchffi::names", namespace))


# ---- Names and signatures ----


def test_every_public_function_is_offered_and_has_samples():
    assert names_in("functional") == PUBLIC
    sampled = {info.name.removeprefix(PREFIX) for info in ENTRIES}
    sampled |= {text.split("(")[0] for text in spelling_samples.FUNCTIONAL}
    assert set(PUBLIC) <= sampled


def test_every_function_that_pytorch_writes_over_an_op_has_samples():
    written = {name for name in dir(torch) if inspect.isfunction(getattr(torch, name, None))}
    sampled = {text.split("(")[0].removeprefix("Tensor.") for text in spelling_samples.TOP_LEVEL}
    sampled |= {info.name for info in op_db}
    assert written & set(torch.functional.__all__) - {"pca_lowrank", "svd_lowrank"} <= set(
        dir(torchffi)
    )
    assert set(names_in("torch")) <= sampled


REQUIRED = "no default"


def plain_default(value):
    """One item stands for a list of the same, and an empty stride for None."""
    if isinstance(value, list | tuple):
        return value[0] if len(set(value)) == 1 else list(value) or None
    return name_of(value) if isinstance(value, torch.dtype) else value


def pytorchs_parameters(name):
    """A built-in function has the signature of its op."""
    function = getattr(F, name)
    if inspect.isbuiltin(function):
        packet = getattr(torch.ops.aten, function.__name__)
        return [
            (
                "input" if each.name == "self" else each.name,
                plain_default(each.default_value) if each.has_default_value() else REQUIRED,
                each.kwarg_only,
            )
            for each in getattr(packet, packet.overloads()[0])._schema.arguments
        ]
    parameters = inspect.signature(getattr(F, f"{name}_with_indices", function)).parameters
    return [
        (
            each.name,
            REQUIRED if each.default is each.empty else plain_default(each.default),
            each.kind is each.KEYWORD_ONLY,
        )
        for each in parameters.values()
    ]


def parameters_of(name):
    return torchffi.call_op("torchffi::describe", f"functional::{name}")[0].parameters


@pytest.mark.parametrize("name", PUBLIC)
def test_the_signature_is_pytorchs(name):
    ours = [
        (p.name, plain_default(p.default) if p.has_default else REQUIRED, p.keyword_only)
        for p in parameters_of(name)
        if not (p.name == "out" and p.keyword_only)  # the op has that in another overload
    ]
    assert ours == pytorchs_parameters(name)


# ---- Behaviour ----


def run(library, name, args, kwargs):
    """The outcome or the exception, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = outcome(find(library, name), library, args, kwargs, tracks=True)
        except Exception as error:
            result = error
    return result, [str(warning.message) for warning in caught]


def gradients(library, result, arguments):
    outputs = [each for each in tensors_in(result) if each.requires_grad]
    inputs = [each for each in tensors_in(arguments) if each.requires_grad]
    if not outputs or not inputs:
        return []
    torch.manual_seed(1)
    cotangents = [torch.randn(each.shape) for each in outputs]
    cotangents = [
        library.from_dlpack(c).to(o.dtype) for c, o in zip(cotangents, outputs, strict=True)
    ]
    found = library.autograd.grad(outputs, inputs, cotangents, allow_unused=True)
    return [
        each if each is None else torch.from_dlpack(each.to_dense().resolve_conj())
        for each in found
    ]


def check(name, args, kwargs):
    expected, said = run(torch, name, args, kwargs)
    actual, we_said = run(torchffi, name, args, kwargs)
    if isinstance(expected, Exception):
        assert isinstance(actual, torchffi.Error), f"PyTorch raises {expected!r}"
        for kind in (ValueError, TypeError, IndexError, NotImplementedError):
            assert isinstance(actual, kind) or not isinstance(expected, kind), (actual, expected)
        return
    if isinstance(actual, Exception):
        raise actual
    if kwargs.get("options"):  # PyTorch adds in chunks, and torchffi warns that it doesn't
        torch.testing.assert_close(torch.from_dlpack(actual[0].detach()), expected[0], **CLOSE)
        return
    assert difference(actual[0], expected[0]) is None
    assert difference(tensors_in(actual[1]), tensors_in(expected[1])) is None
    assert aliasing(*actual) == aliasing(*expected)
    tracked = [[each.requires_grad for each in tensors_in(r[0])] for r in (actual, expected)]
    assert tracked[0] == tracked[1]
    # libtorch gives some warnings only once, and PyTorch was first.
    assert said or not we_said
    assert we_said or all("Triggered internally" in message for message in said)
    try:
        wanted = gradients(torch, *expected)
    except RuntimeError:
        with pytest.raises(torchffi.Error):
            gradients(torchffi, *actual)
    else:
        torch.testing.assert_close(gradients(torchffi, *actual), wanted, **CLOSE)


CLOSE = {"rtol": 1e-4, "atol": 1e-4, "equal_nan": True}

# For base 1, the parameters that are dimensions or indices: everywhere, and in some functions.
COUNTED = {"dim", "indices", "ignore_index", "padding_idx", "offsets", "blank", "targets"}
COUNTED_IN = {
    "input": "embedding embedding_bag one_hot",
    "weight": "embedding_bag",
    "target": "cross_entropy linear_cross_entropy nll_loss multi_margin_loss "
    "multilabel_margin_loss",
}


def from_one(value):
    if isinstance(value, list | tuple):
        return [from_one(item) for item in value]
    if value is None or getattr(value, "dtype", torch.int64).is_floating_point:
        return value
    return value + (value >= 0)


def check_under_base_one(name, args, kwargs):
    expected, _ = run(torch, PREFIX + name, args, kwargs)
    if isinstance(expected, Exception) or kwargs.get("options"):
        return
    given = dict(zip((each.name for each in parameters_of(name)), args, strict=False)) | kwargs
    for key in given:
        if key in COUNTED or name in COUNTED_IN.get(key, "").split():
            given[key] = from_one(given[key])
    function = torchffi.op(f"functional::{name}")  # as any host has it, with no short cut
    actual, _ = outcome(in_base_one(function), torchffi, (), given, tracks=True)
    if "max_pool" in name and isinstance(expected[0], tuple):
        assert actual.indices.tolist() == from_one(expected[0][1]).tolist()
        actual, expected = actual.output, expected[0]
    assert difference(actual, expected[0]) is None


def in_base_one(function):
    def call(*args, **kwargs):
        with torchffi.index_base(1), warnings.catch_warnings(action="ignore"):
            return function(*args, **kwargs)

    return call


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("info", ENTRIES, ids=lambda info: info.full_name)
def test_opinfos_samples_and_error_inputs(info):
    torch.manual_seed(0)
    dtype = torch.float32 if info.supports_dtype(torch.float32, "cpu") else torch.int64
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=dtype.is_floating_point))
    samples = random.Random(0).sample(samples, min(len(samples), MOST_SAMPLES))
    calls = [call for sample in samples for call in calls_of(info, sample) if call[0] == info.name]
    assert calls
    for name, args, kwargs in calls:
        check(name, args, kwargs)
        check_under_base_one(name.removeprefix(PREFIX), args, kwargs)
    for error in info.error_inputs("cpu") if info.error_inputs_func else ():
        sample = error.sample_input
        check(info.name, [sample.input, *sample.args], sample.kwargs)


@pytest.mark.parametrize("text", spelling_samples.FUNCTIONAL)
def test_a_call_of_nn_functional(text):
    name, args, kwargs = spelling_samples.read(text)
    check(PREFIX + name, args, kwargs)
    check_under_base_one(name, args, kwargs)


@pytest.mark.parametrize("text", spelling_samples.TOP_LEVEL)
def test_a_call_of_a_function_or_method(text):
    check(*spelling_samples.read(text))


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("name", ["mse_loss", "huber_loss", "smooth_l1_loss", "l1_loss"])
def test_a_bare_loss_that_broadcasts_has_the_true_gradient(name, boxed):
    torch.manual_seed(0)
    for shapes in [((1,), (4,)), ((2, 3), ()), ((3, 1), (3,))]:
        args = [spelling_samples.x(*shape) for shape in shapes]
        wanted = gradients(torch, *run(torch, PREFIX + name, args, {})[0])
        for op in (name, f"{name}.default"):
            with torchffi.boxed_calls(boxed):
                actual = outcome(torchffi.op(op), torchffi, args, {}, tracks=True)
            torch.testing.assert_close(gradients(torchffi, *actual), wanted)


def test_bare_binary_cross_entropy_refuses_to_broadcast():
    with pytest.raises(ValueError, match=r"target has 3 elements, but the input has 9"):
        torchffi.call_op("binary_cross_entropy", torchffi.rand(3, 3), torchffi.rand(3))


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/functional.md").read_text()
    exec(page.split("```python")[1].split("```")[0], {})
    assert f"the {len(PUBLIC)} functions" in page


def test_functions_and_methods_count_from_one():
    a, b, runs = torchffi.rand(2, 3), torchffi.rand(3, 4), torchffi.tensor([[5, 5, 7]])
    product, lengths = (a @ b).tolist(), a.norm(dim=0).tolist()
    with torchffi.index_base(1):
        assert torchffi.tensordot(a, b, ([2], [1])).tolist() == product
        assert torchffi.tensordot(a, b, 1).tolist() == product
        assert a.norm(dim=1).tolist() == a.norm(2, 1, False, "float32").tolist() == lengths
        assert [part.shape for part in torchffi.split(a, [1, 2], 2)] == [(2, 1), (2, 2)]
        assert runs.unique_consecutive(True, dim=2).inverse_indices.tolist() == [1, 1, 2]
        assert [c.item() for c in torchffi.unravel_index(torchffi.tensor(6), (2, 3))] == [2, 3]
        for sparse in (
            torchffi.sparse_coo_tensor([[1], [2]], [9]),
            torchffi.sparse_csr_tensor(torchffi.tensor([1, 2]), torchffi.tensor([2]), [9]),
        ):
            assert sparse.to_dense().tolist() == [[0, 9]]
