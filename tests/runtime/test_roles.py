"""The roles table is complete, agrees with what libtorch's kernels do, and is applied."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
import torchffi
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROOT = Path(__file__).parents[2]
INDEX_LIKE = re.compile(r"ind(ex|ices)|idx|target|label|offsets|sorter|pivots|(^|_)ids?$|blank")
SHIFTED = {"dim", "index", "label", "subscript", "split"}


@dataclass
class Roles:
    refused: bool
    parameters: dict
    results: list


@functools.cache
def roles_of(name):
    line = torchffi.call_op("torchffi::roles", name if "." in name else name + ".default")[0].roles
    parameters, _, results = line.removeprefix("refused").partition("->")
    named = dict(word.split("=") for word in parameters.split())
    return Roles(line.startswith("refused"), named, results.split())


def is_public(name):
    return not re.match(r"aten::(_[^_]|\w*backward)", name)


@pytest.fixture(scope="module")
def declared():
    names = torchffi.call_op("torchffi::names")
    described = (torchffi.call_op("torchffi::describe", each.name) for each in names)
    return [overload for overloads in described for overload in overloads if overload.declared]


# ---- Completeness ----


def test_no_integer_of_any_declared_op_is_unclassified(declared):
    assert len(declared) > 3000
    unknown = [
        each.name
        for each in declared
        if "unknown" in [*roles_of(each.name).parameters.values(), *roles_of(each.name).results]
    ]
    assert unknown == []


def test_every_tensor_named_like_an_index_is_classified(declared):
    missing = []
    for each in filter(lambda each: is_public(each.name), declared):
        roles = roles_of(each.name)
        missing += [
            (each.name, given.name)
            for given in each.parameters
            if "Tensor" in given.type and not given.mutated and INDEX_LIKE.search(given.name)
            if given.name not in roles.parameters
        ]
        missing += [
            (each.name, result.name)
            for result in each.results[len(roles.results) :]
            if INDEX_LIKE.search(result.name or "")
        ]
    assert missing == []


def test_only_private_ops_are_refused_and_none_shifts(declared):
    for each in declared:
        roles = roles_of(each.name)
        if is_public(each.name):
            assert not roles.refused, each.name
        else:
            assert not roles.parameters and not roles.results, each.name


def test_the_table_lists_no_op_twice():
    lines = (ROOT / "metadata/op_facts.txt").read_text().split("= Roles =")[1].splitlines()[1:]
    names = [name for line in lines if line.startswith(" ") for name in line.split()]
    assert len(names) == len(set(names)) > 1000


def test_every_built_in_op_has_valid_roles_and_names_its_dimensions():
    for overload in torchffi.call_op("torchffi::ops"):
        if overload.path == "c":
            dimensions = re.findall(r"[iI]nt\S* (dim\d?)\b", overload.schema)
            roles = roles_of(overload.name)
            assert all(roles.parameters.get(name) == "dim" for name in dimensions), overload.name


# ---- Truth: the calls that PyTorch's own samples make, probed on PyTorch ----


@dataclass
class Call:
    op: torch._ops.OpOverload
    arguments: dict  # those that the sample gave, by name

    @property
    def name(self):
        return f"{self.op._schema.name}.{self.op._overloadname}"

    def run(self):
        torch.manual_seed(0)
        return self.op(**tree_map(cloned, self.arguments))

    def failure_with(self, name, value):
        try:
            replace(self, arguments=self.arguments | {name: value}).run()
        except (RuntimeError, IndexError, ValueError) as error:
            return str(error)
        return ""


def cloned(value):
    return value.clone() if isinstance(value, torch.Tensor) else value


def is_integer_tensor(value):
    return isinstance(value, torch.Tensor) and value.dtype in (torch.int32, torch.int64)


def is_usable(value):
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and value.dim() > 0 and value.numel() > 0
    return value is None or isinstance(value, int | float | str | torch.dtype | torch.device)


class Recorder(TorchDispatchMode):
    """Keeps one call for each overload and set of given arguments."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        names = [parameter.name for parameter in op._schema.arguments]
        arguments = dict(zip(names, args, strict=False)) | (kwargs or {})
        call = Call(op, tree_map(cloned, arguments))
        answer = op(*args, **(kwargs or {}))
        if is_public(call.name) and all(map(is_usable, tree_leaves(arguments))):
            given = tuple(name for name, value in arguments.items() if value not in (None, []))
            self.calls.setdefault((call.name, given), call)
        return answer


@pytest.fixture(scope="module")
def calls():
    from torch.testing._internal.common_methods_invocations import op_db

    recorder = Recorder()
    for info in op_db:
        dtypes = [d for d in (torch.float32, torch.int64) if d in info.supported_dtypes("cpu")]
        runs_here = dtypes and not info.name.startswith("jiterator")
        samples = info.sample_inputs("cpu", dtypes[0]) if runs_here else []
        for _, sample in zip(range(12), samples, strict=False):
            # In inference mode, composite ops reach the recorder whole.
            with torch.inference_mode(), recorder:
                info.op(sample.input, *sample.args, **sample.kwargs)
    return [call for call in recorder.calls.values() if call.name.startswith("aten::")]


FAR = 57  # past every rank, and small enough for a size

# libtorch doesn't check these, so no probe can confirm them.
UNCHECKED = {
    ("diff", "dim"),  # not with n=0
    ("linalg_vecdot", "dim"),  # not for vectors
    ("bincount", "self"),  # the result grows
    ("one_hot", "self"),  # the same
    ("tensor_split", "tensor_indices_or_sections"),  # clamped
    ("take_along_dim", "indices"),  # wrapped
    ("ctc_loss", "targets"),  # read out of bounds
    ("segment_reduce", "offsets"),  # the same
}


def checked_arguments(calls):
    for call in calls:
        for parameter in call.op._schema.arguments:
            value = call.arguments.get(parameter.name)
            if value not in (None, []) and (call.op._opname, parameter.name) not in UNCHECKED:
                yield call, parameter.name, str(parameter.real_type), value


def test_an_integer_is_a_dimension_exactly_if_libtorch_checks_it_against_the_rank(calls):
    wrong, confirmed = [], set()
    for call, name, spelling, value in checked_arguments(calls):
        if "int" not in spelling.lower():
            continue
        message = call.failure_with(name, FAR if isinstance(value, int) else [FAR, *value[1:]])
        is_dimension = re.search(rf"Dimension out of range.* {FAR}\)", message)
        role = roles_of(call.name).parameters[name]
        if is_dimension and role == "dim":
            confirmed.add((call.name, name))
        elif is_dimension or (role == "dim" and not message):
            wrong.append((call.name, name, role, message))
    assert wrong == []
    assert len(confirmed) > 100


def test_a_tensor_is_an_index_exactly_if_libtorch_checks_its_range(calls):
    wrong, confirmed = [], set()
    for call, name, _, value in checked_arguments(calls):
        if not any(map(is_integer_tensor, tree_leaves(value))):
            continue
        far = tree_map(lambda x: x + 10_000 if is_integer_tensor(x) else x, value)
        message = call.failure_with(name, far)
        shifts = roles_of(call.name).parameters.get(name) in SHIFTED
        if shifts and message:
            confirmed.add((call.name, name))
        elif shifts or re.search(r"out of (range|bounds)", message):
            wrong.append((call.name, name, message))
    assert wrong == []
    assert len(confirmed) > 20


def results_of(call, answer):
    return answer if len(call.op._schema.returns) > 1 else [answer]


def test_every_integer_tensor_that_an_op_makes_from_other_types_is_classified(calls):
    missing = []
    for call in calls:
        if "dtype" in call.arguments or any(map(is_integer_tensor, tree_leaves(call.arguments))):
            continue
        unclassified = results_of(call, call.run())[len(roles_of(call.name).results) :]
        if any(map(is_integer_tensor, tree_leaves(unclassified))):
            missing.append(call.name)
    assert missing == []


def one_based(value, role):
    if role not in SHIFTED or value is None:
        return value
    if isinstance(value, list | tuple):
        return [one_based(item, role) for item in value]
    return value + (value >= 0) if isinstance(value, int) or is_integer_tensor(value) else value


def to_torchffi(value):
    if isinstance(value, torch.Tensor):
        return torchffi.from_dlpack(value.detach().clone())
    if isinstance(value, torch.dtype | torch.device):
        return str(value).removeprefix("torch.")
    return value


def to_torch(value):
    if isinstance(value, list | tuple):
        return [to_torch(item) for item in value]
    return torch.from_dlpack(value.clone()) if isinstance(value, torchffi.Tensor) else value


def test_base_1_gives_pytorchs_answers_moved_by_one(calls):
    checked = set()
    for call in calls:
        roles = roles_of(call.name)
        if not SHIFTED & {*roles.parameters.values(), *roles.results} or "empty" in call.name:
            continue
        expected = list(results_of(call, call.run()))
        expected[: len(roles.results)] = map(one_based, expected, roles.results)
        arguments = {
            name: tree_map(to_torchffi, one_based(value, roles.parameters.get(name)))
            for name, value in call.arguments.items()
        }
        torchffi.manual_seed(0)
        with torchffi.index_base(1):
            answer = torchffi.call_op(call.name, **arguments)
        actual = to_torch(results_of(call, answer))
        torch.testing.assert_close(actual, expected, equal_nan=True, msg=call.name)
        checked.add(call.name)
    assert len(checked) > 150


# ---- Gradients ----


@pytest.mark.parametrize("name, leading", [("max", ()), ("sort", ()), ("topk", (2,))])
@pytest.mark.parametrize("dim", [0, 1])
def test_gradients_pass_through_the_indices_that_autograd_saved(name, leading, dim):
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    values, indices = getattr(x, name)(*leading, dim)
    weights = torch.arange(1.0, values.numel() + 1).view_as(values)
    values.backward(weights)

    ours = to_torchffi(x).requires_grad_()
    with torchffi.index_base(1):
        answer = getattr(ours, name)(*leading, dim + 1)
        answer.values.backward(to_torchffi(weights))
    assert answer.indices.tolist() == (indices + 1).tolist()
    assert ours.grad.tolist() == x.grad.tolist()


def test_gradients_reach_the_rows_that_1_based_ids_name():
    table = torchffi.zeros(3, 1, requires_grad=True)
    with torchffi.index_base(1):
        torchffi.embedding(table, torchffi.tensor([1, 3, 3, 2]), padding_idx=2).sum().backward()
    assert table.grad.tolist() == [[1], [0], [2]]


def test_the_manual_is_true():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/index-base.md").read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})
