# Dots, by Julia's rules: shapes line up from the first dimension, and element types promote as an
# Array's do. A function in a dotted expression is one op, or else it is traced.

const ARITHMETIC = Union{map(typeof, (+, -, *, /))...}
const COMPARISON = Union{map(typeof, (==, !=, <, <=, >, >=))...}
const BITWISE = Union{map(typeof, (&, |, xor, ~))...}

struct TensorStyle <: BroadcastStyle end

Broadcast.BroadcastStyle(::Type{<:Union{Tensor,Selection,Slices}}) = TensorStyle()
Broadcast.BroadcastStyle(style::TensorStyle, ::BroadcastStyle) = style
Broadcast.BroadcastStyle(style::TensorStyle, ::Broadcast.Unknown) = style
Broadcast.broadcastable(tensor::Tensor)::Tensor = tensor

@inline Broadcast.materialize(dotted::Broadcasted{TensorStyle}) = evaluate(dotted)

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

store!(array::AbstractArray, values) = array .= values isa Tensor ? elements(values) : values
store!(destination::Union{Tensor,Selection}, values) =
    assign!(destination, values isa Ref ? values[] : values, expand_to_fit)

"Runs `x .+= y` and the like as one in-place op, if that gives the same result."
function update!(destination::Tensor, f::ARITHMETIC, x::Tensor, y::Union{Tensor,Real})::Bool
    x === destination && rules_agree(f, x, y) && (y isa Real || can_copy(y, x)) || return false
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

@inline applied(dotted::Broadcasted{TensorStyle}, operands::Tuple) =
    elementwise(dotted.f, operands...)

function applied(dotted::Broadcasted, operands::Tuple)
    # An Array would get a fresh draw for each of its elements, and this part is computed once.
    (isempty(operands) || dotted.f in (rand, randn)) &&
        throw(ArgumentError("$(dotted.f) can't be called for each element of a tensor"))
    return broadcast(dotted.f, operands...)
end

evaluate(operand::Ref{<:Number}) = operand[]
evaluate(operand::Ref{Tensor}) = ndims(operand[]) == 0 ? operand[] : operand
evaluate(operand::Tuple)::Vector = collect(operand)
evaluate(operand) = operand

"Nothing else refers to the result of an inner dotted call, so it is freed at once."
discard(::Broadcasted{TensorStyle}, result::Tensor)::Nothing = finalize(result)
discard(_, _)::Nothing = nothing

# ---- One function of a dotted expression

"Gives a new tensor, unless `f` gives something other than numbers."
@inline function elementwise(f::F, operands::Vararg{Any,N}) where {F,N}
    op_arity(f, N) || return mapped(f, Any[operands...])
    rules_agree(f, operands...) && return in_domain(f, kernel(f, operands...)::Tensor, operands)
    return promote_and_apply(f, Any[operands...])
end

function promote_and_apply(@nospecialize(f), operands::Vector{Any})
    any(operand -> operand isa Tensor, operands) && all(is_numeric, operands) ||
        return mapped(f, operands)
    return promoted(f, operands)
end

is_numeric(@nospecialize(operand))::Bool =
    operand isa Part && !(eltype(operand) <: Traced)

elementwise(f::Union{typeof(+),typeof(*),typeof(max),typeof(min)}, a, b, c, rest...) =
    foldl((x, y) -> broadcast(f, x, y), (a, b, c, rest...))
elementwise(::typeof(Base.literal_pow), ::Ref{typeof(^)}, x::Tensor, ::Ref{Val{p}}) where {p} =
    p < 0 ? inv.(x) .^ -p : elementwise(^, x, p)
elementwise(T::Union{map(T -> Type{T}, collect(values(ELEMENT_TYPES)))...}, x::Tensor)::Tensor =
    eltype(x) == T ? bare.to(x, T; copy=true) : converted(x, T)

Base.map(f, x::Tensor) = keep_row(x, elementwise(f, x))
Base.map(f, x::Tensor, y::Union{Operand,Tuple}, rest::Operand...) = map_together(f, x, y, rest...)
Base.map(f, x::AbstractArray, y::Tensor, rest::Operand...) = map_together(f, x, y, rest...)
Base.map(f, x::AbstractArray, y::AbstractArray, z::Tensor) = map_together(f, x, y, z)
Base.map(f, slices::Slices) = mapped(f, Any[slices])

function map_together(f, operands...)
    arrays = map(evaluate, operands)
    allequal(map(size, arrays)) ||
        throw(DimensionMismatch("map needs tensors of one size, not $(map(size, arrays))"))
    return elementwise(f, arrays...)
end

"Whether PyTorch's rules give Julia's answer for these operands as they are."
rules_agree(_, _...)::Bool = false
@inline rules_agree(f::F, x::Tensor) where {F} = rules_agree_on(f, describe(x).dtype)

@inline function rules_agree(f::F, x::Tensor, y::Tensor)::Bool where {F}
    a, b = describe(x), describe(y)
    return rules_agree_on(f, a.dtype) && a.dtype == b.dtype &&
           (a.rank == b.rank || a.rank == 0 || b.rank == 0)
end

@inline rules_agree(f::ARITHMETIC, number::Real, x::Tensor)::Bool = rules_agree(f, x, number)

@inline function rules_agree(f::Union{ARITHMETIC,COMPARISON,typeof(^)}, x::Tensor, number::Real)
    dtype = describe(x).dtype
    rules_agree_on(f, dtype) && number isa Union{Int,Float32,Float64} || return false
    is_plain_float(dtype) || return dtype == INT64 && number isa Int
    T = dtype == FLOAT64 ? Float64 : Float32
    f isa COMPARISON && return dtype != BFLOAT16 && T(number) == number
    return dtype != FLOAT32 || !(number isa Float64)
end

rules_agree(::typeof(clamp), x::Tensor, low::Real, high::Real)::Bool =
    rules_agree(+, x, low) && rules_agree(+, x, high) && low <= high

function rules_agree(::typeof(ifelse), mask::Tensor, x::Tensor, y::Tensor)::Bool
    m, a, b = describe(mask), describe(x), describe(y)
    return m.dtype == BOOLEAN && a.dtype == b.dtype && m.rank == a.rank == b.rank
end

"Whether Julia and PyTorch agree on `f` of operands that all have this dtype."
@inline rules_agree_on(f::F, dtype::Int32) where {F} =
    is_plain_float(dtype) ||
    dtype == INT64 && f isa Union{COMPARISON,BITWISE,typeof(+),typeof(-),typeof(*)} ||
    dtype == BOOLEAN && f isa Union{COMPARISON,BITWISE,typeof(!)}

# bfloat16 has no arithmetic in Julia, so it keeps PyTorch's.
is_plain_float(dtype::Int32)::Bool = dtype in (FLOAT32, FLOAT64, BFLOAT16)
