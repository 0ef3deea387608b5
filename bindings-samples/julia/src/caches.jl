# Caches that any thread reads and extends without a lock, which would slow every small op.

mutable struct CacheEntry{K,V}
    const key::K
    const value::V
    const next::Union{CacheEntry{K,V},Nothing}
end

"A chained hash table. If two threads insert at once, one entry may be lost and computed again."
struct Cache{K,V}
    buckets::AtomicMemory{Union{CacheEntry{K,V},Nothing}}
end

const BUCKET_COUNT = 512

Cache{K,V}() where {K,V} =
    empty!(Cache{K,V}(AtomicMemory{Union{CacheEntry{K,V},Nothing}}(undef, BUCKET_COUNT)))

function Base.empty!(cache::Cache)::Cache
    foreach(i -> @atomic(cache.buckets[i] = nothing), eachindex(cache.buckets))
    return cache
end

@inline function Base.get!(compute::F, (; buckets)::Cache{K,V}, key::K) where {F<:Function,K,V}
    bucket = hash(key) % BUCKET_COUNT + 1
    entry = @inbounds @atomic :acquire buckets[bucket]
    while entry !== nothing
        entry.key == key && return entry.value
        entry = entry.next
    end
    value = compute()::V
    @atomic :release buckets[bucket] = CacheEntry{K,V}(key, value, @atomic buckets[bucket])
    return value
end
