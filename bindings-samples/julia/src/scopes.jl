# Scopes, which release tensors at once and not at the next collection.

"""
    scope(f)

Runs `f`, then releases the tensors and objects that this task made meanwhile, except those
anywhere in what `f` returns and those given to `keep`.
"""
function scope(f::F) where {F}
    cx = context()
    return disable_sigint() do
        kept = Handle[]
        status = @ccall LIBRARY.tffi_scope_open(cx.pointer::Ptr{Cvoid})::Int32
        status == OK || throw(OutOfMemoryError())
        try
            result = reenable_sigint(() -> f())
            kept = handles_in(result)::Vector{Handle}
            return result
        finally
            items = on_heap(LIST, kept)
            GC.@preserve items @ccall gc_safe=true LIBRARY.tffi_scope_close(
                cx.pointer::Ptr{Cvoid}, Value(items)::Ref{Value})::Int32
        end
    end
end

"""
    keep(value) -> value

Takes the tensors and objects anywhere in `value` out of all open scopes.
"""
function keep(value)
    items = on_heap(LIST, handles_in(value))
    GC.@preserve items @ccall LIBRARY.tffi_scope_detach(context().pointer::Ptr{Cvoid},
                                                        Value(items)::Ref{Value})::Cvoid
    return value
end

handles_in(wrapper::Handle)::Vector{Handle} =
    has_mirror(wrapper) ? handles_in(Ref(wrapper)) : Handle[wrapper]

"Looks through collections, structs and closures, so that a scope can return a whole model."
function handles_in(@nospecialize(value))::Vector{Handle}
    found, waiting, seen = Handle[], Any[value], IdSet{Any}()
    while !isempty(waiting)
        item = pop!(waiting)
        if item isa Handle
            push!(found, item)
            has_mirror(item) && push!(waiting, getfield(item, :mirror))
        elseif !(isbits(item) || item isa Union{Module,Type,Task,IO} || item in seen)
            ismutable(item) && push!(seen, item)
            push_parts!(waiting, item)
        end
    end
    return found
end

function push_parts!(waiting::Vector{Any}, @nospecialize(item))::Nothing
    if !(item isa Union{Array,Memory})
        append!(waiting, Any[getfield(item, i) for i in 1:nfields(item) if isdefined(item, i)])
    elseif !isbitstype(eltype(item))
        for i in 1:length(item)::Int
            isassigned(item, i) && push!(waiting, item[i])
        end
    end
    return nothing
end
