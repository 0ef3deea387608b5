# Brackets, `cat` and `stack`. The parts go in a vector, since Julia compiles anew for each length
# of a tuple.

"Numbers, arrays and tensors as tensors of the type that Julia would join them in, on one device."
function promote_parts(parts::AbstractVector,
                       template::Union{Tensor,Nothing}=nothing)::Vector{Tensor}
    first_tensor = findfirst(part -> part isa Tensor, parts)
    first_tensor === nothing || (template = parts[first_tensor])
    dtype = describe(template).dtype
    all(part -> part isa Tensor && describe(part).dtype == dtype, parts) && return parts
    T = mapreduce(part -> part isa Number ? typeof(part) : eltype(part), promote_type, parts)
    haskey(DTYPE_CODES, T) ||
        return promote_parts(Tensor[tensor_on(template, part) for part in parts])
    return Tensor[part isa Number ? tensor_on(template, convert(T, part)) :
                  cast(converted(tensor_on(template, part), T), dtype_code(T)) for part in parts]
end

function joined(parts::AbstractVector, dim::Integer)::Tensor
    tensors = promote_parts(parts)
    rank = max(check_dimension(dim), maximum(ndims, tensors))
    blocks = Tensor[with_rank(x, rank) for x in tensors]
    try
        return bare.cat(blocks, dim)
    catch error
        error isa TorchError && !allequal(x -> deleteat!(shape(x), dim), blocks) &&
            throw(DimensionMismatch("can't join sizes $(unique(size.(blocks))) along $dim"))
        rethrow()
    end
end

"Along several dimensions at once, the parts lie on a diagonal."
function joined(parts::AbstractVector, dims::Union{Tuple,AbstractVector})::Tensor
    tensors = promote_parts(parts)
    starts = cumsum([0; map(length, tensors)])
    places = [collect(start .+ LinearIndices(x)) for (start, x) in zip(starts, tensors)]
    return [zero(eltype(tensors[1])); joined(map(flattened, tensors), 1)][cat(places...; dims) .+ 1]
end
joined(parts::AbstractVector, ::Val{dims}) where {dims} = joined(parts, dims)

function joined_rows(counts::Union{Int,Tuple{Vararg{Int}}}, parts::Vector{Any})::Tensor
    counts isa Int && (counts = fill(counts, length(parts) ÷ counts))
    sum(counts) == length(parts) || throw(ArgumentError("rows of $counts don't hold these parts"))
    blocks = Iterators.Stateful(promote_parts(parts))
    return joined(Tensor[joined(collect(Tensor, Iterators.take(blocks, n)), 2) for n in counts], 1)
end

"Brackets with several semicolons. `counts` gives the parts along each dimension, or in each block."
function joined_blocks(counts::Tuple, is_row_first::Bool, parts::Vector{Any})::Tensor
    blocks, part_counts = promote_parts(parts), ones(Int, length(parts))
    order = collect(1:max(length(counts), 2))
    is_row_first && reverse!(order, 1, 2)
    for dim in order
        count = get(counts, first(counts) isa Tuple && dim <= 2 ? order[dim] : dim, 1)
        ends = count isa Tuple ? indexin(cumsum(collect(count)), cumsum(part_counts)) :
               count:count:length(blocks)
        groups = [start:stop for (start, stop) in zip([1; ends .+ 1], ends)]
        dim > length(counts) && !is_row_first && continue
        blocks = Tensor[joined(blocks[group], dim) for group in groups]
        part_counts = Int[sum(part_counts[group]) for group in groups]
    end
    return only(blocks)
end

# To leave Base's methods alone, each signature needs a Tensor at a fixed position. These cover one
# after up to 3 arrays, or up to 15 numbers as in a 4×4 matrix. More would take seconds to load.
for position in 1:16
    names, Before = [Symbol(:part, i) for i in 1:position-1], position <= 4 ? HostValue : Number
    parameters = ((:($name::$Before) for name in names)..., :(x::Tensor), :(rest::Part...))
    parts = :(Any[$(names...), x, rest...])
    @eval begin
        Base.vcat($(parameters...))::Tensor = joined($parts, 1)
        Base.hcat($(parameters...))::Tensor = joined($parts, 2)
        Base.hvcat(counts::Tuple{Vararg{Int}}, $(parameters...))::Tensor =
            joined_rows(counts, $parts)
    end
    position <= 4 && @eval begin
        Base.cat($(parameters...); dims)::Tensor = joined($parts, dims)
        Base.hvncat(dim::Int, $(parameters...))::Tensor = joined($parts, dim)
        Base.hvncat(counts::Tuple, is_row_first::Bool, $(parameters...))::Tensor =
            joined_blocks(counts, is_row_first, $parts)
    end
end

# In any other signature, Base would treat a tensor as one element. The private `cat_size` is the
# only function that it calls on every part: `promote_rule` isn't called for a list of tensors, and
# is called for `[t, 1]`.
Base.cat_size(::Tensor)::Union{} = throw(ArgumentError(
    "these can't be joined: make the first part a Tensor, and give no element type. For a list " *
    "of tensors, write [list..., t]"))
Base.cat_size(x::Tensor, _)::Union{} = Base.cat_size(x)

Base.reduce(::typeof(vcat), parts::AbstractVector{Tensor})::Tensor = joined(collect(parts), 1)
Base.reduce(::typeof(hcat), parts::AbstractVector{Tensor})::Tensor = joined(collect(parts), 2)

function Base.stack(parts::AbstractArray{Tensor}; dims::Union{Integer,Colon}=:)::Tensor
    isempty(parts) && throw(ArgumentError("there are no tensors to stack"))
    tensors = promote_parts(vec(collect(parts)))
    stacked = bare.stack(tensors, dims isa Colon ? -1 : check_dimension(dims))
    dims isa Colon && ndims(parts) != 1 || return stacked
    return reshaped(stacked, Int[shape(first(parts)); size(parts)...])
end
Base.stack(parts::Tuple{Tensor,Vararg{Tensor}}; options...)::Tensor = stack([parts...]; options...)
Base.stack(f, slices::Slices; options...) = stack(map(f, slices.views); options...)
Base.stack(x::Tensor)::Tensor = copy(x)
