"""The rare paths of a call, which the extension module leaves to Python and calls by name."""

import gc
import os
import sys
import warnings
from collections import namedtuple
from collections.abc import Iterator, Mapping, ValuesView
from typing import Any

from ._arrays import from_dlpack
from ._C import Object, Op, call_op, wrap_function
from ._errors import error
from ._runtime import help_text
from ._types import symbol

__all__ = ["error", "help_text", "symbol"]


def _is_numpy_scalar(value: object) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic)


def adapt(value: Any) -> object:
    """Turns an argument into one of the types that the extension module converts."""
    if _is_numpy_scalar(value) and value.dtype.kind in "biufc":
        return {"f": float, "c": complex}.get(value.dtype.kind, lambda x: x)(value.item())
    if hasattr(type(value), "__dlpack__"):
        return from_dlpack(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range | Iterator | ValuesView):
        return list(value)
    if callable(value):
        return wrap_function(value)
    raise TypeError(f"an op can't take an argument of type {type(value).__name__!r}")


def operate(name: str, *operands: object) -> Any:
    """An operator with an operand that is neither a tensor nor one of Python's numbers."""
    if all(_is_numpy_scalar(x) or hasattr(type(x), "__dlpack__") for x in operands):
        return call_op(name, *operands)
    return NotImplemented


def record_class(names: list[str | None]) -> type:
    return namedtuple("Result", [name or "" for name in names], rename=True, module="torchffi")


def object_class(label: str) -> type[Object]:
    """A class takes the runtime's objects of a label by naming it in `_label`."""
    return next((c for c in Object.__subclasses__() if vars(c).get("_label") == label), Object)


def find_overload(name: str, overload: str) -> Op:
    if overload.startswith("__") or "." in name:
        raise AttributeError(f"the op {name} has no attribute {overload!r}")
    return Op(f"{name}.{overload}")


_most_bytes_in_use = 0


def _collect_cycles() -> None:
    """Collects only past the highest real use so far, so that a steady loop never pays for it.

    Counting references frees all other tensors at once.
    """
    global _most_bytes_in_use
    if call_op("torchffi::live_bytes") > 1.5 * _most_bytes_in_use:
        gc.collect()
        _most_bytes_in_use = max(_most_bytes_in_use, call_op("torchffi::live_bytes"))


def act_on_notices(warned: bool, collect: bool) -> None:
    if collect:
        call_op("torchffi::collected")  # first, or each call below would bring the notice again
        _collect_cycles()
    if warned:
        for message in call_op("torchffi::warnings"):
            warnings.warn(message, stacklevel=2)
