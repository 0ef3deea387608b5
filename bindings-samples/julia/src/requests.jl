# What follows every call into the runtime: its result or its failure, and its notices.

"""
Gives the result of `f(context, result) -> status`, a function of the ABI, or throws its error.
`f` must not throw. An interrupt waits until the result has an owner.
"""
@inline function request(f::F, lender::Union{Tensor,Nothing}=nothing) where {F}
    cx, result = context(), Ref{Value}()
    Base.sigatomic_begin()  # `disable_sigint` without its closure; a throw ends it too
    status = GC.@preserve cx result @inline f(cx.pointer, address(result))
    (; kind, flags, a) = result[]
    answer = kind == TENSOR && flags == NO_FLAGS ? own(new_tensor(a)) :
             flags == BORROWED && is_lent(a, lender) ? lender :
             settle(f, cx, status, result[], lender)
    Base.sigatomic_end()
    return answer
end

is_lent(handle::UInt64, lender::Union{Tensor,Nothing})::Bool =
    lender !== nothing && handle == Value(lender).a

"All that can follow a call, of which the usual one needs none."
@noinline function settle(f::F, cx::Context, status::Int32, result::Value,
                          lender::Union{Tensor,Nothing}) where {F}
    if status != OK && result.flags & RETRY != 0
        release(result)
        collect_garbage(true)
        status, result = attempt(f, cx)
    end
    # Before the result has an owner, which the collection would age.
    result.flags & COLLECT == 0 || make_room()
    status == OK || fail(cx, status, result)
    answer = result.flags & BORROWED != 0 && is_lent(result.a, lender) ? lender : take(result)
    result.flags & (WARNED | DRAIN) == 0 || attend(result.flags)
    return answer
end

@inline function attempt(f::F, cx::Context)::Tuple{Int32,Value} where {F}
    result = Ref{Value}()
    status = GC.@preserve cx result @inline f(cx.pointer, address(result))
    return status, result[]
end

@noinline function fail(cx::Context, status::Int32, result::Value)::Union{}
    error = TorchError(status, result)
    failure, cx.failure = cx.failure, nothing
    attend(result.flags)
    from_callback = status == ERROR_CALLBACK && failure !== nothing &&
                    occursin(failure.first, error.message)
    throw(from_callback ? failure.second : error)
end

@noinline function attend(notices::UInt32)::Nothing
    notices & DRAIN == 0 || drain()
    if notices & WARNED != 0
        for message in quietly("torchffi::warnings")::Vector
            @warn message _module = TorchFFI _file = nothing
        end
    end
    return nothing
end

const LAST_WAS_FULL = Threads.Atomic{Bool}(false)

@noinline function make_room()::Nothing
    collect_garbage(false)
    freed_little = quietly("torchffi::collected")::Bool
    # A full collection ages the tensors in use, which the next young one then can't free. A second
    # full one would only age others.
    LAST_WAS_FULL[] = full = freed_little && !LAST_WAS_FULL[]
    full && collect_garbage(true)
    freed_little && quietly("torchffi::collected")
    return nothing
end

"Calls an op that answers a notice, and leaves further notices for the next call."
function quietly(name::String)
    status, result = attempt(context()) do cx, result
        @ccall LIBRARY.tffi_call_op(cx::Ptr{Cvoid}, name::Cstring, C_NULL::Ptr{Value}, 0::Int64,
                                    result::Ptr{Value})::Int32
    end
    status == OK || throw(TorchError(status, result))
    return take(result)
end

function collect_garbage(full::Bool)::Nothing
    GC.gc(full)
    return sweep_all(true)  # finalizers don't run while this task holds a lock
end
