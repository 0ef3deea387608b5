# Converts the runtime's results to Julia values.

"Converts a result, and releases it. Interrupts must be off."
@inline function take_result(result::Value)
    result.kind == TENSOR && result.flags & BORROWED == 0 && return track(new_tensor(result.a))
    return take_other(result)
end

@noinline function take_other(result::Value)
    converted = convert_value(result)
    result.kind in (TENSOR, OBJECT) || release(result)
    return Base.inferencebarrier(converted)  # or each caller is compiled for a union of all kinds
end

"The Julia value. It takes over the handles, and leaves None in their place in lists."
function convert_value(value::Value)
    (; kind, a, b) = value
    kind == NONE && return nothing
    kind == BOOL && return a != 0
    kind == INT && return a % Int64
    kind == UINT && return a
    kind == FLOAT && return reinterpret(Float64, a)
    kind == COMPLEX && return complex(reinterpret(Float64, a), reinterpret(Float64, b))
    kind == STRING && return unsafe_string(Ptr{UInt8}(a), b)
    kind == BYTES && return copy(unsafe_wrap(Array, Ptr{UInt8}(a), b))
    kind in (TENSOR, OBJECT) && return convert_handle(value)
    kind == LIST && return convert_list(Ptr{Value}(a), Int(b), value.flags & TUPLE != 0)
    kind == DICT && return convert_dict(convert_items(Ptr{Value}(a), Int(b)))
    kind in (DTYPE, DEVICE, LAYOUT, MEMORY_FORMAT) && return unsafe_string(Ptr{UInt8}(b))
    throw(ArgumentError("Julia has no counterpart of a result of kind $kind"))
end

function convert_handle(value::Value)::Handle
    value.flags & BORROWED == 0 || return duplicate(Value(value.kind, value.a))
    value.kind == TENSOR && return track(new_tensor(value.a))
    return track(Object{Symbol(unsafe_string(Ptr{UInt8}(value.b)))}(value.a))
end

"Converts a borrowed value, by duplicating its handles."
duplicate(value::Value) = abi_call() do cx, result
    @ccall LIBRARY.tffi_value_copy(cx::Ptr{Cvoid}, value::Ref{Value}, result::Ptr{Value})::Int32
end

@inline function convert_item(items::Ptr{Value}, i::Int)
    item = unsafe_load(items, i)
    item.kind in (TENSOR, OBJECT) || return convert_value(item)
    unsafe_store!(items, Value(NONE, NO_FLAGS, item.name, 0, 0), i)
    return take_result(item)
end

convert_items(items::Ptr{Value}, count::Int)::Vector{Any} =
    Any[convert_item(items, i) for i in 1:count]

function convert_list(items::Ptr{Value}, count::Int, is_tuple::Bool)
    are_tensors = count > 0 && all(i -> unsafe_load(items, i).kind == TENSOR, 1:count)
    if !is_tuple
        return are_tensors ? Tensor[convert_item(items, i)::Tensor for i in 1:count] :
               narrowed(convert_items(items, count))
    end
    named = count > 0 && all(i -> unsafe_load(items, i).name != C_NULL, 1:count)
    named && are_tensors && count == 2 && return named_pair(items)
    values = Tuple(convert_items(items, count))
    return named ? NamedTuple{field_names(items, count)}(values) : values
end

field_names(items::Ptr{Value}, count::Int)::Tuple{Vararg{Symbol}} =
    Tuple([Symbol(unsafe_string(unsafe_load(items, i).name)) for i in 1:count])

# Building a NamedTuple's type is slow, so it is cached for the commonest named result, two tensors.
# The key is the names' addresses, which are valid for the life of the process.
const PAIR_BUILDERS = Cache{NTuple{2,Ptr{UInt8}},Function}()

struct PairBuilder{names} <: Function end
(::PairBuilder{names})(a::Tensor, b::Tensor) where {names} = NamedTuple{names}((a, b))

function named_pair(items::Ptr{Value})
    build = get!(PAIR_BUILDERS, (unsafe_load(items, 1).name, unsafe_load(items, 2).name)) do
        PairBuilder{field_names(items, 2)}()
    end
    return build(convert_item(items, 1), convert_item(items, 2))
end

"The items as a `Vector{String}`, say, if they are all of one plain type."
narrowed(items::Vector{Any})::Vector = isempty(items) ? items : narrowed(items, first(items))
narrowed(items::Vector{Any}, ::T) where {T<:Union{Int64,Float64,Bool,String}} =
    all(item -> item isa T, items) ? Vector{T}(items) : items
narrowed(items::Vector{Any}, @nospecialize(_))::Vector{Any} = items

function convert_dict(items::Vector{Any})::OrderedDict
    by_name = all(i -> items[i] isa String, 1:2:length(items))
    dict = by_name ? OrderedDict{String,Any}() : OrderedDict{Any,Any}()
    for i in 1:2:length(items)
        dict[items[i]] = items[i+1]
    end
    return dict
end
