"""Optimizers, with PyTorch's options and defaults: `help(torchffi.ops.optim.adam)` lists them."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping

from ._C import Object, call_op, get_setting
from ._hints import Any, Self
from ._modes import INDEX_BASE, enable_grad


class Optimizer(Object):
    """Takes tensors, a dict of tensors, a `params.Store` or a list of groups, then its options."""

    _label = "Optimizer"
    _op: str

    def __new__(cls, params: Any, *options: Any, **named_options: Any) -> Self:
        return super().__new__(cls, call_op(cls._op, params, *options, **named_options))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure:
            with enable_grad():
                loss = closure()
        call_op("optim::step", self)
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        call_op("optim::zero_grad", self, set_to_none)

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        call_op("optim::add_group", self, group)

    def state_dict(self) -> dict[str, Any]:
        return dict(call_op("optim::state_dict", self))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        call_op("optim::load_state_dict", self, state)

    @property
    def param_groups(self) -> list["Group"]:
        return [Group(self, i) for i in range(len(call_op("optim::get_options", self)))]


class Group(MutableMapping[str, Any]):
    """A parameter group's "params" and options. Setting an option changes the optimizer."""

    def __init__(self, optimizer: Optimizer, offset: int) -> None:
        self._optimizer, self._offset = optimizer, offset

    def _index(self) -> int:
        return self._offset + get_setting(INDEX_BASE)

    def _options(self) -> Any:
        return call_op("optim::get_options", self._optimizer)[self._offset]

    def __getitem__(self, key: str) -> Any:
        if key == "params":
            return call_op("optim::parameters", self._optimizer, self._index())
        return self._options()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        call_op("optim::set_options", self._optimizer, {key: value}, self._index())

    def __delitem__(self, key: str) -> None:
        raise TypeError("an optimizer's options can't be deleted")

    def __iter__(self) -> Iterator[str]:
        return iter(["params", *self._options()])

    def __len__(self) -> int:
        return 1 + len(self._options())

    def __repr__(self) -> str:
        return repr(dict(self))


class SGD(Optimizer):
    _op = "optim::sgd"


class Adam(Optimizer):
    _op = "optim::adam"


class AdamW(Optimizer):
    _op = "optim::adamw"


class RMSprop(Optimizer):
    _op = "optim::rmsprop"
