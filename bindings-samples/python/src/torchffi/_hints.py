"""The names that annotations need. Only a type checker imports `typing`, which takes 8 ms."""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import Any, BinaryIO, Self, TypeAlias, TypeVar

    Like = TypeVar("Like")  # a decorator gives something like what it takes
else:
    Any = BinaryIO = Self = TypeAlias = Like = object

__all__ = ["TYPE_CHECKING", "Any", "BinaryIO", "Like", "Self", "TypeAlias"]
