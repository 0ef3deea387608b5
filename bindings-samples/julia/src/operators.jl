# Base's operators, with the meaning that they have for an Array.

const HostRow = Union{Adjoint{<:Number,<:AbstractVector},Transpose{<:Number,<:AbstractVector}}

"Whether it is a vector's transpose, which has a matrix's size and its own rules for `*`."
is_row(x::Tensor)::Bool = getfield(x, :is_row) && ndims(x) == 2
is_row(x)::Bool = x isa HostRow

as_row(x::Tensor)::Tensor = (setfield!(x, :is_row, true); x)
@inline keep_row(x, result::Tensor)::Tensor = is_row(x) ? as_row(result) : result
keep_row(_, result) = result

as_number(x::Tensor)::Tensor =
    ndims(x) == 0 ? x : throw(DimensionMismatch("a $(summary(x)) is no number: add a dot"))
as_number(x::Number)::Number = x
as_matrix(x::Tensor)::Tensor =
    ndims(x) == 2 ? x : throw(DimensionMismatch("a $(summary(x)) is no matrix"))
as_vector(x::Tensor)::Tensor =
    ndims(x) == 1 ? x : throw(DimensionMismatch("a $(summary(x)) is no vector"))
as_square(x::Tensor)::Tensor =
    size(as_matrix(x), 1) == size(x, 2) ? x :
    throw(DimensionMismatch("a $(summary(x)) isn't square"))
as_floats(x::Tensor)::Tensor = zero_element(x) isa Integer ? float.(x) : x

"The sum is the quick test, but it can overflow. A meta tensor has no elements to test."
function is_finite(x::Tensor)::Bool
    total = bare.sum(x)::Tensor
    return describe(total).data == C_NULL || isfinite(total[]) || all(isfinite, x)
end

"Julia's solvers refuse Inf and NaN, where libtorch's give meaningless numbers."
as_finite(x::Tensor)::Tensor =
    is_finite(x) ? as_floats(x) : throw(ArgumentError("the matrix holds Infs or NaNs"))

# ---- Sums

@inline function add_or_sub(f::F, x::Tensor, y::Tensor)::Tensor where {F}
    a, b = describe(x), describe(y)
    alike = rules_agree_on(f, a.dtype) && a.dtype == b.dtype && same_shape(x, a, y, b) && !is_row(x)
    return alike ? kernel(f, x, y) : checked_add_or_sub(f, x, y)
end
add_or_sub(f, x::Operand, y::Operand)::Tensor = checked_add_or_sub(f, x, y)

@noinline function checked_add_or_sub(f, x::Operand, y::Operand)::Tensor
    all(dim -> size(x, dim) == size(y, dim), 1:max(ndims(x), ndims(y))) ||
        ndims(x) == 0 || ndims(y) == 0 ||
        throw(DimensionMismatch("sizes $(size(x)) and $(size(y)) differ: to broadcast, use .$f"))
    result = elementwise(f, x, y)
    return is_row(x) && is_row(y) ? as_row(result) : result
end

# ---- Products

"Matrix multiplication. A tensor with no dimensions stands for a number."
@inline function product(x::Tensor, y::Tensor)::Tensor
    a, b = describe(x), describe(y)
    is_usual = a.rank == 2 && b.rank in (1, 2) && a.dtype == b.dtype != BOOLEAN && !is_row(x)
    return is_usual ? bare.matmul(x, y) : checked_product(x, y)
end
product(x::Tensor, y::AbstractArray)::Tensor = product(x, keep_row(y, tensor_on(x, y)))
product(x::AbstractArray, y::Tensor)::Tensor = product(keep_row(x, tensor_on(y, x)), y)

@noinline function checked_product(x::Tensor, y::Tensor)::Tensor
    (ndims(x) == 0 || ndims(y) == 0) && return keep_row(x, keep_row(y, elementwise(*, x, y)))
    max(ndims(x), ndims(y)) == 2 && size(x, 2) == size(y, 1) ||
        throw(DimensionMismatch("can't multiply matrices of sizes $(size(x)) and $(size(y)): " *
                                "use .* for elements, or torch.matmul for batches"))
    ndims(x) == 1 && is_row(y) && return elementwise(*, x, y)
    T = promote_type(eltype(x), eltype(y))
    a, b = describe(x).dtype == describe(y).dtype != BOOLEAN ? (x, y) :
           map(z -> bare.to(z, T == Bool ? Int : T), (x, y))
    result = bare.matmul(with_rank(a, 2), b)::Tensor
    return !is_row(x) ? result : ndims(y) == 1 ? with_rank(result, 0) : as_row(result)
end

"Solves a square system, or else finds the shortest least-squares solution."
function left_quotient(x::Tensor, y::Tensor)::Tensor
    ndims(x) == 0 && return y / x
    size(x, 1) == size(y, 1) && ndims(y) in (1, 2) ||
        throw(DimensionMismatch("can't solve a system of sizes $(size(x)) and $(size(y))"))
    ndims(x) == 1 && return pinv(x) * y
    a, b = promote_parts(Any[as_finite(as_matrix(x)), y])
    return size(a, 1) == size(a, 2) ? bare.linalg_solve(a, b) : bare.linalg_lstsq(a, b).solution
end
left_quotient(x::Tensor, y::AbstractArray)::Tensor = left_quotient(x, tensor_on(x, y))
left_quotient(x::AbstractArray, y::Tensor)::Tensor = left_quotient(tensor_on(y, x), y)

right_quotient(x::Operand, y::Operand)::Tensor =
    ndims(y) == 0 ? keep_row(x, elementwise(/, x, y)) : copy((y' \ x')')

function same_elements(x::Operand, y::Operand)::Bool
    x isa Tensor && y isa Tensor && describe(x).dtype == describe(y).dtype &&
        return bare.equal(x, y)
    return size(x) == size(y) && all(x .== y)
end

host_array(x::Tensor)::Array = Array(x)
host_array(x::AbstractArray)::AbstractArray = eltype(x) <: Tensor ? map(on_host, x) : x

for (X, Y) in ((Tensor, Tensor), (Tensor, AbstractArray), (AbstractArray, Tensor))
    @eval begin
        Base.:+(x::$X, y::$Y)::Tensor = add_or_sub(+, x, y)
        Base.:-(x::$X, y::$Y)::Tensor = add_or_sub(-, x, y)
        Base.:*(x::$X, y::$Y)::Tensor = product(x, y)
        Base.:/(x::$X, y::$Y)::Tensor = right_quotient(x, y)
        Base.:\(x::$X, y::$Y)::Tensor = left_quotient(x, y)
        Base.:(==)(x::$X, y::$Y)::Bool = same_elements(x, y)
        Base.isequal(x::$X, y::$Y)::Bool = isequal(host_array(x), host_array(y))
        Base.isapprox(x::$X, y::$Y; options...)::Bool =
            isapprox(host_array(x), host_array(y); options...)
    end
end

Base.hash(tensor::Tensor, seed::UInt)::UInt = hash(on_host(tensor), seed)

for f in (:+, :-, :*)
    @eval Base.$f(x::Tensor, number::Number) = keep_row(x, elementwise($f, x, number))
    @eval Base.$f(number::Number, x::Tensor) = keep_row(x, elementwise($f, number, x))
end

Base.:+(x::Tensor)::Tensor = eltype(x) == Bool ? keep_row(x, Int.(x)) : x
Base.:-(x::Tensor)::Tensor = keep_row(x, elementwise(-, x))
Base.:/(x::Tensor, number::Number) = keep_row(x, elementwise(/, x, number))
Base.:/(number::Number, y::Tensor) = elementwise(/, number, as_number(y))
Base.:\(number::Number, y::Tensor) = y / number
Base.:\(x::Tensor, number::Number) = number / x
Base.inv(x::Tensor)::Tensor = ndims(x) == 0 ? inv.(x) : bare.linalg_inv(as_finite(as_square(x)))

function Base.:^(x::Tensor, power::Number)
    ndims(x) == 0 && return elementwise(^, x, power)
    isinteger(power) || return without_gradient(^, x, power)
    matrix = power < 0 ? as_finite(x) : power isa Integer ? +x : as_floats(x)
    return bare.linalg_matrix_power(as_square(matrix), Int(power))::Tensor
end
Base.:^(x::Tensor, power::Tensor) = elementwise(^, as_number(x), as_number(power))
Base.:^(x::Number, power::Tensor) = elementwise(^, x, as_number(power))

"Julia's own `f` on copies, for what has no differentiable op."
function without_gradient(f, args...; options...)
    any(is_recorded, args) && throw(ArgumentError(
        "$f of these arguments has no gradient. For its value alone, use detach(t)"))
    return by_elements(f, args...; options...)
end
