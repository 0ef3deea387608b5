"""One Python object for each tensor that is handed out again and again.

Each result of an op is a new object, but PyTorch's code tells parameters apart by `is`, `id` and
`hash`.
"""

from ._C import Op, Tensor, leave_scopes
from ._errors import Error

identity = Op("autograd::_identity")


class Known(dict[int, Tensor]):
    """Tensors by their identity."""

    def one(self, tensor: Tensor) -> Tensor:
        """The first object that was met for this tensor."""
        key = identity(tensor)
        try:
            identity(known := self[key])
        except (KeyError, Error):  # an adopted one may have gone with its scope
            leave_scopes(tensor)
            known = self[key] = tensor
        return known

    def adopt(self, tensor: Tensor) -> None:
        """Takes the caller's own object, which stays in its scope."""
        self[identity(tensor)] = tensor
