"""The methods and properties of Tensor that are more than one op of the same name."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _C, _files
from ._C import Method, Op, Tensor, call_op
from ._runtime import add_op_methods
from ._types import dtype_record

Function = TypeVar("Function", bound=Callable[..., Any])

_DLPACK_DEVICES = {"cpu": 1, "cuda": 2}

# Properties in PyTorch, and the ops that read them.
_PROPERTIES = {
    "T": "numpy_T",
    "H": "matrix_H",
    "mT": "mT",
    "mH": "mH",
    "real": "real",
    "imag": "imag",
    "is_leaf": "is_leaf",
    "retains_grad": "retains_grad",
    "output_nr": "output_nr",
    "_version": "_version",
    "grad_fn": "autograd::grad_fn",
}


def _method(function: Function) -> Function:
    setattr(Tensor, function.__name__, function)
    return function


def add_methods() -> None:
    def unchecked(name: str) -> Op:
        return Op(name, False)

    members: dict[str, object] = {
        **{name: property(unchecked(op), doc=f"The op {op}.") for name, op in _PROPERTIES.items()},
        "grad": property(unchecked("autograd::get_grad"), unchecked("autograd::set_grad"), doc=""),
        "data": property(unchecked("data"), unchecked("set_data"), doc=""),
        "is_cpu": property(lambda self: self.device.type == "cpu"),
        "is_cuda": property(lambda self: self.device.type == "cuda"),
        "is_meta": property(lambda self: self.device.type == "meta"),
        "is_sparse": property(lambda self: self.layout == "sparse_coo"),
        "nbytes": property(lambda self: self.numel() * self.itemsize),
        "__bool__": Method("is_nonzero", False),
        "__repr__": Method("torchffi::format", False),
        "__array_priority__": 1000,  # `array + tensor` is then a tensor
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
    add_op_methods("aten")


@_method
def data_ptr(self: Tensor) -> int:
    """The address of the first element, or 0 if memory doesn't hold the elements as they are."""
    return self._address


@_method
def tolist(self: Tensor) -> Any:
    """The elements as nested lists of Python's numbers."""
    own = dtype_record(self.dtype)
    wide = "complex128" if own.is_complex else "float64" if own.is_floating else "int64"
    return _C.to_list(self, (own if own.name in ("bool", "uint64") else dtype_record(wide)).code)


@_method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A NumPy array on the same memory. With `force`, a copy where that is the only way."""
    import numpy

    if force:
        self = self.detach().cpu().resolve_conj().resolve_neg()
    return numpy.from_dlpack(self)


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    import numpy

    return numpy.asarray(self.numpy(), dtype=dtype, copy=copy)


@_method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    if self.device.type not in _DLPACK_DEVICES:
        raise BufferError(f"a tensor on {self.device} can't be shared through DLPack")
    return _DLPACK_DEVICES[self.device.type], self.device.index or 0


@_method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
        raise BufferError(f"the tensor is on {self.device}: move it with to() first")
    if copy:
        self = self.clone()
    if self.device.type == "cuda" and stream != -1:  # the consumer's stream must see our writes
        call_op("cuda::synchronize", self.device)
    return _C.to_capsule(self, max_version is not None and max_version[0] >= 1)


@_method
def __len__(self: Tensor) -> int:
    if self.ndim == 0:
        raise TypeError("len() of a 0-d tensor")
    return self.shape[0]


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind())


@_method
def __reversed__(self: Tensor) -> Tensor:
    flipped: Tensor = self.flipud()
    return flipped


@_method
def __contains__(self: Tensor, element: object) -> bool:
    return bool(self.eq(element).any())


@_method
def __int__(self: Tensor) -> int:
    return int(self.item())


@_method
def __float__(self: Tensor) -> float:
    return float(self.item())


@_method
def __complex__(self: Tensor) -> complex:
    return complex(self.item())


@_method
def __index__(self: Tensor) -> int:
    if self.dtype.is_floating_point or self.dtype.is_complex or self.numel() != 1:
        raise TypeError("only an integer tensor of one element can be an index")
    return int(self.item())


@_method
def __format__(self: Tensor, specification: str) -> str:
    return format(self.item() if self.ndim == 0 else repr(self), specification)


@_method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    return _files.load, (call_op("io::save_bytes", self), self.device)


@_method
def __copy__(self: Tensor) -> Tensor:
    shared: Tensor = self.detach().requires_grad_(self.requires_grad)
    return shared


@_method
def __deepcopy__(self: Tensor, memo: dict[int, object]) -> Tensor:
    import copy  # whoever calls this has paid for it already

    if not self.is_leaf:
        raise RuntimeError("only a leaf of the autograd graph can be deep-copied: use clone()")
    copied: Tensor = self.detach().clone().requires_grad_(self.requires_grad)
    copied.grad = copy.deepcopy(self.grad, memo)
    return copied
