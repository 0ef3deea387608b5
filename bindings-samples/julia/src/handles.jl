# Tensors and objects, and how their handles are released once Julia has dropped them.
#
# Finalizers would do, but a finalized object survives a collection and grows old, so a loop of
# small ops would spend most of its time in full collections. Instead each thread keeps a ledger of
# reusable weak references: a dropped tensor dies young, and its entry is swept afterwards.

"""
Something that lives in the runtime. The handle is typed as a pointer because Julia nulls pointers
when it serializes or precompiles them, so that a restored one can't name another process's tensor.
"""
abstract type Handle end

"""
    Tensor(array; dtype=nothing, device=nothing, requires_grad=false)

A libtorch tensor with the array's elements at the same indices. It shares a strided array's memory,
and keeps it alive, unless a stride is negative or another `dtype` or `device` is asked for.
`Array(tensor)` copies the elements back.
"""
mutable struct Tensor <: Handle
    const handle::Ptr{Cvoid}
    global new_tensor(handle::UInt64)::Tensor = new(handle)
end

"""
    Object{class}

A generator, optimizer, parameter store, model or other object of the runtime. The ops of its
namespace are its methods: `optimizer.step()` is `ops.optim.step(optimizer)`.
"""
mutable struct Object{class} <: Handle
    const handle::Ptr{Cvoid}
end

Value(tensor::Tensor) = Value(TENSOR, getfield(tensor, :handle))
Value(object::Object) = Value(OBJECT, getfield(object, :handle))

"Releases the handle at once. Using it afterwards is an error."
Base.finalize(owner::Handle)::Nothing = release(Value(owner))

mutable struct Ledger
    const lock::Threads.SpinLock
    const owners::Vector{WeakRef}  # those past `count` are spares
    const handles::Vector{Value}
    count::Int
    limit::Int                     # the count at which to collect
    pauses::NTuple{8,UInt64}       # how long the last of those collections took, in nanoseconds
end

# Small tensors are cheapest while their memory is still in the cache, so collect often, but only as
# often as keeps the pauses to `PAUSE_PER_HANDLE` nanoseconds for each new handle.
const SHORTEST_INTERVAL, LONGEST_INTERVAL, PAUSE_PER_HANDLE = 2048, 262_144, 80

const LEDGERS = Base.Lockable(Ledger[], Threads.SpinLock())
const thread_ledger = OncePerThread{Ledger}() do
    ledger = Ledger(Threads.SpinLock(), WeakRef[], Value[], 0, SHORTEST_INTERVAL,
                    ntuple(Returns(0), 8))
    @lock LEDGERS push!(LEDGERS[], ledger)
    return ledger
end

"Has the owner's handle released after the owner is collected. Interrupts must be off."
function own(owner::T)::T where {T<:Handle}
    ledger = thread_ledger()
    ledger.count >= ledger.limit && collect_young(ledger)
    @inline lock(ledger.lock)
    slot = ledger.count + 1
    if slot > length(ledger.owners)
        push!(ledger.owners, WeakRef(nothing))
        push!(ledger.handles, Value())
    end
    ledger.owners[slot].value = owner
    ledger.handles[slot] = Value(owner)
    ledger.count = slot
    unlock(ledger.lock)
    return owner
end

@noinline function collect_young(ledger::Ledger)::Nothing
    before = Base.gc_time_ns()
    GC.gc(false)
    ledger.pauses = (Base.tail(ledger.pauses)..., Base.gc_time_ns() - before)
    return sweep(ledger)
end

"How many new handles to wait for. The longer pauses were full collections, which come regardless."
interval(ledger::Ledger)::Int =
    clamp(minimum(ledger.pauses) ÷ PAUSE_PER_HANDLE, SHORTEST_INTERVAL, LONGEST_INTERVAL)

"Releases the handles whose owners were collected."
function sweep(ledger::Ledger)::Nothing
    (; owners, handles) = ledger
    @lock ledger.lock begin
        kept = 0
        for slot in 1:ledger.count
            if owners[slot].value === nothing
                @ccall LIBRARY.tffi_release(pointer(handles, slot)::Ptr{Value})::Cvoid
            else
                kept += 1
                owners[kept], owners[slot] = owners[slot], owners[kept]
                handles[kept] = handles[slot]
            end
        end
        ledger.count = kept
        ledger.limit = 2kept + interval(ledger)
        # Every collection visits the spares too.
        if length(owners) > 2ledger.limit
            resize!(owners, ledger.limit)
            resize!(handles, ledger.limit)
        end
    end
    return nothing
end

"Releases every collected handle, and lets go of the Julia values that only they needed."
function sweep_all()::Nothing
    disable_sigint() do
        foreach(sweep, @lock LEDGERS copy(LEDGERS[]))
        (@lock ROOTS isempty(ROOTS[])) || drain()
    end
    return nothing
end

"Leaves one piece of garbage, whose finalizer sweeps and leaves the next."
function sweep_after_collections()::Nothing
    finalizer(Ref(0)) do _
        is_exiting() && return
        sweep_after_collections()
        sweep_all()
    end
    return nothing
end

# ---- Julia values that the runtime points to: shared arrays and callbacks

const Root = Base.RefValue{Any}
const ROOTS = Base.Lockable(IdSet{Root}(), Threads.SpinLock())

function unroot(root::Ptr{Cvoid})::Nothing
    @lock ROOTS delete!(ROOTS[], unsafe_pointer_to_objref(root)::Root)
    return nothing
end

"Keeps `value` alive until the runtime calls the deleter that `f(deleter, root)` hands to it."
function rooted(f::F, @nospecialize(value))::Handle where {F}
    root = Root(value)
    return disable_sigint() do
        @lock ROOTS push!(ROOTS[], root)
        try
            return f(@cfunction(unroot, Cvoid, (Ptr{Cvoid},)), pointer_from_objref(root))
        catch
            unroot(pointer_from_objref(root))
            rethrow()
        end
    end
end

"Runs the deleters that wait, so that none ever runs on one of libtorch's threads."
function drain()::Nothing
    result = Ref(Value())
    @ccall LIBRARY.tffi_call_op(C_NULL::Ptr{Cvoid}, "torchffi::drain"::Cstring, C_NULL::Ptr{Value},
                                0::Int64, result::Ref{Value})::Int32
    return release(result[])
end
