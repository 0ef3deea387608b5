"""The parameter store, which lets one module run on weights from a file, a function or nothing."""

from collections.abc import Callable, Sequence

from ._C import Object, Op, Tensor, call_op
from ._files import Path
from ._hints import Any, Self
from ._identity import IdentityMap

loader = Op("params::loader", offered=True)
fresh = Op("params::fresh", offered=True)


class Store(Object):
    """Parameters by dotted path, from loaders that are tried in order.

    A loader is a path, bytes, a dict of tensors, a function `(path, shape) -> tensor or None`, or
    what `loader` and `fresh` give. With none, every parameter is freshly initialised.
    """

    _label = "Store"
    _shared: IdentityMap | None = None

    def __new__(
        cls, loaders: Any = None, *, dtype: str | None = None, device: str | None = None
    ) -> Self:
        return super().__new__(cls, call_op("params::store", loaders, dtype=dtype, device=device))

    def _identity_map(self) -> IdentityMap:
        if self._shared is None:
            self._shared = IdentityMap()
        return self._shared

    def __truediv__(self, name: str | int) -> "Store":
        """The same store, seen under a prefix: `store / "layers" / 0`."""
        child: Store = call_op("params::child", self, str(name))
        child._shared = self._identity_map()
        return child

    def get(self, name: str, shape: Sequence[int], **options: Any) -> Any:
        """A parameter. The options are init, scale, optional, buffer, frozen and dtype."""
        found = call_op("params::get", self, name, shape, **options)
        return None if found is None else self._identity_map().canonical(found)

    def tie(self, name: str, target: str) -> Tensor:
        return self._identity_map().canonical(call_op("params::tie", self, name, target))

    def freeze(self, frozen: bool = True) -> None:
        call_op("params::freeze", self, frozen)

    def trainable(self) -> list[Tensor]:
        return list(map(self._identity_map().canonical, call_op("params::trainable", self)))

    def state_dict(self) -> dict[str, Tensor]:
        return dict(call_op("params::state_dict", self))

    def save(self, saver: Path | Callable[[str, Tensor], None]) -> None:
        call_op("params::save", self, saver)

    def report(self) -> Any:
        """The paths that were `initialized` or `absent`, and the loaders' `unused` keys."""
        return call_op("params::report", self)

    def finish(self, strict: bool = True) -> None:
        """Frees the loaders. If `strict`, a key that nothing asked for is an error."""
        call_op("params::finish", self, strict)
