"""Modes: settings that hold for a block of code, on one thread."""

from collections.abc import Callable, Generator

from ._C import Setting, call_op, get_setting, set_setting
from ._hints import Any, Like, Self

# The settings of torchffi.h.
INDEX_BASE, GRAD, INFERENCE, BOXED = 0, 2, 3, 6
_AUTOCAST = {"cpu": 4, "cuda": 5}


class Mode(Setting):
    """Changes a setting for a `with` block, or for each call of the function that it decorates."""

    def __call__(self, function: Like) -> Like:
        decorated: Like = self._decorate(function)
        return decorated

    def _decorate(self, function: Any) -> Any:
        import functools  # these are slow to import, and few programs need them
        import inspect

        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a mode belongs to a thread, so it can't decorate an async function")

        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._steps(function(*args, **kwargs)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return functools.wraps(function)(wrapper)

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


class no_grad(Mode):
    """Stops recording ops for autograd. As a decorator, it needs no parentheses."""

    def __new__(cls, function: Any = None) -> Any:
        return cls()(function) if function else Setting.__new__(cls, GRAD, False)


class enable_grad(Mode):
    """Records ops for autograd, even inside `no_grad`."""

    def __new__(cls, function: Any = None) -> Any:
        return cls()(function) if function else Setting.__new__(cls, GRAD, True)


class inference_mode(Mode):
    """As `no_grad` and quicker, but its tensors can never join a graph.

    `inference_mode(False)` turns recording on, as in PyTorch.
    """

    def __new__(cls, mode: Any = True) -> Any:
        if callable(mode):
            return cls()(mode)
        return Setting.__new__(cls, INFERENCE, bool(mode), GRAD, not mode)


class set_grad_enabled(Mode):
    """Turns recording on or off at once. As a block or decorator, it holds only there."""

    _before: int | None

    def __new__(cls, mode: bool) -> Self:
        self = super().__new__(cls, GRAD, bool(mode))
        self._before = get_setting(GRAD)
        set_setting(GRAD, bool(mode))
        return self

    def _undo(self) -> None:
        if self._before is not None:
            set_setting(GRAD, self._before)
            self._before = None

    def __enter__(self) -> None:
        self._undo()
        super().__enter__()

    def __call__(self, function: Like) -> Like:
        self._undo()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    return get_setting(GRAD) == 1


def is_inference_mode_enabled() -> bool:
    return get_setting(INFERENCE) == 1


def autocast(
    device_type: str,
    dtype: str | None = None,
    enabled: bool = True,
    cache_enabled: bool | None = None,
) -> Mode:
    """Runs ops in a lower precision where that is safe, by default an enclosing block's.

    `cache_enabled` changes nothing, since the cache of casts notices a weight's updates.
    """
    code = call_op("torchffi::autocast_dtype", device_type, dtype if enabled else None).code
    setting = _AUTOCAST[device_type.partition(":")[0]]
    if dtype is None and get_setting(setting) >= 0:
        code = get_setting(setting)
    return Mode(setting, code if enabled else -1)


def index_base(base: int) -> Mode:
    """Counts dimensions and indices from `base`, in arguments and in results."""
    if base not in (0, 1):
        raise ValueError(f"the index base is 0 or 1, not {base!r}")
    return Mode(INDEX_BASE, base)


def boxed_calls(mode: bool = True) -> Mode:
    """Uses libtorch's boxed calls in place of libffi, to check one against the other."""
    return Mode(BOXED, bool(mode))
