# The properties and methods of tensors and objects.

const TENSOR_PROPERTIES = (:shape, :dtype, :device, :requires_grad, :grad, :grad_fn)

@inline function Base.getproperty(tensor::Tensor, name::Symbol)
    name === :shape && return size(tensor)
    name === :dtype && return dtype_name(describe(tensor).dtype)
    name === :device && return duplicate(device(tensor))::String
    name === :requires_grad && return describe(refreshed(tensor)).requires_grad
    name === :grad && return ops.autograd.get_grad(tensor)::Union{Tensor,Nothing}
    name === :grad_fn && return ops.autograd.grad_fn(tensor)::Union{String,Nothing}
    return BoundOp(get!(() -> find_method(name), METHODS, name), tensor)
end

const METHODS = Cache{Symbol,Op}()
const PLAIN_OPS = Namespace("aten", "torchffi", "io")

is_method(op::Op)::Bool = any(overload -> overload.method, bare.describe(op.name))
is_method(::TorchError)::Bool = false

"PyTorch's method, or else a plugin's, or else any op that takes the tensor first."
@noinline function find_method(name::Symbol)::Op
    pytorch_op = try_op("torch::$name")
    is_method(pytorch_op) && return pytorch_op
    if !isempty(bare.plugins()) && !is_method(try_op("aten::$name"))
        for prefix in plugin_namespaces()
            found = try_op("$prefix::$name")
            is_method(found) && return found
        end
    end
    return getproperty(PLAIN_OPS, name)
end

"The namespaces that have kernels in C, as plugins' ops do."
plugin_namespaces()::Vector{String} =
    unique!(String[namespace_of(record) for record in bare.ops() if record.path == "c"])

function Base.setproperty!(tensor::Tensor, name::Symbol, value::Union{Tensor,Bool,Nothing})
    name === :grad && return ops.autograd.set_grad(tensor, value)
    name === :requires_grad && return torch.requires_grad_(tensor, value)
    throw(ArgumentError("only a tensor's grad and requires_grad can be set, not $name"))
end

function Base.propertynames(::Tensor, private::Bool=false)::Vector{Symbol}
    methods = op_names(record -> record.method, Namespace(plugin_namespaces()...), private)
    return union(collect(TENSOR_PROPERTIES), methods)
end

const dtype_names = OncePerProcess{Dict{Int32,String}}() do
    Dict{Int32,String}(dtype.code => dtype.name for dtype in torch.dtypes())
end

dtype_name(code::Int32)::String = dtype_names()[code]

function dtype_code(name::Union{AbstractString,Symbol})::Int32
    code = findfirst(==(string(name)), dtype_names())
    code === nothing && throw(ArgumentError("no dtype is named $name"))
    return code
end

"The device as the runtime passes it."
device(tensor::Tensor)::Value = Value(DEVICE, describe(tensor).device)

# ---- Objects

const CLASS_NAMESPACES = (Optimizer=:optim, Store=:params, ScriptModule=:jit, CompiledModel=:aoti,
                          AutogradContext=:autograd, Hook=:autograd)

namespace(::Object{class}) where {class} =
    getproperty(ops, get(CLASS_NAMESPACES, class, :torchffi))

@inline Base.getproperty(object::Object, name::Symbol)::BoundOp =
    BoundOp(getproperty(namespace(object), name), object)

function Base.propertynames(object::Object{class}, private::Bool=false) where {class}
    takes_it(overload) = !isempty(overload.parameters) &&
                         startswith(first(overload.parameters).type, String(class))
    return filter(propertynames(namespace(object), private)) do name
        any(takes_it, torch.describe(getproperty(namespace(object), name).name))
    end
end

Base.show(io::IO, ::Object{class}) where {class} = print(io, "TorchFFI.Object{:", class, "}")

(model::Object{:ScriptModule})(args...; kwargs...) = model.call(args, Dict{Symbol,Any}(kwargs))
(model::Object{:CompiledModel})(inputs::Tensor...) = model.run(inputs)
