"""
Every libtorch op, called by name through the torchffi runtime.

Named ops (`call_op`, `torch.relu(t)`, `t.relu()`) follow PyTorch, with dimensions and indices
counted from 1. Julia's own syntax and functions treat a `Tensor` as they treat an `Array`.
"""
module TorchFFI

using Base.Broadcast: Broadcast, Broadcasted, BroadcastStyle
using Base.ScopedValues: ScopedValue, with
using LinearAlgebra
using Printf: Printf
using Serialization: Serialization, AbstractSerializer

export Tensor, TorchError, call_op, torch, ops, load_plugin
export scope, keep, index_base, no_grad, enable_grad, inference_mode, autocast, differentiable
export gradient
public Op, Object, OrderedDict

"At exit, Julia runs all finalizers, even while other threads work. Ours must then do nothing."
const IS_EXITING = Threads.Atomic{Bool}(false)

include("abi.jl")
include("caches.jl")
include("dicts.jl")
include("handles.jl")
include("weak_tables.jl")
include("roots.jl")
include("contexts.jl")
include("arguments.jl")
include("results.jl")
include("abi_calls.jl")
include("calls.jl")
include("scopes.jl")
include("callbacks.jl")
include("namespaces.jl")
include("properties.jl")
include("optimizers.jl")
include("arrays.jl")
include("mirrors.jl")
include("copies.jl")
include("indexing.jl")
include("assignment.jl")
include("iteration.jl")
include("broadcast.jl")
include("kernels.jl")
include("promotion.jl")
include("tracing.jl")
include("operators.jl")
include("numbers.jl")
include("shapes.jl")
include("joining.jl")
include("reductions.jl")
include("searching.jl")
include("matrices.jl")
include("factorizations.jl")
include("updates.jl")
include("gradient.jl")
include("precompile.jl")

function __init__()::Nothing
    version = @ccall LIBRARY.tffi_abi_version()::Int32
    version == ABI_VERSION ||
        error("TorchFFI needs version $ABI_VERSION of torchffi's ABI, and $LIBRARY has $version")
    atexit(() -> IS_EXITING[] = true)
    sweep_after_collections()
    return nothing
end

end
