# `[` and views, by Julia's rules: ranges copy, vectors select along their own dimension, and linear
# indices and masks run down the columns.

Base.firstindex(::Tensor, ::Integer=1)::Int = 1
Base.first(tensor::Tensor) = tensor[begin]
Base.last(tensor::Tensor) = tensor[end]
Base.lastindex(tensor::Tensor)::Int = length(tensor)
Base.lastindex(tensor::Tensor, dim::Integer)::Int = size(tensor, dim)
Base.eachindex(tensor::Tensor)::Base.OneTo{Int} = Base.OneTo(length(tensor))

Base.keys(tensor::Tensor) = ndims(tensor) == 1 ? LinearIndices(tensor) : CartesianIndices(tensor)
Base.LinearIndices(tensor::Tensor) = LinearIndices(size(tensor))
Base.CartesianIndices(tensor::Tensor) = CartesianIndices(size(tensor))
Base.checkbounds(::Type{Bool}, tensor::Tensor, indices...)::Bool =
    checkbounds(Bool, LinearIndices(tensor), host_indices(tensor, indices...)...)

Base.get(tensor::Tensor, index::Integer, default) =
    checkbounds(Bool, tensor, index) ? tensor[index] : default

on_host(index::Tensor) = ndims(index) == 0 ? index[] : Array(index)
on_host(@nospecialize(index)) = index

"Refuses a tensor of positions that PyTorch's convention and Julia's would read differently."
function check_subscript(tensor::Tensor, index::Tensor, is_alone::Bool)::Nothing
    eltype(index) == Bool && return nothing
    index_base() == 0 && throw(ArgumentError(
        "under index_base 0 a tensor of positions may count from 0, but [ counts from 1: use " *
        "x.index_select(dim, i) to count from 0, or x[Array(i)] to count from 1"))
    is_alone && count(>(1), shape(tensor)) > 1 && throw(ArgumentError(
        "a tensor of flat positions in a $(summary(tensor)) is ambiguous: use x.take(i) for " *
        "row-major positions, as x.argmax() gives, or vec(x)[i] for column-major ones"))
    return nothing
end

function host_indices(tensor::Tensor, @nospecialize(indices...))::Vector{Any}
    found = Vector{Any}(undef, length(indices))
    for i in eachindex(found)  # a comprehension would make its closure's type at each call
        index = indices[i]
        index isa Tensor && check_subscript(tensor, index, length(indices) == 1)
        found[i] = on_host(index)
    end
    return found
end

"The column-major positions that any indices select. Julia's own indexing computes them."
function positions(tensor::Tensor, indices::Vector{Any})::Array{Int}
    all = LinearIndices(size(tensor))
    checkbounds(Bool, all, indices...) || throw(BoundsError(tensor, Tuple(indices)))
    return collect(Int, all[indices...])
end

# ---- Views

const Position = Union{Signed,Unsigned}
const Strided = Union{Position,Colon,AbstractRange{<:Position}}

"Whether a view can stand for this index."
is_strided(index::Union{Position,Colon})::Bool = true
is_strided(index::AbstractRange{<:Position})::Bool = step(index) > 0
is_strided(_)::Bool = false

is_within(index, size::Int)::Bool = checkindex(Bool, Base.OneTo(size), index)

"Whether each index is within a dimension of its own."
@inline function are_within(tensor::Tensor, layout::Description, indices::NTuple{N,Any}) where {N}
    layout.rank == N || return false
    sizes = GC.@preserve tensor ntuple(dim -> unsafe_load(layout.shape, dim), Val(N))
    return all(map(is_within, indices, sizes))
end

@inline have_view(tensor::Tensor, indices::Tuple)::Bool =
    all(is_strided, indices) && are_within(tensor, describe(tensor), indices)

@inline subscripts(indices::Tuple)::Tuple =
    map(index -> index isa Position ? Int(index) : Slice(index), indices)

"The view that these select, if each is within a dimension of its own and there is such a view."
function strided_view(tensor::Tensor, indices::Vararg{Strided,N})::Union{Tensor,Nothing} where {N}
    have_view(tensor, indices) || return nothing
    return bare.index(tensor, subscripts(indices))::Tensor
end
strided_view(::Tensor, @nospecialize(indices...))::Nothing = nothing

"Selecting from a sparse tensor copies, so a write to the selection would be lost."
writable(tensor::Tensor)::Tensor =
    describe(tensor).strides != C_NULL ? tensor :
    throw(ArgumentError("a sparse tensor has no views, and can't be assigned to: use to_dense"))

function Base.view(tensor::Tensor, @nospecialize(indices...))::Tensor
    found = host_indices(writable(tensor), indices...)
    is_flat = length(found) == 1 && ndims(tensor) != 1 && is_strided(found[1])
    view = strided_view(is_flat ? vec(tensor) : tensor, found...)
    view === nothing || return view
    positions(tensor, found)
    throw(ArgumentError("a tensor's view takes an integer, a colon or a rising range for each of " *
                        "its $(ndims(tensor)) dimensions"))
end

Base.maybeview(tensor::Tensor, indices...) =
    all(index -> index isa Integer, indices) ? tensor[indices...] : view(tensor, indices...)

# ---- Reading

"""
One element is a number, unless autograd is recording it: then it stays a tensor, with no
dimensions, so that its gradient isn't lost.
"""
number_or_tensor(selected::Tensor)::Union{Number,Tensor} =
    ndims(selected) == 0 && !is_recorded(selected) ? selected[] : selected

"The element at these indices, if no op is needed to read it."
function read_element(tensor::Tensor, indices::Tuple{Position,Vararg{Position,N}}) where {N}
    layout = describe(tensor)
    layout.requires_grad && return nothing
    if are_within(tensor, layout, indices)
        sizes = GC.@preserve tensor ntuple(dim -> unsafe_load(layout.shape, dim), Val(N + 1))
        return read_element(tensor, layout, LinearIndices(sizes)[indices...])
    end
    is_linear = N == 0 && is_within(indices[1], layout.element_count)
    return is_linear ? read_element(tensor, layout, Int(indices[1])) : nothing
end
read_element(::Tensor, ::Tuple)::Nothing = nothing

function Base.getindex(tensor::Tensor, indices::Vararg{Strided,N}) where {N}
    number = read_element(tensor, indices)
    number === nothing || return number
    have_view(tensor, indices) || return gathered(tensor, host_indices(tensor, indices...))
    return number_or_tensor(bare.extract(tensor, subscripts(indices))::Tensor)
end

Base.getindex(tensor::Tensor, @nospecialize(indices...)) =
    gathered(tensor, host_indices(tensor, indices...))

"Whether it is a dense mask of the tensor's shape and device, which needn't be copied to Julia."
function is_mask(index::Tensor, tensor::Tensor)::Bool
    a, b = describe(tensor), describe(index)
    return b.dtype == BOOLEAN && b.rank > 0 && b.device == a.device && b.strides != C_NULL &&
           same_shape(tensor, a, index, b)
end

function Base.getindex(tensor::Tensor, index::Tensor)
    is_mask(index, tensor) || return gathered(tensor, host_indices(tensor, index))
    return bare.extract(tensor, index)::Tensor
end

selects_along(index::Union{Strided,AbstractVector{<:Integer}}, size::Int) = is_within(index, size)
selects_along(_, ::Int)::Bool = false

"Whether each index selects within a dimension of its own."
function is_orthogonal(tensor::Tensor, indices::Vector{Any})::Bool
    sizes = shape(tensor)
    return length(indices) == length(sizes) &&
           all(dim -> selects_along(indices[dim], sizes[dim])::Bool, eachindex(sizes))
end

"The positions of a vector, a mask or a falling range, on the CPU."
index_tensor(tensor::Tensor, dim::Int, @nospecialize(index))::Tensor =
    copied(collect(Int, axes(tensor, dim)[index]))

is_lone_colon(indices::Vector{Any})::Bool = length(indices) == 1 && indices[1] isa Colon

"What any indices select."
function gathered(tensor::Tensor, indices::Vector{Any})
    if is_lone_colon(indices)
        dense = describe(tensor).strides == C_NULL ? bare.to_dense(tensor) : tensor
        return bare.view(bare.clone(reversed(dense); memory_format="contiguous_format"), -1)
    end
    is_orthogonal(tensor, indices) ||
        return number_or_tensor(bare.extract(tensor, shared(positions(tensor, indices))))
    items = Any[is_strided(index) ? only(subscripts((index,))) : index_tensor(tensor, dim, index)
                for (dim, index) in enumerate(indices)]
    return number_or_tensor(bare.extract(tensor, items))
end
