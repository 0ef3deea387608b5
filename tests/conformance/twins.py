"""Copies arguments for PyTorch or for torchffi, and compares what the two give back."""

import dataclasses

import torch
import torchffi

SEED = 42  # what OpInfo's wrappers of random ops set
SYMBOLS = (torch.dtype, torch.device, torch.layout, torch.memory_format)
ROWS_COMPRESSED = (torch.sparse_csr, torch.sparse_bsr)


def name_of(symbol):
    return str(symbol).removeprefix("torch.")


def sparse_parts(tensor):
    if name_of(tensor.layout) == "sparse_coo":
        return [tensor._indices(), tensor._values()]
    if name_of(tensor.layout) in map(name_of, ROWS_COMPRESSED):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]


class Copier:
    """Copies PyTorch's values into one library, keeping strides, offsets, aliases and lazy bits."""

    def __init__(self, library, tracks=False):
        self.library, self.tracks = library, tracks
        self.storages, self.tensors = {}, {}

    def __call__(self, value):
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if isinstance(value, slice):
            return slice(*self([value.start, value.stop, value.step]))
        if isinstance(value, torch.nn.PairwiseDistance):
            function = self.library.nn.functional.pairwise_distance
            return lambda a, b: function(a, b, value.norm, value.eps, value.keepdim)
        if isinstance(value, torch.nn.functional.ScalingType):
            return getattr(self.library.nn.functional.ScalingType, value.name)
        if dataclasses.is_dataclass(value) and self.library is torchffi:
            return self(dataclasses.asdict(value))
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self, value))
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, SYMBOLS) and self.library is torchffi:
            return name_of(value)
        return value

    def tensor(self, tensor):
        if id(tensor) not in self.tensors:
            copy = (self.dense if tensor.layout == torch.strided else self.sparse)(tensor.detach())
            if self.tracks and tensor.requires_grad:
                copy.requires_grad_()
            self.tensors[id(tensor)] = tensor, copy
        return self.tensors[id(tensor)][1]

    def dense(self, tensor):
        if tensor._is_zerotensor():
            return self.library._efficientzerotensor(tensor.shape, dtype=self(tensor.dtype))
        storage = tensor.untyped_storage()
        key = storage._cdata, tensor.dtype
        if key not in self.storages:
            flat = torch.empty(0, dtype=tensor.dtype).set_(storage)
            shared = flat if self.library is torch else torchffi.from_dlpack(flat)
            self.storages[key] = storage, shared.clone()
        copy = self.storages[key][1]
        copy = copy.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        copy = copy._conj() if tensor.is_conj() else copy
        return (copy._neg_view() if tensor.is_neg() else copy).detach()

    def sparse(self, tensor):
        parts, dtype = self(sparse_parts(tensor)), self(tensor.dtype)
        if tensor.is_sparse:
            return self.library.sparse_coo_tensor(
                *parts, tensor.shape, dtype=dtype, is_coalesced=tensor.is_coalesced()
            )
        return self.library.sparse_compressed_tensor(
            *parts, tensor.shape, dtype=dtype, layout=self(tensor.layout)
        )


def outcome(function, library, args, kwargs, tracks=False):
    """What a function gives on a fresh copy of the arguments, and those arguments afterwards."""
    copy = Copier(library, tracks)
    args, kwargs = copy(args), copy(kwargs)
    torch.default_generator.manual_seed(SEED)  # the libraries share one libtorch, and so this too
    return function(*args, **kwargs), [args, list(kwargs.values())]


def plain(tensor):
    """A tensor of either library as bytes, with one pattern for every NaN."""
    tensor = tensor.detach().resolve_conj().resolve_neg().clone().flatten().contiguous()
    tensor = torch.from_dlpack(tensor) if isinstance(tensor, torchffi.Tensor) else tensor
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    if tensor.is_floating_point():
        tensor = tensor.double().masked_fill(tensor.isnan(), torch.nan)
    return tensor.numpy().tobytes()


def tensor_difference(actual, expected):
    for attribute in ("dtype", "shape", "layout", "device"):
        ours, theirs = getattr(actual, attribute), getattr(expected, attribute)
        if ours != (tuple(theirs) if attribute == "shape" else name_of(theirs)):
            return f"{attribute} {ours}, not {theirs}"
    if expected.layout != torch.strided:
        return difference(sparse_parts(actual), sparse_parts(expected))
    strides = tuple(torchffi.stride(actual, dim) for dim in range(actual.ndim))
    steps = zip(expected.shape, strides, expected.stride(), strict=True)
    if expected.numel() and any(size > 1 and ours != theirs for size, ours, theirs in steps):
        return f"strides {strides}, not {expected.stride()}"
    if not expected.is_meta and plain(actual) != plain(expected):
        return f"elements {str(actual.tolist())[:150]}, not {str(expected.tolist())[:150]}"
    return None


def difference(actual, expected):
    """How torchffi's value differs from PyTorch's, or None if they agree bit for bit."""
    if isinstance(expected, torch.Tensor) and isinstance(actual, torchffi.Tensor):
        return tensor_difference(actual, expected)
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        if len(actual) != len(expected):
            return f"{len(actual)} items, not {len(expected)}"
        return next(filter(None, map(difference, actual, expected)), None)
    if isinstance(expected, SYMBOLS):
        actual, expected = str(actual), name_of(expected)
    if type(actual) is not type(expected) or repr(actual) != repr(expected):
        return f"{actual!r:.150}, not {expected!r:.150}"
    return None


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor | torchffi.Tensor) else []


def versions(library, result, arguments):
    """Each tensor's version once the arguments' have been raised, which shows views as well."""
    given = tensors_in(arguments)
    if library is torch:
        for tensor in given:
            torch.autograd.graph.increment_version(tensor)
    else:
        torchffi.call_op("autograd::_bump_versions", given)
    # A factory has no history to protect. torch.arange gives version 0, and its torch.ops twin 1.
    return [tensor._version for tensor in tensors_in(result) + given] if given else []
