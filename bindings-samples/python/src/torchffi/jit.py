"""TorchScript. A script is a program: load only those that you trust."""

from . import _types
from ._C import Object, Tensor, call_op
from ._errors import Error
from ._files import Path, Source, one_device, read, write
from ._hints import Any, BinaryIO, Self
from ._identity import IdentityMap, identity


class ScriptModule(Object):
    """A loaded module. Its methods, attributes and submodules are attributes here too."""

    _label = "ScriptModule"

    def _call(self, method: str, /, *args: object, **kwargs: object) -> Any:
        return call_op("jit::call", self, args, kwargs, method=method)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self._call("forward", *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in call_op("jit::methods", self):
            return lambda *args, **kwargs: self._call(name, *args, **kwargs)
        try:
            found = call_op("jit::attribute", self, name)
        except Error as error:
            raise AttributeError(str(error)) from None
        if isinstance(found, ScriptModule):
            vars(found)["_shared"] = self._identity_map()
        return self._canonical(found) if isinstance(found, Tensor) else found

    def _identity_map(self) -> IdentityMap:
        identities: IdentityMap = vars(self).setdefault("_shared", IdentityMap())
        return identities

    def _canonical(self, tensor: Tensor) -> Tensor:
        """Only parameters keep their objects, since a script may replace its other tensors."""
        identities = self._identity_map()
        is_kept = (tensor.requires_grad and tensor.is_leaf) or identity(tensor) in identities
        return identities.canonical(tensor) if is_kept else tensor

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"can't set {name!r}: a script's attributes are read-only here")

    def train(self, mode: bool = True) -> Self:
        call_op("jit::train", self, mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def to(self, device: str | None = None, dtype: str | None = None) -> Self:
        if isinstance(device, _types.dtype):
            device, dtype = None, device
        call_op("jit::to", self, device, dtype)
        return self

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        return [
            (n, self._identity_map().canonical(t))
            for n, t in call_op("jit::parameters", self).items()
        ]

    def named_buffers(self) -> list[tuple[str, Tensor]]:
        return list(call_op("jit::buffers", self).items())

    def parameters(self) -> list[Tensor]:
        return [tensor for _, tensor in self.named_parameters()]

    def state_dict(self) -> dict[str, Tensor]:
        return {name: t.detach() for name, t in self.named_parameters() + self.named_buffers()}

    def save(self, destination: Path | BinaryIO) -> None:
        save(self, destination)


def load(
    source: Source, map_location: str | None = None, *, device: str | None = None
) -> ScriptModule:
    """Loads onto a device, by default those that the module was saved from."""
    device = one_device(map_location, device)
    module: ScriptModule = call_op("jit::load", read(source), device=device)
    return module


def save(module: ScriptModule, destination: Path | BinaryIO) -> None:
    if hasattr(destination, "write"):
        write(destination, lambda: call_op("jit::save_bytes", module))
    else:
        call_op("jit::save", module, destination)
