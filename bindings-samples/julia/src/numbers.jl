# A tensor of no dimensions, such as a loss, as the number that it holds.

"Complex numbers aren't traced, so only an op can give them a gradient."
@inline function of_numbers(f::F, operands::Vararg{Any,N}) where {F,N}
    numbers = map(as_number, operands)
    is_lost = !op_arity(f, N) && any(x -> x isa Tensor && is_complex(x), numbers)
    return is_lost ? without_gradient(Base.BroadcastFunction(f), numbers...) :
           elementwise(f, numbers...)
end

for f in (:abs, :abs2, :sign, :angle, :exp2, :exp10, :expm1, :log2, :log10, :log1p, :cbrt,
          :fourthroot, :sinpi, :cospi, :tanpi, :sinc, :sind, :cosd, :tand, :asind, :acosd, :atand,
          :secd, :cscd, :cotd, :acotd, :deg2rad, :rad2deg, :mod2pi, :!, :~)
    @eval Base.$f(x::Tensor) = of_numbers($f, x)
end

# Of a matrix, these are functions of the whole.
for f in (:sqrt, :log, :tan, :asin, :acos, :atan, :tanh, :asinh, :acosh, :atanh, :sec, :csc, :cot,
          :sech, :csch, :coth, :asec, :acsc, :acot, :asech, :acsch, :acoth, :cis, :cispi)
    @eval Base.$f(x::Tensor) =
        ndims(x) == 2 ? without_gradient($f, x) : of_numbers($f, x)
end

for f in (:real, :imag, :conj, :float)
    @eval Base.$f(x::Tensor)::Tensor = keep_row(x, $f === imag || changes($f, x) ? $f.(x) : x)
end
changes(::typeof(float), x::Tensor)::Bool = eltype(x) <: Integer
changes(_, x::Tensor)::Bool = is_complex(x)

Base.complex(x::Tensor)::Tensor = converted(x, complex(eltype(x)))
Base.sincos(x::Tensor) = (sin(x), cos(x))

# These are piecewise constant, so there is no gradient to lose.
for f in (:isnan, :isinf, :isfinite, :isinteger, :iseven, :isodd, :signbit, :eps, :exponent)
    @eval Base.$f(x::Tensor) = $f(as_number(x)[])
end

Base.round(x::Tensor, mode::RoundingMode=RoundNearest; options...)::Tensor =
    as_tensor(x, round(as_number(x)[], mode; options...))

for f in (:&, :|, :xor)
    @eval Base.$f(x::Tensor, y::Tensor)::Tensor = $f.(as_number(x), as_number(y))
end

for (X, Y) in ((Tensor, Tensor), (Tensor, Number), (Number, Tensor))
    for f in (:max, :min, :mod, :mod1, :rem, :div, :fld, :cld, :atan, :hypot, :copysign, :flipsign,
              :log)
        @eval Base.$f(x::$X, y::$Y) = of_numbers($f, x, y)
    end
    for f in (:<, :<=, :isless)
        @eval Base.$f(x::$X, y::$Y)::Bool = $f(as_number(x)[], as_number(y)[])
    end
    @eval Base.minmax(x::$X, y::$Y) = (min(x, y), max(x, y))
end

Base.isapprox(x::Tensor, y::Number; options...)::Bool = isapprox(as_number(x)[], y; options...)
Base.isapprox(x::Number, y::Tensor; options...)::Bool = isapprox(x, as_number(y)[]; options...)

for f in (:(==), :isequal)
    @eval Base.$f(x::Tensor, y::Number)::Bool = ndims(x) == 0 && $f(x[], y)
    @eval Base.$f(x::Number, y::Tensor)::Bool = $f(y, x)
end

Base.clamp(x::Tensor, low::Union{Tensor,Real}, high::Union{Tensor,Real}) =
    clamp.(as_number(x), as_number(low), as_number(high))

Base.one(x::Tensor)::Tensor = ndims(x) == 0 ? bare.ones_like(x) : identity_like(as_square(x))
Base.oneunit(x::Tensor)::Tensor = one(x)

for T in (values(ELEMENT_TYPES)..., Integer, AbstractFloat, Real, Number)
    @eval (::Type{$T})(x::Tensor) = $T(unrecorded_array(as_number(x))[])
    @eval Base.convert(::Type{$T}, x::Tensor) = $T(x)
end

function Base.range(start::Tensor, stop::Union{Real,Tensor}; length::Integer)::Tensor
    fractions = tensor_on(start, collect(range(zero(float(eltype(start))), 1; length)))
    return (1 .- fractions) .* as_number(start) .+ fractions .* as_number(stop)
end
Base.range(start::Real, stop::Tensor; length::Integer)::Tensor =
    range(zero(stop) + start, stop; length)

for (X, Y) in ((Tensor, Union{Real,Tensor}), (Real, Tensor))
    @eval Base.range(start::$X, stop::$Y, length::Integer)::Tensor = range(start, stop; length)
    @eval Base.LinRange(start::$X, stop::$Y, length::Integer)::Tensor = range(start, stop; length)
end

Printf.tofloat(x::Tensor) = Printf.tofloat(as_number(x)[])
