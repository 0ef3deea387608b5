"""Every libtorch operator, spelled as PyTorch spells it, without importing torch.

The op functions, tensor methods and dtypes come from the runtime when the package is imported.
They shadow built-ins such as `sum` and `float` here, so the package's logic lives elsewhere.
"""

from . import _protocols, _runtime, _types, aoti, autograd, jit, nn, optim, params  # noqa: F401
from ._arrays import as_tensor, from_dlpack, from_numpy, frombuffer, tensor
from ._C import Object, Op, Tensor, call_op, scope
from ._errors import Error, LinAlgError, OutOfMemoryError
from ._files import load, save
from ._hints import TYPE_CHECKING, Any
from ._limits import finfo, iinfo
from ._modes import (
    autocast,
    boxed_calls,
    enable_grad,
    index_base,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from ._random import Generator
from ._runtime import cuda, fft, linalg, load_plugin, op, ops, special
from ._tensor import is_tensor
from ._types import device, dtype, layout, memory_format

_runtime.start()
globals().update(_runtime.offer_top_level() | _types.constants() | globals())
vars(nn.functional).update(_runtime.offer("functional"))

# A module with a real __getattr__ makes the interpreter look every attribute up the slow way.
if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


__all__ = [
    "Error",
    "Generator",
    "LinAlgError",
    "Object",
    "Op",
    "OutOfMemoryError",
    "Tensor",
    "aoti",
    "as_tensor",
    "autocast",
    "autograd",
    "boxed_calls",
    "call_op",
    "cuda",
    "device",
    "dtype",
    "enable_grad",
    "fft",
    "finfo",
    "from_dlpack",
    "from_numpy",
    "frombuffer",
    "iinfo",
    "index_base",
    "inference_mode",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "is_tensor",
    "jit",
    "layout",
    "linalg",
    "load",
    "load_plugin",
    "memory_format",
    "nn",
    "no_grad",
    "op",
    "ops",
    "optim",
    "params",
    "save",
    "scope",
    "set_grad_enabled",
    "special",
    "tensor",
]
