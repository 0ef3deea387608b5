"""Random number generators."""

from ._C import Object, Tensor, call_op
from ._hints import Self


class Generator(Object):
    """A stream of random numbers, for an op's `generator=`."""

    _label = "Generator"
    device = "cpu"

    def __new__(cls, device: str = "cpu") -> Self:
        self = super().__new__(cls, call_op("torchffi::generator", device=device))
        self.device = device
        return self

    def manual_seed(self, seed: int) -> Self:
        call_op("torchffi::manual_seed", seed, self)
        return self

    def get_state(self) -> Tensor:
        state: Tensor = call_op("torchffi::get_rng_state", self)
        return state

    def set_state(self, state: Tensor) -> Self:
        call_op("torchffi::set_rng_state", state, self)
        return self
