# Reshaping and rearranging, in Julia's column-major order.

"A view with the dimensions backwards, whose row-major order is the tensor's column-major order."
reversed(x::Tensor)::Tensor = ndims(x) <= 1 ? x : bare.reverse_dims(x)

"A view or a copy, so only for reading."
reshaped(x::Tensor, sizes::Vector{Int})::Tensor = bare.reshape_column_major(x, sizes)
flattened(x::Tensor)::Tensor = ndims(x) == 1 ? x : reshaped(x, [length(x)])

"A view with trailing dimensions of size one added or dropped."
function with_rank(x::Tensor, rank::Int)::Tensor
    added = rank - ndims(x)
    added == 1 && return bare.unsqueeze(x, -1)
    return added == 0 ? x : bare.reshape(x, [size(x, dim) for dim in 1:rank])
end

check_dimension(dim::Integer)::Int =
    dim >= 1 ? dim : throw(ArgumentError("dimensions start at 1, so there is no dimension $dim"))

# ---- What shares memory with its argument

function shared_reshape(x::Tensor, sizes::Vector{Int})::Tensor
    result, original = reshaped(x, sizes), shape(x)
    describe(result).data in (describe(x).data, C_NULL) && return result
    return mirrored((_, copy) -> reshaped(copy, original), y -> reshaped(y, sizes), x, result)
end

Base.reshape(x::Tensor, sizes::Tuple{Vararg{Union{Integer,Colon,Base.OneTo}}})::Tensor =
    shared_reshape(x, collect(Int, size(reshape(1:length(x), sizes))))
Base.reshape(x::Tensor, sizes::Union{Integer,Colon,Base.OneTo}...)::Tensor = reshape(x, sizes)
Base.vec(x::Tensor)::Tensor = ndims(x) == 1 ? x : shared_reshape(x, [length(x)])

function Base.transpose(x::Tensor)::Tensor
    is_row(x) && return bare.select(x, 1, 1)
    return ndims(x) == 1 ? as_row(bare.unsqueeze(x, 1)) : bare.t(ndims(x) == 0 ? x : as_matrix(x))
end
Base.adjoint(x::Tensor)::Tensor = transpose(is_complex(x) ? keep_row(x, bare.conj(x)) : x)

for f in (:dropdims, :insertdims)
    @eval Base.$f(x::Tensor; dims::Union{Integer,Tuple})::Tensor =
        bare.reshape(x, size($f(LinearIndices(x); dims)))
end

# ---- What copies

function Base.permutedims(x::Tensor, order::Union{Tuple,AbstractVector})::Tensor
    isperm(order) || throw(ArgumentError("$order is no permutation"))
    return copy(bare.permute(x, collect(Int, order)))
end
Base.permutedims(x::Tensor)::Tensor = ndims(x) == 1 ? bare.unsqueeze(x, 1) : permutedims(x, (2, 1))

"For an `f` that only moves elements: Julia applies it to their positions."
rearranged(f, x::Tensor, args...; options...)::Tensor =
    bare.extract(x, shared(f(collect(LinearIndices(x)), args...; options...)))

function Base.reverse(x::Tensor; dims::Union{Colon,Integer,Tuple}=:)::Tensor
    chosen = dims isa Colon ? collect(1:ndims(x)) : collect(Int, dims)[:]
    issubset(chosen, 1:ndims(x)) || throw(ArgumentError("a $(summary(x)) has no dimension $dims"))
    return bare.flip(x, chosen)
end
Base.reverse(x::Tensor, start::Integer, stop::Integer=lastindex(x))::Tensor =
    rearranged(reverse, x, start, stop)

function Base.circshift(x::Tensor, shifts::Union{Integer,Tuple,AbstractVector})::Tensor
    count = min(length(shifts), ndims(x))
    return count == 0 ? copy(x) : bare.roll(x, collect(Int, shifts)[1:count], 1:count)
end

Base.rotl90(x::Tensor, count::Integer=1)::Tensor = bare.rot90(as_matrix(x), count)
Base.rotr90(x::Tensor, count::Integer=1)::Tensor = rotl90(x, -count)
Base.rot180(x::Tensor, count::Integer=1)::Tensor = rotl90(x, 2count)

Base.repeat(x::Tensor, count::Integer, counts::Integer...)::Tensor =
    repeat(x; outer=(count, counts...))

function Base.repeat(x::Tensor; inner=nothing, outer=nothing)::Tensor
    inner === nothing || return rearranged(repeat, x; inner, outer)
    rank = max(ndims(x), length(something(outer, ())))
    counts = Int[something(outer, ())...; ones(Int, rank)][1:rank]
    return bare.repeat(with_rank(x, rank), counts)
end

Base.first(x::Tensor, count::Integer)::Tensor = x[first(eachindex(x), count)]
Base.last(x::Tensor, count::Integer)::Tensor = x[last(eachindex(x), count)]

# ---- Making

Base.similar(x::Tensor)::Tensor = bare.empty_like(x)
Base.similar(x::Tensor, T::Type, sizes::Tuple=size(x))::Tensor =
    bare.new_empty(x, Int[size isa Integer ? size : length(size) for size in sizes]; dtype=T)
Base.similar(x::Tensor, T::Type, size::Integer, sizes::Integer...)::Tensor =
    similar(x, T, (size, sizes...))
Base.similar(x::Tensor, sizes::Tuple)::Tensor = similar(x, eltype(x), sizes)
Base.similar(x::Tensor, size::Integer, sizes::Integer...)::Tensor = similar(x, (size, sizes...))
Base.zero(x::Tensor)::Tensor = keep_row(x, bare.zeros_like(x))
