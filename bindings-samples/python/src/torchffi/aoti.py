"""AOTInductor's `.pt2` packages. A package is a program: load only those that you trust."""

from ._C import Object, Tensor, call_op
from ._files import Path, one_device
from ._hints import Any


class CompiledModel(Object):
    """Called with the model's inputs, flattened. Gives one tensor, or a tuple of several."""

    _label = "CompiledModel"

    def __call__(self, *inputs: Tensor) -> Any:
        outputs = call_op("aoti::run", self, inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def load(
    path: Path, model: str = "model", *, device: str | None = None, map_location: str | None = None
) -> CompiledModel:
    """A package runs only where it was compiled for, so a `device` is checked against that."""
    wanted = one_device(map_location, device)
    loaded: CompiledModel = call_op("aoti::load", path, model=model)
    compiled = call_op("aoti::metadata", loaded)["AOTI_DEVICE_KEY"]
    if wanted is not None and wanted.removesuffix(":0") != compiled:
        raise ValueError(f"the package was compiled for {compiled}, and can't load onto {wanted}")
    return loaded
