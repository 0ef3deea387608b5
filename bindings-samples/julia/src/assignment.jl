# `=` and `.=` into a tensor, by Julia's rules: of several writes to one element, the last wins.

"The left side of `tensor[indices...] .= values`, for indices that no view can express."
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
    Selection(tensor, host_indices(tensor, indices...))

function target(tensor::Tensor, index::Tensor)::Selection
    stays_on_device = is_mask(index, tensor) && isdisjoint(extent(index), extent(tensor))
    return Selection(tensor, stays_on_device ? Any[index] : host_indices(tensor, index))
end

Base.dotview(tensor::Tensor, indices...) = target(writable(tensor), indices...)

function Base.setindex!(tensor::Tensor, values, indices...)::Tensor
    assign!(target(writable(tensor), indices...), values, reshape_to_fit)
    return tensor
end

"Writes `values`, once `fit(values, shape)` has given them the selection's shape."
function assign!((; tensor, indices)::Selection, @nospecialize(values), fit::Function)::Nothing
    if values isa Number && fit === expand_to_fit && get(indices, 1, nothing) isa Tensor
        bare.masked_fill_(tensor, indices[1], eltype(tensor)(values))
        return nothing
    end
    indices = host_indices(tensor, indices...)
    view = strided_view(tensor, indices...)
    view === nothing || return assign!(view, values, fit)
    if is_lone_colon(indices)
        with_source(tensor, values) do source
            bare.copy_(tensor, reshaped(fit(source, [length(tensor)]), shape(tensor)))
        end
    elseif is_orthogonal(tensor, indices)
        assign_by_dimension!(tensor, indices, values, fit)
    else
        assign_positions!(tensor, positions(tensor, indices), values, fit)
    end
    return nothing
end

"Takes a view by the indices that allow one, and writes to the positions that the others select."
function assign_by_dimension!(tensor::Tensor, indices::Vector{Any}, @nospecialize(values),
                              fit::Function)::Nothing
    strided = Any[is_strided(index) ? index : (:) for index in indices]
    view = all(index -> index isa Colon, strided) ? tensor : strided_view(tensor, strided...)
    selections = Any[is_strided(index) ? nothing : index_tensor(tensor, dim, index)
                     for (dim, index) in enumerate(indices) if !(index isa Position)]
    sizes = Int[index === nothing ? size(view, dim) : length(index::Tensor)
                for (dim, index) in enumerate(selections)]
    return with_source(view, values) do source
        bare.assign_(view, selections, fit(source, sizes))
    end
end

function assign_positions!(tensor::Tensor, targets::Array{Int}, @nospecialize(values),
                           fit::Function)::Nothing
    return with_source(tensor, values) do source
        flat = flattened(fit(source, collect(Int, size(targets))))
        bare.assign_(reversed(tensor), Tensor(vec(targets)), flat)
    end
end

function assign!(tensor::Tensor, @nospecialize(values), fit::Function)::Nothing
    if values isa Number && (fit === expand_to_fit || length(tensor) == 1)
        bare.fill_(tensor, eltype(tensor)(values))
    elseif values isa Tensor && can_copy(values, tensor)
        bare.copy_(tensor, values)
    else
        with_source(source -> bare.copy_(tensor, fit(source, shape(tensor))), tensor, values)
    end
    return nothing
end

"Whether the source has the tensor's dtype, device and shape already, and other memory."
function can_copy(source::Tensor, tensor::Tensor)::Bool
    a, b = describe(source), describe(tensor)
    return a.dtype == b.dtype && a.device == b.device && same_shape(source, a, tensor, b) &&
           isdisjoint(extent(source, a), extent(tensor, b))
end

"The rule of `=`: the shapes may differ in dimensions of size one, or either may be a vector."
function reshape_to_fit(source::Tensor, sizes::Vector{Int})::Tensor
    source_sizes = shape(source)
    agree = filter(!=(1), source_sizes) == filter(!=(1), sizes) ||
            length(source) == prod(sizes) && (ndims(source) == 1 || length(sizes) == 1)
    agree || throw(DimensionMismatch("can't assign a $(summary(source)) to a selection of size " *
                                     "$(Tuple(sizes)). To repeat values, use .="))
    return source_sizes == sizes ? source : reshaped(source, sizes)
end

"The rule of `.=`: values repeat along their dimensions of size one."
function expand_to_fit(source::Tensor, sizes::Vector{Int})::Tensor
    source_sizes = shape(source)
    source_sizes == sizes && return source
    all(((dim, size),) -> size in (1, get(sizes, dim, 1)), enumerate(source_sizes)) ||
        throw(DimensionMismatch("can't broadcast a $(summary(source)) to size $(Tuple(sizes))"))
    return bare.expand(with_rank(source, length(sizes)), sizes)
end

"Gives `f` the values in the tensor's dtype and on its device, in memory that isn't the tensor's."
function with_source(f::F, tensor::Tensor, @nospecialize(values))::Nothing where {F}
    T = eltype(tensor)
    source = converted(tensor_on(tensor, values isa Number ? T(values) : values), T)
    source = on_device_of(tensor, cast(source, describe(tensor).dtype))
    isdisjoint(extent(source), extent(tensor)) || (source = copy(source))
    f(source)
    return free_temporary(source, values)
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
