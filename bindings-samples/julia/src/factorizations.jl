# Factorizations, whose parts are tensors with gradients.

"What `cholesky`, `lu`, `qr`, `svd` and `eigen` give. Its properties are those of Julia's."
struct Factors{kind}
    parts::NamedTuple
    order::Tuple{Vararg{Symbol}}  # in which it destructures
    matrix::Tensor
    solve::Function
end

parts(factors::Factors)::NamedTuple = getfield(factors, :parts)
matrix(factors::Factors)::Tensor = getfield(factors, :matrix)

function Factors{kind}(x::Tensor, order::Tuple, solve::Function=\; parts...) where {kind}
    return Factors{kind}(NamedTuple(parts), order, copy(x), solve)
end

Base.getproperty(factors::Factors, name::Symbol) = getproperty(parts(factors), name)
Base.propertynames(factors::Factors) = keys(parts(factors))
Base.show(io::IO, factors::Factors{kind}) where {kind} =
    print(io, kind, " of a ", summary(matrix(factors)), ", with ", join(keys(parts(factors)), ", "))

function Base.iterate(factors::Factors, i::Int=1)
    order = getfield(factors, :order)
    return i > length(order) ? nothing : (getproperty(factors, order[i]), i + 1)
end

function Base.:\(factors::Factors, y::Operand)::Tensor
    a, b = promote_parts(Any[matrix(factors), y])
    eltype(a) == eltype(matrix(factors)) || return a \ b
    return with_rank(getfield(factors, :solve)(a, as_columns(b)), ndims(b))
end

Base.:/(x::Operand, factors::Factors)::Tensor = x / matrix(factors)
Base.:\(factors::Factorization, y::Tensor)::Tensor = AbstractMatrix(factors) \ y
Base.size(factors::Factors, dim...) = size(matrix(factors), dim...)
LinearAlgebra.issuccess(factors::Factors)::Bool = get(parts(factors), :info, 0) == 0

for f in (:(Base.inv), :(LinearAlgebra.det), :(LinearAlgebra.logdet), :(LinearAlgebra.logabsdet))
    @eval $f(factors::Factors) = $f(matrix(factors))
end

# ---- Triangular factors

function LinearAlgebra.cholesky(x::Tensor; check::Bool=true)::Factors{:cholesky}
    a = as_floats(as_square(x))
    L, status = bare.linalg_cholesky_ex(a)
    info = a == a' ? Int(status[]) : -1
    check && info != 0 && throw(PosDefException(info))
    solve = (_, b) -> info == 0 ? bare.cholesky_solve(b, L) : throw(PosDefException(info))
    return Factors{:cholesky}(a, (:L, :U), solve; L, U=L', UL=L', info)
end

Base.inv(factors::Factors{:cholesky})::Tensor = hermitianpart(factors \ one(factors.L))
LinearAlgebra.logdet(factors::Factors{:cholesky})::Tensor = 2sum(log, real(diag(factors.L)))
LinearAlgebra.isposdef(factors::Factors{:cholesky})::Bool = issuccess(factors)

function LinearAlgebra.lu(x::Tensor; check::Bool=true)::Factors{:lu}
    a = (check ? as_finite : as_floats)(as_matrix(x))
    packed, pivots, status = bare.linalg_lu_factor_ex(a)
    info = Int(status[])
    check && info != 0 && throw(SingularException(info))
    P, L, U = bare.lu_unpack(packed, pivots)
    solve = (_, b) -> info == 0 ? bare.linalg_lu_solve(packed, pivots, b) :
                      throw(SingularException(info))
    p = Array(bare.argmax(real(P), 1))
    return Factors{:lu}(a, (:L, :U, :p), solve; L, U, p, P=transpose(P), info)
end

"""
The `Q` of a tall matrix. As Julia's, it multiplies `R` or a vector of either length, and `Matrix`
gives its first columns. Only those have a gradient.
"""
struct TallQ
    thin::Tensor
    matrix::Tensor
end

full(q::TallQ)::Tensor = without_gradient(a -> qr(a).Q * I, q.matrix)
Base.size(q::TallQ, dim::Integer)::Int = dim <= 2 ? size(q.thin, 1) : 1
Base.size(q::TallQ)::Dims{2} = (size(q, 1), size(q, 2))
Base.Matrix(q::TallQ)::Tensor = copy(q.thin)
Base.adjoint(q::TallQ)::Tensor = full(q)'
Base.:*(q::TallQ, y::Operand)::Tensor = (size(y, 1) == size(q.thin, 2) ? q.thin : full(q)) * y

function Base.getindex(q::TallQ, rows, columns)
    return (is_within(axes(q.thin, 1)[columns], size(q.thin, 2)) ? q.thin : full(q))[rows, columns]
end

function LinearAlgebra.qr(x::Tensor)::Factors{:qr}
    a = as_floats(as_columns(x))
    Q, R = bare.linalg_qr(a)
    return Factors{:qr}(a, (:Q, :R); Q=size(a, 1) > size(a, 2) ? TallQ(Q, copy(a)) : Q, R)
end

# ---- Spectra

"""
The unit factor by which each column differs from Julia's. A singular vector or an eigenvector is
only defined up to such a factor, and each LAPACK routine chooses its own.
"""
function phases(columns::Tensor, wanted::AbstractMatrix)::Tensor
    overlaps = sum(conj(Array(columns)) .* wanted; dims=1)
    return tensor_on(columns, map(x -> iszero(x) ? one(x) : sign(x), overlaps))
end

LinearAlgebra.svdvals(x::Tensor)::Tensor = bare.linalg_svdvals(as_floats(as_columns(x)))

function LinearAlgebra.svd(x::Tensor; full::Bool=false)::Factors{:svd}
    a = as_floats(as_columns(x))
    full && size(a, 1) != size(a, 2) && is_recorded(a) &&
        throw(ArgumentError("a full svd has no gradient. For its value alone, use detach(t)"))
    host = svd(Array(a); full)
    U, S, Vt = is_recorded(a) ? bare.linalg_svd(a, false) :
               map(part -> tensor_on(a, part), (host.U, host.S, host.Vt))
    if is_recorded(a)
        phase = phases(U, host.U)
        U, Vt = U .* phase, Vt .* phase'
    end
    return Factors{:svd}(a, (:U, :S, :V), (a, b) -> pinv(a) * b; U, S, Vt, V=Vt')
end

"Julia's order: by real part, then by imaginary part. Real values get a real type."
function in_order(a::Tensor, values::Tensor)::Tuple{Tensor,Vector{Int}}
    order = sortperm(values; by=reim)
    return (!is_complex(a) && isreal(values) ? real(values) : values)[order], order
end

function LinearAlgebra.eigvals(x::Tensor)::Tensor
    a = as_finite(as_square(x))
    return a == a' ? bare.linalg_eigvalsh(a) : first(in_order(a, bare.linalg_eigvals(a)))
end

function LinearAlgebra.eigen(x::Tensor)::Factors{:eigen}
    a = as_floats(as_square(x))
    host = eigen(Array(a))
    if !is_recorded(a)
        values, vectors = tensor_on(a, host.values), tensor_on(a, host.vectors)
    elseif a == a'
        values, vectors = bare.linalg_eigh(a)
    else
        unordered, columns = bare.linalg_eig(a)
        values, order = in_order(a, unordered)
        vectors = real_like(values, columns[:, order])
    end
    is_recorded(a) && (vectors = vectors .* phases(vectors, host.vectors))
    return Factors{:eigen}(a, (:values, :vectors); values, vectors)
end

LinearAlgebra.eigvecs(x::Tensor)::Tensor = eigen(x).vectors
LinearAlgebra.eigvecs(factors::Factors{:eigen})::Tensor = factors.vectors
LinearAlgebra.eigvals(factors::Factors{:eigen})::Tensor = factors.values
LinearAlgebra.svdvals(factors::Factors{:svd})::Tensor = factors.S
LinearAlgebra.eigmax(x::Tensor)::Tensor = maximum(eigvals(x))
LinearAlgebra.eigmin(x::Tensor)::Tensor = minimum(eigvals(x))
