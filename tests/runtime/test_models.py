"""TorchScript modules and AOTInductor packages, against the modules that they were made from."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import torch
import torchffi
from torchffi import call_op

ROOT = Path(__file__).parents[2]
X = torch.linspace(-1, 2, 12).reshape(4, 3)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Span(NamedTuple):
    low: float
    high: float


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
        self.labels = ["no", "yes"]

    def forward(self, x, scale: float = 1.0):
        return self.body(x) * scale

    @torch.jit.export
    def echo(
        self,
        flag: bool,
        count: int | None,
        text: str,
        pair: tuple[int, complex],
        rows: list[list[float]],
        table: dict[str, list[torch.Tensor | None]],
    ):
        return not flag, count, text + "é", pair, rows, table, {1: Span(0.5, 2.0)}

    @torch.jit.export
    def pick(self, x, index: int):
        if index < 0:
            raise ValueError("a negative index")
        return x[index]


class Loose(torch.nn.Module):
    def forward(self, x: Any) -> list[bool]:
        return [
            torch.jit.isinstance(x, list[torch.Tensor]),
            torch.jit.isinstance(x, list[torch.Tensor | None]),
            torch.jit.isinstance(x, list[tuple[torch.Tensor, int]]),
            torch.jit.isinstance(x, dict[str, torch.Tensor]),
        ]

    @torch.jit.export
    def either(self, x: int | list[torch.Tensor] | list[float], z: complex):
        return x, z


class Pair(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = Model().eval()

    def forward(self, x):
        y = self.model(x)
        return y, y.argmax(1)


def ours(tensor):
    return torchffi.from_dlpack(tensor)


def assert_close(actual, expected):
    torch.testing.assert_close(torch.from_dlpack(actual.detach()), expected.detach())


@pytest.fixture(scope="module")
def script():
    return torch.jit.script(Model()).save_to_buffer()


@pytest.fixture
def module(script):
    return torchffi.jit.load(script)


@pytest.fixture(scope="module")
def package():
    """Compiling is slow, so the package is kept until this file or PyTorch changes."""
    path = ROOT / f"build/tests/pair-{torch.__version__}.pt2"
    if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
        batch = torch.export.Dim("batch", max=1000)
        program = torch.export.export(Pair(), (X,), dynamic_shapes=[{0: batch}])
        draft = str(path.with_suffix(".draft.pt2"))
        Path(torch._inductor.aoti_compile_and_package(program, package_path=draft)).rename(path)
    return path


# ---- TorchScript ----


def test_train_and_eval_switch_batch_normalisation(module):
    model = Model()
    assert_close(module(ours(X), 2), model(X, 2))
    assert_close(module.eval()(ours(X), scale=0.5), model.eval()(X, 0.5))
    assert not call_op("jit::attribute", module, "body.1.training")
    assert_close(module.train()(x=ours(X)), model.train()(X))
    call_op("jit::eval", module)
    assert not module.training


def test_every_kind_of_value_goes_in_and_comes_out(module):
    table = {"a": [ours(X), None], "b": []}
    *plain, table, spans = module.echo(True, None, "a", (1, 2j), [[1, 2.5], []], table)
    assert plain == [False, None, "aé", (1, 2j), [[1.0, 2.5], []]]
    assert_close(table["a"].pop(0), X)
    assert table == {"a": [None], "b": []}
    assert (spans[1].low, spans[1].high) == (0.5, 2.0)


def test_a_script_sees_the_types_that_pytorch_gives_to_any_and_to_a_union():
    script = torch.jit.script(Loose())
    module = torchffi.jit.load(script.save_to_buffer())

    def samples(a, b):
        return [[a, a], [a, b], [a, None], [(a, 1), (b, 2)], {"a": a, "b": b}]

    expected = [script(sample) for sample in samples(X, X[0])]
    assert all(map(any, expected))
    assert [module(sample) for sample in samples(ours(X), ours(X[0]))] == expected
    assert_close(module.either([ours(X), ours(X[0])], 1j)[0][1], X[0])
    assert [module.either(x, 2) for x in (1, [], [1, 2.5])] == [(1, 2), ([], 2), ([1, 2.5], 2)]
    with pytest.raises(torchffi.Error, match=r"expected Union.*but got str"):
        module.either("a", 2)


def test_methods_attributes_and_submodules_are_found(module):
    assert sorted(call_op("jit::methods", module)) == ["echo", "forward", "pick"]
    assert module.labels == ["no", "yes"]
    assert_close(call_op("jit::attribute", module, "body.0")(ours(X)), Model().body[0](X))
    assert list(dict(module.named_buffers())) == list(dict(Model().named_buffers()))


def test_a_script_sees_base_0_under_base_1(module):
    with torchffi.index_base(1):
        row = module.pick(ours(X), 0)
    assert_close(row, X[0])


def test_a_module_trains_and_pytorch_loads_what_is_saved(module, tmp_path):
    model = Model()
    for library, network, x in (torch, model, X), (torchffi, module, ours(X)):
        network(x).exp().sum().backward()
        library.optim.SGD(network.parameters(), lr=0.1).step()
    module.save(tmp_path / "a.pt")
    for source in tmp_path / "a.pt", io.BytesIO(call_op("jit::save_bytes", module)):
        torch.testing.assert_close(dict(torch.jit.load(source).state_dict()), model.state_dict())
    with torchffi.no_grad():
        assert not module(ours(X)).requires_grad


def test_to_casts_gradients_too_and_leaves_integers(module):
    module(ours(X)).sum().backward()
    module.to("cpu", torchffi.float64)
    assert {p.grad.dtype for p in module.parameters()} == {"float64"}
    assert [b.dtype for _, b in module.named_buffers()] == ["float64", "float64", "int64"]
    assert_close(module(ours(X.double())), Model().double()(X.double()))
    with pytest.raises(torchffi.Error, match="dtype must be floating"):
        module.to("cpu", torchffi.int64)


def test_a_module_loads_onto_another_device(script):
    assert {p.device for p in torchffi.jit.load(script, "meta").parameters()} == {"meta"}


@pytest.mark.parametrize(
    "method, args, kwargs, kind, message",
    [
        ("forward", [], {}, "type", "forward.*x is missing"),
        ("forward", [1], {}, "type", "x: expected Tensor, but got int"),
        ("forward", [ours(X), 1, 2], {}, "type", "too many"),
        ("forward", [ours(X)], {"size": 1}, "type", "no parameter size"),
        ("forward", [ours(X)], {"x": ours(X)}, "type", "x is given twice"),
        ("pick", [ours(X), -1], {}, "runtime", "a negative index"),
        ("absent", [], {}, "value", "no method absent"),
    ],
)
def test_a_wrong_call_names_its_cause(module, method, args, kwargs, kind, message):
    with pytest.raises(torchffi.Error, match=message) as failure:
        call_op("jit::call", module, args, kwargs, method=method)
    assert failure.value.kind == kind


@pytest.mark.parametrize("op", ["jit::load", "aoti::load"])
def test_a_faulty_file_is_named(op, script, tmp_path):
    weights = call_op("io::save_bytes", [ours(X)])
    for content in b"", script[: len(script) // 2], weights:
        (tmp_path / "bad.pt2").write_bytes(content)
        with pytest.raises(torchffi.Error, match="bad.pt2: ") as failure:
            call_op(op, tmp_path / "bad.pt2")
        assert failure.value.kind == "format"
    with pytest.raises(OSError, match="absent: can't open"):
        call_op(op, tmp_path / "absent")


# ---- AOTInductor ----


def test_a_package_runs_on_any_batch(package):
    compiled = torchffi.aoti.load(package)
    assert call_op("aoti::metadata", compiled)["AOTI_DEVICE_KEY"] == "cpu"
    for x in X, X.repeat(5, 1):
        for actual, expected in zip(compiled(ours(x)), Pair()(x), strict=True):
            assert_close(actual, expected)


@pytest.mark.parametrize(
    "inputs", [[], [X, X], [X.double()], [X[:, :2].contiguous()], [X.t().contiguous().t()], [X[0]]]
)
def test_a_package_refuses_inputs_that_it_would_misread(package, inputs):
    compiled = torchffi.aoti.load(package)
    with pytest.raises(torchffi.Error):
        compiled(*map(ours, inputs))
    assert_close(compiled(ours(X))[0], Pair()(X)[0])


def test_loaders_take_a_device(script, package):
    for options in {"device": "meta"}, {"map_location": torch.device("meta")}:
        assert torchffi.jit.load(script, **options).parameters()[0].is_meta
        with pytest.raises(ValueError, match="compiled for cpu"):
            torchffi.aoti.load(package, **options)
    assert_close(torchffi.aoti.load(package, device="cpu")(ours(X))[0], Pair()(X)[0])


def test_a_package_refuses_an_input_whose_gradient_it_would_drop(package):
    with pytest.raises(torchffi.Error, match="detach"):
        torchffi.aoti.load(package)(ours(X).clone().requires_grad_())


def test_a_zip_without_the_model_is_refused_before_it_is_unpacked(package, tmp_path, monkeypatch):
    torchffi.save([], tmp_path / "weights.pt2")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(torchffi.Error, match="no compiled code"):
        torchffi.aoti.load(tmp_path / "weights.pt2")
    with pytest.raises(torchffi.Error, match='no model named "other"'):
        torchffi.aoti.load(package, "other")
    assert [path.name for path in tmp_path.iterdir()] == ["weights.pt2"]


# ---- The manual ----


@pytest.mark.parametrize("page", ["weights.md", "exported-models.md"])
def test_the_manual_runs(page, script, package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.pt").write_bytes(script)
    Path("model.pt2").symlink_to(package)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})
