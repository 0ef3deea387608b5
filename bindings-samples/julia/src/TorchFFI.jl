"""
Every libtorch op, called by name through the torchffi runtime.

Named ops (`call_op`, `torch.relu(t)`, `t.relu()`) follow PyTorch, with dimensions and indices
counted from 1. Julia's own syntax and functions treat a `Tensor` as they treat an `Array`.
"""
module TorchFFI

using Base.Broadcast: Broadcast, Broadcasted, BroadcastStyle
using Base.ScopedValues: ScopedValue, with
using LinearAlgebra: Adjoint, Transpose
using Serialization: Serialization, AbstractSerializer

export Tensor, TorchError, call_op, torch, ops, load_plugin
export scope, keep, index_base, no_grad, enable_grad, inference_mode, autocast, differentiable
public Op, Object

"At exit, Julia runs the finalizers even of what other threads still use. Ours then do nothing."
const IS_EXITING = Threads.Atomic{Bool}(false)

include("abi.jl")
include("memos.jl")
include("handles.jl")
include("ledgers.jl")
include("roots.jl")
include("contexts.jl")
include("arguments.jl")
include("results.jl")
include("requests.jl")
include("calls.jl")
include("scopes.jl")
include("callbacks.jl")
include("namespaces.jl")
include("properties.jl")
include("arrays.jl")
include("copies.jl")
include("indexing.jl")
include("assignment.jl")
include("broadcast.jl")
include("promotion.jl")
include("operators.jl")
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
