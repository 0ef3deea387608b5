# Calling ops, and loading more of them.

"""
    Op(name)

An op that was looked up once, as a function: `Op("add.Tensor")(a, b; alpha=2)`. Showing it lists
its signatures.
"""
mutable struct Op <: Function
    const name::String
    pointer::Ptr{Cvoid}  # null in an Op that another package's precompilation stored
    const is_one_based::Bool  # whatever `index_base` says
    const is_optimizer_op::Bool
    Op(name::AbstractString, is_one_based::Bool=false) =
        new(name, find_op(String(name)), is_one_based, startswith(name, "optim::"))
end

@noinline function find_op(name::String)::Ptr{Cvoid}
    found = Ref(C_NULL)
    refuse_nul(name)
    abi_call() do _, result
        @ccall gc_safe=true LIBRARY.tffi_op_find(name::Cstring, found::Ref{Ptr{Cvoid}},
                                                 result::Ptr{Value})::Int32
    end
    return found[]
end

refuse_nul(name::AbstractString)::Bool =
    '\0' in name && throw(ArgumentError("the name $(repr(name)) holds a NUL"))

const OPS_BY_NAME, OPS_BY_SYMBOL = Cache{String,Op}(), Cache{Symbol,Op}()

@inline cached_op(name::AbstractString)::Op = get!(() -> Op(name), OPS_BY_NAME, String(name))
@inline cached_op(name::Symbol)::Op = get!(() -> Op(String(name)), OPS_BY_SYMBOL, name)

"""
    call_op(name, args...; kwargs...)

Calls any op: `"add"`, `"add.Tensor"` or `"torchvision::nms"`. Vectors and tuples are lists, and a
dtype is a Julia type or a name. Several results come as a tuple, named if the schema names them.
"""
@inline call_op(name::Union{AbstractString,Symbol}, args::Vararg{Any,N}; kwargs...) where {N} =
    call(cached_op(name), values(kwargs), args...)

@inline (op::Op)(args::Vararg{Any,N}; kwargs...) where {N} = call(op, values(kwargs), args...)

"Compiled for each mix of argument types, so that their values stay on the stack."
@noinline function call(op::Op, keywords::NamedTuple, args::Vararg{Any,N}) where {N}
    op.is_optimizer_op && return call_optimizer(op, keywords, Any[args...])
    items = on_stack(LIST, NO_FLAGS, (hold_each(args)..., hold_each(keywords)...))
    has_mirror(items) && return call_mirrored(op, keywords, Any[args...])
    return GC.@preserve items submit(op, address(items.values), length(items.held),
                                     destination_of(keywords, args))
end

"Converts arguments as `call` does, but on the heap, so it is compiled only once."
function hold_all(@nospecialize(keywords::NamedTuple), args::Vector{Any})
    held = hold_each(args)
    for name in keys(keywords)
        push!(held, Named(name, hold(keywords[name])))
    end
    return on_heap(LIST, held)
end

"The tensor that the op returns if it works in place: its `out`, or else its first argument."
@inline destination_of(keywords::NamedTuple, args::Union{Tuple,Vector{Any}}) =
    tensor_or_nothing(get(keywords, :out, isempty(args) ? nothing : first(args)))
tensor_or_nothing(tensor::Tensor)::Tensor = tensor
tensor_or_nothing(receiver::Receiver) = tensor_or_nothing(receiver.object)
tensor_or_nothing(_)::Nothing = nothing

"The part of a call that doesn't depend on the arguments' types."
@noinline function submit(op::Op, args::Ptr{Value}, count::Int, destination::Union{Tensor,Nothing})
    op.pointer == C_NULL && (op.pointer = find_op(op.name))
    return abi_call(destination) do cx, result
        # Other threads can collect garbage while this one is in libtorch.
        if op.is_one_based
            @ccall gc_safe=true LIBRARY.tffi_op_call_in_base(
                cx::Ptr{Cvoid}, 1::Int32, op.pointer::Ptr{Cvoid}, args::Ptr{Value}, count::Int64,
                result::Ptr{Value})::Int32
        else
            @ccall gc_safe=true LIBRARY.tffi_op_call(
                cx::Ptr{Cvoid}, op.pointer::Ptr{Cvoid}, args::Ptr{Value}, count::Int64,
                result::Ptr{Value})::Int32
        end
    end
end

"""
    load_plugin(name_or_path)

Loads a plugin such as `"torchvision"`, or by its path a plugin or any libtorch extension. Its ops
are then in `ops`, and those that it flags as methods become methods of every tensor.
"""
function load_plugin(name::AbstractString)::Nothing
    refuse_nul(name)
    abi_call() do cx, result
        @ccall gc_safe=true LIBRARY.tffi_plugin_load(cx::Ptr{Cvoid}, name::Cstring,
                                                     result::Ptr{Value})::Int32
    end
    empty!(METHODS)
    return nothing
end
