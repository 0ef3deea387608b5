# Arrays in and out, a tensor's size and element type, and printing.

const Operand = Union{Tensor,AbstractArray}
const OPERAND_PAIRS = ((Tensor, Operand), (AbstractArray, Tensor))
const HostValue = Union{Number,AbstractArray{<:Number}}
const Part = Union{Tensor,HostValue}

"The description's pointers are valid while the tensor is preserved."
@inline function describe(tensor::Tensor)::Description
    description, result = Ref(Description()), Ref{Value}()
    status = GC.@preserve tensor @ccall LIBRARY.tffi_tensor_describe(
        Value(tensor)::Ref{Value}, description::Ref{Description}, result::Ref{Value})::Int32
    status == OK || throw(TorchError(status, result[]))
    return description[]
end

"The size as a vector, whose type doesn't depend on the rank."
function shape(tensor::Tensor)::Vector{Int}
    description = describe(tensor)
    return GC.@preserve tensor [unsafe_load(description.shape, d) for d in 1:description.rank]
end

@inline function same_shape(x::Tensor, a::Description, y::Tensor, b::Description)::Bool
    return a.rank == b.rank &&
           GC.@preserve x y all(d -> unsafe_load(a.shape, d) == unsafe_load(b.shape, d), 1:a.rank)
end

function Base.size(tensor::Tensor, dim::Integer)::Int
    dim >= 1 || throw(ArgumentError("there is no dimension $dim"))
    description = describe(tensor)
    return dim > description.rank ? 1 : GC.@preserve tensor unsafe_load(description.shape, dim)
end

function Base.size(tensor::Tensor)::Dims
    description = describe(tensor)
    return GC.@preserve tensor ntuple(dim -> unsafe_load(description.shape, dim), description.rank)
end

Base.ndims(tensor::Tensor)::Int = describe(tensor).rank
Base.length(tensor::Tensor)::Int = describe(tensor).element_count
Base.isempty(tensor::Tensor)::Bool = length(tensor) == 0
Base.axes(tensor::Tensor, dim::Integer)::Base.OneTo{Int} = Base.OneTo(size(tensor, dim))

"The element type of `Array(tensor)`: Float32 for the floats that Julia lacks, such as bfloat16."
Base.eltype(tensor::Tensor)::DataType = typeof(zero_element(tensor))
zero_element(tensor::Tensor) = get(ZEROS, describe(tensor).dtype, 0f0)

# ---- In

function Tensor(array::Union{AbstractArray,Number}; dtype=nothing, device=nothing,
                requires_grad::Bool=false)
    tensor = shared(array)
    if dtype !== nothing
        code = dtype_code(dtype)
        haskey(ELEMENT_TYPES, code) && (tensor = converted(tensor, ELEMENT_TYPES[code]))
        tensor = cast(tensor, code)
    end
    device === nothing || (tensor = bare.to(tensor; device)::Tensor)
    requires_grad && bare.requires_grad_(tensor)
    return tensor
end

"The owner of an array's elements. Rooting the Array isn't enough: growing it frees its old memory."
memory(array::Array)::GenericMemory = array.ref.mem
memory(array::AbstractArray) = parent(array) === array ? array : memory(parent(array))

"Gives `f(description)`, during which the array stays alive."
@inline function with_layout(f::F, array::StridedArray{T,N}) where {F,T,N}
    sizes, steps = Ref{Dims{N}}(size(array)), Ref{Dims{N}}(strides(array))
    return GC.@preserve array sizes steps f(Description(
        pointer(array), pointer_from_objref(sizes), pointer_from_objref(steps), N, dtype_code(T)))
end

function shared(array::StridedArray{T})::Tensor where {T}
    isbitstype(T) || return joined_numbers(array)
    owner = memory(array)
    return GC.@preserve owner with_layout(array) do layout
        # Other dense arrays may be read-only, as a string's code units are.
        can_share = owner isa Memory && all(>=(0), strides(array)) &&
                    UInt(layout.data) % sizeof(T) == 0 && !isempty(array)
        return can_share ? wrap(layout, owner) : copy_in(layout)
    end
end

shared(number::Number)::Tensor = shared(fill(number))
shared(array::PermutedDimsArray{T,N,order}) where {T,N,order} =
    bare.permute(shared(parent(array)), order)
shared(array::Union{Transpose{<:Number},Adjoint{<:Real}})::Tensor = transpose(shared(parent(array)))

function shared(array::AbstractArray)::Tensor
    Base.require_one_based_indexing(array)
    isbitstype(eltype(array)) || return joined_numbers(array)
    return shared(Array(array))
end

wrap(layout::Description, @nospecialize(owner))::Tensor =
    rooted(owner) do cx, deleter, root, result
        @ccall gc_safe=true LIBRARY.tffi_tensor_wrap(
            cx::Ptr{Cvoid}, layout::Ref{Description}, deleter::Ptr{Cvoid}, root::Ptr{Cvoid},
            result::Ptr{Value})::Int32
    end

copy_in(layout::Description)::Tensor = abi_call() do cx, result
    @ccall gc_safe=true LIBRARY.tffi_tensor_copy_in(cx::Ptr{Cvoid}, layout::Ref{Description},
                                                    SAME_DTYPE::Int32, result::Ptr{Value})::Int32
end

# ---- Out

function copy_out(tensor::Tensor, dtype::Int32, buffer::Ptr{Cvoid}, bytes::Int)::Nothing
    refreshed(tensor)
    GC.@preserve tensor abi_call() do cx, result
        @ccall gc_safe=true LIBRARY.tffi_tensor_copy_out(
            cx::Ptr{Cvoid}, Value(tensor)::Ref{Value}, dtype::Int32, COLUMN_MAJOR::Int32,
            buffer::Ptr{Cvoid}, bytes::Int64, result::Ptr{Value})::Int32
    end
    return nothing
end

function read_array(tensor::Tensor, ::T, sizes::Dims{N})::Array{T,N} where {T,N}
    array = Array{T,N}(undef, sizes)
    GC.@preserve array copy_out(tensor, dtype_code(T), Ptr{Cvoid}(pointer(array)), sizeof(array))
    return array
end

Base.Array(tensor::Tensor) = read_array(tensor, zero_element(tensor), size(tensor))
Base.Array{T}(tensor::Tensor) where {T} = convert(Array{T}, Array(tensor))

# Julia code calls these on whatever it is given, with no thought of a gradient.
Base.Array{T,N}(tensor::Tensor) where {T,N} = Array{T,N}(unrecorded_array(tensor))
(::Type{Array{T,N} where T})(tensor::Tensor) where {N} = Array{eltype(tensor),N}(tensor)
Base.convert(A::Union{Type{<:Array{<:Number}},Type{Array},Type{Vector},Type{Matrix}}, x::Tensor) =
    convert(A, unrecorded_array(x))
Base.collect(tensor::Tensor)::Array = unrecorded_array(tensor)
Base.collect(::Type{T}, tensor::Tensor) where {T} = collect(T, elements(tensor))

"Whether autograd would record an op on this value."
is_recorded(tensor::Tensor)::Bool = describe(refreshed(tensor)).requires_grad && is_recording()
is_recorded(_)::Bool = false

unrecorded_array(tensor::Tensor)::Array = is_recorded(tensor) ? refuse_reading() : Array(tensor)

refuse_reading()::Union{} = throw(ArgumentError(
    "this would read the numbers of a tensor that autograd records, and so drop its gradient. " *
    "If you mean to, use detach(t), t.item() or Array(t)"))

@noinline load_like(::T, data::Ptr{Cvoid}) where {T} = unsafe_load(Ptr{T}(data))

"The element at a linear index within bounds, or nothing if it can't be read from memory directly."
function read_element(tensor::Tensor, layout::Description, index::Int)::Union{Number,Nothing}
    sample = get(ZEROS, layout.dtype, nothing)
    sample !== nothing && layout.device == CPU && layout.data != C_NULL || return nothing
    refreshed(tensor)
    rest, offset = index - 1, 0
    GC.@preserve tensor begin
        for dim in 1:layout.rank
            rest, position = divrem(rest, unsafe_load(layout.shape, dim))
            offset += position * unsafe_load(layout.strides, dim)
        end
        return load_like(sample, layout.data + offset * layout.element_size)
    end
end

"The one element, as a number with no gradient: Julia's spelling of `item`."
function Base.getindex(tensor::Tensor)::Number
    layout = describe(tensor)
    layout.element_count == 1 || throw(BoundsError(tensor, ()))
    return @something read_element(tensor, layout, 1) only(Array(tensor))
end

# ---- Printing

function Base.summary(io::IO, tensor::Tensor)
    sizes = shape(tensor)
    print(io, isempty(sizes) ? "0-dimensional" : length(sizes) == 1 ? "$(only(sizes))-element" :
              join(sizes, "×"), " ", tensor.dtype, " Tensor")
end

function Base.show(io::IO, tensor::Tensor)
    try
        get(io, :compact, false) ? summary(io, tensor) : print(io, bare.format(tensor))
    catch error
        error isa TorchError{:stale_handle} || rethrow()
        print(io, "released Tensor")
    end
end
