# The dicts that the runtime gives, whose order matters: optimizers number parameters by it.

"""
    OrderedDict(pairs...)

A dict that keeps its keys in the order of their insertion. Every dict from the runtime is one.
"""
mutable struct OrderedDict{K,V} <: AbstractDict{K,V}
    const positions::Dict{K,Int}
    const entries::Vector{Union{Pair{K,V},Nothing}}  # nothing where one was deleted
    OrderedDict{K,V}() where {K,V} = new(Dict{K,Int}(), [])
end

OrderedDict{K,V}(pairs) where {K,V} =
    foldl((dict, (key, value)) -> setindex!(dict, value, key), pairs; init=OrderedDict{K,V}())
OrderedDict{K,V}(pairs::Pair...) where {K,V} = OrderedDict{K,V}(pairs)
OrderedDict(pairs::Pair...) = OrderedDict(pairs)

function OrderedDict(pairs)
    items = [key => value for (key, value) in pairs]
    K = isempty(items) ? Any : mapreduce(typeof ∘ first, typejoin, items)
    return OrderedDict{K,Any}(items)
end

Base.length(dict::OrderedDict)::Int = length(dict.positions)
Base.haskey(dict::OrderedDict, key)::Bool = haskey(dict.positions, key)
Base.empty(::OrderedDict, K::Type, V::Type) = OrderedDict{K,V}()
Base.empty!(dict::OrderedDict) = (empty!(dict.positions); empty!(dict.entries); dict)
Base.sizehint!(dict::OrderedDict, count::Integer) = (sizehint!(dict.positions, count); dict)
Base.copy(dict::OrderedDict) = typeof(dict)(dict)
Base.getkey(dict::OrderedDict, key, default) = getkey(dict.positions, key, default)

function Base.iterate(dict::OrderedDict, start::Int=1)
    position = findnext(!isnothing, dict.entries, start)
    return position === nothing ? nothing : (something(dict.entries[position]), position + 1)
end

function Base.get(make::Base.Callable, dict::OrderedDict, key)
    position = get(dict.positions, key, 0)
    return position == 0 ? make() : something(dict.entries[position]).second
end
Base.get(dict::OrderedDict, key, default) = get(() -> default, dict, key)
Base.get!(make::Base.Callable, dict::OrderedDict, key) =
    get(() -> setindex!(dict, make(), key)[key], dict, key)

function Base.setindex!(dict::OrderedDict{K,V}, value, key) where {K,V}
    entry = Pair{K,V}(key, value)
    position = get!(() -> length(push!(dict.entries, nothing)), dict.positions, entry.first)
    dict.entries[position] = entry
    return dict
end

function Base.delete!(dict::OrderedDict, key)
    position = pop!(dict.positions, key, 0)
    position == 0 || (dict.entries[position] = nothing)
    while !isempty(dict.entries) && last(dict.entries) === nothing
        pop!(dict.entries)
    end
    return dict
end

Base.pop!(dict::OrderedDict, key) = (value = dict[key]; delete!(dict, key); value)
Base.pop!(dict::OrderedDict, key, default) = haskey(dict, key) ? pop!(dict, key) : default

function Base.pop!(dict::OrderedDict)::Pair
    isempty(dict) && throw(ArgumentError("dict must be non-empty"))
    entry = something(last(dict.entries))
    delete!(dict, entry.first)
    return entry
end

function with_room_for(dict::OrderedDict, others::AbstractDict...)::OrderedDict
    K, V = (mapreduce(part, promote_type, (dict, others...)) for part in (keytype, valtype))
    return OrderedDict{K,V}(dict)
end

Base.merge(dict::OrderedDict, others::AbstractDict...) =
    merge!(with_room_for(dict, others...), others...)
Base.mergewith(combine, dict::OrderedDict, others::AbstractDict...) =
    mergewith!(combine, with_room_for(dict, others...), others...)
