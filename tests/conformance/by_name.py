"""Calls an OpInfo sample by its bare name, so that torchffi has to choose the overload."""

import torch
import torchffi
from twins import difference, outcome

# These OpInfo entries call a Python function that means something else than the op of that name.
OTHER_MEANING = {
    "linalg.lstsq.grad_oriented": "keeps two of the results",
    "linalg.pinv.singular": "multiplies its two arguments first",
    "nn.functional.embedding_bag": "keeps one of the results",
    "nn.functional.nll_loss": "is nll_loss_nd",
    "normal.in_place": "is normal_",
    "normal.number_mean": "passes the deviation as the mean",
    "rand_like": "calls randn_like",
    "stft": "is stft.center",
    "unique_consecutive": "drops the results that weren't asked for",
}

# These entries put the receiver first, as a method does.
METHODS = {"where"}


def op_name(info):
    return info.name.removeprefix("nn.functional.").replace(".", "_")


def schema_expresses(name, args, kwargs, expected):
    """Whether PyTorch's own matching of schemas, in torch.ops, gives the sample's answer."""
    try:
        answer, _ = outcome(getattr(torch.ops.aten, name), torch, args, kwargs)
        torch.testing.assert_close(answer, expected, rtol=0, atol=0, equal_nan=True)
    except (AttributeError, RuntimeError, AssertionError, TypeError, ValueError, IndexError):
        return False
    return True


def check(info, sample, report):
    name, args, kwargs = op_name(info), [sample.input, *sample.args], sample.kwargs
    if info.full_name in OTHER_MEANING:
        return report.skip("by name: the Python function has another meaning")
    expected, _ = outcome(info.op, torch, args, kwargs)
    try:
        function = getattr(torchffi.Tensor, name) if name in METHODS else torchffi.op(name)
    except AttributeError:
        return report.skip("by name: no op has the name")
    try:
        actual, _ = outcome(function, torchffi, args, kwargs)
    except (TypeError, ValueError) as refusal:
        if schema_expresses(name, args, kwargs, expected):
            return report.fail(f"{name} by name", f"refused: {refusal}")
        return report.skip("by name: no schema expresses the sample")
    except torchffi.Error as error:
        return report.fail(f"{name} by name", f"raised: {error}")
    report.compare("by name", name, difference(actual, expected))
