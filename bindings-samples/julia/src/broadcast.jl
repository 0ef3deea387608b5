# Dots, by Julia's rules: shapes line up from the first dimension, and element types promote as an
# Array's do. Each function in a dotted expression is one op, so gradients flow through it.

const ARITHMETIC = Union{map(typeof, (+, -, *, /))...}
const COMPARISON = Union{map(typeof, (==, !=, <, <=, >, >=))...}
const BITWISE = Union{map(typeof, (&, |, xor, ~))...}

struct TensorStyle <: BroadcastStyle end

Broadcast.BroadcastStyle(::Type{<:Union{Tensor,Selection}}) = TensorStyle()
Broadcast.BroadcastStyle(style::TensorStyle, ::BroadcastStyle) = style
Broadcast.BroadcastStyle(style::TensorStyle, ::Broadcast.Unknown) = style
Broadcast.broadcastable(tensor::Tensor)::Tensor = tensor

@inline Broadcast.materialize(dotted::Broadcasted{TensorStyle})::Tensor = evaluate(dotted)

function Broadcast.materialize!(::TensorStyle, destination, dotted::Broadcasted)
    operands = map(evaluate, dotted.args)
    if dotted.f === identity
        store!(destination, only(operands))
    elseif !update!(destination, dotted.f, operands...)
        values = applied(dotted, operands)
        store!(destination, values)
        discard(dotted, values)
    end
    map(discard, dotted.args, operands)
    return destination
end

store!(array::AbstractArray, values::Tensor) = array .= Array(values)
store!(destination::Union{Tensor,Selection}, values) = assign!(destination, values, repeated)

"Does `x .+= y` and its kin in one pass, if that gives what two would."
function update!(destination::Tensor, f::ARITHMETIC, x::Tensor, y::Union{Tensor,Real})::Bool
    x === destination && needs_no_care(f, x, y) && (y isa Real || is_ready(y, x)) || return false
    f === (+) ? x.add_(y) : f === (-) ? x.sub_(y) : f === (*) ? x.mul_(y) : x.div_(y)
    return true
end
update!(_, _, _...)::Bool = false

@inline function evaluate(dotted::Broadcasted)
    operands = map(evaluate, dotted.args)
    result = applied(dotted, operands)
    map(discard, dotted.args, operands)
    return result
end

@inline applied(dotted::Broadcasted{TensorStyle}, operands::Tuple)::Tensor =
    elementwise(dotted.f, operands...)

function applied(dotted::Broadcasted, operands::Tuple)
    # An Array would get a fresh draw for each of its elements, and this part is computed once.
    (isempty(operands) || dotted.f in (rand, randn)) &&
        throw(ArgumentError("$(dotted.f) can't be called for each element of a tensor"))
    return broadcast(dotted.f, operands...)
end

evaluate(operand::Ref) = operand[]
evaluate(operand::Tuple)::Vector = collect(operand)
evaluate(operand) = operand

"Nothing else has seen the result of an inner dot, so it needn't wait for a collection."
discard(::Broadcasted{TensorStyle}, result::Tensor)::Nothing = finalize(result)
discard(_, _)::Nothing = nothing

# ---- Which op a function is

op_name(f) = throw(ArgumentError("no op stands for $f in a dotted expression: call a named op, " *
                                 "or use Array(tensor)"))

for f in (:abs, :sqrt, :exp, :exp2, :expm1, :log, :log2, :log10, :log1p, :sin, :cos, :tan, :asin,
          :acos, :atan, :sinh, :cosh, :tanh, :asinh, :acosh, :atanh, :floor, :ceil, :round, :trunc,
          :hypot, :angle, :isnan, :isinf, :isfinite, :clamp)
    @eval op_name(::typeof($f))::Symbol = $(QuoteNode(f))
end

for (f, name) in (:+ => :add, :- => :sub, :* => :mul, :/ => :div, :^ => :pow, :(==) => :eq,
                  :!= => :ne, :< => :lt, :<= => :le, :> => :gt, :>= => :ge, :max => :maximum,
                  :min => :minimum, :mod => :remainder, :rem => :fmod, :inv => :reciprocal,
                  :! => :bitwise_not, :~ => :bitwise_not, :& => :bitwise_and, :| => :bitwise_or,
                  :xor => :bitwise_xor, :ifelse => :where)
    @eval op_name(::typeof($f))::Symbol = $(QuoteNode(name))
end

"Runs `f` on operands whose ranks and dtypes agree."
@inline kernel(f::F, operands::Vararg{Any,N}) where {F,N} =
    getproperty(torch, op_name(f))(operands...)
kernel(f::Union{typeof(+),typeof(*)}, number::Real, x::Tensor) = kernel(f, x, number)
kernel(f::Union{typeof(-),typeof(/)}, number::Real, x::Tensor) =
    kernel(f, beside(x, number, describe(x).dtype), x)
kernel(::typeof(-), x) = torch.neg(x)
kernel(::typeof(atan), y, x) = torch.atan2(y, x)
kernel(::typeof(div), x, y) = quotient(x, y, "trunc")
kernel(::typeof(fld), x, y) = quotient(x, y, "floor")
kernel(::typeof(abs2), x) = torch.square(torch.abs(x))
kernel(::typeof(conj), x) = copy(torch.conj(x))
kernel(::typeof(real), x) = copy(torch.real(x))
kernel(::typeof(imag), x) = torch.is_complex(x) ? copy(torch.imag(x)) : zero(x)
kernel(::Union{typeof(identity),typeof(+),typeof(*),typeof(float)}, x) = copy(x)

"Only for integers, since Julia and libtorch round the quotients of floats differently."
function quotient(x::Tensor, y::Tensor, rounding_mode::String)::Tensor
    eltype(x) <: Integer || throw(ArgumentError("for floats, write $rounding_mode.(x ./ y)"))
    return torch.div(x, y; rounding_mode)
end

# ---- One function of a dotted expression

@inline function elementwise(f::F, operands::Vararg{Any,N})::Tensor where {F,N}
    return needs_no_care(f, operands...) ? kernel(f, operands...) : promoted(f, Any[operands...])
end

elementwise(f::Union{typeof(+),typeof(*)}, a, b, c, rest...)::Tensor =
    foldl((x, y) -> broadcast(f, x, y), (a, b, c, rest...))
elementwise(::typeof(Base.literal_pow), ::typeof(^), x::Tensor, ::Val{power}) where {power} =
    power < 0 ? inv.(x) .^ -power : elementwise(^, x, power)
elementwise(T::Type, x::Tensor)::Tensor =
    eltype(x) == T ? torch.to(x, T; copy=true) : converted(x, T)

"Whether PyTorch's rules give Julia's answer for these operands as they are."
needs_no_care(_, _...)::Bool = false
@inline needs_no_care(f::F, x::Tensor) where {F} = is_plain(f, describe(x).dtype)

@inline function needs_no_care(f::F, x::Tensor, y::Tensor)::Bool where {F}
    a, b = describe(x), describe(y)
    return is_plain(f, a.dtype) && a.dtype == b.dtype &&
           (a.rank == b.rank || a.rank == 0 || b.rank == 0)
end

@inline needs_no_care(f::ARITHMETIC, number::Real, x::Tensor)::Bool = needs_no_care(f, x, number)

@inline function needs_no_care(f::Union{ARITHMETIC,COMPARISON,typeof(^)}, x::Tensor, number::Real)
    dtype = describe(x).dtype
    is_plain(f, dtype) && number isa Union{Int,Float32,Float64} || return false
    is_plain_float(dtype) || return dtype == INT64 && number isa Int
    T = dtype == FLOAT64 ? Float64 : Float32
    f isa COMPARISON && return dtype != BFLOAT16 && T(number) == number
    return dtype != FLOAT32 || !(number isa Float64)
end

needs_no_care(::typeof(clamp), x::Tensor, low::Real, high::Real)::Bool =
    needs_no_care(+, x, low) && needs_no_care(+, x, high)

function needs_no_care(::typeof(ifelse), mask::Tensor, x::Tensor, y::Tensor)::Bool
    m, a, b = describe(mask), describe(x), describe(y)
    return m.dtype == BOOLEAN && a.dtype == b.dtype && m.rank == a.rank == b.rank
end

"Whether Julia and PyTorch agree on `f` of operands that all have this dtype."
@inline is_plain(f::F, dtype::Int32) where {F} =
    is_plain_float(dtype) ||
    dtype == INT64 && f isa Union{COMPARISON,BITWISE,typeof(+),typeof(-),typeof(*)} ||
    dtype == BOOLEAN && f isa Union{COMPARISON,BITWISE,typeof(!)}

# bfloat16 has no arithmetic in Julia, so it keeps PyTorch's.
is_plain_float(dtype::Int32)::Bool = dtype in (FLOAT32, FLOAT64, BFLOAT16)
