"""The functions of `torch.nn`. There are no modules: `torchffi.params` holds a model's weights."""

from . import functional, utils

__all__ = ["functional", "utils"]
