# Searching and sorting. Julia finds the positions on a copy, by its own rules for ties and NaN, and
# an op then selects the elements, with their gradient.

for f in (:argmax, :argmin, :findall, :findfirst, :findlast, :sortperm, :issorted, :allunique,
          :allequal, :isperm, :invperm, :iszero, :isone, :isreal)
    @eval Base.$f(x::Tensor; options...) = $f(on_host(x); options...)
end

for f in (:findall, :findfirst, :findlast)
    @eval Base.$f(wanted::Function, x::Tensor) = $f(wanted, Array(x))
end

for f in (:findnext, :findprev)
    @eval Base.$f(x::Tensor, start) = $f(Array(x), start)
    @eval Base.$f(wanted::Function, x::Tensor, start) = $f(wanted, Array(x), start)
end

for f in (:searchsorted, :searchsortedfirst, :searchsortedlast, :partialsortperm)
    @eval Base.$f(x::Tensor, wanted; options...) = $f(Array(x), on_host(wanted); options...)
end

Base.insorted(wanted, x::Tensor; options...) = insorted(on_host(wanted), Array(x); options...)
Base.in(wanted, x::Tensor) = on_host(wanted) in Array(x)

for f in (:findmax, :findmin)
    @eval function Base.$f(x::Tensor; dims::Dimensions=:)
        places = last($f(Array(x); dims))
        return x[places], places
    end
    @eval Base.$f(f, x::Tensor; dims::Dimensions=:) = $f(map(f, x); dims)
end

function Base.sort(x::Tensor; dims::Union{Integer,Nothing}=nothing, rev::Union{Bool,Nothing}=false,
                   options...)::Tensor
    dim = along(x, dims)
    isempty(options) && !is_complex(x) &&
        return bare.sort(x; stable=true, dim, descending=rev === true).values
    return x[ndims(x) == 1 ? sortperm(x; rev, options...) : sortperm(x; dims, rev, options...)]
end

Base.partialsort(x::Tensor, places::Union{Integer,OrdinalRange}; options...) =
    x[partialsortperm(x, places; options...)]

function Base.sortslices(x::Tensor; dims::Integer, options...)::Tensor
    order = sortperm([vec(slice) for slice in eachslice(Array(x); dims)]; options...)
    return x[(dim == dims ? order : (:) for dim in 1:ndims(x))...]
end

function Base.replace(x::Tensor, pairs::Pair...; options...)::Tensor
    values = converted(x, promote_type(eltype(x), map(eltype ∘ last, pairs)...))
    return as_tensor(x, replace(Array{Any}(elements(values)), pairs...; options...))
end

Base.filter(wanted, x::Tensor)::Tensor = x[findall(wanted, vec(Array(x)))]

function Base.unique(f, x::Tensor)::Tensor
    array = Array(x)
    return x[unique(i -> f(array[i]), vec(LinearIndices(array)))]
end

function Base.unique(x::Tensor; dims::Union{Colon,Integer}=:)::Tensor
    dims isa Colon && return unique(identity, x)
    slices = eachslice(Array(x); dims)
    kept = unique(i -> slices[i], eachindex(slices))
    return x[(dim == dims ? kept : (:) for dim in 1:ndims(x))...]
end

Base.indexin(x, y::Tensor) = indexin(x, Array(y))

for (X, Y) in OPERAND_PAIRS
    @eval begin
        Base.union(x::$X, y::$Y)::Tensor = unique([vec(x); vec(y)])
        Base.intersect(x::$X, y::$Y) = unique(filter(in(Set(host_array(y))), x))
        Base.symdiff(x::$X, y::$Y)::Tensor = [setdiff(x, y); setdiff(y, x)]
        Base.setdiff(x::$X, y::$Y) = unique(filter(!in(Set(host_array(y))), x))
    end
end
