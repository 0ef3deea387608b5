# Ops as the properties of `torch` and `ops`, with completion and help from the runtime.

"The ops of one or more of the runtime's namespaces. The first that has a name wins."
struct Namespace
    names::Vector{String}
    kept::Memo{Symbol,Op}
    Namespace(names::String...) = new(collect(names), Memo{Symbol,Op}())
end

"ATen's ops, then the runtime's own: `torch.relu(x)`, `torch.manual_seed(0)`, `torch.load(path)`."
const torch = Namespace("aten", "torchffi", "io")

@inline Base.getproperty(namespace::Namespace, name::Symbol)::Op =
    recall(() -> find_op(namespace, name), getfield(namespace, :kept), name)

@noinline function find_op(namespace::Namespace, name::Symbol)::Op
    errors = TorchError[]
    for prefix in getfield(namespace, :names)
        try
            return Op("$prefix::$name")
        catch error
            error isa TorchError{:unknown_op} || rethrow()
            push!(errors, error)
        end
    end
    throw(first(errors))
end

"The names that completion offers: those whose record in `torchffi::names` passes `wanted`."
function op_names(wanted::Function, namespace::Namespace, private::Bool)::Vector{Symbol}
    records = Iterators.flatten(torch.names(prefix) for prefix in getfield(namespace, :names))
    return unique!(Symbol[Symbol(record.name) for record in records
                          if wanted(record) && (private || !startswith(record.name, "_"))])
end

Base.propertynames(namespace::Namespace, private::Bool=false)::Vector{Symbol} =
    op_names(Returns(true), namespace, private)

Base.show(io::IO, namespace::Namespace) =
    print(io, "the ops of ", join(getfield(namespace, :names), ", "))

struct Namespaces
    kept::Memo{Symbol,Namespace}
end

"Every namespace: `ops.optim.adam(store)`, `ops.jit.load(path)`, `ops.torchvision.nms(...)`."
const ops = Namespaces(Memo{Symbol,Namespace}())

# The cache is invisible, and saying so lets the REPL complete `ops.optim.`.
Base.@assume_effects :foldable Base.getproperty(all::Namespaces, name::Symbol)::Namespace =
    recall(() -> Namespace(String(name)), getfield(all, :kept), name)

Base.propertynames(::Namespaces)::Vector{Symbol} =
    unique!([Symbol(first(split(record.name, "::"))) for record in torch.ops()])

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
Docs.Binding(owner::Union{Namespace,Handle}, name::Symbol) = getproperty(owner, name)
Docs.doc(op::Union{Op,BoundOp})::Text{String} = Text(help(op))
