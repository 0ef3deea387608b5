# How a handle is released once Julia has dropped its owner.
#
# Finalizers would do, but a finalized object survives a collection and grows old, so a loop of
# small ops would spend most of its time in full collections. Instead each thread keeps a ledger of
# reusable weak references: a dropped tensor dies young, and its entry shows it afterwards.
#
# Finalizers come here, so the locks are spin locks: they never yield, and no finalizer runs on a
# thread that holds one.

mutable struct Ledger
    const lock::Threads.SpinLock
    const owners::Vector{WeakRef}
    const handles::Vector{Value}  # past `count` they have no owner, and are None once released
    count::Int
    limit::Int                    # the count at which to collect
    pauses::NTuple{8,UInt64}      # how long the last of those collections took, in nanoseconds
end

# Small tensors are cheapest while their memory is still in the cache, so collect often, but only as
# often as keeps the pauses to `PAUSE_PER_HANDLE` nanoseconds for each new handle.
const SHORTEST_INTERVAL, LONGEST_INTERVAL, PAUSE_PER_HANDLE = 3072, 262_144, 80

const LEDGERS = Base.Lockable(Ledger[], Threads.SpinLock())
const thread_ledger = OncePerThread{Ledger}() do
    ledger = Ledger(Threads.SpinLock(), WeakRef[], Value[], 0, SHORTEST_INTERVAL,
                    ntuple(Returns(0), 8))
    @lock LEDGERS push!(LEDGERS[], ledger)
    return ledger
end

is_full(ledger::Ledger)::Bool = ledger.count >= ledger.limit

"Releases an entry's handle, and leaves None."
release(ledger::Ledger, slot::Int)::Nothing =
    @ccall LIBRARY.tffi_release(Ref(ledger.handles, slot)::Ref{Value})::Cvoid

"Has the owner's handle released after the owner is collected. Interrupts must be off."
function own(owner::T)::T where {T<:Handle}
    ledger = thread_ledger()
    @inline lock(ledger.lock)
    slot = ledger.count + 1
    slot > length(ledger.owners) && add_entry(ledger)
    # One release for each new handle lets the next op take that memory on malloc's fastest path.
    release(ledger, slot)
    ledger.owners[slot].value = owner
    ledger.handles[slot] = Value(owner)
    ledger.count = slot
    @inline unlock(ledger.lock)
    is_full(ledger) && collect_young(ledger)
    return owner
end

@noinline function add_entry(ledger::Ledger)::Nothing
    try
        push!(ledger.handles, Value())
        push!(ledger.owners, WeakRef(nothing))
    catch
        unlock(ledger.lock)  # `own` spares itself a `try`
        rethrow()
    end
    return nothing
end

@noinline function collect_young(ledger::Ledger)::Nothing
    before = Base.gc_time_ns()
    GC.gc(false)
    ledger.pauses = (Base.tail(ledger.pauses)..., Base.gc_time_ns() - before)
    return sweep(ledger, false)
end

"How many new handles to wait for. The longer pauses were full collections, which come regardless."
interval(ledger::Ledger)::Int =
    clamp(minimum(ledger.pauses) ÷ PAUSE_PER_HANDLE, SHORTEST_INTERVAL, LONGEST_INTERVAL)

"Frees the entries whose owners were collected. Their handles go `at_once`, or as `own` needs them."
function sweep(ledger::Ledger, at_once::Bool)::Nothing
    (; owners, handles) = ledger
    @lock ledger.lock begin
        kept = 0
        for slot in 1:ledger.count
            owners[slot].value === nothing && continue
            kept += 1
            owners[kept], owners[slot] = owners[slot], owners[kept]
            handles[kept], handles[slot] = handles[slot], handles[kept]
        end
        ledger.count, ledger.limit = kept, 2kept + interval(ledger)
        for slot in (at_once ? kept : ledger.limit)+1:length(handles)
            handles[slot].kind == NONE || release(ledger, slot)
        end
        # Every collection visits the free entries too.
        if length(owners) > 2ledger.limit
            resize!(owners, ledger.limit)
            resize!(handles, ledger.limit)
        end
    end
    return nothing
end

"Sweeps every ledger, and lets go of what only the released handles needed. Interrupts must be off."
function sweep_all(at_once::Bool)::Nothing
    @lock LEDGERS foreach(ledger -> sweep(ledger, at_once), LEDGERS[])
    return drain()
end

"Leaves one piece of garbage, whose finalizer sweeps and leaves the next."
function sweep_after_collections()::Nothing
    finalizer(Ref(0)) do _
        IS_EXITING[] || after_collection()
    end
    return nothing
end

function after_collection()::Nothing
    try
        disable_sigint() do
            sweep_after_collections()
            # If a full ledger caused this collection, more handles are on their way.
            sweep_all(@lock LEDGERS !any(is_full, LEDGERS[]))
        end
    catch exception
        exception isa InterruptException || rethrow()
        # Julia would print a finalizer's exception and carry on, so Ctrl-C is sent anew.
        @ccall kill(getpid()::Cint, Base.SIGINT::Cint)::Cint
    end
    return nothing
end
