"""Weight files: safetensors, and what `torch.save` writes."""

import os
from collections.abc import Callable, Mapping

from ._C import Tensor, call_op
from ._hints import Any, BinaryIO
from ._identity import identity

Path = str | os.PathLike[str]
Source = Path | bytes | BinaryIO
Location = str | Mapping[str, str] | Callable[[Tensor, str], Tensor | None] | None


def read(source: Source) -> Path | bytes:
    """A path or a file's content, as the runtime takes them."""
    return source.read() if hasattr(source, "read") else source


def write(file: Any, content: Callable[[], bytes]) -> None:
    """Writes all of the content to a file object, even if tensors are mapped from that file."""
    try:
        descriptor = file.fileno()
    except (AttributeError, OSError):
        pass
    else:
        call_op("io::_leave_file", descriptor)
    rest: Any = content()
    while (count := file.write(rest)) and count < len(rest):  # an unbuffered file may take a part
        rest = memoryview(rest)[count:]


def one_device(map_location: object, device: object) -> str | None:
    """The device that either spelling names. PyTorch's own devices serve too."""
    if map_location is not None and device is not None:
        raise TypeError("give `device` or `map_location`, not both")
    given = device if map_location is None else map_location
    if callable(given) or isinstance(given, Mapping):
        raise TypeError("this takes one device, not a function or a dict")
    return None if given is None else str(given)


def _mover(devices: Mapping[str, str]) -> Callable[[Tensor, str], Tensor | None]:
    return lambda storage, saved: storage.to(str(devices[saved])) if saved in devices else None


def _deduplicate(container: Any, tensors: dict[int, Tensor]) -> Any:
    """The container with one object for each tensor, even one that appears several times."""
    if type(container) is Tensor:
        return tensors.setdefault(identity(container), container)
    if type(container) is dict:
        return {
            _deduplicate(key, tensors): _deduplicate(item, tensors)
            for key, item in container.items()
        }
    if type(container) in (list, tuple) and not _MAY_HOLD_TENSORS.isdisjoint(map(type, container)):
        return type(container)([_deduplicate(item, tensors) for item in container])
    return container


_MAY_HOLD_TENSORS = {Tensor, dict, list, tuple}


def load(
    source: Source,
    map_location: Location = None,
    *,
    device: str | None = None,
    weights_only: bool | None = True,
    mmap: bool = False,
    verify: bool = True,
) -> Any:
    """Reads a weight file onto a device, by default the CPU. No code in the file is ever run.

    `map_location` is a device, a dict from saved devices to new ones, or a function of a storage
    and its saved device. With `mmap` the tensors map the file. `verify=False` skips checksums.
    """
    if weights_only is not None and not weights_only:
        raise ValueError(
            "torchffi never runs code from a file, so weights_only must be True. "
            "Objects load even so, as dicts of their class and state."
        )
    if isinstance(map_location, Mapping):
        map_location = _mover(map_location)
    mover, place = (map_location, None) if callable(map_location) else (None, map_location)
    options = {"device": one_device(place, device) or "cpu", "mmap": mmap, "verify": verify}
    return _deduplicate(call_op("io::load", read(source), map_location=mover, **options), {})


def save(value: object, destination: Path | BinaryIO, **options: Any) -> None:
    """Writes safetensors if the name ends so, or else a file that `torch.load` opens.

    The options are `format` and `metadata`.
    """
    if not hasattr(destination, "write"):
        call_op("io::save", value, destination, **options)
        return
    if options.get("format") is None:
        name = str(getattr(destination, "name", ""))
        options["format"] = "safetensors" if name.endswith(".safetensors") else "pt"
    write(destination, lambda: call_op("io::save_bytes", value, **options))
