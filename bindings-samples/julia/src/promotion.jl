# Operands of mixed types and ranks, brought to agree as Julia's arrays would.

"What Julia's rules make of a function and the types of its operands."
struct Promotion
    dtypes::Vector{Int32}  # what each operand becomes
    result::Int32
    wide::Vector{Int}      # the operands with integers that their new type may not hold
    mask::Int              # the factor of Bools in a product of floats, or 0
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

# Working out a promotion costs several small ops, so each is kept. No op takes four operands.
const PROMOTIONS = Memo{NTuple{5,Int},Promotion}()

"A tensor's dtype, or the address of anything else's type, which Julia keeps for good."
type_key(@nospecialize(x))::Int =
    x isa Tensor ? Int(describe(x).dtype) : Int(pointer_from_objref(typeof(x)))

signature(@nospecialize(f), operands::Vector{Any})::NTuple{5,Int} =
    (type_key(f), length(operands), ntuple(i -> type_key(get(operands, i, nothing)), Val(3))...)

"Runs `f` in the type that Julia would compute in, and gives the type that Julia would give."
function promoted(@nospecialize(f), operands::Vector{Any})::Tensor
    key = signature(f, operands)
    (; dtypes, result, wide, mask) =
        @something look_up(PROMOTIONS, key) remember(PROMOTIONS, key, Promotion(f, operands))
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
    foreach(discard_unless, tensors, operands)
    answer = cast(computed, result)
    discard_unless(computed, answer)
    return answer
end

"Whether integers are small enough that Float64 holds each exactly. A tensor has them as floats."
is_exact(number::Number)::Bool = abs(float(number)) < maxintfloat(Float64)
is_exact(floats::Tensor)::Bool =
    isempty(floats) || is_exact(bare.linalg_vector_norm(floats, Inf)[])

"Frees a step's tensor while its memory is still in the cache, unless the step changed nothing."
discard_unless(made::Tensor, @nospecialize(same))::Nothing =
    made === same ? nothing : finalize(made)

"Operands as tensors of these types, on one device, and of one rank unless they have no dimensions."
function aligned(operands::Vector{Any}, dtypes::Vector{Int32})::Vector{Tensor}
    neighbour = operands[findfirst(operand -> operand isa Tensor, operands)::Int]::Tensor
    tensors = map(eachindex(operands)) do i
        operand = operands[i]
        operand isa Number || return cast(beside(neighbour, operand)::Tensor, dtypes[i])
        return beside(neighbour, @noinline oftype(ZEROS[dtypes[i]], operand))::Tensor
    end
    rank = maximum(ndims, tensors)
    return map!(tensor -> ndims(tensor) in (0, rank) ? tensor : with_rank(tensor, rank), tensors)
end

cast(tensor::Tensor, dtype::Int32)::Tensor =
    describe(tensor).dtype == dtype ? tensor : bare.to(tensor, Value(DTYPE, dtype))

"A number, array or tensor as a tensor on the device of its neighbour."
beside(::Tensor, tensor::Tensor)::Tensor = tensor

beside(neighbour::Tensor, number::Number, dtype::Int32=dtype_code(typeof(number)))::Tensor =
    bare.scalar_tensor(number; dtype=Value(DTYPE, dtype), device=device(neighbour))

# A copy, since autograd may save it, and can't tell when Julia changes an array.
beside(neighbour::Tensor, @nospecialize(array::AbstractArray))::Tensor =
    bare.to(Tensor(array)::Tensor; device=device(neighbour), copy=true)

beside(neighbour::Tensor, vector::Vector{<:Number})::Tensor =
    on_device_of(neighbour, copied(vector))

copied(vector::Vector{<:Number})::Tensor = with_layout(copy_in, vector)

on_device_of(neighbour::Tensor, tensor::Tensor)::Tensor =
    describe(tensor).device == describe(neighbour).device ? tensor :
    bare.to(tensor; device=device(neighbour))

"The tensor with Julia's `convert` applied to each element, so a lost value is an error."
function converted(tensor::Tensor, T::Type)::Tensor
    S = eltype(tensor)
    S == T && return tensor
    T <: Integer && !(S <: Integer && typemin(T) <= typemin(S) && typemax(S) <= typemax(T)) &&
        return beside(tensor, Array{T}(tensor))
    T <: Real && S <: Complex &&
        throw(ArgumentError("complex elements don't convert to $T: take real.(tensor) first"))
    return bare.to(tensor, T)
end
