# Functions with a `!`: each computes its result, and then assigns it.

"Autograd may save an operand, so one that is about to be overwritten is copied first."
before_writing(x::Tensor)::Tensor = is_recorded(x) ? copy(x) : x

function overwrite!(x::Tensor, values::Operand)::Tensor
    all(dim -> size(x, dim) == size(values, dim), 1:max(ndims(x), ndims(values))) ||
        throw(DimensionMismatch("can't write size $(size(values)) to a $(summary(x))"))
    return x .= values
end

Base.fill!(x::Tensor, number::Union{Number,Tensor})::Tensor = x .= as_number(number)
Base.copy!(x::Tensor, source::Operand)::Tensor = overwrite!(x, source)
Base.map!(f, x::Tensor, sources::Operand...)::Tensor =
    overwrite!(x, map(f, (y === x ? before_writing(x) : y for y in sources)...))
Base.map!(f, x::Tensor)::Tensor = map!(f, x, x)
Base.clamp!(x::Tensor, low, high)::Tensor = x .= clamp.(before_writing(x), low, high)
Base.permute!(x::Tensor, order::AbstractVector)::Tensor = overwrite!(x, x[order])

Base.accumulate!(op, x::Tensor, source::Tensor; options...)::Tensor =
    overwrite!(x, accumulate(op, before_writing(source); options...))

function Base.copyto!(x::Tensor, source::Operand)::Tensor
    size(x) == size(source) ? x .= source : x[1:length(source)] = source
    return x
end

for (mod, f) in (Base => :sort, Base => :reverse, Base => :conj, LinearAlgebra => :normalize,
                 LinearAlgebra => :triu, LinearAlgebra => :tril)
    @eval $mod.$(Symbol(f, :!))(x::Tensor, args::Real...; options...)::Tensor =
        overwrite!(x, $f(before_writing(x), args...; options...))
end

for (mod, f) in (Base => :cumsum, Base => :cumprod, Base => :circshift, Base => :permutedims,
                 LinearAlgebra => :transpose, LinearAlgebra => :adjoint)
    @eval $mod.$(Symbol(f, :!))(x::Tensor, source::Tensor, args...; options...)::Tensor =
        overwrite!(x, $f(before_writing(source), args...; options...))
end

"The dimensions along which `source` reduces to the size of `x`."
dims_between(x::Tensor, source::Tensor)::Vector{Int} =
    findall(dim -> size(x, dim) == 1, 1:ndims(source))

for f in (:sum, :prod, :maximum, :minimum)
    @eval Base.$(Symbol(f, :!))(x::Tensor, source::Tensor)::Tensor =
        overwrite!(x, $f(source; dims=dims_between(x, source)))
end

const Factor = Union{Number,Tensor}

LinearAlgebra.mul!(x::Tensor, a::Part, b::Part)::Tensor = overwrite!(x, a * b)
LinearAlgebra.mul!(x::Tensor, a::Part, b::Part, α::Factor, β::Factor)::Tensor =
    overwrite!(x, β isa Number && iszero(β) ? a * b * α : a * b * α + copy(x) * β)
LinearAlgebra.lmul!(a::Part, x::Tensor)::Tensor = overwrite!(x, a * copy(x))
LinearAlgebra.rmul!(x::Tensor, b::Part)::Tensor = overwrite!(x, copy(x) * b)
LinearAlgebra.ldiv!(a::Union{Part,Factors}, x::Tensor)::Tensor = overwrite!(x, a \ copy(x))
LinearAlgebra.rdiv!(x::Tensor, b::Union{Part,Factors})::Tensor = overwrite!(x, copy(x) / b)
LinearAlgebra.axpy!(α::Factor, x::Operand, y::Tensor)::Tensor = overwrite!(y, α * x + y)
LinearAlgebra.axpby!(α::Factor, x::Operand, β::Factor, y::Tensor)::Tensor =
    overwrite!(y, α * x + β * copy(y))
