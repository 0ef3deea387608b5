"""The range and precision of each dtype, as `torch.finfo` and `torch.iinfo` give them."""

import math

from ._C import call_op
from ._types import dtype, find_dtype

_measured: dict[dtype, tuple[dtype, float, float]] = {}


def _measure(type: dtype) -> tuple[dtype, float, float]:
    """The real dtype, the step up from 1, and the largest number, as libtorch computes them."""
    if type not in _measured:
        one = call_op("ones", [], dtype=type).real
        _measured[type] = (
            one.dtype,
            one.nextafter(2 * one).item() - 1,
            (one / 0).nan_to_num().item(),
        )
    return _measured[type]


class finfo:
    """The limits of a floating or complex dtype of 16 bits or more."""

    def __init__(self, type: str = "float32") -> None:
        found = find_dtype(type)
        if not (found.is_floating_point or found.is_complex) or found.itemsize < 2:
            raise TypeError(f"finfo takes a floating dtype of 16 bits or more, not {found}")
        real, step, largest = _measure(found)
        self.dtype: str = real
        self.bits: int = 8 * real.itemsize
        self.eps: float = step
        self.max: float = largest
        self.min: float = -self.max
        self.smallest_normal: float = math.ldexp(4, -math.frexp(self.max)[1])
        self.tiny: float = self.smallest_normal
        self.resolution: float = 10.0 ** math.ceil(math.log10(self.eps))


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: str) -> None:
        found = find_dtype(type)
        self.dtype: str = found
        self.bits: int = 8 * found.itemsize
        if found.removeprefix("u") != f"int{self.bits}":
            raise TypeError(f"iinfo takes an integer dtype, not {found}")
        self.min: int = 0 if found.startswith("u") else -(1 << self.bits - 1)
        self.max: int = self.min + (1 << self.bits) - 1
