# A tensor's elements and slices, one by one.

"""
The elements in an Array of the same size. While autograd records the tensor they are tensors of no
dimensions, which keep their gradient, and otherwise they are numbers.
"""
function elements(x::Tensor)::Array
    is_recorded(x) || return Array(x)
    return reshape(isempty(x) ? Tensor[] : bare.unbind(flattened(x))::Vector{Tensor}, size(x))
end
elements(@nospecialize(other)) = other

is_scalar(@nospecialize(x))::Bool = x isa Tensor ? ndims(x) == 0 : x isa Number

"Numbers and tensors of no dimensions as one tensor, of the array's size."
function joined_numbers(@nospecialize(array::AbstractArray))::Tensor
    !isempty(array) && all(is_scalar, array) ||
        throw(ArgumentError("libtorch has no dtype for $(eltype(array))" *
                            (eltype(array) <: Tensor ? ": to join tensors, use stack" : "")))
    parts = Any[part isa Traced ? as_scalar(part) : part for part in vec(array)]
    any(part -> part isa Tensor, parts) &&
        return reshaped(bare.stack(promote_parts(parts)), collect(Int, size(array)))
    T = mapreduce(typeof, promote_type, parts)
    dtype_code(T)
    return shared(Array{T}(array))
end

"What Julia's own function gave, as a new tensor if it is made of numbers."
function as_tensor(template::Union{Tensor,Nothing}, @nospecialize(result))
    result isa Tensor && return copy(result)
    has_dtype(x) = x isa Tensor ? ndims(x) == 0 : haskey(DTYPE_CODES, typeof(x))
    is_numbers = result isa AbstractArray ?
                 haskey(DTYPE_CODES, eltype(result)) || !isempty(result) && all(has_dtype, result) :
                 has_dtype(result)
    is_numbers || return result
    return template === nothing ? shared(result) : on_device_of(template, shared(result))
end

"Julia's own `f` on the elements of the tensors among `args`. Each step on a recorded one is an op."
function by_elements(f, args...; options...)
    template = args[findfirst(arg -> arg isa Tensor, args)]
    return as_tensor(template, f(map(elements, args)...; options...))
end

function Base.iterate(tensor::Tensor, (array, i)::Tuple{Array,Int}=(elements(tensor), 1))
    return i > length(array) ? nothing : (array[i], (array, i + 1))
end
Base.IteratorEltype(::Type{Tensor}) = Base.EltypeUnknown()
Base.IteratorSize(tensor::Tensor) = Base.HasShape{ndims(tensor)}()

# These find an iterator's shape from its type, and a tensor's has no rank.
for f in (:(Base.Tuple), :(Base.enumerate), :(Base.pairs), :(Iterators.reverse))
    @eval $f(x::Tensor) = $f(elements(x))
end

const Iterable = Union{AbstractArray,Tuple,Base.Generator}

for f in (:(Base.zip), :(Iterators.product)), before in 0:2
    others = [Symbol(:other, i) for i in 1:before]
    @eval $f($((:($name::Iterable) for name in others)...), x::Tensor, rest...) =
        $f($(others...), elements(x), map(elements, rest)...)
end

# ---- Slices

"Views along some dimensions. Mapping a function that gives numbers over them gives a tensor."
struct Slices{N} <: AbstractArray{Tensor,N}
    views::Array{Tensor,N}
end

Base.size(slices::Slices)::Dims = size(slices.views)
Base.getindex(slices::Slices, i::Int)::Tensor = slices.views[i]
Base.IndexStyle(::Type{<:Slices}) = IndexLinear()

function Base.eachslice(x::Tensor; dims::Union{Integer,Tuple}, drop::Bool=true)::Slices
    all(dim -> 1 <= dim <= ndims(x), dims) && allunique(dims) ||
        throw(DimensionMismatch("a $(summary(x)) has no slices along $dims"))
    front = bare.permute(x, [reverse!(collect(Int, dims)[:]); setdiff(1:ndims(x), dims)])
    views = Tensor[front]
    for _ in dims
        views = Tensor[bare.select(view, 1, i) for view in views for i in axes(view, 1)]
    end
    sizes = drop ? Tuple(size(x, dim) for dim in dims) :
            Tuple(dim in dims ? size(x, dim) : 1 for dim in 1:ndims(x))
    drop || issorted(dims) || throw(ArgumentError("with drop=false, give dims in rising order"))
    return Slices(reshape(views, sizes))
end

as_columns(x::Tensor)::Tensor = ndims(x) == 1 ? with_rank(x, 2) : as_matrix(x)
Base.eachrow(x::Tensor)::Slices = eachslice(as_columns(x); dims=1)
Base.eachcol(x::Tensor)::Slices = eachslice(as_columns(x); dims=2)

function Base.selectdim(x::Tensor, dim::Integer, index)::Tensor
    rank = max(check_dimension(dim), ndims(x))
    return view(with_rank(x, rank), (d == dim ? index : (:) for d in 1:rank)...)
end

function Base.mapslices(f, x::Tensor; dims)::Tensor
    inner = dims isa Colon ? collect(1:ndims(x)) : sort!(unique!(collect(Int, dims)[:]))
    whole = with_rank(x, max(ndims(x), maximum(inner; init=0)))
    outer = setdiff(1:ndims(whole), inner)
    slices = eachslice(whole; dims=Tuple(outer))
    results = promote_parts(Any[f(copy(slice)) for slice in vec(slices.views)], x)
    stacked = bare.stack(Tensor[with_rank(result, length(inner)) for result in results], -1)
    sizes = Int[shape(stacked)[1:end-1]; size(slices)...]
    return copy(bare.permute(reshaped(stacked, sizes), invperm([inner; outer])))
end
