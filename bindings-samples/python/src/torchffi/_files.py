"""Weight files: safetensors, and what `torch.save` writes."""

import os

from ._C import call_op
from ._hints import Any, BinaryIO

Path = str | os.PathLike[str]
Source = Path | bytes | BinaryIO


def read(source: Source) -> Path | bytes:
    """A path or a file's content, as the runtime takes them."""
    return source.read() if hasattr(source, "read") else source


def load(
    source: Source,
    map_location: str = "cpu",
    *,
    weights_only: bool = True,
    mmap: bool = False,
    verify: bool = True,
) -> Any:
    """Reads a weight file onto a device. No code in the file is ever run.

    With `mmap` the tensors map the file. `verify=False` skips a zip archive's checksums.
    """
    if not weights_only:
        raise ValueError("torchffi never runs code from a file, so weights_only must be True")
    return call_op("io::load", read(source), device=map_location, mmap=mmap, verify=verify)


def save(value: object, destination: Path | BinaryIO, **options: Any) -> None:
    """Writes safetensors if the name ends so, or else a file that `torch.load` opens.

    The options are `format` and `metadata`.
    """
    if hasattr(destination, "write"):
        destination.write(call_op("io::save_bytes", value, **options))
    else:
        call_op("io::save", value, destination, **options)
