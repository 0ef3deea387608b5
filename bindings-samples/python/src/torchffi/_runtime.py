"""Starts the runtime, and offers its ops as functions, methods and namespaces."""

import importlib.util
import os

from . import _C
from ._C import Method, Op, Tensor, call_op
from ._hints import Any

# The runtime's own ops that PyTorch has at its top level.
_TOP_LEVEL = ("manual_seed", "get_rng_state", "set_rng_state", "get_num_threads", "set_num_threads")


def _own_libtorch() -> bytes | None:
    """The folder of the libtorch that `import torch` would load: a process can hold only one."""
    if "TORCHFFI_LIBTORCH" in os.environ:
        return None
    spec = importlib.util.find_spec("torch")
    for folder in (spec and spec.submodule_search_locations) or ():
        library = os.path.realpath(os.path.join(folder, "lib", "libtorch_cpu.so"))
        if os.path.exists(library):
            return os.fsencode(os.path.dirname(library))
    return None


def start() -> None:
    _C.start(_own_libtorch())


def offer(namespace: str, search: bool = False) -> dict[str, Op]:
    """Gives Tensor the methods of a namespace that it lacks, and returns the functions by name."""
    prefix = "" if namespace == "aten" else f"{namespace}::"
    functions, members = {}, vars(Tensor)
    for name, is_function, is_method in call_op("torchffi::names", namespace, search=search):
        if name.startswith("__"):
            continue
        if is_function:
            functions[name] = Op(prefix + name, True)
        if is_method and name not in members:
            setattr(Tensor, name, Method(prefix + name, True))
    return functions


def offer_top_level() -> dict[str, Op]:
    """Gives Tensor its methods, and returns the package's functions by name."""
    own = {name: Op(f"torchffi::{name}", True) for name in _TOP_LEVEL}
    spellings = offer("torch")  # first, since a method is never replaced
    return own | offer("aten") | spellings  # the dispatcher's few others are under `ops.aten`


def op(name: str) -> Op:
    """Looks up an op such as "add", "add.Tensor" or "torchvision::nms", for repeated calls."""
    return Op(name)


def load_plugin(name: str | os.PathLike[str]) -> None:
    """Loads a plugin by name, or a plugin or libtorch extension by its path."""
    call_op("torchffi::load_plugin", name if isinstance(name, str) else os.path.abspath(name))
    for namespace in dir(ops):
        offer(namespace, search=True)


class Namespace:
    """The ops whose full names start alike, such as `torchvision::` or `aten::linalg_`."""

    def __init__(self, namespace: str, prefix: str = "") -> None:
        self.__namespace, self.__prefix = namespace, prefix

    def __getattr__(self, name: str) -> Op:
        if name.startswith("_Namespace__"):
            raise AttributeError(name)
        found = op(f"{self.__namespace}::{self.__prefix}{name}")
        setattr(self, name, found)
        return found

    def __dir__(self) -> list[str]:
        names = (record.name for record in call_op("torchffi::names", self.__namespace))
        return [n.removeprefix(self.__prefix) for n in names if n.startswith(self.__prefix)]

    def __repr__(self) -> str:
        return f"<ops {self.__namespace}::{self.__prefix}*>"


class Namespaces:
    """Every namespace, as in `ops.torchvision.nms`."""

    def __getattr__(self, name: str) -> Namespace:
        if name.startswith("__"):
            raise AttributeError(name)
        found = Namespace(name)
        setattr(self, name, found)
        return found

    def __dir__(self) -> list[str]:
        return list({record.name.partition("::")[0] for record in call_op("torchffi::ops")})


def help_text(name: str) -> str:
    """An op's schemas, each with its description if it has one."""
    overloads: list[Any] = call_op("torchffi::describe", name)
    return "\n".join(o.schema + (f"\n    {o.doc}" if o.doc else "") for o in overloads)


ops = Namespaces()
cuda = Namespace("cuda")
fft = Namespace("aten", "fft_")
linalg = Namespace("aten", "linalg_")
special = Namespace("aten", "special_")
