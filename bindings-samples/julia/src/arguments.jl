# Converts Julia values to the runtime's arguments.
#
# As with `cconvert` and `unsafe_convert`, there are two steps: `hold` gives what must stay alive
# during the call, and `Value` points into that. For numbers, strings, handles and tuples of them,
# both happen on the stack.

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
    object::H
end

"A colon or a rising range, as an item of `torchffi::index`."
struct Slice
    parts::NTuple{3,Value}
end

Slice(::Colon) = Slice((Value(), Value(), Value()))
Slice(range::AbstractRange) = isempty(range) ? Slice(1, 0, 1) :
                              Slice(first(range), last(range), step(range))
Slice(parts::Vararg{Integer,3}) = Slice(map(part -> Value(INT, part), parts))

hold(@nospecialize(x)) = throw(ArgumentError(
    "an op can't take a $(typeof(x))" * (x isa AbstractArray ? ": wrap it in Tensor(...)" : "")))
hold(x::Union{Value,Handle,Receiver,Symbol,Vector{UInt8}}) = x
hold(::Nothing)::Value = Value()
hold(x::Bool)::Value = Value(BOOL, x)
hold(x::Integer)::Value = x > typemax(Int64) ? Value(UINT, UInt64(x)) : Value(INT, Int64(x))
hold(x::Real)::Value = Value(FLOAT, bits(x))
hold(x::Complex)::Value = Value(COMPLEX, bits(real(x)), bits(imag(x)))
hold(x::AbstractString)::String = String(x)
hold(x::AbstractVector{UInt8})::Vector{UInt8} = collect(x)
hold(@nospecialize(T::Type))::Value = Value(DTYPE, dtype_code(T))
hold(f::Function) = callback(f)

@inline hold(items::Union{Tuple,NamedTuple}) = on_stack(LIST, TUPLE, hold_each(items))
@inline hold(slice::Slice) = on_stack(SLICE, NO_FLAGS, slice.parts)

hold(items::AbstractVector) = on_heap(LIST, hold_each(items))
hold(dict::AbstractDict) = on_heap(DICT, hold_each(Any[item for pair in dict for item in pair]))

@inline hold_each(items::Tuple) = map(hold, items)
@inline hold_each(items::NamedTuple) = map(Named, keys(items), hold_each(values(items)))

function hold_each(items::AbstractVector)
    count_items(items, 1, nothing)
    is_held = items isa Union{AbstractVector{<:Number},Vector{<:Handle}}
    return is_held ? items : Any[hold(item) for item in items]
end

@inline on_stack(kind::Kind, flags::UInt32, held::Tuple) =
    Items(kind, flags, Ref(map(Value, held)), held)

function on_heap(kind::Kind, held::AbstractVector)
    values = Memory{Value}(undef, length(held))
    for (i, item) in enumerate(held)
        values[i] = Value(item)
    end
    return Items(kind, NO_FLAGS, values, held)
end

bits(x::Real)::UInt64 = reinterpret(UInt64, Float64(x))
address(values::Base.RefValue)::Ptr{Value} = pointer_from_objref(values)
address(values::Memory{Value})::Ptr{Value} = pointer(values)

Value(value::Value) = value
Value(number::Number) = hold(number)
Value(text::String) = Value(STRING, pointer(text), sizeof(text))
Value(name::Symbol) = Value(STRING, Base.unsafe_convert(Ptr{UInt8}, name), sizeof(name))
Value(bytes::Vector{UInt8}) = Value(BYTES, pointer(bytes), length(bytes))

@inline Value(items::Items) =
    Value(items.kind, address(items.values), length(items.held), items.flags)

@inline function Value(receiver::Receiver)
    (; kind, a) = Value(receiver.object)
    return Value(kind, a, 0, RECEIVER)
end

@inline function Value(named::Named)
    (; kind, flags, a, b) = Value(named.held)
    return Value(kind, flags, Base.unsafe_convert(Ptr{UInt8}, named.name), a, b)
end

# ---- The runtime's limits. They are checked here too, because converting a list that contains
# itself would overflow the stack, and one that repeats a sublist many times could exhaust memory.

const DEEPEST_NESTING, MOST_ITEMS = 64, 2^28
const Collection = Union{AbstractVector,AbstractDict,Tuple,NamedTuple}

"Counts the items at all depths. `counts` caches the count of each collection seen so far."
function count_items(items::Collection, depth::Int, counts::Union{IdDict{Any,Int},Nothing})::Int
    depth <= DEEPEST_NESTING ||
        throw(TorchError{:limit}("a value is nested more than $DEEPEST_NESTING deep"))
    count = Int(length(items))
    parts = items isa AbstractDict ? Iterators.flatten(items) : items
    for item in (eltype(items) <: Union{Number,Handle} ? () : parts)
        item isa Collection && !(item isa AbstractVector{UInt8}) || continue
        counts === nothing && (counts = IdDict{Any,Int}())
        haskey(counts, item) || (counts[item] = count_items(item, depth + 1, counts))
        count += counts[item]
    end
    count <= MOST_ITEMS || throw(TorchError{:limit}("a value has more than $MOST_ITEMS items"))
    return count
end
