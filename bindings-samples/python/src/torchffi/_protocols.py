"""How Python and NumPy read and copy a tensor: never dropping a gradient or a write unasked."""

import warnings

from ._C import Tensor, call_op
from ._hints import Any
from ._identity import identity
from ._modes import is_grad_enabled, is_inference_mode_enabled
from ._tensor import _method

# NumPy's operators, each with the method that Python would try on a tensor to their right.
_REFLECTIONS = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "matmul": "__rmatmul__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__",
    "left_shift": "__rlshift__",
    "right_shift": "__rrshift__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
}


def _is_recording() -> bool:
    return is_grad_enabled() and not is_inference_mode_enabled()


# ---- Numbers ----


def _number(tensor: Tensor) -> Any:
    """Python can't tell `float(loss)`, which PyTorch allows, from `math.log(loss)`."""
    if tensor.requires_grad and _is_recording():
        message = "a number has no gradient: use the tensor's own functions, or item() or detach()"
        warnings.warn(message, stacklevel=3)
    return tensor.item()


@_method
def __float__(self: Tensor) -> float:
    return float(_number(self))


@_method
def __complex__(self: Tensor) -> complex:
    return complex(_number(self))


# ---- NumPy ----


@_method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A NumPy array on the same memory. With `force`, a copy where that is the only way."""
    import numpy

    if force:
        self = self.detach().cpu().resolve_conj().resolve_neg()
    elif self.requires_grad and not _is_recording():
        self = self.detach()
    return numpy.from_dlpack(self)


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    import numpy

    return numpy.asarray(self.numpy(), dtype=dtype, copy=copy)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_arrays, value))
    return value.numpy() if isinstance(value, Tensor) else value


@_method
def __array_ufunc__(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """`array + tensor` is a tensor. All else is NumPy's, so `array += tensor` writes the array."""
    is_operator = method == "__call__" and not options and ufunc.__name__ in _REFLECTIONS
    if is_operator and not isinstance(inputs[0], Tensor):
        result = getattr(self, _REFLECTIONS[ufunc.__name__])(inputs[0])
        if result is not NotImplemented:
            return result
    options = {name: _as_arrays(value) for name, value in options.items()}
    return getattr(ufunc, method)(*_as_arrays(inputs), **options)


# ---- Copies ----


def _copy_with_storage(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """A copy that shares memory with the other copies, as the originals do with one another."""
    if not tensor.data_ptr() or tensor.dtype.startswith("q") or tensor.is_nested:
        cloned: Tensor = tensor.clone()
        return cloned
    whole = tensor.new_empty(0, dtype="uint8").set_(call_op("torchffi::storage", tensor))
    key = (Tensor, whole.device, whole.data_ptr(), len(whole))
    if key not in memo:
        memo[key] = call_op("torchffi::storage", whole.clone())
    view = tensor.storage_offset(), tensor.shape, tensor.stride()
    copied: Tensor = tensor.new_empty(0).set_(memo[key], *view)
    return copied


@_method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    import copy  # the caller has imported it already

    if not self.is_leaf:
        raise RuntimeError("only a leaf of the autograd graph can be deep-copied: use clone()")
    key = (Tensor, identity(self))
    if key not in memo:
        memo[key] = _copy_with_storage(self.detach(), memo).requires_grad_(self.requires_grad)
        memo[key].grad = copy.deepcopy(self.grad, memo)
    copied: Tensor = memo[key]
    return copied
