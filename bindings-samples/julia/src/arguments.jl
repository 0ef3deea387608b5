# Julia values on their way into a call.
#
# As with `cconvert` and `unsafe_convert`, there are two steps: `hold` gives what must stay alive
# during the call, and `Value` points into that. For numbers, strings, handles and tuples of them,
# both happen on the stack.

"Deeper than any real argument, and shallower than the stack, which a list in itself would use up."
const DEEPEST_NESTING = 256

"A list, dict or slice."
struct Items{V,H}
    kind::Kind
    flags::UInt32
    values::V
    held::H
end

"A value with a keyword or field name."
struct Named{H}
    name::Symbol
    held::H
end

"A method's receiver."
struct Receiver{H<:Handle}
    owner::H
end

"`start:step:stop`, as an item of `torchffi::index`."
struct Slice
    range::StepRange{Int,Int}
end

hold(@nospecialize(x), ::Int) = throw(ArgumentError(
    "an op can't take a $(typeof(x))" * (x isa AbstractArray ? ": wrap it in Tensor(...)" : "")))
hold(x::Union{Handle,Receiver,Symbol}, ::Int) = x
hold(::Nothing, ::Int)::Value = Value()
hold(x::Bool, ::Int)::Value = Value(BOOL, x)
hold(x::Integer, ::Int)::Value = x > typemax(Int64) ? Value(UINT, UInt64(x)) : Value(INT, Int64(x))
hold(x::Real, ::Int)::Value = Value(FLOAT, bits(x))
hold(x::Complex, ::Int)::Value = Value(COMPLEX, bits(real(x)), bits(imag(x)))
hold(x::AbstractString, ::Int)::String = String(x)
hold(x::AbstractVector{UInt8}, ::Int)::Vector{UInt8} = collect(x)
hold(x::Vector{UInt8}, ::Int)::Vector{UInt8} = x
hold(@nospecialize(T::Type), ::Int)::Value = Value(DTYPE, dtype_code(T))
hold(f::Function, ::Int) = callback(f)

@inline hold(items::Tuple, depth::Int) = on_stack(LIST, TUPLE, hold_each(items, depth))
@inline hold(items::NamedTuple, depth::Int) = on_stack(LIST, TUPLE, hold_each(items, depth))
@inline hold((; range)::Slice, depth::Int) =
    on_stack(SLICE, NO_FLAGS, hold_each((first(range), last(range), step(range)), depth))

hold(items::AbstractVector, depth::Int) = on_heap(LIST, hold_each(items, depth))
hold(items::Vector{Tensor}, ::Int) = on_heap(LIST, items)
hold(dict::AbstractDict, depth::Int) =
    on_heap(DICT, hold_each(Any[item for pair in dict for item in pair], depth))

@inline hold_each(items::Tuple, depth::Int) = map(item -> hold(item, depth + 1), items)
@inline hold_each(items::NamedTuple, depth::Int) =
    map(Named, keys(items), hold_each(values(items), depth))

function hold_each(items::AbstractVector, depth::Int)::Vector
    depth < DEEPEST_NESTING ||
        throw(ArgumentError("an argument is nested more than $DEEPEST_NESTING deep"))
    Held = eltype(items) <: Number ? Value : Any
    return Held[hold(item, depth + 1) for item in items]
end

@inline on_stack(kind::Kind, flags::UInt32, held::Tuple) =
    Items(kind, flags, Ref(map(Value, held)), held)

function on_heap(kind::Kind, held::Vector)::Items
    values = Memory{Value}(undef, length(held))
    for i in eachindex(held)
        values[i] = Value(held[i])
    end
    return Items(kind, NO_FLAGS, values, held)
end

bits(x::Real)::UInt64 = reinterpret(UInt64, Float64(x))
address(values::Base.RefValue)::Ptr{Value} = pointer_from_objref(values)
address(values::Memory{Value})::Ptr{Value} = pointer(values)

Value(value::Value) = value
Value(text::String) = Value(STRING, pointer(text), sizeof(text))
Value(name::Symbol) = Value(STRING, Base.unsafe_convert(Ptr{UInt8}, name), sizeof(name))
Value(bytes::Vector{UInt8}) = Value(BYTES, pointer(bytes), length(bytes))

@inline Value(items::Items) =
    Value(items.kind, address(items.values), length(items.held), items.flags)

@inline function Value(receiver::Receiver)
    (; kind, a) = Value(receiver.owner)
    return Value(kind, a, 0, RECEIVER)
end

@inline function Value(named::Named)
    (; kind, flags, a, b) = Value(named.held)
    return Value(kind, flags, Base.unsafe_convert(Ptr{UInt8}, named.name), a, b)
end
