# `[`, assignment and views, by Julia's rules: ranges copy, vectors select along their own
# dimension, and linear indices and masks run down the columns.

Base.firstindex(::Tensor, ::Integer=1)::Int = 1
Base.lastindex(tensor::Tensor)::Int = length(tensor)
Base.lastindex(tensor::Tensor, dim::Integer)::Int = size(tensor, dim)
Base.eachindex(tensor::Tensor)::Base.OneTo{Int} = Base.OneTo(length(tensor))

"An index along one dimension."
const Subscript = Union{Int,Slice,Vector{Int}}

on_host(index::Tensor) = ndims(index) == 0 ? index[] : Array(index)
on_host(index) = index

"Nothing for what is no subscript or is out of bounds: `positions` deals with those."
subscript(_, ::Int)::Nothing = nothing
subscript(::Colon, size::Int)::Subscript = subscript(1:size, size)
subscript(i::Union{Signed,Unsigned}, size::Int) = 1 <= i <= size ? Int(i) : nothing
subscript(mask::AbstractVector{Bool}, size::Int) = length(mask) == size ? findall(mask) : nothing

function subscript(indices::AbstractVector{<:Integer}, size::Int)::Union{Subscript,Nothing}
    checkindex(Bool, Base.OneTo(size), indices) || return nothing
    indices isa AbstractRange && step(indices) > 0 || return collect(Int, indices)
    return Slice(isempty(indices) ? (1:1:0) : indices)
end

"One subscript for each dimension, if that is what the indices are."
function subscripts(tensor::Tensor, indices::Vector{Any})::Union{Vector{Subscript},Nothing}
    sizes = shape(tensor)
    length(indices) == length(sizes) || return nothing
    found = Any[subscript(index, size) for (index, size) in zip(indices, sizes)]
    return any(isnothing, found) ? nothing : found
end

"The view that these select, if there is one."
function strided_view(tensor::Tensor, found::Union{Vector{Subscript},Nothing})
    (found === nothing || any(index -> index isa Vector, found)) && return nothing
    return one_based(() -> ops.torchffi.index(tensor, found))::Tensor
end

"Where any indices point in column-major order. Julia itself answers, or throws."
function positions(tensor::Tensor, indices::Vector{Any})::Array{Int}
    all = LinearIndices(size(tensor))
    checkbounds(Bool, all, indices...) || throw(BoundsError(tensor, Tuple(indices)))
    return collect(Int, all[indices...])
end

host_indices(@nospecialize(indices::Tuple))::Vector{Any} = Any[on_host(index) for index in indices]

"""
One element is a number, unless autograd is recording it: then it stays a tensor, with no
dimensions, so that its gradient isn't lost.
"""
function Base.getindex(tensor::Tensor, @nospecialize(indices...))
    selected = select(tensor, host_indices(indices))
    return ndims(selected) == 0 && selected.grad_fn === nothing ? selected[] : selected
end

"A dense mask of the tensor's own shape and device needs no trip to the host."
function Base.getindex(tensor::Tensor, index::Tensor)
    is_mask = index.dtype == "bool" && ndims(index) > 0 && shape(index) == shape(tensor) &&
              index.device == tensor.device && describe(index).strides != C_NULL
    is_mask || return invoke(getindex, Tuple{Tensor,Vararg{Any}}, tensor, index)
    return torch.masked_select(reversed(tensor), reversed(index))::Tensor
end

function select(tensor::Tensor, indices::Vector{Any})::Tensor
    found = subscripts(tensor, indices)
    view = strided_view(tensor, found)
    view === nothing || return copy(view)
    return one_based() do
        found === nothing &&
            return torch.take(reversed(tensor), beside(tensor, positions(tensor, indices)))
        whole = Subscript[index isa Vector ? subscript(:, size(tensor, dim)) : index
                          for (dim, index) in enumerate(found)]
        selected = strided_view(tensor, whole)
        for (dim, index) in enumerate(filter(index -> !(index isa Int), found))
            index isa Vector || continue
            selected = torch.index_select(selected, dim, beside(tensor, index))
        end
        return selected
    end
end

function Base.view(tensor::Tensor, @nospecialize(indices...))::Tensor
    indices = host_indices(indices)
    view = strided_view(tensor, subscripts(tensor, indices))
    view === nothing || return view
    positions(tensor, indices)
    throw(ArgumentError("a tensor's view takes an integer, a colon or a rising range for each of " *
                        "its $(ndims(tensor)) dimensions"))
end

Base.maybeview(tensor::Tensor, indices...) =
    all(index -> index isa Integer, indices) ? tensor[indices...] : view(tensor, indices...)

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
    view = strided_view(tensor, subscripts(tensor, indices))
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
