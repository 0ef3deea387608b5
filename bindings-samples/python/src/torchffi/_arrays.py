"""Makes tensors from Python's data: nested lists, buffers, and any array that speaks DLPack."""

import sys
from typing import Any

from . import _C
from ._C import Tensor, call_op
from ._types import dtype_record

DLPACK_VERSION = (1, 0)


def _exportable(array: Any) -> Any:
    """A tensor has no swapped bytes, unaligned data, or steps backward or by part of an element."""
    if "numpy" not in sys.modules or not isinstance(array, sys.modules["numpy"].ndarray):
        return array
    if hasattr(array, "mask"):
        raise TypeError("a tensor has no mask: pass the masked array's filled() or data")
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a tensor can't hold NumPy's {array.dtype}")
    whole_steps = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    aligned = array.ctypes.data % array.itemsize == 0
    if array.dtype.isnative and whole_steps and aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def from_dlpack(array: Any) -> Tensor:
    """A tensor on the memory of a NumPy array, a PyTorch tensor or a DLPack capsule.

    What a tensor can't share is copied: read-only, reversed, byte-swapped or unaligned memory.
    """
    if not hasattr(array, "__dlpack__"):
        return _C.from_capsule(array)
    array = _exportable(array)
    try:
        capsule = array.__dlpack__(max_version=DLPACK_VERSION)
    except TypeError:  # the protocol's way to meet a producer from before DLPack 1.0
        capsule = array.__dlpack__()
    return _C.from_capsule(capsule)


from_numpy = from_dlpack


def tensor(
    data: Any, dtype: str | None = None, *, device: str | None = None, requires_grad: bool = False
) -> Tensor:
    """A new tensor with a copy of a number, nested lists, an array or a tensor."""
    if hasattr(data, "__array_interface__") and not hasattr(data, "__dlpack__"):
        import numpy  # a NumPy scalar keeps its dtype

        data = numpy.array(data)
    made: Tensor = call_op(
        "torchffi::tensor", data, dtype=dtype, device=device, requires_grad=requires_grad
    )
    return made


def as_tensor(data: Any, dtype: str | None = None, device: str | None = None) -> Tensor:
    """As `tensor`, but shares the memory of an array or tensor where it can."""
    if not hasattr(data, "__dlpack__"):
        return tensor(data, dtype, device=device)
    shared = data if isinstance(data, Tensor) else from_dlpack(data)
    if dtype in (None, shared.dtype) and device in (None, shared.device):
        return shared
    converted: Tensor = shared.to(dtype=dtype, device=device)
    return converted


def frombuffer(buffer: Any, *, dtype: str, count: int = -1, offset: int = 0) -> Tensor:
    """A 1-d tensor on a buffer's bytes from `offset` on. A read-only buffer is copied."""
    record = dtype_record(dtype)
    whole = memoryview(buffer).cast("B")
    size = len(whole) - offset if count < 0 else count * record.size
    if not 0 <= offset <= offset + size <= len(whole) or size % record.size:
        wanted = "whole" if count < 0 else count
        raise ValueError(f"{len(whole)} bytes don't hold {wanted} {dtype} elements at {offset}")
    return _C.from_buffer(whole[offset : offset + size], record.code, record.size)
