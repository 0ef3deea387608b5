# `[`, assignment and views, by Julia's rules: ranges copy, vectors select along their own
# dimension, and linear indices and masks run down the columns.

Base.firstindex(::Tensor, ::Integer=1)::Int = 1
Base.lastindex(tensor::Tensor)::Int = length(tensor)
Base.lastindex(tensor::Tensor, dim::Integer)::Int = size(tensor, dim)
Base.eachindex(tensor::Tensor)::Base.OneTo{Int} = Base.OneTo(length(tensor))

on_host(index::Tensor) = ndims(index) == 0 ? index[] : Array(index)
on_host(index) = index
host_indices(@nospecialize(indices::Tuple))::Vector{Any} = Any[on_host(index) for index in indices]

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

"The view that these select, if each is within a dimension of its own and there is such a view."
function strided_view(tensor::Tensor, indices::Vararg{Strided,N})::Union{Tensor,Nothing} where {N}
    (; shape, rank) = describe(tensor)
    rank == N && all(is_strided, indices) || return nothing
    sizes = GC.@preserve tensor ntuple(dim -> unsafe_load(shape, dim), Val(N))
    all(map(is_within, indices, sizes)) || return nothing
    items = map(index -> index isa Position ? Int(index) : Slice(index), indices)
    return one_based(() -> ops.torchffi.index(tensor, items))::Tensor
end
strided_view(::Tensor, @nospecialize(indices...))::Nothing = nothing

function Base.view(tensor::Tensor, @nospecialize(indices...))::Tensor
    view = strided_view(tensor, map(on_host, indices)...)
    view === nothing || return view
    positions(tensor, host_indices(indices))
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

function Base.getindex(tensor::Tensor, indices::Vararg{Strided,N}) where {N}
    view = strided_view(tensor, indices...)
    view === nothing && return gathered(tensor, host_indices(indices))
    selected = is_number(view) ? view[] : copy(view)
    finalize(view)
    return selected
end

Base.getindex(tensor::Tensor, @nospecialize(indices...)) = gathered(tensor, host_indices(indices))

"A dense mask of the tensor's own shape and device needs no trip to the host."
function Base.getindex(tensor::Tensor, index::Tensor)
    a, b = describe(tensor), describe(index)
    is_mask = b.dtype == BOOLEAN && b.rank > 0 && b.device == a.device && b.strides != C_NULL &&
              same_shape(tensor, a, index, b)
    is_mask || return gathered(tensor, host_indices((index,)))
    return torch.masked_select(reversed(tensor), reversed(index))::Tensor
end

"What any indices select."
function gathered(tensor::Tensor, indices::Vector{Any})
    sizes = shape(tensor)
    is_orthogonal = length(indices) == length(sizes) && all(zip(indices, sizes)) do (index, size)
        index isa Union{Strided,AbstractVector{<:Integer}} && is_within(index, size)
    end
    selected = one_based() do
        is_orthogonal ? gathered_by_dimension(tensor, indices) :
        torch.take(reversed(tensor), beside(tensor, positions(tensor, indices)))
    end
    return is_number(selected) ? selected[] : selected
end

"A view, and then one op for each vector or falling range. The index base must be 1."
function gathered_by_dimension(tensor::Tensor, indices::Vector{Any})::Tensor
    selected = strided_view(tensor, Any[is_strided(index) ? index : (:) for index in indices]...)
    all(is_strided, indices) && return copy(selected)
    for (dim, index) in enumerate(filter(index -> !(index isa Position), indices))
        is_strided(index) && continue
        wanted = collect(Int, axes(selected, dim)[index])
        selected = torch.index_select(selected, dim, beside(tensor, wanted))
    end
    return selected
end

# ---- Assignment

"The left side of `tensor[indices...] .= values`."
struct Selection
    tensor::Tensor
    indices::Vector{Any}
end

Base.dotview(tensor::Tensor, @nospecialize(indices...)) = Selection(tensor, host_indices(indices))

function Base.setindex!(tensor::Tensor, @nospecialize(values), @nospecialize(indices...))::Tensor
    assign!(Selection(tensor, host_indices(indices)), values, fitted)
    return tensor
end

"Writes `values`, once `fit(values, shape)` has given them the selection's shape."
function assign!((; tensor, indices)::Selection, @nospecialize(values), fit::Function)::Nothing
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
    torch.copy_(tensor, fit(as_source(tensor, values), shape(tensor)))
    return nothing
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
function extent(tensor::Tensor)::UnitRange{Int}
    (; data, shape, strides, rank, element_size) = describe(tensor)
    strides == C_NULL && return 1:0
    data == C_NULL && return 0:typemax(Int)-1  # lazily conjugated, so it could be anywhere
    last = GC.@preserve tensor sum(d -> (unsafe_load(shape, d) - 1) * unsafe_load(strides, d),
                                   1:rank; init=0)
    return Int(data):Int(data)+(last+1)*element_size-1
end
