"""Dtypes, devices, layouts and memory formats. Each is its name, so a plain string serves too."""

from ._C import call_op
from ._hints import Any, Self

_LAYOUTS = ("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")

_instances: dict[tuple[type, str], Any] = {}


class Symbol(str):
    """A name of which there is one instance, so that `is` works as in PyTorch."""

    _tag: tuple[int, int] | None = None  # the runtime's kind and code, once they are known

    def __new__(cls, name: str) -> Self:
        instance: Self = _instances.setdefault((cls, name), super().__new__(cls, name))
        return instance

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),)

    def __repr__(self) -> str:
        return f"torchffi.{self}"


class dtype(Symbol):
    """The type of a tensor's elements."""

    code: int
    itemsize: int
    is_floating_point: bool
    is_complex: bool


class device(Symbol):
    """Where a tensor's elements are: `device("cuda:1")` or `device("cuda", 1)`."""

    type: str
    index: int | None  # type: ignore[assignment]

    def __new__(cls, type: str, index: int | None = None) -> Self:
        self = super().__new__(cls, type if index is None else f"{type}:{index}")
        self.type, _, number = self.partition(":")
        self.index = int(number) if number else None
        return self

    def __repr__(self) -> str:
        return f"device('{self}')"


class layout(Symbol):
    """How a tensor is stored: strided, or a kind of sparse."""


class memory_format(Symbol):
    """The order of a strided tensor's dimensions in memory."""


_DTYPE = 12  # TFFI_DTYPE, which the other kinds follow
_KINDS: dict[int, type[Symbol]] = dict(enumerate((dtype, device, layout, memory_format), _DTYPE))

_dtypes: dict[str, dtype] = {}  # by name and by alias


def symbol(kind: int, code: int, label: str) -> Symbol:
    found = _KINDS[kind](label)
    found._tag = (kind, code)
    return found


def find_dtype(name: str) -> dtype:
    if name not in _dtypes:
        raise ValueError(f"{name!r} is not a dtype")
    return _dtypes[name]


def constants() -> dict[str, Symbol]:
    """Learns the runtime's dtypes, and gives them by name with the layouts and memory formats."""
    for record in call_op("torchffi::dtypes"):
        found = _dtypes[record.name] = _dtypes[record.alias or record.name] = dtype(record.name)
        found._tag, found.code, found.itemsize = (_DTYPE, record.code), record.code, record.size
        found.is_floating_point, found.is_complex = record.is_floating, record.is_complex
    layouts = {name: layout(name) for name in _LAYOUTS}
    return {**_dtypes, **layouts, **{name: memory_format(name) for name in _FORMATS}}
