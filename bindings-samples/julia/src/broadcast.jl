# Dots, by Julia's rules: shapes line up from the first dimension, and element types promote as an
# Array's do. Each function in a dotted expression is one op, so gradients flow through it.

struct TensorStyle <: BroadcastStyle end

Broadcast.BroadcastStyle(::Type{<:Union{Tensor,Selection}}) = TensorStyle()
Broadcast.BroadcastStyle(style::TensorStyle, ::BroadcastStyle) = style
Broadcast.BroadcastStyle(style::TensorStyle, ::Broadcast.Unknown) = style
Broadcast.broadcastable(tensor::Tensor)::Tensor = tensor

@inline Broadcast.materialize(dotted::Broadcasted{TensorStyle})::Tensor = evaluate(dotted)

function Broadcast.materialize!(::TensorStyle, destination, dotted::Broadcasted)
    is_plain = dotted.f === identity && !(only(dotted.args) isa Broadcasted)
    values = is_plain ? evaluate(only(dotted.args)) : evaluate(dotted)
    destination isa AbstractArray && return destination .= Array(values)
    assign!(destination, values, repeated)
    is_plain || discard(dotted, values)
    return destination isa Tensor ? destination : destination.tensor[destination.indices...]
end

@inline function evaluate(dotted::Broadcasted{TensorStyle})::Tensor
    operands = map(evaluate, dotted.args)
    result = elementwise(dotted.f, operands...)
    map(discard, dotted.args, operands)
    return result
end

function evaluate(dotted::Broadcasted)
    # An Array would get a fresh draw for each of its elements, and this part is computed once.
    (isempty(dotted.args) || dotted.f in (rand, randn)) &&
        throw(ArgumentError("$(dotted.f) can't be called for each element of a tensor"))
    return broadcast(dotted.f, map(x -> x isa Broadcasted ? evaluate(x) : x, dotted.args)...)
end

evaluate(operand::Ref) = operand[]
evaluate(operand::Tuple)::Vector = collect(operand)
evaluate(operand) = operand

"Nothing else has seen the result of an inner dot, so it needn't wait for a collection."
discard(::Broadcasted{TensorStyle}, result::Tensor)::Nothing = finalize(result)
discard(_, _)::Nothing = nothing

# ---- Which op a function is

const ARITHMETIC = Union{map(typeof, (+, -, *, /))...}
const COMPARISON = Union{map(typeof, (==, !=, <, <=, >, >=))...}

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
                  :xor => :bitwise_xor)
    @eval op_name(::typeof($f))::Symbol = $(QuoteNode(name))
end

"Runs `f` on operands whose ranks and dtypes agree."
@inline kernel(f::F, operands::Vararg{Any,N}) where {F,N} = kept_op(op_name(f))(operands...)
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
elementwise(T::Type, x::Tensor)::Tensor = copy(converted(x, T))

function elementwise(::typeof(ifelse), condition, a, b)::Tensor
    eltype(condition) == Bool || throw(ArgumentError("ifelse needs a condition of Bools"))
    T = promote_type(eltype(a), eltype(b))
    return torch.where(aligned(Any[condition, a, b], Type[Bool, T, T])...)
end

"Whether PyTorch's rules give Julia's answer for these operands as they are."
needs_no_care(_, _...)::Bool = false
needs_no_care(_, x::Tensor)::Bool = is_plain_float(describe(x).dtype)

@inline function needs_no_care(_, x::Tensor, y::Tensor)::Bool
    a, b = describe(x), describe(y)
    return is_plain_float(a.dtype) && a.dtype == b.dtype && a.rank == b.rank
end

@inline needs_no_care(f::ARITHMETIC, number::Real, x::Tensor)::Bool = needs_no_care(f, x, number)

@inline function needs_no_care(f::Union{ARITHMETIC,COMPARISON,typeof(^)}, x::Tensor, number::Real)
    dtype = describe(x).dtype
    T = dtype == FLOAT64 ? Float64 : Float32
    is_plain_float(dtype) && number isa Union{Int,Float32,Float64} || return false
    f isa COMPARISON && return dtype != BFLOAT16 && T(number) == number
    return dtype != FLOAT32 || !(number isa Float64)
end

# bfloat16 has no arithmetic in Julia, so it keeps PyTorch's.
is_plain_float(dtype::Int32)::Bool = dtype in (FLOAT32, FLOAT64, BFLOAT16)

"Runs `f` in the type that Julia would compute in, and gives the type that Julia would give."
function promoted(@nospecialize(f), operands::Vector{Any})::Tensor
    samples = Any[operand isa Number ? operand : one(eltype(operand)) for operand in operands]
    Result = typeof(f(samples...))
    types = Type[typeof(sample) for sample in samples]
    T = f isa COMPARISON ? comparison_type(operands, types) :
        promote_type(Result, types[.!isa.(operands, Number)]...)
    # Signed and unsigned operands meet in a type that holds both.
    T <: Integer && T != UInt64 && !allequal(types) && (T = Int64)
    tensors = aligned(operands, Type[T for _ in operands])
    result = kernel(f, tensors...)::Tensor
    if f === (*) && Bool in types && T <: AbstractFloat
        # In Julia, false times anything is zero, NaN and Inf too.
        factor = tensors[findfirst(==(Bool), types)]
        result = torch.masked_fill(result, torch.logical_not(factor), 0)
    end
    return torch.to(result, Result)
end

"Julia compares numbers of different types exactly."
function comparison_type(operands::Vector{Any}, types::Vector{Type})::Type
    allequal(types) && return first(types)
    all(T -> T <: Integer && T != UInt64, types) && return Int64
    for (operand, T) in zip(operands, types)
        is_exact = T <: Union{Int64,UInt64} ? all(abs.(float.(operand)) .< maxintfloat(Float64)) :
                   haskey(DTYPE_CODES, T)
        is_exact || throw(ArgumentError("can't compare these $T values exactly: use float first"))
    end
    return promote_type(Float64, types...)
end

"Operands as tensors of one rank, on one device, and of these types."
function aligned(operands::Vector{Any}, types::Vector{Type})::Vector{Tensor}
    neighbour = operands[findfirst(operand -> operand isa Tensor, operands)]::Tensor
    rank = maximum(ndims, operands)::Int
    for dim in 1:rank
        allequal(size(operand, dim) for operand in operands if size(operand, dim) != 1) ||
            throw(DimensionMismatch("can't broadcast sizes $(join(map(size, operands), " and "))"))
    end
    return map(operands, types) do operand, T
        with_rank(torch.to(beside(neighbour, operand isa Number ? T(operand) : operand), T), rank)
    end
end

"A number, array or tensor as a tensor on the device of its neighbour."
function beside(neighbour::Tensor, @nospecialize(operand))::Tensor
    operand isa Tensor && return operand
    # A copy, since autograd may save it, and can't tell when Julia changes an array.
    return torch.to(Tensor(operand); device=Device(describe(neighbour).device), copy=true)
end

"The tensor with Julia's `convert` applied to each element, so a lost value is an error."
function converted(tensor::Tensor, T::Type)::Tensor
    eltype(tensor) == T && return tensor
    T <: Integer && return beside(tensor, Array{T}(tensor))
    T <: Real && eltype(tensor) <: Complex &&
        throw(ArgumentError("complex elements don't convert to $T: take real.(tensor) first"))
    return torch.to(tensor, T)
end
