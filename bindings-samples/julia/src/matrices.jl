# LinearAlgebra's products, norms and special matrices.

function inner_product(x::Operand, y::Operand)::Tensor
    length(x) == length(y) && (ndims(x) != 2 || ndims(y) != 2 || size(x) == size(y)) ||
        throw(DimensionMismatch("sizes $(size(x)) and $(size(y)) have no dot product"))
    ndims(x) == ndims(y) == 0 && return conj(x) .* y
    a, b = map(flattened, promote_parts(Any[x, y]))
    return eltype(a) <: Integer ? reduce(+, a .* b) : bare.vdot(a, b)
end

function cross_product(x::Operand, y::Operand)::Tensor
    size(x) == size(y) == (3,) || throw(DimensionMismatch("cross takes two vectors of length 3"))
    return bare.linalg_cross(promote_parts(Any[x, y])...)
end

function kronecker_product(x::Operand, y::Operand)::Tensor
    rank = max(ndims(x), ndims(y))
    rank <= 2 || throw(DimensionMismatch("kron takes vectors and matrices"))
    result = bare.kron((bare.contiguous(with_rank(z, rank)) for z in promote_parts(Any[x, y]))...)
    return is_row(x) && is_row(y) ? as_row(result) : result
end

for (X, Y) in OPERAND_PAIRS
    @eval begin
        LinearAlgebra.dot(x::$X, y::$Y)::Tensor = inner_product(x, y)
        LinearAlgebra.cross(x::$X, y::$Y)::Tensor = cross_product(x, y)
        LinearAlgebra.kron(x::$X, y::$Y)::Tensor = kronecker_product(x, y)
    end
end
LinearAlgebra.dot(x::Tensor, y::Number) = conj(as_number(x)) * y
LinearAlgebra.dot(x::Number, y::Tensor) = conj(x) * as_number(y)

"Julia multiplies in the type of all three operands, so that small integers don't wrap."
function multiply_add(x::Part, y::Part, z::Part)
    T = real(promote_type(eltype(x), eltype(y), eltype(z)))
    return (real(eltype(x)) == T ? x : one(T) * x) * y .+ z
end

Base.muladd(x::Tensor, y::Part, z::Part) = multiply_add(x, y, z)
Base.muladd(x::HostValue, y::Tensor, z::Part) = multiply_add(x, y, z)
Base.muladd(x::HostValue, y::HostValue, z::Tensor) = multiply_add(x, y, z)

# ---- Norms

function LinearAlgebra.norm(x::Tensor, p::Real=2)::Tensor
    floats = as_floats(x)
    isempty(x) && return real(sum(floats))
    result = bare.linalg_vector_norm(floats, float(p))::Tensor
    (p in (0, 1, Inf, -Inf) || describe(result).data == C_NULL) && return result
    # libtorch's powers overflow and vanish where Julia's, which are scaled, don't.
    T = eltype(result)
    floatmin(T) / eps(T) < result[]^p < floatmax(T) && return result
    scale = norm(detach(floats), p > 0 ? Inf : -Inf)
    return 0 < scale < Inf ? scale * bare.linalg_vector_norm(floats / scale, float(p)) : result
end

LinearAlgebra.normalize(x::Tensor, p::Real=2)::Tensor = x / norm(x, p)

function LinearAlgebra.opnorm(x::Tensor, p::Real=2)::Tensor
    ndims(x) == 0 && return norm(x)
    p in (1, 2, Inf) || throw(ArgumentError("opnorm takes p = 1, 2 or Inf, not $p"))
    return bare.linalg_matrix_norm(as_floats(as_matrix(x)), float(p))
end

function LinearAlgebra.cond(x::Tensor, p::Real=2)::Tensor
    p in (1, 2, Inf) || throw(ArgumentError("cond takes p = 1, 2 or Inf, not $p"))
    return p == 2 ? bare.linalg_cond(as_floats(as_matrix(x))) : opnorm(x, p) * opnorm(inv(x), p)
end

# ---- Functions of a whole matrix

LinearAlgebra.tr(x::Tensor)::Tensor = ndims(x) == 0 ? x : reduce(+, diagview(as_square(x)))

function LinearAlgebra.det(x::Tensor)::Tensor
    ndims(x) == 0 && return x
    return is_finite(x) ? bare.linalg_det(as_floats(as_square(x))) : without_gradient(det, x)
end

function LinearAlgebra.logabsdet(x::Tensor)::Tuple{Tensor,Tensor}
    is_finite(x) || return map(part -> tensor_on(x, part), without_gradient(logabsdet, x))
    sign, logarithm = bare.linalg_slogdet(as_floats(as_square(x)))
    return logarithm, sign
end

function LinearAlgebra.logdet(x::Tensor)::Tensor
    logarithm, sign = logabsdet(x)
    return logarithm + log(is_complex(x) ? sign : detach(sign))
end

function LinearAlgebra.pinv(x::Tensor; atol::Real=0,
                            rtol::Real=atol > 0 ? 0 : eps(real(float(eltype(x)))) *
                                                      min(size(x, 1), size(x, 2)))::Tensor
    result = bare.linalg_pinv(as_floats(as_columns(x)); atol=float(atol), rtol=float(rtol))
    return ndims(x) == 1 ? as_row(result) : is_row(x) ? flattened(result) : result
end

matrix_exp(x::Tensor)::Tensor = bare.linalg_matrix_exp(as_finite(as_square(x)))
real_like(x::Tensor, result::Tensor)::Tensor = is_complex(x) ? result : real(result)

for (f, formula) in (:exp => :(matrix_exp(x)),
                     :cosh => :((matrix_exp(x) + matrix_exp(-x)) / 2),
                     :sinh => :((matrix_exp(x) - matrix_exp(-x)) / 2),
                     :cos => :(real_like(x, cosh(im * as_floats(x)))),
                     :sin => :(real_like(x, -im * sinh(im * as_floats(x)))))
    @eval Base.$f(x::Tensor) = ndims(x) == 2 ? $formula : elementwise($f, as_number(x))
end

for f in (:rank, :issymmetric, :ishermitian, :isposdef, :istriu, :istril, :isdiag, :diagind)
    @eval LinearAlgebra.$f(x::Tensor, args...; options...) = $f(on_host(x), args...; options...)
end

LinearAlgebra.nullspace(x::Tensor; options...) = without_gradient(nullspace, x; options...)
LinearAlgebra.lyap(a::Tensor, c::Tensor) = without_gradient(lyap, a, c)
LinearAlgebra.sylvester(a::Tensor, b::Tensor, c::Tensor) = without_gradient(sylvester, a, b, c)

# ---- Diagonals and triangles

LinearAlgebra.diagview(x::Tensor, k::Integer=0)::Tensor = bare.diagonal(as_matrix(x), k)
LinearAlgebra.diag(x::Tensor, k::Integer=0)::Tensor = copy(diagview(x, k))
LinearAlgebra.diagm(x::Tensor)::Tensor = bare.diag_embed(as_vector(x))
LinearAlgebra.triu(x::Tensor, k::Integer=0)::Tensor = bare.triu(as_matrix(x), k)
LinearAlgebra.tril(x::Tensor, k::Integer=0)::Tensor = bare.tril(as_matrix(x), k)
LinearAlgebra.hermitianpart(x::Tensor)::Tensor = as_square(x) / 2 + x' / 2

function LinearAlgebra.diagm(first::Pair{<:Integer,Tensor}, rest::Pair{<:Integer,Tensor}...)::Tensor
    side = maximum(((k, x),) -> length(x) + abs(k), (first, rest...))
    total = sum((first, rest...)) do (k, x)
        bare.diag_embed(bare.constant_pad_nd(as_vector(x), [0, side - abs(k) - length(x)]), k)
    end
    return converted(total, mapreduce(eltype ∘ last, promote_type, (first, rest...)))
end

identity_like(x::Tensor)::Tensor =
    bare.eye(size(x, 1); dtype=Value(DTYPE, describe(x).dtype), device=device(x))

Base.:+(x::Tensor, scaling::UniformScaling)::Tensor = x + scaling.λ * one(x)
Base.:+(scaling::UniformScaling, x::Tensor)::Tensor = x + scaling
Base.:-(x::Tensor, scaling::UniformScaling)::Tensor = x + -scaling
Base.:-(scaling::UniformScaling, x::Tensor)::Tensor = scaling.λ * one(x) - x
Base.:*(x::Tensor, scaling::UniformScaling) =
    ndims(x) == 0 ? ScaledIdentity(x * scaling.λ) : x * scaling.λ
Base.:*(scaling::UniformScaling, x::Tensor) = x * scaling
Base.:/(x::Tensor, scaling::UniformScaling)::Tensor = x / scaling.λ
Base.:\(scaling::UniformScaling, x::Tensor)::Tensor = x / scaling
Base.:/(scaling::UniformScaling, x::Tensor) = scaling * inv(x)
Base.:\(x::Tensor, scaling::UniformScaling) = scaling * inv(x)
Base.:(==)(x::Tensor, scaling::UniformScaling)::Bool = on_host(x) == scaling
Base.isapprox(x::Tensor, scaling::UniformScaling; options...)::Bool =
    isapprox(on_host(x), scaling; options...)

"`t * I` for a tensor of no dimensions, since a `UniformScaling` holds only a number."
struct ScaledIdentity
    λ::Tensor
end

Base.:+(x::Operand, (; λ)::ScaledIdentity)::Tensor = x + λ * one(tensor_on(λ, x))
Base.:+(scaling::ScaledIdentity, x::Operand)::Tensor = x + scaling
Base.:-(x::Operand, (; λ)::ScaledIdentity)::Tensor = x + ScaledIdentity(-λ)
Base.:-(scaling::ScaledIdentity, x::Operand)::Tensor = -x + scaling
Base.:*(x::Operand, (; λ)::ScaledIdentity)::Tensor = x * λ
Base.:*((; λ)::ScaledIdentity, x::Operand)::Tensor = λ * x

# ---- Special matrices are dense tensors that mirror their argument

"A mirror of `form(x)`. A write that keeps the form sets `x` to `put(x, matrix)`."
function special(form::Function, put::Function, x::Tensor)::Tensor
    return mirrored(source -> cast(form(source), describe(source).dtype), x) do source, matrix
        written = put(source, matrix)
        isequal(form(written), matrix) ||
            throw(ArgumentError("a special matrix can't hold this value there: write to a copy"))
        written
    end
end

LinearAlgebra.Diagonal(x::Tensor)::Tensor =
    ndims(x) == 1 ? special(diagm, (_, matrix) -> diag(matrix), x) : diagm(diag(x))

function is_upper(side::Symbol)::Bool
    side in (:U, :L) || throw(ArgumentError("a triangle is :U or :L, not $(repr(side))"))
    return side == :U
end

"One triangle, without its first `k` diagonals."
triangle(x::Tensor, upper::Bool, k::Int=0)::Tensor = upper ? triu(x, k) : tril(x, -k)

function special_triangle(form::Function, x::Tensor, upper::Bool, k::Int=0)::Tensor
    put(old, new) = triangle(new, upper, k) + triangle(old, !upper, 1 - k)
    return special(form, put, as_square(x))
end

for (name, upper) in (:UpperTriangular => true, :LowerTriangular => false)
    @eval LinearAlgebra.$name(x::Tensor)::Tensor =
        special_triangle(a -> triangle(a, $upper), x, $upper)
    @eval LinearAlgebra.$(Symbol(:Unit, name))(x::Tensor)::Tensor =
        special_triangle(a -> triangle(a, $upper, 1) + I, x, $upper, 1)
end

function LinearAlgebra.Symmetric(x::Tensor, side::Symbol=:U)::Tensor
    upper = is_upper(side)
    return special_triangle(a -> triangle(a, upper) + transpose(triangle(a, upper, 1)), x, upper)
end

function LinearAlgebra.Hermitian(x::Tensor, side::Symbol=:U)::Tensor
    upper = is_upper(side)
    return special_triangle(x, upper) do a
        triangle(a, upper, 1) + triangle(a, upper, 1)' + diagm(real(diag(a)))
    end
end
