# `[`, assignment and views, by Julia's rules: ranges copy, vectors select along their own
# dimension, and linear indices and masks run down the columns.

Base.firstindex(::Tensor, ::Integer=1)::Int = 1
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

"What any indices select."
function gathered(tensor::Tensor, indices::Vector{Any})
    sizes = shape(tensor)
    is_orthogonal = length(indices) == length(sizes) &&
                    all(dim -> selects_along(indices[dim], sizes[dim])::Bool, eachindex(sizes))
    selected = one_based() do
        is_orthogonal ? gathered_by_dimension(tensor, indices) :
        torch.take(reversed(tensor), beside(tensor, positions(tensor, indices)))
    end
    return is_number(selected) ? selected[] : selected
end

"A view, and then one op for each vector or falling range. The index base must be 1."
function gathered_by_dimension(tensor::Tensor, indices::Vector{Any})::Tensor
    strided = Any[is_strided(index) ? index : (:) for index in indices]
    selected = all(index -> index isa Colon, strided) ? tensor : strided_view(tensor, strided...)
    all(is_strided, indices) && return copy(selected)
    dim = 0
    for index in indices
        dim += !(index isa Position)
        is_strided(index) || (selected = picked(selected, dim, index))
    end
    return selected
end

picked(tensor::Tensor, dim::Int, index::AbstractVector)::Tensor =
    torch.index_select(tensor, dim, beside(tensor, collect(Int, axes(tensor, dim)[index])))

# ---- Assignment

"The left side of `tensor[indices...] .= values`, and its value, where no view can be."
struct Selection
    tensor::Tensor
    indices::Vector{Any}  # on the host, unless the only one is a mask
end

Base.copy(selection::Selection) = selection.tensor[selection.indices...]
Base.show(io::IO, selection::Selection) = show(io, copy(selection))

"What to write to: a view if there is one."
target(tensor::Tensor, indices::Vararg{Strided,N}) where {N} =
    @something strided_view(tensor, indices...) Selection(tensor, Any[indices...])
target(tensor::Tensor, @nospecialize(indices...))::Selection =
    Selection(tensor, host_indices(indices...))

function target(tensor::Tensor, index::Tensor)::Selection
    stays = is_mask(index, tensor) && isdisjoint(extent(index), extent(tensor))
    return Selection(tensor, Any[stays ? index : on_host(index)])
end

Base.dotview(tensor::Tensor, indices...) = target(writable(tensor), indices...)

function Base.setindex!(tensor::Tensor, values, indices...)::Tensor
    assign!(target(writable(tensor), indices...), values, fitted)
    return tensor
end

"Writes `values`, once `fit(values, shape)` has given them the selection's shape."
function assign!((; tensor, indices)::Selection, @nospecialize(values), fit::Function)::Nothing
    if values isa Number && fit === repeated && get(indices, 1, nothing) isa Tensor
        torch.masked_fill_(tensor, indices[1], eltype(tensor)(values))
        return nothing
    end
    indices = host_indices(indices...)
    view = strided_view(tensor, indices...)
    view === nothing || return assign!(view, values, fit)
    targets = positions(tensor, indices)
    source = vec(fit(as_source(tensor, values), collect(Int, size(targets))))
    winners = last_occurrences(vec(targets))
    one_based() do
        torch.put_(reversed(tensor), beside(tensor, targets[winners]),
                   torch.index_select(source, 1, beside(tensor, winners)))
    end
    return nothing
end

"libtorch may write repeated positions in any order, and in Julia the last one wins."
last_occurrences(targets::Vector{Int})::Vector{Int} =
    issorted(targets; lt=<=) ? eachindex(targets) :
    collect(values(Dict(target => i for (i, target) in enumerate(targets))))

function assign!(tensor::Tensor, @nospecialize(values), fit::Function)::Nothing
    if values isa Number && (fit === repeated || length(tensor) == 1)
        torch.fill_(tensor, eltype(tensor)(values))
    elseif values isa Tensor && is_ready(values, tensor)
        torch.copy_(tensor, values)
    else
        torch.copy_(tensor, fit(as_source(tensor, values), shape(tensor)))
    end
    return nothing
end

"Whether the source has the tensor's dtype, device and shape already, and other memory."
function is_ready(source::Tensor, tensor::Tensor)::Bool
    a, b = describe(source), describe(tensor)
    return a.dtype == b.dtype && a.device == b.device && same_shape(source, a, tensor, b) &&
           isdisjoint(extent(source, a), extent(tensor, b))
end

"As `=` takes values: the shapes may differ in ones, or either may be flat."
function fitted(source::Tensor, sizes::Vector{Int})::Tensor
    given = shape(source)
    agree = filter(!=(1), given) == filter(!=(1), sizes) ||
            prod(given) == prod(sizes) && (length(given) == 1 || length(sizes) == 1)
    agree || throw(DimensionMismatch("can't assign a $(summary(source)) to a selection of size " *
                                     "$(Tuple(sizes)). To repeat values, use .="))
    return reshaped(source, sizes)
end

"As `.=` takes values: they repeat along their dimensions of size one."
function repeated(source::Tensor, sizes::Vector{Int})::Tensor
    all(((dim, size),) -> size in (1, get(sizes, dim, 1)), enumerate(shape(source))) ||
        throw(DimensionMismatch("can't broadcast a $(summary(source)) to size $(Tuple(sizes))"))
    return torch.expand(with_rank(source, length(sizes)), sizes)
end

"`values` in the tensor's dtype and on its device, and in memory that writing to it won't change."
function as_source(tensor::Tensor, @nospecialize(values))::Tensor
    source = converted(beside(tensor, values isa Number ? eltype(tensor)(values) : values),
                       eltype(tensor))
    source = torch.type_as(source, tensor)::Tensor
    return isdisjoint(extent(source), extent(tensor)) ? source : copy(source)
end

"The addresses from a tensor's first byte to its last."
function extent(tensor::Tensor, layout::Description=describe(tensor))::UnitRange{Int}
    (; data, shape, strides, rank, element_size) = layout
    strides == C_NULL && return 1:0
    data == C_NULL && return 0:typemax(Int)-1  # lazily conjugated, so it could be anywhere
    last = GC.@preserve tensor sum(d -> (unsafe_load(shape, d) - 1) * unsafe_load(strides, d),
                                   1:rank; init=0)
    return Int(data):Int(data)+(last+1)*element_size-1
end
