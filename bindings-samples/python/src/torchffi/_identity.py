"""One Python object for each tensor that is returned repeatedly, such as a parameter.

Each result of an op is a new object, but PyTorch's code tells parameters apart by `is`, `id` and
`hash`.
"""

from ._C import Op, Tensor, leave_scopes
from ._errors import Error

identity = Op("autograd::_identity")


class IdentityMap(dict[int, Tensor]):
    """Tensors by their identity."""

    def canonical(self, tensor: Tensor) -> Tensor:
        """The first object that the map saw for this tensor."""
        key = identity(tensor)
        try:
            identity(found := self[key])
        except (KeyError, Error):  # one from `add` may have been freed by its scope
            leave_scopes(tensor)
            found = self[key] = tensor
        return found

    def add(self, tensor: Tensor) -> None:
        """Records the caller's own object, which stays in its scope."""
        self[identity(tensor)] = tensor
