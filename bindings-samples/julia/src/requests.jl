# What follows every call into the runtime: its result or its failure, and its notices.

"""
Gives the result of `f(context, result) -> status`, a function of the ABI, or throws its error.
`f` must not throw. An interrupt waits until the result has an owner.
"""
@inline function request(f::F, lender::Union{Tensor,Nothing}=nothing) where {F}
    cx, result = context(), Ref{Value}()
    Base.sigatomic_begin()  # `disable_sigint` without its closure; a throw ends it too
    status = GC.@preserve cx result @inline f(cx.pointer, address(result))
    answer = settle(cx, status, result[], lender)
    Base.sigatomic_end()
    return answer
end

is_lent(handle::UInt64, lender::Union{Tensor,Nothing})::Bool =
    lender !== nothing && handle == Value(lender).a

function settle(cx::Context, status::Int32, result::Value, lender::Union{Tensor,Nothing})
    status == OK || fail(cx, status, result)
    answer = result.flags & BORROWED != 0 && is_lent(result.a, lender) ? lender : take(result)
    result.flags & (WARNED | DRAIN) == 0 || attend(result.flags)
    return answer
end

@noinline function fail(cx::Context, status::Int32, result::Value)::Union{}
    error = TorchError(status, result)
    if occursin("leaf Variable that requires grad", error.message)
        error = typeof(error)("$(error.message) Write to a parameter inside no_grad, or to a copy.")
    end
    failure, cx.failure = cx.failure, nothing
    attend(result.flags)
    from_callback = status == ERROR_CALLBACK && failure !== nothing &&
                    occursin(failure.first, error.message)
    throw(from_callback ? failure.second : error)
end

@noinline function attend(notices::UInt32)::Nothing
    notices & DRAIN == 0 || drain()
    if notices & WARNED != 0
        for message in waiting_warnings()
            @warn message _module = TorchFFI _file = nothing
        end
    end
    return nothing
end

"Further notices are left for the next call."
function waiting_warnings()::Vector
    cx, result = context(), Ref{Value}()
    status = GC.@preserve cx @ccall LIBRARY.tffi_call_op(
        cx.pointer::Ptr{Cvoid}, "torchffi::warnings"::Cstring, C_NULL::Ptr{Value}, 0::Int64,
        result::Ref{Value})::Int32
    status == OK || throw(TorchError(status, result[]))
    return take(result[])
end
