"""Makes an OpInfo sample's calls as a user would: `torch.NAME` becomes `torchffi.NAME`."""

import functools
import operator
import re

import torch
import torchffi
from torch.overrides import TorchFunctionMode, resolve_name
from twins import Copier, difference, outcome

MISSING = "by name: torchffi has no such function"
CHUNKED = "by name: PyTorch adds in chunks, which rounds differently"


def find(library, name):
    """A function, method or property's getter, by a name such as "Tensor.add"."""
    name = re.sub(r"^(torch\.ops\.)?aten\.", "ops.aten.", name.removeprefix("functional."))
    name = name.replace("__rdiv__", "__rtruediv__")
    if reflected := re.fullmatch(
        r"Tensor.__r(add|sub|mul|truediv|mod|pow|matmul|and|or|xor)__", name
    ):
        forward = getattr(operator, f"__{reflected[1]}__")
        return lambda self, other: forward(other, self)
    if name.endswith(".__get__"):
        getattr(library.Tensor, name.split(".")[1])
        return operator.attrgetter(name.split(".")[1])
    return functools.reduce(getattr, name.split("."), library)


class Recorder(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, copy = resolve_name(function), Copier(torch, tracks=True)
        if name:
            self.calls.append((name.removeprefix("torch."), copy(args), copy(kwargs or {})))
        return function(*args, **(kwargs or {}))


def calls_of(info, sample):
    """An entry is one of PyTorch's functions, or else a wrapper, whose calls are recorded."""
    args = [sample.input, *sample.args]
    for name in (info.name, f"Tensor.{info.name}"):
        try:
            if find(torch, name) is info.op:
                return [(name, args, sample.kwargs)]
        except AttributeError:
            pass
    copy = Copier(torch, tracks=True)
    args, kwargs = copy(args), copy(sample.kwargs)
    with Recorder() as recorder:
        info.op(*args, **kwargs)
    return recorder.calls


def aliasing(result, arguments):
    """Whether the result is the very object that was given first, as from `x.float()`."""
    return any(result is first for first in arguments[0][:1] if hasattr(first, "is_leaf"))


def check_call(name, args, kwargs, report):
    if kwargs.get("options"):
        return report.skip(CHUNKED, name)
    is_functional = name.startswith("nn.functional.")
    try:
        function = find(torchffi, name)
    except AttributeError:
        return report.fail(name, "is missing") if is_functional else report.skip(MISSING, name)
    expected = outcome(find(torch, name), torch, args, kwargs)
    try:
        actual = outcome(function, torchffi, args, kwargs)
    except (torchffi.Error, TypeError) as error:
        return report.fail(f"{name} by name", f"raised: {error}")
    apart = aliasing(*actual) != aliasing(*expected) and "only one gives back its argument"
    report.compare("by name", name, apart or difference(actual[0], expected[0]))


def check(info, sample, report):
    for call in calls_of(info, sample):
        check_call(*call, report)
