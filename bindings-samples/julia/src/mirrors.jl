# Julia's `reshape` and `Symmetric` share memory with their argument, and a tensor's strides often
# can't express that. Their result is then a view of a mirror: a copy that is refreshed before an op
# reads it, and written back after an op changes it. libtorch's version counters detect changes. If
# the source can change without a new version, its values are compared too.

@inline has_mirror(tensor::Tensor)::Bool = getfield(tensor, :mirror) !== nothing
@inline has_mirror(receiver::Receiver)::Bool = has_mirror(receiver.object)
@inline has_mirror(named::Named)::Bool = has_mirror(named.held)
@inline has_mirror(items::Items{V,<:Tuple}) where {V} = any(map(has_mirror, items.held))
has_mirror(items::Items)::Bool = !(eltype(items.held) <: Number) && any(has_mirror, items.held)
@inline has_mirror(_)::Bool = false

"An inference tensor has no version counter."
version(tensor::Tensor)::Int = bare.is_inference(tensor)::Bool ? 0 : bare._version(tensor)
const OUTDATED = -1

"Whether Julia can write to the tensor's memory through an array."
function is_in_array(tensor::Tensor)::Bool
    bytes = extent(tensor)
    covers(block) = block isa Memory && first(bytes) < Int(pointer(block)) + sizeof(block) &&
                    Int(pointer(block)) <= last(bytes)
    return @lock ROOTS any(root -> covers(root[]), values(ROOTS[]))
end

"A mirror of `read(source)`. A write to it sets the source to `write(source, result)`."
function mirrored(write::Function, read::Function, source::Tensor, values::Tensor=read(source))
    if bare.is_inference(values)::Bool
        values = locally(() -> copy(values), INFERENCE, 0)
    end
    source_alias = duplicate(Value(source))::Tensor
    setfield!(source_alias, :mirror, getfield(source, :mirror))
    view = bare.alias(values)::Tensor
    is_unversioned = bare.is_inference(source)::Bool || is_in_array(source)
    setfield!(view, :mirror, Mirror{Tensor}(source_alias, values, read, write, is_recording(),
                                            is_unversioned, version(source), version(values)))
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
    current == mirror.source_version && (!mirror.is_unversioned || locally(is_same, GRAD, 0)) &&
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
        add_mirrors!(found, held isa Named ? held.held : held.object)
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
                                       destination_of(keywords, args))
    for mirror in mirrors
        write_back(mirror)
        for part in (result isa Union{Tuple,NamedTuple,Vector{Tensor}} ? result : (result,))
            part isa Tensor && !isdisjoint(extent(part), extent(mirror.copy)) &&
                setfield!(part, :mirror, mirror)
        end
    end
    return result
end
