# Which op a Julia function of numbers is, and the domain errors that libtorch doesn't raise.

"Whether one op, or a few, stand for `f` of so many operands."
op_arity(_, ::Int)::Bool = false

const UNARY_OPS = (
    (f => f for f in (:abs, :sqrt, :exp, :exp2, :expm1, :log, :log2, :log10, :log1p, :sin, :cos,
                      :tan, :asin, :acos, :sinh, :cosh, :tanh, :asinh, :acosh, :atanh, :floor,
                      :ceil, :round, :trunc, :angle, :isnan, :isinf, :isfinite))...,
    :inv => :reciprocal, :! => :bitwise_not, :~ => :bitwise_not)

const BINARY_OPS = (
    :/ => :div, :^ => :pow, :(==) => :eq, :!= => :ne, :< => :lt, :<= => :le, :> => :gt, :>= => :ge,
    :max => :maximum, :min => :minimum, :mod => :remainder, :rem => :fmod, :hypot => :hypot,
    :& => :bitwise_and, :| => :bitwise_or, :xor => :bitwise_xor)

for (counts, pairs) in (1 => UNARY_OPS, 2 => BINARY_OPS, 3 => (:clamp => :clamp, :ifelse => :where),
                        1:2 => (:+ => :add, :- => :sub, :* => :mul, :atan => :atan))
    for (f, name) in pairs
        @eval op_name(::typeof($f))::Symbol = $(QuoteNode(name))
        @eval op_arity(::typeof($f), count::Int)::Bool = count in $counts
    end
end

op_arity(::Union{map(typeof, (abs2, conj, real, imag, identity, float, sign))...}, count::Int) =
    count == 1
op_arity(::Union{typeof(div),typeof(fld)}, count::Int)::Bool = count == 2

"Runs `f` on operands whose ranks and dtypes agree."
@inline kernel(f::F, operands::Vararg{Any,N}) where {F,N} =
    getproperty(bare, op_name(f))(operands...)
kernel(f::Union{typeof(+),typeof(*)}, number::Real, x::Tensor) = kernel(f, x, number)
kernel(f::Union{typeof(-),typeof(/)}, number::Real, x::Tensor) =
    kernel(f, tensor_on(x, number, describe(x).dtype), x)
kernel(::typeof(-), x) = bare.neg(x)
kernel(::typeof(atan), y, x) = bare.atan2(y, x)
kernel(::typeof(div), x, y) = quotient(div, x, y, "trunc")
kernel(::typeof(fld), x, y) = quotient(fld, x, y, "floor")
kernel(::typeof(abs2), x) = bare.square(is_complex(x) ? bare.abs(x) : x)
kernel(::typeof(conj), x) = copy(bare.conj(x))
kernel(::typeof(real), x) = copy(bare.real(x))
kernel(::typeof(imag), x) = is_complex(x) ? copy(bare.imag(x)) : zero(x)
# For some complex numbers, libtorch's own gives the other branch.
kernel(::typeof(acosh), x) =
    is_complex(x) ? 2 .* log.(sqrt.((x .+ 1) ./ 2) .+ sqrt.((x .- 1) ./ 2)) : bare.acosh(x)
kernel(::typeof(sign), x) = bare.where(bare.isnan(x), x, bare.sgn(x))
kernel(::Union{typeof(identity),typeof(+),typeof(*),typeof(float)}, x) = copy(x)

"libtorch's `clamp` differs from Julia's where the bounds are NaN or out of order."
function kernel(::typeof(clamp), x::Tensor, low::Tensor, high::Tensor)::Tensor
    ndims(low) == ndims(high) == 0 && low < high && return bare.clamp(x, low, high)
    return bare.where(bare.gt(x, high), high, bare.where(bare.lt(x, low), low, x))
end

is_complex(x::Tensor)::Bool = zero_element(x) isa Complex

"Julia and libtorch round the quotients of floats differently."
quotient(f::Function, x::Tensor, y::Tensor, rounding_mode::String)::Tensor =
    eltype(x) <: Integer ? bare.div(x, y; rounding_mode) : mapped(f, Any[x, y])

# ---- Domains

const PARTIAL = Union{map(typeof, (sqrt, log, log2, log10, log1p, sin, cos, tan, asin, acos, acosh,
                                   atanh, ^))...}

"Gives the result of `f`, or throws the `DomainError` that Julia would."
@inline in_domain(_, result::Tensor, _)::Tensor = result

@inline function in_domain(f::PARTIAL, result::Tensor, operands)::Tensor
    if f === (^) && eltype(operands[2]) <: Integer
        is_signed = eltype(result) <: Integer && !(operands[2] isa Integer && operands[2] >= 0)
        is_signed && any(operands[2] .< 0) && compute_on_host(f, Any[operands...])
    elseif has_nan(result)
        compute_on_host(f, Any[operands...])
    end
    return result
end

@noinline compute_on_host(@nospecialize(f), operands::Vector{Any}) =
    broadcast(f, map(on_host, operands)...)

"For an elementwise op's result, whose memory has no gaps."
function has_nan(result::Tensor)::Bool
    (; data, dtype, device, element_count, strides) = describe(result)
    if device == CPU && data != C_NULL && element_count <= SCANNED_IN_JULIA
        dtype == FLOAT32 && return GC.@preserve result has_nan(Ptr{Float32}(data), element_count)
        dtype == FLOAT64 && return GC.@preserve result has_nan(Ptr{Float64}(data), element_count)
    end
    eltype(result) <: AbstractFloat && (data != C_NULL || strides == C_NULL) || return false
    total = locally(() -> bare.sum(result)::Tensor, GRAD, 0)
    found = isnan(total[])
    finalize(total)
    return found
end

"Above this count, libtorch's threads are faster."
const SCANNED_IN_JULIA = 2^17

function has_nan(data::Ptr{T}, count::Int)::Bool where {T}
    found = false
    for i in 1:count
        found |= isnan(unsafe_load(data, i))
    end
    return found
end
