"""Makes tensors from Python's data: nested lists, buffers, and any array that speaks DLPack."""

import sys

from . import _C
from ._C import Op, Tensor
from ._hints import Any
from ._types import find_dtype

DLPACK_VERSION = (1, 0)

_NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float32", complex: "complex64"}

_tensor = Op("torchffi::tensor", offered=True)


def is_numpy(value: object, kind: str) -> bool:
    """Whether a value is of one of NumPy's classes. Nothing is, until NumPy has been imported."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, getattr(numpy, kind))


def _export(array: Any) -> object:
    try:
        return array.__dlpack__(max_version=DLPACK_VERSION)
    except TypeError:  # the protocol's way to meet a producer from before DLPack 1.0
        return array.__dlpack__()


def from_dlpack(array: Any) -> Tensor:
    """A tensor on the memory of a NumPy array, a PyTorch tensor or a DLPack capsule.

    What a tensor can't share is copied: read-only, reversed, byte-swapped or unaligned memory.
    """
    if not hasattr(array, "__dlpack__"):
        return _C.from_capsule(array)
    if hasattr(array, "mask") and is_numpy(array, "ndarray"):
        raise TypeError("a tensor has no mask: pass the masked array's filled() or data")
    try:
        return _C.from_capsule(_export(array))
    except BufferError:  # DLPack can't describe swapped bytes, or a step of part of an element
        if not is_numpy(array, "ndarray"):
            raise
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"a tensor can't hold NumPy's {array.dtype}")
    return _C.from_capsule(_export(array.astype(array.dtype.newbyteorder("="), order="C")))


from_numpy = from_dlpack


def _leaf_dtypes(data: Any, levels: int = 64) -> set[str] | None:
    """The dtypes of the numbers and arrays in nested lists. None if they hold something else."""
    if isinstance(data, Tensor):
        return {data.dtype}
    if is_numpy(data, "generic") or is_numpy(data, "ndarray"):
        return {data.dtype.name} if data.dtype.kind in "biufc" else None
    if not isinstance(data, list | tuple) or not levels:
        return {_NUMBER_DTYPES[type(data)]} if type(data) in _NUMBER_DTYPES else None
    samples = dict(zip(map(type, data), data, strict=True)).values()
    are_numbers = not any(hasattr(sample, "__len__") for sample in samples)
    found: set[str] = set()
    for item in samples if are_numbers else data:  # a number's type decides its dtype
        if (more := _leaf_dtypes(item, levels - 1)) is None:
            return None
        found |= more
    return found


def _from_numpy_lists(data: Any, dtype: str | None) -> tuple[Any, str | None]:
    """NumPy's numbers and arrays keep their dtypes, which promote by PyTorch's rules."""
    found = _leaf_dtypes(data)
    if not found:
        return data, dtype
    import numpy

    while dtype is None and len(found) > 1:
        found.add(_C.call_op("promote_types", found.pop(), found.pop()))
    return from_dlpack(numpy.array(data)), dtype or found.pop()


def tensor(
    data: Any, dtype: str | None = None, *, device: str | None = None, requires_grad: bool = False
) -> Tensor:
    """A new tensor with a copy of a number, nested lists, an array or a tensor."""
    if hasattr(data, "__dlpack__"):
        data = data if isinstance(data, Tensor) else from_dlpack(data)
    elif not _C.is_plain_data(data):
        data, dtype = _from_numpy_lists(data, dtype)
    result: Tensor = _tensor(data, dtype=dtype, device=device, requires_grad=requires_grad)
    return result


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
    dtype = find_dtype(dtype)
    whole = memoryview(buffer).cast("B")
    size = len(whole) - offset if count < 0 else count * dtype.itemsize
    if not 0 <= offset <= offset + size <= len(whole) or size % dtype.itemsize:
        wanted = "whole" if count < 0 else count
        raise ValueError(f"{len(whole)} bytes don't hold {wanted} {dtype} elements at {offset}")
    return _C.from_buffer(whole[offset : offset + size], dtype.code, dtype.itemsize)
