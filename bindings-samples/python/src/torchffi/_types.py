"""Dtypes, devices, layouts and memory formats. Each is its name, so a plain string serves too."""

import functools
from typing import Any, ClassVar, Self

from ._C import call_op

_LAYOUTS = ("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")


class Symbol(str):
    """A name of which there is one instance, so that `is` works as in PyTorch."""

    _instances: ClassVar[dict[tuple[type, str], Any]] = {}
    _tag: tuple[int, int] | None = None  # the runtime's kind and code, once it has told them

    def __new__(cls, name: str) -> Self:
        instance: Self = cls._instances.setdefault((cls, name), super().__new__(cls, name))
        return instance

    def __repr__(self) -> str:
        return f"torchffi.{self}"


class dtype(Symbol):
    """The type of a tensor's elements."""

    @property
    def code(self) -> int:
        return int(dtype_record(self).code)

    @property
    def itemsize(self) -> int:
        return int(dtype_record(self).size)

    @property
    def is_floating_point(self) -> bool:
        return bool(dtype_record(self).is_floating)

    @property
    def is_complex(self) -> bool:
        return bool(dtype_record(self).is_complex)


class device(Symbol):
    """Where a tensor's elements are: `device("cuda:1")` or `device("cuda", 1)`."""

    def __new__(cls, type: str, index: int | None = None) -> Self:
        return super().__new__(cls, type if index is None else f"{type}:{index}")

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return int(self.partition(":")[2]) if ":" in self else None

    def __repr__(self) -> str:
        return f"device('{self}')"


class layout(Symbol):
    """How a tensor is stored: strided, or a kind of sparse."""


class memory_format(Symbol):
    """The order of a strided tensor's dimensions in memory."""


_DTYPE = 12  # TFFI_DTYPE, which the other kinds follow
_KINDS: dict[int, type[Symbol]] = dict(enumerate((dtype, device, layout, memory_format), _DTYPE))


def symbol(kind: int, code: int, label: str) -> Symbol:
    found = _KINDS[kind](label)
    found._tag = (kind, code)
    return found


@functools.cache
def _dtype_table() -> dict[str, Any]:
    records = call_op("torchffi::dtypes")
    return {name: record for record in records for name in (record.name, record.alias) if name}


def dtype_record(name: str) -> Any:
    """A dtype's row of `torchffi::dtypes`."""
    try:
        return _dtype_table()[name]
    except KeyError:
        raise ValueError(f"{str(name)!r} is not a dtype") from None


def constants() -> dict[str, Symbol]:
    """The package's dtypes, layouts and memory formats, by name."""
    found: dict[str, Symbol] = {
        name: symbol(_DTYPE, record.code, record.name) for name, record in _dtype_table().items()
    }
    found |= {name: layout(name) for name in _LAYOUTS}
    return found | {name: memory_format(name) for name in _FORMATS}
