# Copies and serialization. Left to Julia, they would duplicate the handle and not the tensor.

Base.copy(tensor::Tensor)::Tensor = keep_row(tensor, bare.clone(tensor))
Base.detach(tensor::Tensor)::Tensor = keep_row(tensor, bare.detach(tensor))

"A copy with memory of its own and no history."
independent(tensor::Tensor)::Tensor =
    bare.requires_grad_(copy(bare.detach(tensor)), tensor.requires_grad)

"A parameter's copy is a new parameter. What was computed from one keeps its history, as by `copy`."
Base.deepcopy_internal(tensor::Tensor, copies::IdDict)::Tensor = get!(copies, tensor) do
    is_recorded(tensor) && !bare.is_leaf(tensor) ? copy(tensor) : independent(tensor)
end

function Serialization.serialize(stream::AbstractSerializer, tensor::Tensor)::Nothing
    Serialization.serialize_cycle_header(stream, tensor) && return nothing
    # A view would be saved with all of the memory that it lies in.
    bytes = scope(() -> bare.save_bytes(independent(tensor)))
    Serialization.serialize(stream, (bytes, tensor.device))
    return nothing
end

function Serialization.deserialize(stream::AbstractSerializer, ::Type{Tensor})::Tensor
    bytes, device = Serialization.deserialize(stream)
    tensor = bare.load(bytes; device)
    Serialization.deserialize_cycle(stream, tensor)
    return tensor
end

Base.deepcopy_internal(object::Object, ::IdDict)::Union{} = refuse_copy(object)
Serialization.serialize(::AbstractSerializer, object::Object)::Union{} = refuse_copy(object)

refuse_copy(::Object{class}) where {class} =
    throw(ArgumentError("the runtime's $class objects can't be copied or serialized"))
