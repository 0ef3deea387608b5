# Ops as the properties of `torch` and `ops`, with completion and help from the runtime.

"The ops of one or more of the runtime's namespaces. The first that has a name wins."
struct Namespace
    names::Vector{String}
    is_one_based::Bool
    cache::Cache{Symbol,Op}
    Namespace(names::String...; is_one_based::Bool=false) =
        new(collect(names), is_one_based, Cache{Symbol,Op}())
end

"""
PyTorch's functions, then the runtime's own: `torch.relu(x)`, `torch.nn.functional.pad(x, (1, 1))`,
`torch.manual_seed(0)`, `torch.load(path)`.
"""
const torch = Namespace("torch", "aten", "torchffi", "io")
const nn = (; functional=Namespace("functional"))

"The ops behind Julia's syntax and Base's functions, which count from 1 under any `index_base`."
const bare = Namespace("torchffi", "aten", "io"; is_one_based=true)

Base.@constprop :aggressive @inline function Base.getproperty(namespace::Namespace, name::Symbol)
    name === :nn && namespace === torch && return nn
    return get!(() -> find_op(namespace, name), getfield(namespace, :cache), name)
end

"The op, or else the error that says which names are near."
function try_op(name::String, is_one_based::Bool=false)::Union{Op,TorchError{:unknown_op}}
    try
        return Op(name, is_one_based)
    catch error
        return error isa TorchError{:unknown_op} ? error : rethrow()
    end
end

@noinline function find_op(namespace::Namespace, name::Symbol)::Op
    failure = nothing
    for prefix in getfield(namespace, :names)
        found = try_op("$prefix::$name", getfield(namespace, :is_one_based))
        found isa Op && return found
        (failure === nothing || prefix == "aten") && (failure = found)
    end
    throw(failure)
end

"The names that completion offers: those whose record in `torchffi::names` passes `wanted`."
function op_names(wanted::Function, namespace::Namespace, private::Bool)::Vector{Symbol}
    records = Iterators.flatten(torch.names(prefix) for prefix in getfield(namespace, :names))
    return unique!(Symbol[Symbol(record.name) for record in records
                          if wanted(record) && (private || !startswith(record.name, "_"))])
end

Base.propertynames(namespace::Namespace, private::Bool=false)::Vector{Symbol} =
    [op_names(Returns(true), namespace, private); namespace === torch ? [:nn] : Symbol[]]

Base.show(io::IO, namespace::Namespace) =
    print(io, "the ops of ", join(getfield(namespace, :names), ", "))

struct Namespaces
    cache::Cache{Symbol,Namespace}
end

"Every namespace: `ops.optim.adam(store)`, `ops.jit.load(path)`, `ops.torchvision.nms(...)`."
const ops = Namespaces(Cache{Symbol,Namespace}())

# The cache has no visible effect. Declaring that lets the REPL complete `ops.optim.`.
Base.@assume_effects :foldable Base.getproperty(all::Namespaces, name::Symbol)::Namespace =
    get!(() -> Namespace(String(name)), getfield(all, :cache), name)

Base.propertynames(::Namespaces)::Vector{Symbol} =
    unique!([Symbol(namespace_of(record)) for record in bare.ops()])

namespace_of(record::NamedTuple)::String = first(split(record.name, "::"))

Base.show(io::IO, ::Namespaces) = print(io, "the runtime's namespaces")

"An op with its receiver, as `tensor.add` gives it."
struct BoundOp{H<:Handle} <: Function
    op::Op
    receiver::H
end

@inline (method::BoundOp{Tensor})(args::Vararg{Any,N}; kwargs...) where {N} =
    call(method.op, values(kwargs), Receiver(method.receiver), args...)
@inline (method::BoundOp{<:Object})(args::Vararg{Any,N}; kwargs...) where {N} =
    call(method.op, values(kwargs), method.receiver, args...)

"Each overload's schema, and its description if it has one."
function help(op::Op)::String
    entries = map(torch.describe(op.name)) do overload
        doc = something(overload.doc, "")
        isempty(doc) ? overload.schema : "$(overload.schema)\n    $doc"
    end
    return join(entries, "\n")
end
help(method::BoundOp)::String = help(method.op)

Base.show(io::IO, op::Op) = print(io, op.name)
Base.show(io::IO, method::BoundOp) = show(io, method.op)
Base.print(io::IO, op::Union{Op,BoundOp}) = show(io, op)
Base.show(io::IO, ::MIME"text/plain", op::Union{Op,BoundOp}) = print(io, help(op))

# The REPL answers `?torch.relu` with `doc(Binding(torch, :relu))`.
Docs.Binding(parent::Union{Namespace,Handle}, name::Symbol) = getproperty(parent, name)
Docs.doc(op::Union{Op,BoundOp})::Text{String} = Text(help(op))
