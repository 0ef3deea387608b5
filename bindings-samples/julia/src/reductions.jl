# Reductions and running totals. With `dims`, the reduced dimensions stay, with size one.

const Dimensions = Union{Colon,Integer,Tuple,AbstractVector}

"Those of `dims` that the tensor has."
reduced_dims(x::Tensor, dims::Dimensions)::Vector{Int} =
    dims isa Colon ? collect(1:ndims(x)) :
    unique!(Int[dim for dim in dims if check_dimension(dim) <= ndims(x)])

function reduction(op::Op, x::Tensor, dims::Dimensions)::Tensor
    dims isa Colon && return op(x)
    wanted, rank = reduced_dims(x, dims), ndims(x)
    # A dimension past the last has size one, and reducing it gives the result its type.
    isempty(wanted) && return with_rank(reduction(op, with_rank(x, rank + 1), rank + 1), rank)
    return foldl((x, dim) -> op(x, dim, true)::Tensor, wanted; init=x)
end

"A sum or product in Julia's type. libtorch's is Int64 for all integers, with the same bits."
widened(name::Symbol, x::Tensor, result::Tensor)::Tensor =
    zero_element(x) isa Unsigned ? bare.to(result, UInt64) :
    name in (:prod, :cumprod) && zero_element(x) isa Bool ? bare.to(result, Bool) : result

for (f, name, combine) in ((:sum, :sum, :+), (:prod, :prod, :*), (:maximum, :amax, :max),
                           (:minimum, :amin, :min))
    @eval begin
        function Base.$f(x::Tensor; dims::Dimensions=:, init=nothing)::Tensor
            if init !== nothing
                isempty(x) && return by_elements($f, x; dims, init)
                return $combine.(init, $f(x; dims))
            end
            result = reduction(bare.$name, x, dims)
            return $(f in (:sum, :prod) ? :(widened($(QuoteNode(name)), x, result)) : :result)
        end
        Base.$f(f, x::Tensor; options...) = $f(map(f, x); options...)
    end
end

for f in (:any, :all)
    @eval function Base.$f(x::Tensor; dims::Dimensions=:)::Union{Bool,Tensor}
        reduced = reduction(bare.$f, as_bools($f, x), dims)
        return dims isa Colon ? reduced[] : reduced
    end
    @eval Base.$f(f, x::Tensor; dims::Dimensions=:) = $f(map(f, detach(x)); dims)
end

as_bools(f::Function, x::Tensor)::Tensor =
    eltype(x) == Bool || isempty(x) ? x : throw(ArgumentError("$f needs Bools, not $(x.dtype)"))

function Base.count(x::Tensor; dims::Dimensions=:, init::Integer=0)::Union{Integer,Tensor}
    total = sum(cast(as_bools(count, x), INT64); dims)
    return dims isa Colon ? init + total[] : init + total
end
Base.count(f, x::Tensor; options...) = count(map(f, detach(x)); options...)

function Base.extrema(x::Tensor; dims::Dimensions=:)
    low, high = minimum(x; dims), maximum(x; dims)
    return dims isa Colon ? (low, high) : tuple.(elements(low), elements(high))
end
Base.extrema(f, x::Tensor; dims::Dimensions=:) = extrema(map(f, x); dims)

const REDUCERS = IdDict{Function,Function}(
    (+) => sum, (*) => prod, max => maximum, min => minimum)

"Small integers wrap under Julia's `+` and `*`, and not under libtorch's reductions."
is_wide(x::Tensor)::Bool = !(eltype(x) <: Integer) || eltype(x) == Int64

function Base.reduce(op, x::Tensor; dims::Dimensions=:, init...)
    haskey(REDUCERS, op) && is_wide(x) && return REDUCERS[op](x; dims, init...)
    return dims isa Colon || !is_recorded(x) ? by_elements(reduce, op, x; dims, init...) :
           mapslices(slice -> foldl(op, slice; init...), x; dims)
end

Base.mapreduce(f, op, x::Tensor; options...) = reduce(op, map(f, x); options...)
Base.mapreduce(f, op, x::Tensor, y::Operand, rest::Operand...; options...) =
    reduce(op, map(f, x, y, rest...); options...)
Base.mapreduce(f, op, x::AbstractArray, y::Tensor; options...) =
    reduce(op, map(f, x, y); options...)

# ---- Along one dimension

"The dimension to work along, which only a vector needn't name."
function along(x::Tensor, dims::Union{Integer,Nothing})::Int
    dims === nothing && ndims(x) != 1 && throw(UndefKeywordError(:dims))
    return check_dimension(something(dims, 1))
end

function running(name::Symbol, x::Tensor, dims::Union{Integer,Nothing})::Tensor
    dim = along(x, dims)
    result = getproperty(bare, name)(with_rank(x, max(dim, ndims(x))), dim)
    return with_rank(result isa Tensor ? widened(name, x, result) : result.values, ndims(x))
end

Base.cumsum(x::Tensor; dims=nothing)::Tensor = running(:cumsum, x, dims)
Base.cumprod(x::Tensor; dims=nothing)::Tensor = running(:cumprod, x, dims)

const ACCUMULATORS = IdDict{Function,Symbol}(
    (+) => :cumsum, (*) => :cumprod, max => :cummax, min => :cummin)

function Base.accumulate(op, x::Tensor; dims::Union{Integer,Nothing}=nothing, init...)
    dims === nothing && ndims(x) != 1 &&
        return reshaped(accumulate(op, flattened(x); init...), shape(x))
    haskey(ACCUMULATORS, op) && is_wide(x) && isempty(init) &&
        return running(ACCUMULATORS[op], x, dims)
    is_recorded(x) || return by_elements(accumulate, op, x; dims, init...)
    return as_tensor(x, accumulate!(op, Array{Any}(undef, size(x)), elements(x); dims, init...))
end

function Base.diff(x::Tensor; dims::Union{Integer,Nothing}=nothing)::Tensor
    dim = along(x, dims)
    dim <= ndims(x) || throw(ArgumentError("a $(summary(x)) has no dimension $dim"))
    return selectdim(x, dim, 2:size(x, dim)) .- selectdim(x, dim, 1:size(x, dim)-1)
end

Base.evalpoly(x::Union{Number,Tensor}, coefficients::Tensor) =
    evalpoly(x, elements(as_vector(coefficients)))
