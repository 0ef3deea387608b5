// Autocast's settings, and its cache of cast weights.
#pragma once

#include "bridge/bridge.hpp"

// From ATen/autocast_mode.h, which includes every operator's header and takes a minute to compile.
namespace at::autocast {
TORCH_API c10::ScalarType get_autocast_dtype(c10::DeviceType device_type);
TORCH_API void set_autocast_dtype(c10::DeviceType device_type, c10::ScalarType dtype);
TORCH_API bool is_autocast_cache_enabled();
TORCH_API void set_autocast_cache_enabled(bool enabled);
TORCH_API void clear_cache();
} // namespace at::autocast

namespace bridge {

// For the length of one call under autocast, lets libtorch use its cache if that is safe.
class CastCache {
  public:
    explicit CastCache(const bridge_modes &modes);
    CastCache(const CastCache &) = delete;
    CastCache &operator=(const CastCache &) = delete;
    ~CastCache();

  private:
    const bool was_enabled = at::autocast::is_autocast_cache_enabled();
    const bool is_claimed;
};

// Empties the cache, at the latest before its next use.
void forget_casts();

} // namespace bridge
