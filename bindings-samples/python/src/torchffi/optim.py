"""Optimizers, with PyTorch's options and defaults: `help(torchffi.ops.optim.adam)` lists them."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, ValuesView

from ._C import Object, Tensor, call_op, get_setting
from ._hints import Any, Self
from ._identity import IdentityMap
from ._modes import INDEX_BASE, enable_grad
from .params import Store


class FrozenList(list[Any]):
    """A copy of one of the runtime's lists. It refuses changes, which would be lost."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError(_FROZEN_MESSAGE)

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


_FROZEN_MESSAGE = "an optimizer's groups and their parameters can't change: use add_param_group"


def _tensors_in(params: Any) -> Iterator[Tensor]:
    if isinstance(params, Tensor):
        yield params
    elif isinstance(params, Store):
        yield from params.trainable()
    elif isinstance(params, list | tuple | dict):
        for item in params.values() if isinstance(params, dict) else params:
            yield from _tensors_in(item)


def _materialized(params: Any) -> Any:
    """Replaces each iterator with a list, since an iterator can be read only once."""
    params = list(params) if isinstance(params, Iterator | ValuesView) else params
    for group in params if isinstance(params, list | tuple) else ():
        if isinstance(group, dict) and isinstance(group.get("params"), Iterator | ValuesView):
            group["params"] = list(group["params"])
    return params


class GroupSource:
    """A dict that a group was made from. Edits to it apply, since PyTorch keeps that dict."""

    def __init__(self, group: dict[str, Any], offset: int) -> None:
        if type(group["params"]) is list:
            group["params"] = FrozenList(group["params"])
        self.group, self.offset, self.seen = group, offset, dict(group)

    def apply_edits(self, optimizer: "Optimizer") -> None:
        edits = {key: new for key, new in self.group.items() if new is not self.seen.get(key)}
        if edits:
            Group(optimizer, self.offset)._set(edits)
            self.seen |= edits


class Optimizer(Object):
    """Takes tensors, a dict of tensors, a `params.Store` or a list of groups, then its options."""

    _label = "Optimizer"
    _op: str
    _sources: tuple[GroupSource, ...] = ()

    def __new__(cls, params: Any, *options: Any, **named: Any) -> Self:
        # A tensor option is read at each step, but the constructors' schemas allow only `lr`.
        for option in (*options[1:], *(named[name] for name in named.keys() - {"lr"})):
            parts = option if isinstance(option, list | tuple) else [option]
            if any(isinstance(part, Tensor) for part in parts):
                raise TypeError("only lr can be a tensor here: give other tensors in a group")
        params = _materialized(params)
        self = super().__new__(cls, call_op(cls._op, params, *options, **named))
        self._remember(params)
        if isinstance(params, list | tuple):
            self._sources = tuple(
                GroupSource(g, i) for i, g in enumerate(params) if isinstance(g, dict)
            )
        return self

    def _identity_map(self) -> IdentityMap:
        identities: IdentityMap = vars(self).setdefault("_tensors", IdentityMap())
        return identities

    def _remember(self, params: Any) -> None:
        for tensor in _tensors_in(params):
            self._identity_map().add(tensor)

    def _apply_edits(self) -> None:
        for source in self._sources:
            source.apply_edits(self)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure:
            with enable_grad():
                loss = closure()
        if self._sources:
            self._apply_edits()
        call_op("optim::step", self)
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        call_op("optim::zero_grad", self, set_to_none)

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        call_op("optim::add_group", self, *_materialized([group]))
        self._remember(group["params"])
        if isinstance(group, dict):
            self._sources += (GroupSource(group, len(self.param_groups) - 1),)

    def state_dict(self) -> dict[str, Any]:
        self._apply_edits()
        return dict(call_op("optim::state_dict", self))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        call_op("optim::load_state_dict", self, state)
        self._sources = ()  # PyTorch makes new groups too

    @property
    def param_groups(self) -> list["Group"]:
        return FrozenList(Group(self, i) for i in range(len(call_op("optim::get_options", self))))


class Group(MutableMapping[str, Any]):
    """A parameter group's "params" and options. Setting an option changes the optimizer."""

    def __init__(self, optimizer: Optimizer, offset: int) -> None:
        self._optimizer, self._offset = optimizer, offset

    def _index(self) -> int:
        return self._offset + get_setting(INDEX_BASE)

    def _options(self) -> Any:
        self._optimizer._apply_edits()
        return call_op("optim::get_options", self._optimizer)[self._offset]

    def _set(self, options: dict[str, Any]) -> None:
        if "params" in options:
            raise TypeError(_FROZEN_MESSAGE)
        call_op("optim::set_options", self._optimizer, options, self._index())

    def __getitem__(self, key: str) -> Any:
        if key == "params":
            identities = self._optimizer._identity_map()
            tensors = call_op("optim::parameters", self._optimizer, self._index())
            return FrozenList(map(identities.canonical, tensors))
        return self._options()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._optimizer._apply_edits()
        self._set({key: value})
        for source in self._optimizer._sources:
            if source.offset == self._offset:
                source.group[key] = source.seen[key] = value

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
