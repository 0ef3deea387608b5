"""Gradient clipping, for a tensor, a list or dict of them, or a `params.Store`."""

from .._C import Op

clip_grad_norm_ = Op("optim::clip_grad_norm_", offered=True)
clip_grad_value_ = Op("optim::clip_grad_value_", offered=True)
