# Base's operators and array functions, with the meaning that they have for an Array.

const Operand = Union{Tensor,AbstractArray}

# ---- Arithmetic

@inline function termwise(f::F, x::Tensor, y::Tensor)::Tensor where {F}
    a, b = describe(x), describe(y)
    alike = is_plain(f, a.dtype) && a.dtype == b.dtype && same_shape(x, a, y, b)
    return alike ? kernel(f, x, y) : checked_termwise(f, x, y)
end
termwise(f, x::Operand, y::Operand)::Tensor = checked_termwise(f, x, y)

@noinline function checked_termwise(f, x::Operand, y::Operand)::Tensor
    all(dim -> size(x, dim) == size(y, dim), 1:max(ndims(x), ndims(y))) ||
        ndims(x) == 0 || ndims(y) == 0 ||
        throw(DimensionMismatch("sizes $(size(x)) and $(size(y)) differ: to broadcast, use .$f"))
    return elementwise(f, x, y)
end

"Matrix multiplication. A tensor with no dimensions stands for a number."
function product(x::Tensor, y::Tensor)::Tensor
    a, b = describe(x), describe(y)
    a.rank == 2 && b.rank in (1, 2) && a.dtype == b.dtype && return torch.matmul(x, y)
    (a.rank == 0 || b.rank == 0) && return elementwise(*, x, y)
    a.rank <= 2 && b.rank <= 2 && size(x, 2) == size(y, 1) && (a.rank == 2 || b.rank == 2) ||
        throw(DimensionMismatch("can't multiply matrices of sizes $(size(x)) and $(size(y)): " *
                                "use .* for elements, or torch.matmul for batches"))
    T = promote_type(eltype(x), eltype(y))
    return torch.matmul(torch.to(with_rank(x, 2), T), torch.to(y, T))
end
product(x::Tensor, y::AbstractArray)::Tensor = product(x, beside(x, y))
product(x::AbstractArray, y::Tensor)::Tensor = product(beside(y, x), y)

function same_elements(x::Operand, y::Operand)::Bool
    x isa Tensor && y isa Tensor && describe(x).dtype == describe(y).dtype &&
        return torch.equal(x, y)
    return size(x) == size(y) && all(x .== y)
end

for (X, Y) in ((Tensor, Tensor), (Tensor, AbstractArray), (AbstractArray, Tensor))
    @eval begin
        Base.:+(x::$X, y::$Y)::Tensor = termwise(+, x, y)
        Base.:-(x::$X, y::$Y)::Tensor = termwise(-, x, y)
        Base.:*(x::$X, y::$Y)::Tensor = product(x, y)
        Base.:(==)(x::$X, y::$Y)::Bool = same_elements(x, y)
        Base.isequal(x::$X, y::$Y)::Bool = isequal(Array(x), Array(y))
        Base.isapprox(x::$X, y::$Y; options...)::Bool = isapprox(Array(x), Array(y); options...)
    end
end

Base.hash(tensor::Tensor, seed::UInt)::UInt = hash(Array(tensor), seed)

for f in (:+, :-, :*)
    @eval Base.$f(x::Tensor, number::Number)::Tensor = elementwise($f, x, number)
    @eval Base.$f(number::Number, x::Tensor)::Tensor = elementwise($f, number, x)
end

Base.:-(x::Tensor)::Tensor = elementwise(-, x)
Base.:/(x::Tensor, number::Number)::Tensor = elementwise(/, x, number)
Base.:/(x::Union{Tensor,Number}, y::Tensor)::Tensor = elementwise(/, x, as_number(y))
Base.inv(x::Tensor)::Tensor = ndims(x) == 0 ? inv.(x) : torch.linalg_inv(float.(as_matrix(x)))

Base.:^(x::Tensor, power::Number)::Tensor =
    ndims(x) == 0 ? elementwise(^, x, power) : torch.linalg_matrix_power(as_matrix(x), power)

"Solves a square system, or else finds the shortest least-squares solution."
function Base.:\(x::Tensor, y::Tensor)::Tensor
    T = float(promote_type(eltype(x), eltype(y)))
    a, b = torch.to(as_matrix(x), T), torch.to(y, T)
    return size(a, 1) == size(a, 2) ? torch.linalg_solve(a, b) : torch.linalg_lstsq(a, b).solution
end

as_number(x::Tensor)::Tensor =
    ndims(x) == 0 ? x : throw(DimensionMismatch("a $(summary(x)) is no number: add a dot"))
as_matrix(x::Tensor)::Tensor =
    ndims(x) == 2 ? x : throw(DimensionMismatch("a $(summary(x)) is no matrix"))

# A loss, say, compares as the number that it holds.
for f in (:<, :<=, :isapprox)
    @eval Base.$f(x::Tensor, y::Number; options...)::Bool = $f(as_number(x)[], y; options...)
    @eval Base.$f(x::Number, y::Tensor; options...)::Bool = $f(x, as_number(y)[]; options...)
end
Base.:<(x::Tensor, y::Tensor)::Bool = as_number(x)[] < y
Base.:<=(x::Tensor, y::Tensor)::Bool = as_number(x)[] <= y
Base.:(==)(x::Tensor, y::Number)::Bool = ndims(x) == 0 && x[] == y
Base.:(==)(x::Number, y::Tensor)::Bool = y == x

# ---- Shapes

permutedims_view(x::Tensor, order::Vector{Int})::Tensor = one_based(() -> torch.permute(x, order))

"A view with the dimensions backwards, whose row-major order is the tensor's column-major order."
function reversed(x::Tensor)::Tensor
    rank = ndims(x)
    return rank <= 1 ? x : rank == 2 ? torch.t(x) : permutedims_view(x, collect(rank:-1:1))
end

reshaped(x::Tensor, sizes::Vector{Int})::Tensor =
    reversed(torch.reshape(reversed(x), reverse(sizes)))

"Adds or drops trailing dimensions of size one."
function with_rank(x::Tensor, rank::Int)::Tensor
    added = rank - ndims(x)
    added == 1 && return torch.unsqueeze(x, -1)
    return added == 0 ? x : torch.reshape(x, [size(x, dim) for dim in 1:rank])
end

"Reshapes in column-major order. It shares memory if the strides allow, and copies if not."
Base.reshape(x::Tensor, sizes::Tuple{Vararg{Union{Integer,Colon}}})::Tensor =
    reshaped(x, collect(Int, size(reshape(1:length(x), sizes))))
Base.reshape(x::Tensor, sizes::Union{Integer,Colon}...)::Tensor = reshape(x, sizes)
Base.vec(x::Tensor)::Tensor = reshaped(x, [length(x)])

function Base.permutedims(x::Tensor, order::Union{Tuple,AbstractVector})::Tensor
    isperm(order) || throw(ArgumentError("$order is no permutation"))
    return copy(permutedims_view(x, collect(Int, order)))
end
Base.permutedims(x::Tensor)::Tensor = ndims(x) == 1 ? transpose(x) : permutedims(x, (2, 1))

Base.transpose(x::Tensor)::Tensor = torch.t(ndims(x) == 1 ? with_rank(x, 2) : x)
Base.adjoint(x::Tensor)::Tensor = eltype(x) <: Real ? transpose(x) : torch.conj(transpose(x))

function Base.dropdims(x::Tensor; dims::Union{Integer,Tuple})::Tensor
    return torch.reshape(x, size(dropdims(LinearIndices(size(x)); dims)))
end

# ---- Joining. The parts go in a vector, since Julia compiles anew for each length of a tuple.

function joined(parts::AbstractVector{Tensor}, dim::Integer)::Tensor
    dim >= 1 || throw(ArgumentError("there is no dimension $dim"))
    rank = max(Int(dim), maximum(ndims, parts))
    return one_based(() -> torch.cat(Tensor[with_rank(x, rank) for x in parts], dim))
end

Base.cat(first::Tensor, rest::Tensor...; dims::Integer)::Tensor =
    joined(Tensor[first, rest...], dims)
Base.vcat(first::Tensor, rest::Tensor...)::Tensor = joined(Tensor[first, rest...], 1)
Base.hcat(first::Tensor, rest::Tensor...)::Tensor = joined(Tensor[first, rest...], 2)
Base.reduce(::typeof(vcat), parts::AbstractVector{Tensor})::Tensor = joined(parts, 1)
Base.reduce(::typeof(hcat), parts::AbstractVector{Tensor})::Tensor = joined(parts, 2)

function Base.hvcat(counts::Tuple{Vararg{Int}}, first::Tensor, rest::Tensor...)::Tensor
    blocks = Iterators.Stateful(Tensor[first, rest...])
    return joined(Tensor[joined(collect(Iterators.take(blocks, n)), 2) for n in counts], 1)
end

function Base.stack(parts::AbstractVector{Tensor}; dims::Union{Integer,Colon}=:)::Tensor
    dims isa Colon || dims >= 1 || throw(ArgumentError("there is no dimension $dims"))
    return one_based(() -> torch.stack(parts, dims isa Colon ? -1 : dims))
end

# ---- Making and filling

Base.similar(x::Tensor)::Tensor = torch.empty_like(x)
Base.zero(x::Tensor)::Tensor = torch.zeros_like(x)
Base.fill!(x::Tensor, number::Number)::Tensor = x .= number

# ---- Reductions: with `dims`, the reduced dimensions stay, with size one

function reduction(name::Symbol, x::Tensor, dims::Union{Colon,Integer,Tuple,AbstractVector})::Tensor
    dims isa Colon && return call_op(name, x)
    all(>=(1), dims) || throw(ArgumentError("dimensions start at 1, and these are $dims"))
    rank = ndims(x)
    wanted = unique!(Int[dim for dim in dims if dim <= rank])
    # A dimension past the last has size one, and reducing it gives the result its type.
    isempty(wanted) && return with_rank(reduction(name, with_rank(x, rank + 1), rank + 1), rank)
    return one_based(() -> foldl((x, dim) -> call_op(name, x, dim, true)::Tensor, wanted; init=x))
end

for (f, name) in (:sum => :sum, :prod => :prod, :maximum => :amax, :minimum => :amin)
    @eval Base.$f(x::Tensor; dims=:)::Tensor = reduction($(QuoteNode(name)), x, dims)
end

for f in (:any, :all)
    @eval function Base.$f(x::Tensor; dims=:)::Union{Bool,Tensor}
        eltype(x) == Bool || throw(ArgumentError("$($f) needs Bools, not $(x.dtype)"))
        reduced = reduction($(QuoteNode(f)), x, dims)
        return dims isa Colon ? reduced[] : reduced
    end
end
