# Copies and serialization. Left to Julia, they would duplicate the handle and not the tensor.

Base.copy(tensor::Tensor)::Tensor = torch.clone(tensor)

"A copy with memory of its own and no history."
independent(tensor::Tensor)::Tensor =
    torch.requires_grad_(copy(torch.detach(tensor)), tensor.requires_grad)

Base.deepcopy_internal(tensor::Tensor, copies::IdDict)::Tensor =
    get!(() -> independent(tensor), copies, tensor)

function Serialization.serialize(stream::AbstractSerializer, tensor::Tensor)::Nothing
    Serialization.serialize_cycle_header(stream, tensor) && return nothing
    # A view would be saved with all of the memory that it lies in.
    bytes = scope(() -> torch.save_bytes(independent(tensor)))
    Serialization.serialize(stream, (bytes, tensor.device))
    return nothing
end

function Serialization.deserialize(stream::AbstractSerializer, ::Type{Tensor})::Tensor
    bytes, device = Serialization.deserialize(stream)
    tensor = torch.load(bytes; device)
    Serialization.deserialize_cycle(stream, tensor)
    return tensor
end

Base.deepcopy_internal(object::Object, ::IdDict)::Union{} = refuse_copy(object)
Serialization.serialize(::AbstractSerializer, object::Object)::Union{} = refuse_copy(object)

refuse_copy(::Object{class}) where {class} =
    throw(ArgumentError("the runtime's $class objects can't be copied or serialized"))
