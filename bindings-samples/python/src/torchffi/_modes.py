"""Settings and scopes, each of which holds for a block of code on one thread."""

import functools
from _thread import get_ident
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast

from . import _C
from ._types import dtype_record

Function = TypeVar("Function", bound=Callable[..., Any])
Kept = TypeVar("Kept")

# The settings of torchffi.h.
INDEX_BASE, GRAD, INFERENCE, BOXED = 0, 2, 3, 6
_AUTOCAST = {"cpu": (4, "bfloat16"), "cuda": (5, "float16")}  # the setting and its default dtype


class Mode:
    """Changes a setting for a `with` block, or for each call of the function that it decorates."""

    def __init__(self, setting: int, value: int) -> None:
        self._setting, self._value = setting, value
        self._previous: dict[int, list[int]] = {}  # by thread, since threads may share a mode

    def __enter__(self) -> None:
        previous = _C.get_setting(self._setting)
        _C.set_setting(self._setting, self._value)
        self._previous.setdefault(get_ident(), []).append(previous)

    def __exit__(self, *exception: object) -> None:
        stack = self._previous[get_ident()]
        _C.set_setting(self._setting, stack.pop())
        if not stack:
            del self._previous[get_ident()]

    def __call__(self, function: Function) -> Function:
        import inspect  # slow to import, and few programs need it

        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a mode belongs to a thread, so it can't decorate an async function")

        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._steps(function(*args, **kwargs)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))

    def _steps(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Runs each step of a generator in this mode, and its consumer outside."""
        resume: Callable[[Any], Any] = generator.send
        message = None
        while True:
            try:
                with self:
                    item = resume(message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield item)
            except BaseException as thrown:  # noqa: BLE001 - it is passed on
                resume, message = generator.throw, thrown


def no_grad() -> Mode:
    """Stops recording ops for autograd."""
    return Mode(GRAD, False)


def enable_grad() -> Mode:
    """Records ops for autograd, even inside `no_grad`."""
    return Mode(GRAD, True)


class set_grad_enabled(Mode):
    """Turns recording on or off at once. As a block or decorator, it holds only there."""

    def __init__(self, mode: bool) -> None:
        super().__init__(GRAD, mode)
        self._before: int | None = _C.get_setting(GRAD)
        _C.set_setting(GRAD, mode)

    def _undo(self) -> None:
        if self._before is not None:
            _C.set_setting(GRAD, self._before)
            self._before = None

    def __enter__(self) -> None:
        self._undo()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._undo()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    return bool(_C.get_setting(GRAD)) and not is_inference_mode_enabled()


def inference_mode(mode: bool = True) -> Mode:
    """As `no_grad` and quicker, but its tensors can never join a graph."""
    if callable(mode):
        raise TypeError("decorate with @inference_mode(), parentheses included")
    return Mode(INFERENCE, mode)


def is_inference_mode_enabled() -> bool:
    return bool(_C.get_setting(INFERENCE))


def autocast(device_type: str, dtype: str | None = None, enabled: bool = True) -> Mode:
    """Runs ops in a lower precision where that is safe."""
    if device_type not in _AUTOCAST:
        raise ValueError(f"autocast works on 'cpu' and 'cuda', not {device_type!r}")
    setting, default = _AUTOCAST[device_type]
    record = dtype_record(dtype or default)
    if not record.is_floating:
        raise ValueError(f"autocast needs a floating dtype, not {dtype}")
    return Mode(setting, record.code if enabled else -1)


def index_base(base: int) -> Mode:
    """Counts dimensions and indices from `base`, in arguments and in results."""
    if base not in (0, 1):
        raise ValueError(f"the index base is 0 or 1, not {base!r}")
    return Mode(INDEX_BASE, base)


def boxed_calls(mode: bool = True) -> Mode:
    """Uses libtorch's boxed calls in place of libffi, to check one against the other."""
    return Mode(BOXED, mode)


class scope:
    """Frees every tensor and object that this thread makes in a block, when the block ends."""

    def __init__(self) -> None:
        self._kept: list[list[object]] = []

    def __enter__(self) -> Self:
        _C.open_scope()
        self._kept.append([])
        return self

    def keep(self, value: Kept) -> Kept:
        """Passes the tensors and objects anywhere in `value` to the enclosing scope."""
        if not self._kept:
            raise RuntimeError("this scope isn't open")
        self._kept[-1].append(value)
        return value

    def __exit__(self, *exception: object) -> None:
        _C.close_scope(self._kept.pop())
