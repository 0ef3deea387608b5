"""Records the ATen calls that an OpInfo sample makes, and replays each on both call paths."""

import contextlib
import functools

import torch
import torchffi
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from twins import Copier, difference, outcome, versions

REFUSED = "replayed: torch.ops refuses its own recorded call"


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        copy = Copier(torch)
        call = overload, copy(args), copy(kwargs or {})
        result = overload(*args, **(kwargs or {}))
        if overload.namespace == "aten":
            self.calls.append(call)
        return result


def record(info, sample):
    """The calls of the sample and its backward pass, and of its in-place and `out=` forms."""
    given = [sample.input, *sample.args]
    recorder = Recorder()

    def run(function, track=False, **more):
        copy = Copier(torch)
        args, kwargs = copy(given), copy(sample.kwargs) | more
        for original, copied in zip(tree_leaves(given), tree_leaves(args), strict=True):
            if track and isinstance(original, torch.Tensor) and original.requires_grad:
                copied.requires_grad_()
        with recorder:
            return function(*args, **kwargs)

    result = run(info.op, track=True)
    tracked = [r for r in tree_leaves(result) if getattr(r, "requires_grad", False)]
    # PyTorch lacks some derivatives, and not every sample suits the other forms.
    with contextlib.suppress(RuntimeError), recorder:
        torch.autograd.backward(tracked, [torch.ones_like(output) for output in tracked])
    with torch.inference_mode():  # without autograd, a composite op reaches the recorder whole
        forms = [functools.partial(run, info.op)]
        if info.inplace_variant and not sample.broadcasts_input:
            forms.append(functools.partial(run, info.inplace_variant))
        if info.supports_out:
            out = tree_map_only(torch.Tensor, torch.zeros_like, result)
            forms.append(functools.partial(run, info.op, out=out))
        for form in forms:
            with contextlib.suppress(RuntimeError, TypeError):
                form()
    return recorder.calls


def check(info, sample, report):
    for overload, args, kwargs in record(info, sample):
        name = overload.__name__
        try:
            expected = outcome(overload, torch, args, kwargs)
        except (RuntimeError, TypeError):
            report.skip(REFUSED, name)
            continue
        expected_versions = versions(torch, *expected)
        for path, boxed in (("libffi", False), ("boxed", True)):
            try:
                with torchffi.boxed_calls(boxed):
                    actual = outcome(torchffi.op(name), torchffi, args, kwargs)
            except (torchffi.Error, TypeError) as error:
                report.fail(f"{name} {path}", f"raised: {error}")
            else:
                found = versions(torchffi, *actual)
                drift = found != expected_versions and f"versions {found}, not {expected_versions}"
                report.compare(path, name, drift or difference(actual, expected))
