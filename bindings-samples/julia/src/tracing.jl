# Dots and `map` with a function that no op stands for.
#
# Julia calls the function once for each element, as it would for an Array, so branches, loops and
# random draws all mean what they say. Where a gradient is wanted, the function is given `Traced`
# numbers, which record each step on a tape. Elements that took the same steps share them, and the
# steps are then replayed as ops on all of those elements at once.

"An earlier step by its index on the tape, or else a constant."
struct Term
    step::Int
    constant::Float64
end

"""
`f` of one or two terms, in type `T`. A step with no terms is an input, and `f` is then an operand's
index, a tensor of no dimensions, or a number that was traced for another element.
"""
struct Step
    f::Any
    T::DataType
    count::Int
    terms::NTuple{2,Term}
end

mutable struct Tape
    const operands::Vector{Any}
    const sizes::Vector{Int}  # of the result
    const steps::Vector{Step}
    const step_indices::Dict{Step,Int}
    const scalars::Dict{NTuple{2,Int},Tensor}  # the results of `as_scalar`, by step and element
    const started::UInt64
    last::Int                 # the index of the latest step
    element::Int              # the one that the function is running on
    Tape(operands, sizes) = new(operands, sizes, [], Dict(), Dict(), time_ns(), 0, 0)
end

"A float that is the result of a step. A constant has no tape."
struct Traced{T<:AbstractFloat} <: AbstractFloat
    value::T
    step::Int
    element::Int  # 0 if it is the same for all
    tape::Union{Tape,Nothing}
end

const NO_TERMS = (Term(0, 0), Term(0, 0))

constant(value::AbstractFloat)::Traced = Traced(value, 0, 0, nothing)
Term(x::Traced) = Term(x.step, x.step == 0 ? x.value : 0)

@inline function step_index(tape::Tape, step::Step)::Int
    next = tape.last + 1  # most elements take the steps that the first one took
    is_next = next <= length(tape.steps) && @inbounds tape.steps[next] === step
    return tape.last = is_next ? next : search(tape, step)
end

@noinline search(tape::Tape, step::Step)::Int =
    get!(() -> length(push!(tape.steps, step)), tape.step_indices, step)

@inline function record(f::F, value::T, x::Traced, y::Union{Traced,Nothing}=nothing) where {F,T}
    tape = innermost(x.tape, y === nothing ? nothing : y.tape)
    tape === nothing && return constant(value)
    terms = (Term(for_element(x, tape)), y === nothing ? Term(0, 0) : Term(for_element(y, tape)))
    step = step_index(tape, Step(f, T, y === nothing ? 1 : 2, terms))
    return Traced{T}(value, step, tape.element, tape)
end

@inline innermost(a::Union{Tape,Nothing}, b::Union{Tape,Nothing}) =
    a === nothing || b !== nothing && b.started > a.started ? b : a

"Makes an input of a number from another element or tape, as from a running total or a closure."
@inline function for_element(x::Traced{T}, tape::Tape, element::Int=tape.element) where {T}
    (x.tape === nothing || x.tape === tape && x.element in (element, 0)) && return x
    return Traced{T}(x.value, search(tape, Step(x, T, 0, NO_TERMS)), 0, tape)
end

# ---- Traced numbers

for f in (:-, :abs, :abs2, :inv, :sqrt, :exp, :exp2, :expm1, :log, :log2, :log10, :log1p, :sin,
          :cos, :tan, :asin, :acos, :atan, :sinh, :cosh, :tanh, :asinh, :acosh, :atanh)
    @eval @inline Base.$f(x::Traced) = record($f, $f(x.value), x)
end

for f in (:+, :-, :*, :/, :^, :max, :min, :mod, :rem, :atan, :hypot)
    @eval @inline Base.$f(x::Traced{T}, y::Traced{T}) where {T} =
        record($f, $f(x.value, y.value), x, y)
end

for f in (:isinf, :isfinite, :isinteger, :signbit, :exponent, :string)
    @eval Base.$f(x::Traced) = $f(x.value)
end

for f in (:(==), :<, :<=, :isless, :isequal)
    @eval Base.$f(x::Traced, y::Traced)::Bool = $f(x.value, y.value)
end

for f in (:eps, :floatmin, :floatmax, :typemin, :typemax, :maxintfloat)
    @eval Base.$f(::Type{Traced{T}}) where {T} = constant($f(T))
end

# These are piecewise constant.
for mode in (RoundNearest, RoundUp, RoundDown, RoundToZero)
    @eval Base.round(x::Traced, mode::typeof($mode))::Traced = constant(round(x.value, mode))
end
Base.sign(x::Traced)::Traced = constant(sign(x.value))
Base.eps(x::Traced)::Traced = constant(eps(x.value))
Base.div(x::Traced{T}, y::Traced{T}, mode::RoundingMode) where {T} =
    constant(div(x.value, y.value, mode))

Base.:^(x::Traced{T}, power::Integer) where {T} = record(^, x.value^power, x, constant(T(power)))
Base.fma(x::T, y::T, z::T) where {T<:Traced} = x * y + z
Base.ldexp(x::Traced{T}, power::Integer) where {T} = x * ldexp(one(T), power)
Base.exp10(x::Traced) = 10^x
Base.cbrt(x::Traced{T}) where {T} = copysign(abs(x)^(T(1) / 3), x)
Base.fourthroot(x::Traced) = sqrt(sqrt(x))
Base.sincos(x::Traced) = (sin(x), cos(x))
Base.sinpi(x::Traced) = sin(π * wrapped(x, 2))
Base.cospi(x::Traced) = cos(π * wrapped(x, 2))
Base.sincospi(x::Traced) = (sinpi(x), cospi(x))
Base.tanpi(x::Traced) = sinpi(x) / cospi(x)
Base.sinc(x::Traced) = isinf(x) ? zero(x) : iszero(x) ? 1 - (π * x)^2 / 6 : sinpi(x) / (π * x)
Base.sind(x::Traced) = sin(deg2rad(wrapped(x, 360)))
Base.cosd(x::Traced) = cos(deg2rad(wrapped(x, 360)))
Base.mod2pi(x::Traced) = x + (mod2pi(x.value) - x.value)
Base.hash(x::Traced, seed::UInt)::UInt = hash(x.value, seed)
Base.show(io::IO, x::Traced) = show(io, x.value)

"Within one period. An infinite angle stays so, and is then a `DomainError`."
wrapped(x::Traced, period::Int)::Traced = isinf(x) ? x : rem(x, period)

Base.promote_rule(::Type{Traced{T}}, ::Type{S}) where {T,S<:Real} = Traced{promote_type(T, S)}
Base.promote_rule(::Type{Traced{T}}, ::Type{Traced{S}}) where {T,S} = Traced{promote_type(T, S)}
Base.promote_rule(::Type{S}, ::Type{Traced{T}}) where {S<:AbstractIrrational,T} = Traced{T}

for S in (:Integer, :AbstractFloat, :AbstractIrrational, :Rational)
    @eval Traced{T}(x::$S) where {T} = constant(T(x))
end
Traced{T}(x::Traced{S}) where {T,S} = T === S ? x : record(T, T(x.value), x)

for T in (:Float16, :Float32, :Float64)
    @eval Base.$T(x::Traced) = Traced{$T}(x)
    @eval Base.convert(::Type{$T}, x::Traced)::$T = x.step == 0 ? x.value : refuse_reading()
end
(T::Type{<:Base.BitInteger})(x::Traced) = T(x.value)

# ---- Mixing traced numbers and tensors

traced(tape::Tape, x::Tensor) = traced(tape, x, x[])
traced(tape::Tape, x::Tensor, value::T) where {T<:AbstractFloat} =
    Traced{T}(value, step_index(tape, Step(x, T, 0, NO_TERMS)), 0, tape)
traced(::Tape, ::Tensor, value::Number) = value

"The number as a tensor of no dimensions, for code that needs one."
function as_scalar(x::Traced)::Tensor
    x.tape === nothing && return Tensor(x.value)
    return get!(x.tape.scalars, (x.step, x.element)) do
        with_rank(replay(x.tape, x.step, [x.element]), 0)
    end
end

shared(x::Traced)::Tensor = copy(as_scalar(x))
hold(x::Traced)::Tensor = as_scalar(x)

"A tensor of no dimensions, such as a parameter that the function captured, joins the tape."
function apply_mixed(@nospecialize(f), operands::Vector{Any})
    tape = operands[findfirst(x -> x isa Traced, operands)].tape
    is_real(x) = x isa Tensor ? ndims(x) == 0 && !is_complex(x) : x isa Real
    tape !== nothing && all(is_real, operands) &&
        return f((x isa Tensor ? traced(tape, x) : x for x in operands)...)
    return elementwise(f, (x isa Traced ? as_scalar(x) : x for x in operands)...)
end

# ---- Mapping

function mapped(@nospecialize(f), operands::Vector{Any})
    tensors = Tensor[x for x in operands if x isa Tensor]
    any(x -> x isa Traced, operands) && !isempty(tensors) && return apply_mixed(f, operands)
    template = isempty(tensors) ? nothing : first(tensors)
    wants_gradient = any(is_recorded, tensors) || any(is_recorded, handles_in(f))
    if !wants_gradient || isempty(tensors) || any(x -> is_complex(x) || isempty(x), tensors)
        arrays = Any[x isa Slices ? x.views : elements(x) for x in operands]
        results = broadcast(f, arrays...)
        has_tensors = any(x -> x isa Union{Tensor,Slices}, operands)
        return has_tensors ? as_tensor(template, results) : results
    end
    is_floats(x) = x isa Operand && eltype(x) <: Union{Float16,Float32,Float64}
    sources = Any[is_floats(x) ? tensor_on(template, x) : x for x in operands]
    arrays = Any[x isa Tensor ? Array(x) : x isa Slices ? x.views : x for x in sources]
    sizes = Int[length(axis) for axis in Broadcast.combine_axes(arrays...)]
    tape = Tape(sources, sizes)
    inputs = map(enumerate(sources)) do (i, x)
        is_floats(x) ? Input(step_index(tape, Step(i, eltype(x), 0, NO_TERMS))) : nothing
    end
    return replayed(tape, template, trace(f, tape, Tuple(inputs), arrays...))
end

"An operand whose elements are traced."
struct Input
    step::Int
end

@inline trace_input(tape::Tape, input::Input, value::T) where {T} =
    Traced{T}(value, input.step, tape.element, tape)
@inline trace_input(::Tape, ::Nothing, value) = value

function trace(f::F, tape::Tape, inputs::Tuple, arrays::Vararg{Any,N}) where {F,N}
    start = tape.last
    return broadcast(arrays...) do values::Vararg{Any,N}
        tape.last, tape.element = start, tape.element + 1
        f(map((input, value) -> trace_input(tape, input, value), inputs, values)...)
    end
end

"Turns the function's results into a tensor that autograd records."
function replayed(tape::Tape, template::Tensor, @nospecialize(results))
    results isa AbstractArray || (results = fill(results))
    eltype(results) <: Traced && isconcretetype(eltype(results)) &&
        return replayed(tape, template, vec(results), eltype(results))
    if all(x -> x isa Real || x isa Tensor && ndims(x) == 0 && !is_complex(x), results)
        numbers = [x isa Tensor ? traced(tape, x) : x for x in vec(results)]
        T = mapreduce(typeof, promote_type, numbers)
        T <: Traced && return replayed(tape, template, Vector{T}(numbers), T)
    elseif all(x -> x isa Number, results) && any(x -> x isa Complex{<:Traced}, results)
        return bare.complex(promote_parts(Any[replayed(tape, template, map(part, results))
                                              for part in (real, imag)])...)
    elseif any(x -> !(x isa Union{Tensor,AbstractString,Symbol} || isbits(x)), results)
        throw(ArgumentError("over a tensor that autograd records, a function must give numbers " *
                            "or tensors, not $(eltype(results)). For no gradient, use detach(t)"))
    end
    return as_tensor(template, results)
end

function replayed(tape::Tape, template::Tensor, results::Vector, ::Type{Traced{T}}) where {T}
    map!(i -> for_element(results[i], tape, i), results, eachindex(results))
    common = first(results).step
    if common != 0 && all(x -> x.step == common, results)
        return copy(expand_to_fit(replay(tape, common, nothing), tape.sizes))
    end
    members = [Int[] for _ in tape.steps]
    for (element, x) in enumerate(results)
        x.step == 0 || push!(members[x.step], element)
    end
    flat = tensor_on(template, T[x.value for x in results])
    parts = Tensor[expand_to_fit(cast(replay(tape, step, chosen), dtype_code(T)), [length(chosen)])
                   for (step, chosen) in enumerate(members) if !isempty(chosen)]
    if !isempty(parts)
        flat = bare.index_copy(flat, 1, tensor_on(flat, reduce(vcat, members)), bare.cat(parts))
    end
    return reshaped(flat, tape.sizes)
end

"A step's result, for the chosen elements or for all."
function replay(tape::Tape, step::Int, chosen::Union{Vector{Int},Nothing},
                results::Dict{Int,Tensor}=Dict{Int,Tensor}())::Tensor
    haskey(results, step) && return results[step]
    (; f, T, count, terms) = tape.steps[step]
    if count == 0
        f isa Int || return f isa Traced ? as_scalar(f) : f
        operand = tape.operands[f]::Tensor
        chosen === nothing && return operand
        return results[step] = expand_to_fit(operand, tape.sizes)[chosen]
    end
    operands = Any[term.step == 0 ? T(term.constant) : replay(tape, term.step, chosen, results)
                   for term in terms[1:count]]
    return results[step] = elementwise(f, operands...)
end
