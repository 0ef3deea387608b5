# How a handle is released once Julia has dropped its owner.
#
# Finalizers would do, but a finalized object survives a collection and grows old, so a loop of
# small ops would spend most of its time in full collections. Instead each thread keeps a ledger of
# reusable weak references: a dropped tensor dies young, and its entry shows it afterwards.
#
# A finalizer sweeps all ledgers, from any thread, and holds `LEDGERS` meanwhile. That is a spin
# lock: it never yields, and no finalizer runs on a thread that holds it. A ledger's own thread has
# a cheaper way to keep sweeps out, `exclusively`.

mutable struct Ledger
    @atomic is_busy::Bool
    count::Int                     # the entries up to here have owners, or had at the last sweep
    ready::Int                     # the others up to here are empty
    const owners::Vector{WeakRef}
    const handles::Vector{UInt64}  # zero once released
    limit::Int                     # the count at which to collect
    is_collecting::Bool
    pauses::NTuple{8,UInt64}       # how long the last of those collections took, in nanoseconds
    weight::Float64                # the mean bytes of the handles that were released lately
    Ledger() = new(false, 0, 0, WeakRef[], UInt64[], 0, false, ntuple(Returns(0), 8), 0)
end

const LEDGERS = Base.Lockable(Ledger[], Threads.SpinLock())
const thread_ledger = OncePerThread{Ledger}() do
    ledger = Ledger()
    ledger.limit = interval(ledger)
    @lock LEDGERS push!(LEDGERS[], ledger)
    return ledger
end

"`f` must not throw. Nor may it allocate without `LEDGERS`, since that can start a sweep."
@inline function exclusively(f::F, ledger::Ledger) where {F}
    while @atomicswap :acquire ledger.is_busy = true
        GC.safepoint()
    end
    answer = @inline f()
    @atomic :release ledger.is_busy = false
    return answer
end

# ---- New owners

"Has the owner's handle released after the owner is collected. Interrupts must be off."
@inline function own(owner::T)::T where {T<:Handle}
    ledger = thread_ledger()
    while !exclusively(() -> record(ledger, owner), ledger)
        ledger.count < ledger.limit ? add_entries(ledger) : collect_young(ledger)
    end
    return owner
end

@inline function record(ledger::Ledger, owner::Handle)::Bool
    ledger.count < ledger.ready || empty_entries(ledger) || return false
    slot = ledger.count += 1
    @inbounds ledger.owners[slot].value = owner
    @inbounds ledger.handles[slot] = Value(owner).a
    return true
end

# The next ops take the memory that is freed here, and malloc's fastest path holds seven blocks.
const BATCH = 6

@noinline function empty_entries(ledger::Ledger)::Bool
    ledger.ready = min(ledger.count + BATCH, ledger.limit, length(ledger.owners))
    release(ledger, ledger.count+1:ledger.ready)
    return ledger.count < ledger.ready
end

"All that the limit allows, so that they lie together in memory."
@noinline add_entries(ledger::Ledger) = @lock LEDGERS for _ in length(ledger.owners)+1:ledger.limit
    push!(ledger.handles, 0)
    push!(ledger.owners, WeakRef(nothing))
end

@inline function release(ledger::Ledger, slots::UnitRange{Int})::Nothing
    handles = @inbounds view(ledger.handles, slots)
    waiting = count(!iszero, handles)
    waiting == 0 && return nothing
    bytes = @ccall LIBRARY.tffi_release_handles(handles::Ptr{UInt64}, length(slots)::Int64)::Int64
    ledger.weight = (64ledger.weight + bytes) / (64 + waiting)
    return nothing
end

# ---- Collections

# New tensors are cheapest in memory that is still in the cache, so collect often, but only as often
# as they earn: each pays for some nanoseconds of a pause, and for more by its size.
const PAUSE_PER_HANDLE, BYTES_PER_NANOSECOND = 40, 32
const SHORTEST_PAUSE, LONGEST_PAUSE = 160_000, 20_000_000

"How many new handles to wait for. The longer pauses were full collections, which come regardless."
function interval(ledger::Ledger)::Int
    pause = clamp(minimum(ledger.pauses), SHORTEST_PAUSE, LONGEST_PAUSE)
    return max(BATCH, floor(Int, pause / (PAUSE_PER_HANDLE + ledger.weight / BYTES_PER_NANOSECOND)))
end

@noinline function collect_young(ledger::Ledger)::Nothing
    before = Base.gc_time_ns()
    ledger.is_collecting = true
    GC.gc(false)
    ledger.is_collecting = false
    ledger.pauses = (Base.tail(ledger.pauses)..., Base.gc_time_ns() - before)
    return @lock LEDGERS sweep(ledger, false)
end

"Frees the entries whose owners were collected. Their handles go `at_once`, or as `own` needs them."
sweep(ledger::Ledger, at_once::Bool)::Nothing = exclusively(ledger) do
    (; owners, handles) = ledger
    kept = 0
    for slot in 1:ledger.count
        owners[slot].value === nothing && continue
        kept += 1
        owners[kept], owners[slot] = owners[slot], owners[kept]
        handles[kept], handles[slot] = handles[slot], handles[kept]
    end
    at_once && release(ledger, kept+1:length(handles))
    # Survivors put off the next collection, so that fewer tensors live long enough to grow old.
    ledger.count, ledger.ready, ledger.limit = kept, kept, 2kept + interval(ledger)
    release(ledger, ledger.limit+1:length(handles))
    # Every collection visits the free entries too.
    if length(owners) > 2ledger.limit
        resize!(owners, ledger.limit)
        resize!(handles, ledger.limit)
    end
    return nothing
end

"Sweeps every ledger, and lets go of what only the released handles needed. Interrupts must be off."
function sweep_all(at_once::Bool)::Nothing
    @lock LEDGERS foreach(ledger -> sweep(ledger, at_once), LEDGERS[])
    return drain()
end

"What the runtime calls when tensors hold much memory. Interrupts are off, as in any request."
function collect_garbage(full::Int32)::Nothing
    GC.gc(full != 0)
    return sweep_all(true)  # finalizers don't run while this task holds a lock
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
            sweep_all(@lock LEDGERS !any(ledger -> ledger.is_collecting, LEDGERS[]))
        end
    catch exception
        exception isa InterruptException || rethrow()
        # Julia would print a finalizer's exception and carry on, so Ctrl-C is sent anew.
        @ccall kill(getpid()::Cint, Base.SIGINT::Cint)::Cint
    end
    return nothing
end
