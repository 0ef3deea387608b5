# Operands of mixed types and ranks, promoted and broadcast as Julia's arrays would be.

"What Julia's rules make of a function and the types of its operands."
struct Promotion
    dtypes::Vector{Int32}  # what each operand becomes
    result::Int32
    wide::Vector{Int}      # the operands with integers that their new type may not hold
    mask::Int              # in a product of floats, the operand that holds Bools, or 0
end

Promotion(types::Vector{DataType}, Result::Type; wide::Vector{Int}=Int[], mask::Int=0) =
    Promotion(map(dtype_code, types), dtype_code(Result), wide, mask)

function Promotion(@nospecialize(f), operands::Vector{Any})
    samples = Any[operand isa Number ? operand : one(eltype(operand)) for operand in operands]
    types = DataType[typeof(sample) for sample in samples]
    if f === ifelse
        types[1] == Bool || throw(ArgumentError("ifelse needs a condition of Bools"))
        T = promote_type(types[2:end]...)
        return Promotion(DataType[Bool, T, T], T)
    end
    Result = typeof(f(samples...))
    f isa COMPARISON && return comparison(types)
    T = promote_type(Result, types[.!isa.(operands, Number)]...)
    # Signed and unsigned operands meet in a type that holds both.
    T <: Integer && T != UInt64 && !allequal(types) && (T = Int64)
    mask = f === (*) && T <: AbstractFloat ? something(findfirst(==(Bool), types), 0) : 0
    return Promotion(fill!(types, T), Result; mask)
end

"Julia compares numbers of different types exactly."
function comparison(types::Vector{DataType})::Promotion
    allequal(types) && return Promotion(types, Bool)
    all(T -> T <: Integer && T != UInt64, types) && return Promotion(fill!(types, Int64), Bool)
    foreach(T -> haskey(DTYPE_CODES, T) || refuse_comparison(T), types)
    wide = findall(T -> T <: Union{Int64,UInt64}, types)
    return Promotion(fill!(types, promote_type(Float64, types...)), Bool; wide)
end

refuse_comparison(T::Type)::Union{} =
    throw(ArgumentError("can't compare these $T values exactly: use float first"))

# Computing a promotion costs more than a small op, so each is cached. There are at most 3 operands.
const PROMOTIONS = Cache{NTuple{5,Int},Promotion}()

"A tensor's dtype, or else the address of the value's type, which Julia never frees."
type_key(@nospecialize(x))::Int =
    x isa Tensor ? Int(describe(x).dtype) : Int(pointer_from_objref(typeof(x)))

signature(@nospecialize(f), operands::Vector{Any})::NTuple{5,Int} =
    (type_key(f), length(operands), ntuple(i -> type_key(get(operands, i, nothing)), Val(3))...)

"Runs `f` in the type that Julia would compute in, and gives the type that Julia would give."
function promoted(@nospecialize(f), operands::Vector{Any})::Tensor
    (; dtypes, result, wide, mask) =
        get!(() -> Promotion(f, operands), PROMOTIONS, signature(f, operands))
    # In Julia, false times anything is zero, NaN and Inf too.
    mask == 0 || return promoted(ifelse, Any[operands[mask], operands[3-mask], ZEROS[result]])
    tensors = aligned(operands, dtypes)
    for i in wide
        is_exact(operands[i] isa Number ? operands[i] : tensors[i]) ||
            refuse_comparison(eltype(operands[i]))
    end
    computed = try
        kernel(f, tensors...)::Tensor
    catch error
        error isa TorchError && Broadcast.combine_axes(tensors...)  # may throw a DimensionMismatch
        rethrow()
    end
    in_domain(f, computed, operands)
    foreach(free_temporary, tensors, operands)
    answer = cast(computed, result)
    free_temporary(computed, answer)
    return answer
end

"Whether integers are small enough that Float64 holds each exactly. A tensor has them as floats."
is_exact(number::Number)::Bool = abs(float(number)) < maxintfloat(Float64)
is_exact(floats::Tensor)::Bool =
    isempty(floats) || is_exact(bare.linalg_vector_norm(floats, Inf)[])

"Frees a temporary at once, so that its memory is reused, unless it is the same object as `kept`."
free_temporary(temporary::Tensor, @nospecialize(kept))::Nothing =
    temporary === kept ? nothing : finalize(temporary)

"Operands as tensors of these types, on one device, and of one rank unless they have no dimensions."
function aligned(operands::Vector{Any}, dtypes::Vector{Int32})::Vector{Tensor}
    template = operands[findfirst(operand -> operand isa Tensor, operands)::Int]::Tensor
    tensors = map(eachindex(operands)) do i
        operand = operands[i]
        operand isa Number || return cast(tensor_on(template, operand)::Tensor, dtypes[i])
        return tensor_on(template, @noinline oftype(ZEROS[dtypes[i]], operand))::Tensor
    end
    rank = maximum(ndims, tensors)
    return map!(tensor -> ndims(tensor) in (0, rank) ? tensor : with_rank(tensor, rank), tensors)
end

cast(tensor::Tensor, dtype::Int32)::Tensor =
    describe(tensor).dtype == dtype ? tensor : bare.to(tensor, Value(DTYPE, dtype))

"A tensor as it is, or else a number or array as a tensor on the device of `template`."
tensor_on(::Tensor, tensor::Tensor)::Tensor = tensor

tensor_on(template::Tensor, number::Number, dtype::Int32=dtype_code(typeof(number)))::Tensor =
    bare.scalar_tensor(number; dtype=Value(DTYPE, dtype), device=device(template))

# A copy, since autograd may save it, and can't tell when Julia changes an array.
tensor_on(template::Tensor, @nospecialize(array::AbstractArray))::Tensor =
    bare.to(Tensor(array)::Tensor; device=device(template), copy=true)

tensor_on(template::Tensor, vector::Vector{<:Number})::Tensor =
    on_device_of(template, copied(vector))

copied(vector::Vector{<:Number})::Tensor = with_layout(copy_in, vector)

on_device_of(template::Tensor, tensor::Tensor)::Tensor =
    describe(tensor).device == describe(template).device ? tensor :
    bare.to(tensor; device=device(template))

"The tensor with Julia's `convert` applied to each element, so a lost value is an error."
function converted(tensor::Tensor, T::Type)::Tensor
    S = eltype(tensor)
    S == T && return tensor
    T <: Integer && !(S <: Integer && typemin(T) <= typemin(S) && typemax(S) <= typemax(T)) &&
        return tensor_on(tensor, Array{T}(tensor))
    T <: Real && S <: Complex &&
        throw(ArgumentError("complex elements don't convert to $T: take real.(tensor) first"))
    return bare.to(tensor, T)
end
