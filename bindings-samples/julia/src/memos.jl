# Caches that any thread reads and extends without a lock.
#
# A Dict would need a lock or a copy for each new entry, and libtorch pushes its many parts out of
# the nearest cache between one op and the next.

mutable struct Link{K,V}
    const key::K
    const value::V
    const next::Union{Link{K,V},Nothing}
end

"A hash table of chains. Of two entries added at once one may be lost, and is then made again."
struct Memo{K,V}
    chains::AtomicMemory{Union{Link{K,V},Nothing}}
end

const CHAINS = 512

Memo{K,V}() where {K,V} =
    forget_all(Memo{K,V}(AtomicMemory{Union{Link{K,V},Nothing}}(undef, CHAINS)))

function forget_all(memo::Memo)::Memo
    foreach(i -> @atomic(memo.chains[i] = nothing), eachindex(memo.chains))
    return memo
end

chain(key)::Int = hash(key) % CHAINS + 1

"The key's value, or nothing."
function look_up((; chains)::Memo{K}, key::K) where {K}
    link = @inbounds @atomic :acquire chains[chain(key)]
    while link !== nothing
        link.key == key && return link.value
        link = link.next
    end
    return nothing
end

function remember((; chains)::Memo{K,V}, key::K, value::V)::V where {K,V}
    @atomic :release chains[chain(key)] = Link{K,V}(key, value, @atomic chains[chain(key)])
    return value
end

@inline recall(make::F, memo::Memo{K,V}, key::K) where {F,K,V} =
    @something look_up(memo, key) remember(memo, key, make()::V)
