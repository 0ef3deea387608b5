# Julia's `reshape` and `Symmetric` share memory with their argument, where strides often can't.
# Their result is then a view of a mirror: a copy that is brought up to date before an op uses it,
# and written back after one changes it. libtorch's version counters tell when, and where they
# can't, the values do.

@inline has_mirror(tensor::Tensor)::Bool = getfield(tensor, :mirror) !== nothing
@inline has_mirror(receiver::Receiver)::Bool = has_mirror(receiver.owner)
@inline has_mirror(named::Named)::Bool = has_mirror(named.held)
@inline has_mirror(items::Items{V,<:Tuple}) where {V} = any(map(has_mirror, items.held))
has_mirror(items::Items)::Bool = !(eltype(items.held) <: Number) && any(has_mirror, items.held)
@inline has_mirror(_)::Bool = false

"A tensor of inference mode has no counter."
version(tensor::Tensor)::Int = bare.is_inference(tensor)::Bool ? 0 : bare._version(tensor)
const OUTDATED = -1

"Whether Julia can write to the tensor's memory through an array."
function is_in_array(tensor::Tensor)::Bool
    bytes = extent(tensor)
    covers(owner) = owner isa Memory && first(bytes) < Int(pointer(owner)) + sizeof(owner) &&
                    Int(pointer(owner)) <= last(bytes)
    return @lock ROOTS any(root -> covers(root[]), values(ROOTS[]))
end

"`read(source)`, which stays so. A write to it sets the source to `write(source, result)`."
function mirrored(write::Function, read::Function, source::Tensor, values::Tensor=read(source))
    if bare.is_inference(values)::Bool
        values = locally(() -> copy(values), INFERENCE, 0)
    end
    own_source = duplicate(Value(source))::Tensor
    setfield!(own_source, :mirror, getfield(source, :mirror))
    view = bare.alias(values)::Tensor
    is_exposed = bare.is_inference(source)::Bool || is_in_array(source)
    setfield!(view, :mirror, Mirror{Tensor}(own_source, values, read, write, is_recording(),
                                            is_exposed, version(source), version(values)))
    return view
end

@inline function refreshed(tensor::Tensor)::Tensor
    mirror = getfield(tensor, :mirror)
    mirror === nothing || refresh(mirror)
    return tensor
end

@noinline function refresh(mirror::Mirror{Tensor})::Nothing
    current = version(mirror.source)
    is_same() = bare.equal(mirror.copy, mirror.read(mirror.source))::Bool
    current == mirror.source_version && (!mirror.is_exposed || locally(is_same, GRAD, 0)) &&
        return nothing
    locally(INFERENCE, 0) do
        locally(GRAD, Int(mirror.records)) do
            bare.copy_(mirror.copy, mirror.read(mirror.source))
        end
    end
    mirror.source_version, mirror.copy_version = current, version(mirror.copy)
    return nothing
end

function write_back(mirror::Mirror{Tensor})::Nothing
    current = bare._version(mirror.copy)::Int
    current == mirror.copy_version && return nothing
    mirror.source_version = OUTDATED  # so that a refused write leaves no trace in the copy
    bare.copy_(mirror.source, mirror.write(mirror.source, mirror.copy))
    mirror.source_version, mirror.copy_version = version(mirror.source), current
    return nothing
end

function add_mirrors!(found::Vector{Mirror{Tensor}}, @nospecialize(held))::Vector{Mirror{Tensor}}
    if held isa Tensor
        mirror = getfield(held, :mirror)
        mirror === nothing || mirror in found || push!(found, mirror)
    elseif held isa Union{Receiver,Named}
        add_mirrors!(found, held isa Named ? held.held : held.owner)
    elseif held isa Items && has_mirror(held)
        foreach(item -> add_mirrors!(found, item), held.held)
    end
    return found
end

@noinline function call_mirrored(op::Op, @nospecialize(keywords::NamedTuple), args::Vector{Any})
    items = hold_all(keywords, args)
    mirrors = add_mirrors!(Mirror{Tensor}[], items)
    foreach(refresh, mirrors)
    result = GC.@preserve items submit(op, address(items.values), length(items.held),
                                       lender(keywords, args))
    for mirror in mirrors
        write_back(mirror)
        for part in (result isa Union{Tuple,NamedTuple,Vector{Tensor}} ? result : (result,))
            part isa Tensor && !isdisjoint(extent(part), extent(mirror.copy)) &&
                setfield!(part, :mirror, mirror)
        end
    end
    return result
end
