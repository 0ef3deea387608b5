# Releases a handle once Julia has collected its wrapper, the `Tensor` or `Object`.
#
# Finalizers would work, but an object with a finalizer survives a collection and is promoted to the
# old generation, so a loop of small ops would cause full collections. Instead each thread has a
# table of reusable weak references, and a sweep after each collection finds the cleared ones.
#
# A sweep may run on any thread, and holds `WEAK_TABLES`. That is a spin lock: it never yields, and
# no finalizer runs on a thread that holds it. Each table also has a cheaper lock of its own.

mutable struct WeakTable
    @atomic is_locked::Bool
    count::Int                     # entries 1:count are in use, or were at the last sweep
    ready::Int                     # entries count+1:ready are free, with their handles released
    const wrappers::Vector{WeakRef}
    const handles::Vector{UInt64}  # zero once released
    limit::Int                     # the count at which to collect
    is_collecting::Bool
    pauses::NTuple{8,UInt64}       # how long the latest of those collections took, in nanoseconds
    mean_bytes::Float64            # a moving average over the handles that were released
    WeakTable() = new(false, 0, 0, WeakRef[], UInt64[], 0, false, ntuple(Returns(0), 8), 0)
end

const WEAK_TABLES = Base.Lockable(WeakTable[], Threads.SpinLock())
const thread_table = OncePerThread{WeakTable}() do
    table = WeakTable()
    table.limit = collection_interval(table)
    @lock WEAK_TABLES push!(WEAK_TABLES[], table)
    return table
end

"`f` must not throw. It may allocate only under `WEAK_TABLES`, since allocating can start a sweep."
@inline function with_lock(f::F, table::WeakTable) where {F}
    while @atomicswap :acquire table.is_locked = true
        GC.safepoint()
    end
    result = @inline f()
    @atomic :release table.is_locked = false
    return result
end

# ---- Adding entries

"Arranges to release the wrapper's handle after it is collected. Interrupts must be off."
@inline function track(wrapper::T)::T where {T<:Handle}
    table = thread_table()
    while !with_lock(() -> try_add(table, wrapper), table)
        table.count < table.limit ? grow(table) : collect_young(table)
    end
    return wrapper
end

@inline function try_add(table::WeakTable, wrapper::Handle)::Bool
    table.count < table.ready || release_batch(table) || return false
    slot = table.count += 1
    @inbounds table.wrappers[slot].value = wrapper
    @inbounds table.handles[slot] = Value(wrapper).a
    return true
end

# Dead tensors are released a few at a time, just before new ones reuse their memory. glibc's
# per-thread cache holds seven blocks of each size.
const BATCH_SIZE = 6

@noinline function release_batch(table::WeakTable)::Bool
    table.ready = min(table.count + BATCH_SIZE, table.limit, length(table.wrappers))
    release(table, table.count+1:table.ready)
    return table.count < table.ready
end

"Allocates entries up to the limit in one go, so that they are adjacent in memory."
@noinline grow(table::WeakTable) = @lock WEAK_TABLES for _ in length(table.wrappers)+1:table.limit
    push!(table.handles, 0)
    push!(table.wrappers, WeakRef(nothing))
end

@inline function release(table::WeakTable, slots::UnitRange{Int})::Nothing
    handles = @inbounds view(table.handles, slots)
    released = count(!iszero, handles)
    released == 0 && return nothing
    bytes = @ccall LIBRARY.tffi_release_handles(handles::Ptr{UInt64}, length(slots)::Int64)::Int64
    table.mean_bytes = (64table.mean_bytes + bytes) / (64 + released)
    return nothing
end

# ---- Collections

# Frequent collections let new tensors reuse memory that is still in the CPU's cache, but each costs
# a pause. So the time spent collecting has a budget: some nanoseconds for each new handle, and more
# in proportion to its bytes.
const NANOSECONDS_PER_HANDLE, BYTES_PER_NANOSECOND = 40, 32
const SHORTEST_PAUSE, LONGEST_PAUSE = 160_000, 20_000_000

"How many new handles to allow between collections."
function collection_interval(table::WeakTable)::Int
    # The longer pauses were full collections, which Julia would have run anyway.
    pause = clamp(minimum(table.pauses), SHORTEST_PAUSE, LONGEST_PAUSE)
    budget = NANOSECONDS_PER_HANDLE + table.mean_bytes / BYTES_PER_NANOSECOND
    return max(BATCH_SIZE, floor(Int, pause / budget))
end

@noinline function collect_young(table::WeakTable)::Nothing
    before = Base.gc_time_ns()
    table.is_collecting = true
    GC.gc(false)
    table.is_collecting = false
    table.pauses = (Base.tail(table.pauses)..., Base.gc_time_ns() - before)
    return @lock WEAK_TABLES sweep(table, false)
end

"Frees the entries of collected wrappers. Their handles are released `at_once`, or else by `track`."
sweep(table::WeakTable, at_once::Bool)::Nothing = with_lock(table) do
    (; wrappers, handles) = table
    live = 0
    for slot in 1:table.count
        wrappers[slot].value === nothing && continue
        live += 1
        wrappers[live], wrappers[slot] = wrappers[slot], wrappers[live]
        handles[live], handles[slot] = handles[slot], handles[live]
    end
    at_once && release(table, live+1:length(handles))
    # Survivors delay the next collection, so that fewer tensors are promoted.
    table.count, table.ready, table.limit = live, live, 2live + collection_interval(table)
    release(table, table.limit+1:length(handles))
    # Every collection visits the free entries too, so a table that is too large shrinks.
    if length(wrappers) > 2table.limit
        resize!(wrappers, table.limit)
        resize!(handles, table.limit)
    end
    return nothing
end

"Sweeps every table, then runs the deleters that this queued. Interrupts must be off."
function sweep_all(at_once::Bool)::Nothing
    @lock WEAK_TABLES foreach(table -> sweep(table, at_once), WEAK_TABLES[])
    return drain()
end

"The runtime calls this when tensors hold much memory. Interrupts are off, as in any `abi_call`."
function collect_garbage(full::Int32)::Nothing
    GC.gc(full != 0)
    return sweep_all(true)  # finalizers don't run while this task holds a lock
end

"A hook on the next collection: an unreferenced object whose finalizer sweeps and makes another."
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
            # If a full table caused this collection, `track` is about to release the handles.
            sweep_all(@lock WEAK_TABLES !any(table -> table.is_collecting, WEAK_TABLES[]))
        end
    catch exception
        exception isa InterruptException || rethrow()
        # Julia would print a finalizer's exception and carry on, so Ctrl-C is sent again.
        @ccall kill(getpid()::Cint, Base.SIGINT::Cint)::Cint
    end
    return nothing
end
