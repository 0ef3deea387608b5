"""The methods and properties of Tensor that are more than one op of the same name."""

from collections.abc import Callable, Iterator

from . import _C, _files
from ._C import Method, Op, Tensor, call_op
from ._errors import Error, ExportError
from ._hints import Any

_DLPACK_DEVICES = {"cpu": 1, "cuda": 2}
_DLPACK_CPU = (1, 0)

# Properties in PyTorch, and the ops that read them.
_PROPERTIES = {
    "T": "numpy_T",
    "H": "matrix_H",
    "mT": "mT",
    "mH": "mH",
    "is_leaf": "is_leaf",
    "retains_grad": "retains_grad",
    "output_nr": "output_nr",
    "_version": "_version",
    "grad_fn": "autograd::grad_fn",
}


def _part(name: str) -> property:
    """The real or imaginary part, which assigning writes into."""
    view = Op(name, True)
    return property(view, lambda self, value: view(self).copy_(value), doc=f"The op {name}.")


_set_grad = Op("autograd::set_grad", True)

_MEMBERS: dict[str, object] = {
    **{name: property(Op(op, True), doc=f"The op {op}.") for name, op in _PROPERTIES.items()},
    "real": _part("real"),
    "imag": _part("imag"),
    "grad": property(Op("autograd::get_grad", True), _set_grad, lambda x: _set_grad(x, None), ""),
    "data": property(Op("data", True), Op("set_data", True), doc=""),
    "nbytes": property(lambda self: self.numel() * self.itemsize),
    "ndimension": Method("dim", True),
    "nelement": Method("numel", True),
    "__bool__": Method("is_nonzero", True),
    "__repr__": Method("torchffi::format", True),
    "__reversed__": Method("flipud", True),
}

for _name, _member in _MEMBERS.items():
    setattr(Tensor, _name, _member)


def is_tensor(value: object) -> bool:
    return isinstance(value, Tensor)


def _method(function: Callable[..., Any]) -> None:
    setattr(Tensor, function.__name__, function)


@_method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    if self.device.type not in _DLPACK_DEVICES:
        raise ExportError(f"a tensor on {self.device} can't be shared through DLPack")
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
    moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
    if moves and (dl_device != _DLPACK_CPU or copy is False):
        raise ExportError(f"the tensor is on {self.device}: move it with to() first")
    if moves or copy:
        self = self.cpu() if moves else self.clone()
    if self.is_cuda and stream != -1:  # the consumer's stream must see our writes
        call_op("cuda::synchronize", self.device)
    try:
        return _C.to_capsule(self, max_version is not None and max_version[0] >= 1, moves or copy)
    except Error as error:
        if error.kind in ("stale_handle", "memory"):
            raise
        raise ExportError(str(error)) from None


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind())


@_method
def __contains__(self: Tensor, element: object) -> bool:
    return bool(self.eq(element).any())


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
