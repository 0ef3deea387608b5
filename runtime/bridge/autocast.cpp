// libtorch keeps each weight's cast until it is told to forget them all. It doesn't note the dtype
// or the mode that a cast was made in, and its cache belongs to the process in some releases and
// to the thread in others. So one call at a time claims the cache, and any other casts afresh.
#include "bridge/autocast.hpp"

#include <atomic>
#include <thread>

#include "bridge/table.hpp"

namespace bridge {
namespace {

std::atomic<bool> cache_is_claimed, cache_has_casts;

// The owner and modes of the cached casts. Only the call that has claimed the cache uses these.
std::thread::id casting_thread;
bridge_modes casting_modes;

bool casts_serve(const bridge_modes &modes) {
    return casting_thread == std::this_thread::get_id() &&
           casting_modes.autocast_cpu == modes.autocast_cpu &&
           casting_modes.autocast_cuda == modes.autocast_cuda &&
           casting_modes.inference == modes.inference && (casting_modes.grad || !modes.grad);
}

// A weight is a leaf that requires a gradient. Its memory is also reached through its views and
// through `detach`, which leaves no trace but another user of the storage.
bool tensor_may_be_weight(void *const *place) try {
    const auto &tensor = *reinterpret_cast<const at::Tensor *>(place);
    const at::TensorBase &base = tensor.is_view() ? tensor._base() : tensor;
    if (base.requires_grad())
        return base.is_leaf();
    return !tensor.has_storage() || tensor.storage().use_count() > (tensor.is_view() ? 2 : 1) ||
           !tensor.storage().resizable();
} catch (...) {
    return true;
}

} // namespace

CastCache::CastCache(const bridge_modes &modes) : is_claimed(!cache_is_claimed.exchange(true)) {
    if (is_claimed && !(cache_has_casts.exchange(true) && casts_serve(modes))) {
        at::autocast::clear_cache();
        casting_thread = std::this_thread::get_id();
        casting_modes = modes;
    }
    // A cast that is made without gradients must not be found by a call that records them.
    at::autocast::set_autocast_cache_enabled(is_claimed && casting_modes.grad == modes.grad);
}

CastCache::~CastCache() {
    at::autocast::set_autocast_cache_enabled(was_enabled);
    if (is_claimed)
        cache_is_claimed = false;
}

void forget_casts() {
    if (!cache_has_casts.exchange(false) || cache_is_claimed.exchange(true))
        return;
    at::autocast::clear_cache();
    cache_is_claimed = false;
}

void fill_autocast(bridge_table &table) {
    table.has_casts = [] { return cache_has_casts.load(std::memory_order_relaxed); };
    table.forget_casts = forget_casts;
    table.tensor_may_be_weight = tensor_may_be_weight;
}

} // namespace bridge
