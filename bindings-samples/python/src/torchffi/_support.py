"""The rare paths of a call, which the extension module leaves to Python and calls by name."""

import gc
import os
import warnings
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence, ValuesView

from ._arrays import from_dlpack, is_numpy
from ._C import Object, Op, call_op, wrap_function
from ._errors import error
from ._hints import Any
from ._runtime import help_text
from ._types import find_dtype, symbol

__all__ = ["error", "help_text", "symbol"]

_NUMBERS: dict[str, Any] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def operand(value: Any) -> object:
    """A NumPy number as Python's, an array as a tensor, and anything else as NotImplemented."""
    if is_numpy(value, "generic") and value.dtype.kind in _NUMBERS:
        return _NUMBERS[value.dtype.kind](value)
    return from_dlpack(value) if hasattr(type(value), "__dlpack__") else NotImplemented


def adapt(value: Any) -> object:
    """Turns an argument into one of the types that the extension module converts."""
    if (numeric := operand(value)) is not NotImplemented:
        return numeric
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Iterator | ValuesView):
        return list(value)
    if isinstance(value, type) and value in _DTYPES:
        return find_dtype(_DTYPES[value])
    if callable(value):
        return wrap_function(value)
    raise TypeError(f"an op can't take an argument of {type(value)}")


_record_classes: dict[tuple[str | None, ...], Any] = {}


def _named_tuple(fields: list[str]) -> Any:
    return namedtuple("Result", fields, rename=True, module="torchffi")


def record_class(names: tuple[str | None, ...]) -> Any:
    """The named tuple for results of these names. Pickle finds it again by them."""
    if names not in _record_classes:
        cls = _record_classes[names] = _named_tuple([name or "" for name in names])
        cls.__reduce__ = lambda self: (_record, (names, tuple(self)))
    return _record_classes[names]


def _record(names: tuple[str | None, ...], items: tuple[object, ...]) -> object:
    return record_class(names)(*items)


def object_class(label: str) -> type[Object]:
    """A class takes the runtime's objects of a label by naming it in `_label`."""
    for candidate in Object.__subclasses__():
        if vars(candidate).get("_label") == label:
            return candidate
    return Object


def find_overload(name: str, overload: str) -> Op:
    if overload.startswith("__") or "." in name:
        raise AttributeError(f"the op {name} has no attribute {overload!r}")
    return Op(f"{name}.{overload}")


_peak_bytes = 0


def _collect_cycles() -> None:
    """Collects only when memory is well above its peak so far, so that a steady loop never pays.

    Only tensors in cycles need this. Reference counting frees the others at once.
    """
    global _peak_bytes
    if call_op("torchffi::live_bytes") > 1.5 * _peak_bytes:
        gc.collect()
        _peak_bytes = max(_peak_bytes, call_op("torchffi::live_bytes"))


def act_on_notices(warned: bool, collect: bool) -> None:
    if collect:
        call_op("torchffi::collected")  # first, or each call below would bring the notice again
        _collect_cycles()
    if warned:
        for message in call_op("torchffi::warnings"):
            warnings.warn(message, stacklevel=2)
