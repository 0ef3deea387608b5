# `[` and views, by Julia's rules: ranges copy, vectors select along their own dimension, and linear
# indices and masks run down the columns.

Base.firstindex(::Tensor, ::Integer=1)::Int = 1
Base.first(tensor::Tensor) = tensor[begin]
Base.lastindex(tensor::Tensor)::Int = length(tensor)
Base.lastindex(tensor::Tensor, dim::Integer)::Int = size(tensor, dim)
Base.eachindex(tensor::Tensor)::Base.OneTo{Int} = Base.OneTo(length(tensor))

on_host(index::Tensor) = ndims(index) == 0 ? index[] : Array(index)
on_host(index) = index

function host_indices(@nospecialize(indices...))::Vector{Any}
    found = Vector{Any}(undef, length(indices))
    for i in eachindex(found)  # a comprehension would make its closure's type at each call
        found[i] = on_host(indices[i])
    end
    return found
end

"Where any indices point in column-major order. Julia itself answers, or throws."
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

"The view that these select, if each is within a dimension of its own and there is such a view."
function strided_view(tensor::Tensor, indices::Vararg{Strided,N})::Union{Tensor,Nothing} where {N}
    all(is_strided, indices) && are_within(tensor, describe(tensor), indices) || return nothing
    items = map(index -> index isa Position ? Int(index) : Slice(index), indices)
    return one_based(() -> ops.torchffi.index(tensor, items))::Tensor
end
strided_view(::Tensor, @nospecialize(indices...))::Nothing = nothing

"Selecting from a sparse tensor copies, so a write to the selection would be lost."
writable(tensor::Tensor)::Tensor =
    describe(tensor).strides != C_NULL ? tensor :
    throw(ArgumentError("a sparse tensor has no views, and can't be assigned to: use to_dense"))

function Base.view(tensor::Tensor, @nospecialize(indices...))::Tensor
    view = strided_view(writable(tensor), map(on_host, indices)...)
    view === nothing || return view
    positions(tensor, host_indices(indices...))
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
function is_number(selected::Tensor)::Bool
    (; rank, requires_grad) = describe(selected)
    return rank == 0 && (!requires_grad || selected.grad_fn === nothing)
end

"The element at these indices, if no op is needed to read it."
function stored_element(tensor::Tensor, indices::Tuple{Position,Vararg{Position,N}}) where {N}
    layout = describe(tensor)
    layout.requires_grad && return nothing
    if are_within(tensor, layout, indices)
        sizes = GC.@preserve tensor ntuple(dim -> unsafe_load(layout.shape, dim), Val(N + 1))
        return stored_element(tensor, layout, LinearIndices(sizes)[indices...])
    end
    is_linear = N == 0 && is_within(indices[1], layout.element_count)
    return is_linear ? stored_element(tensor, layout, Int(indices[1])) : nothing
end
stored_element(::Tensor, ::Tuple)::Nothing = nothing

function Base.getindex(tensor::Tensor, indices::Vararg{Strided,N}) where {N}
    number = stored_element(tensor, indices)
    number === nothing || return number
    view = strided_view(tensor, indices...)
    view === nothing && return gathered(tensor, host_indices(indices...))
    selected = is_number(view) ? view[] : copy(view)
    finalize(view)
    return selected
end

Base.getindex(tensor::Tensor, @nospecialize(indices...)) =
    gathered(tensor, host_indices(indices...))

"A dense mask of the tensor's own shape and device needs no trip to the host."
function is_mask(index::Tensor, tensor::Tensor)::Bool
    a, b = describe(tensor), describe(index)
    return b.dtype == BOOLEAN && b.rank > 0 && b.device == a.device && b.strides != C_NULL &&
           same_shape(tensor, a, index, b)
end

function Base.getindex(tensor::Tensor, index::Tensor)
    is_mask(index, tensor) || return gathered(tensor, host_indices(index))
    return torch.masked_select(reversed(tensor), reversed(index))::Tensor
end

selects_along(index::Union{Strided,AbstractVector{<:Integer}}, size::Int) = is_within(index, size)
selects_along(_, ::Int)::Bool = false

"Whether each index selects within a dimension of its own."
function is_orthogonal(tensor::Tensor, indices::Vector{Any})::Bool
    sizes = shape(tensor)
    return length(indices) == length(sizes) &&
           all(dim -> selects_along(indices[dim], sizes[dim])::Bool, eachindex(sizes))
end

"""
Splits orthogonal indices into a view, and what is left to pick along each of its dimensions:
nothing, or the positions of a vector or a falling range, on the CPU.
"""
function view_and_picks(tensor::Tensor, indices::Vector{Any})::Tuple{Tensor,Vector{Any}}
    strided = Any[is_strided(index) ? index : (:) for index in indices]
    view = all(index -> index isa Colon, strided) ? tensor : strided_view(tensor, strided...)
    picks = Any[is_strided(index) ? nothing : copied(collect(Int, axes(tensor, dim)[index]))
                for (dim, index) in enumerate(indices) if !(index isa Position)]
    return view, picks
end

is_everything(indices::Vector{Any})::Bool = length(indices) == 1 && indices[1] isa Colon

"What any indices select."
function gathered(tensor::Tensor, indices::Vector{Any})
    is_everything(indices) &&
        return torch.view(torch.clone(reversed(tensor); memory_format="contiguous_format"), -1)
    selected = one_based() do
        is_orthogonal(tensor, indices) ? gathered_by_dimension(tensor, indices) :
        torch.take(reversed(tensor), beside(tensor, positions(tensor, indices)))
    end
    return is_number(selected) ? selected[] : selected
end

"One op for each dimension that has picks. The index base must be 1."
function gathered_by_dimension(tensor::Tensor, indices::Vector{Any})::Tensor
    selected, picks = view_and_picks(tensor, indices)
    all(isnothing, picks) && return copy(selected)
    for (dim, picked) in enumerate(picks)
        picked === nothing && continue
        selected = torch.index_select(selected, dim, on_device_of(tensor, picked))::Tensor
    end
    return selected
end
