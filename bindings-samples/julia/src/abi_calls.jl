# Calls a function of the ABI, and handles its result, its error and its notices.

"""
Gives the result of `f(context, result) -> status`, a function of the ABI, or throws its error.
`f` must not throw. An interrupt waits until the result is tracked. If the result is the handle of
`destination`, that very object is returned.
"""
@inline function abi_call(f::F, destination::Union{Tensor,Nothing}=nothing) where {F}
    cx, result = context(), Ref{Value}()
    Base.sigatomic_begin()  # as `disable_sigint`, without a closure; a throw also ends it
    status = GC.@preserve cx result @inline f(cx.pointer, address(result))
    answer = finish_call(cx, status, result[], destination)
    Base.sigatomic_end()
    return answer
end

function finish_call(cx::Context, status::Int32, result::Value, destination::Union{Tensor,Nothing})
    status == OK || fail(cx, status, result)
    is_destination = result.flags & BORROWED != 0 && destination !== nothing &&
                     result.a == Value(destination).a
    answer = is_destination ? destination : take_result(result)
    result.flags & (WARNED | DRAIN) == 0 || handle_notices(result.flags)
    return answer
end

@noinline function fail(cx::Context, status::Int32, result::Value)::Union{}
    error = TorchError(status, result)
    if occursin("leaf Variable that requires grad", error.message)
        error = typeof(error)("$(error.message) Write to a parameter inside no_grad, or to a copy.")
    end
    failure, cx.failure = cx.failure, nothing
    handle_notices(result.flags)
    from_callback = status == ERROR_CALLBACK && failure !== nothing &&
                    occursin(failure.first, error.message)
    throw(from_callback ? failure.second : error)
end

@noinline function handle_notices(notices::UInt32)::Nothing
    notices & DRAIN == 0 || drain()
    if notices & WARNED != 0
        for message in queued_warnings()
            @warn message _module = TorchFFI _file = nothing
        end
    end
    return nothing
end

"Bypasses `abi_call`, so that any new notices wait for the next call."
function queued_warnings()::Vector
    cx, result = context(), Ref{Value}()
    status = GC.@preserve cx @ccall LIBRARY.tffi_call_op(
        cx.pointer::Ptr{Cvoid}, "torchffi::warnings"::Cstring, C_NULL::Ptr{Value}, 0::Int64,
        result::Ref{Value})::Int32
    status == OK || throw(TorchError(status, result[]))
    return take_result(result[])
end
