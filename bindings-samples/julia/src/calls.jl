# Calling the runtime: ops by name, failures, and the notices that come with a result.

"""
    Op(name)

An op that was looked up once, as a function: `Op("add.Tensor")(a, b; alpha=2)`. Showing it lists
its signatures.
"""
mutable struct Op <: Function
    const name::String
    pointer::Ptr{Cvoid}  # null in an Op that another package's precompilation stored
    Op(name::AbstractString) = new(name, find_op(String(name)))
end

@noinline function find_op(name::String)::Ptr{Cvoid}
    found = Ref(C_NULL)
    refuse_nul(name)
    request() do _, result
        @ccall gc_safe=true LIBRARY.tffi_op_find(name::Cstring, found::Ref{Ptr{Cvoid}},
                                                 result::Ptr{Value})::Int32
    end
    return found[]
end

refuse_nul(name::AbstractString)::Bool =
    '\0' in name && throw(ArgumentError("the name $(repr(name)) holds a NUL"))

const OPS_BY_NAME, OPS_BY_SYMBOL = Memo{String,Op}(), Memo{Symbol,Op}()

@inline kept_op(name::AbstractString)::Op = recall(() -> Op(name), OPS_BY_NAME, String(name))
@inline kept_op(name::Symbol)::Op = recall(() -> Op(String(name)), OPS_BY_SYMBOL, name)

"""
    call_op(name, args...; kwargs...)

Calls any op: `"add"`, `"add.Tensor"` or `"torchvision::nms"`. Vectors and tuples are lists, and a
dtype is a Julia type or a name. Several results come as a tuple, named if the schema names them.
"""
@inline call_op(name::Union{AbstractString,Symbol}, args::Vararg{Any,N}; kwargs...) where {N} =
    call(kept_op(name), args, values(kwargs))

@inline (op::Op)(args::Vararg{Any,N}; kwargs...) where {N} = call(op, args, values(kwargs))

function call(op::Op, args::Tuple, keywords::NamedTuple)
    items = on_stack(LIST, NO_FLAGS, (hold_each(args, 0)..., hold_each(keywords, 0)...))
    lender = as_lender(get(keywords, :out, isempty(args) ? nothing : first(args)))
    return GC.@preserve items submit(op, address(items.values), length(items.held), lender)
end

# An in-place op gives back its first argument or its `out`: the very same object.
as_lender(tensor::Tensor)::Tensor = tensor
as_lender(receiver::Receiver) = as_lender(receiver.owner)
as_lender(_)::Nothing = nothing

"The part of a call that doesn't depend on the arguments' types."
@noinline function submit(op::Op, args::Ptr{Value}, count::Int, lender::Union{Tensor,Nothing})
    op.pointer == C_NULL && (op.pointer = find_op(op.name))
    return request(lender) do cx, result
        # Other threads can collect garbage while this one is in libtorch.
        @ccall gc_safe=true LIBRARY.tffi_op_call(cx::Ptr{Cvoid}, op.pointer::Ptr{Cvoid},
                                                 args::Ptr{Value}, count::Int64,
                                                 result::Ptr{Value})::Int32
    end
end

"""
Gives the result of `f(context, result) -> status`, a function of the ABI, or throws its error.
`f` must not throw. An interrupt waits until the result has an owner.
"""
@inline function request(f::F, lender::Union{Tensor,Nothing}=nothing) where {F}
    cx = context()
    Base.sigatomic_begin()  # `disable_sigint` without its closure; a throw ends it too
    status, result = attempt(f, cx)
    if status != OK && result.flags & RETRY != 0
        release(result)
        collect_garbage(true)
        status, result = attempt(f, cx)
    end
    # Before the result has an owner, which the collection would age.
    result.flags & COLLECT == 0 || make_room()
    status == OK || fail(cx, status, result)
    lent = result.flags & BORROWED != 0 && lender !== nothing && result.a == Value(lender).a
    answer = lent ? lender : take(result)
    result.flags & (WARNED | DRAIN) == 0 || attend(result.flags)
    Base.sigatomic_end()
    return answer
end

@inline function attempt(f::F, cx::Context)::Tuple{Int32,Value} where {F}
    result, presence = Ref{Value}(), enter_runtime()
    status = GC.@preserve cx result @inline f(cx.pointer, address(result))
    leave_runtime(presence)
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
    return sweep_all()  # finalizers don't run while this task holds a lock
end

"""
    load_plugin(name_or_path)

Loads a plugin such as `"torchvision"`, or by its path a plugin or any libtorch extension. Its ops
are then in `ops`.
"""
function load_plugin(name::AbstractString)::Nothing
    refuse_nul(name)
    request() do cx, result
        @ccall gc_safe=true LIBRARY.tffi_plugin_load(cx::Ptr{Cvoid}, name::Cstring,
                                                     result::Ptr{Value})::Int32
    end
    return nothing
end
