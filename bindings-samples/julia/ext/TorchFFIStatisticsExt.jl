"Statistics' functions on tensors, with gradients. Julia loads this along with that package."
module TorchFFIStatisticsExt

using Statistics
using TorchFFI
using TorchFFI: Dimensions, OPERAND_PAIRS, promote_parts, as_columns, as_floats, bare,
                dims_between, flattened, overwrite!, reduced_dims, reduction, reshaped, with_rank

count_over(x::Tensor, dims::Dimensions)::Int =
    prod(dim -> size(x, dim), reduced_dims(x, dims); init=1)

nonempty(x::Tensor, statistic::String)::Tensor =
    isempty(x) ? throw(ArgumentError("an empty tensor has no $statistic")) : x

Statistics.mean(x::Tensor; dims::Dimensions=:)::Tensor = reduction(bare.mean, as_floats(x), dims)
Statistics.mean(f, x::Tensor; dims::Dimensions=:) = mean(map(f, nonempty(x, "mean")); dims)
function Statistics.mean(parts::AbstractArray{Tensor}; dims::Dimensions=:)
    return mean(as_floats, parts; dims)  # or a sum of bytes would wrap
end
Statistics.mean!(x::Tensor, source::Tensor)::Tensor =
    overwrite!(x, mean(source; dims=dims_between(x, source)))

function Statistics.varm(x::Tensor, center; corrected::Bool=true, dims::Dimensions=:)::Tensor
    return sum(abs2, as_floats(x) .- center; dims) / max(count_over(x, dims) - corrected, 0)
end

Statistics.var(x::Tensor; mean=nothing, dims::Dimensions=:, corrected::Bool=true)::Tensor =
    varm(x, mean === nothing ? Statistics.mean(x; dims) : mean; dims, corrected)
Statistics.std(x::Tensor; options...)::Tensor = sqrt.(var(x; options...))
Statistics.stdm(x::Tensor, center; options...)::Tensor = sqrt.(varm(x, center; options...))

# ---- Order statistics

Statistics.middle(x::Tensor)::Tensor = middle(extrema(x)...)
Statistics.middle(x::Tensor, y::Tensor)::Tensor = x / 2 + y / 2

"NaN sorts last, and makes the answer NaN."
function Statistics.median(x::Tensor; dims::Dimensions=:)::Tensor
    nonempty(x, "median")
    inner, count = reduced_dims(x, dims), count_over(x, dims)
    columns = reshaped(bare.permute(x, [inner; setdiff(1:ndims(x), inner)]), [count, -1])
    sorted = sort(as_floats(columns); dims=1)
    low, high, last = (view(sorted, row, :) for row in (cld(count, 2), count ÷ 2 + 1, count))
    medians = ifelse.(isnan.(last), last, isodd(count) ? low : middle(low, high))
    sizes = dims isa Colon ? Int[] : Int[dim in inner ? 1 : size(x, dim) for dim in 1:ndims(x)]
    return reshaped(medians, sizes)
end
Statistics.median(f, x::Tensor)::Tensor = median(map(f, x))

"Julia's quantiles of the ranks say where in the sorted elements each lies."
function Statistics.quantile(x::Tensor, p::Union{Real,Tuple,AbstractArray}; sorted::Bool=false,
                             options...)
    any(isnan, x) && throw(ArgumentError("quantiles are undefined in the presence of NaNs"))
    ordered = sorted ? flattened(x) : sort(flattened(x))
    function at(rank::Real)::Tensor
        low, high = view(ordered, floor(Int, rank)), view(ordered, ceil(Int, rank))
        weight = rank - floor(rank)
        return isfinite(low) && isfinite(high) ? low + weight * (high - low) :
               iszero(weight) ? low * 1.0 : (1 - weight) * low + weight * high
    end
    found = map(at, quantile(1.0:length(x), p; sorted=true, options...))
    return found isa AbstractArray ? stack(found) : found
end

# ---- Pairs of variables

"One centred variable in each column."
function centred(x::Tensor, dims::Integer)::Tensor
    dims in (1, 2) || throw(ArgumentError("dims is 1 or 2, not $dims"))
    nonempty(x, "covariance or correlation")
    columns = dims == 1 ? as_columns(x) : transpose(as_columns(x))
    return columns .- mean(columns; dims=1)
end

function covariance(x, y; dims::Integer=1, corrected::Bool=true)::Tensor
    a, b = (centred(z, dims) for z in promote_parts(Any[x, y]))
    result = transpose(a) * conj(b) / (size(a, 1) - corrected)
    return ndims(x) == ndims(y) == 1 ? with_rank(result, 0) : result
end

function correlation(x, y; dims::Integer=1)::Tensor
    a, b = (centred(z, dims) for z in promote_parts(Any[x, y]))
    spread(z) = sqrt.(sum(abs2, z; dims=1))
    result = (transpose(a) * conj(b)) ./ (transpose(spread(a)) .* spread(b))
    eltype(result) <: Real && (result = clamp.(result, -1, 1))
    return ndims(x) == ndims(y) == 1 ? with_rank(result, 0) : result
end

for (X, Y) in OPERAND_PAIRS
    @eval Statistics.cov(x::$X, y::$Y; options...)::Tensor = covariance(x, y; options...)
    @eval Statistics.cor(x::$X, y::$Y; options...)::Tensor = correlation(x, y; options...)
end

"Exactly Hermitian, as `cholesky` asks."
symmetrized(x::Tensor)::Tensor = (x + x') / 2

Statistics.cov(x::Tensor; options...)::Tensor =
    ndims(x) == 1 ? real(covariance(x, x; options...)) : symmetrized(covariance(x, x; options...))

function Statistics.cor(x::Tensor; dims::Integer=1)::Tensor
    result = symmetrized(correlation(x, x; dims))
    return ifelse.(one(result) .== 1, one(result), result)
end

end
