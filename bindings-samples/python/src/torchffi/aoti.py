"""AOTInductor's `.pt2` packages. A package is a program: load only those that you trust."""

from ._C import Object, Tensor, call_op
from ._files import Path
from ._hints import Any


class CompiledModel(Object):
    """Called with the model's inputs, flattened. Gives one tensor, or a tuple of several."""

    _label = "CompiledModel"

    def __call__(self, *inputs: Tensor) -> Any:
        outputs = call_op("aoti::run", self, inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def load(path: Path, model: str = "model") -> CompiledModel:
    loaded: CompiledModel = call_op("aoti::load", path, model=model)
    return loaded
