// Spares an exiting process the dismantling of libtorch's dispatcher.
//
// libtorch's static destructors deregister every kernel and rebuild its op's table each time, which
// takes a third as long as loading did. They do nothing once the dispatcher's guard says that it is
// dead, as it may be by then in any program. The bridge is loaded after libtorch, so its own
// destructor runs first, and says so early.
#include <ATen/core/dispatch/Dispatcher.h>

namespace bridge {
namespace {

// Never freed, and reachable for leak checkers.
[[gnu::used]] const void *abandoned_operators;

void abandon(c10::Dispatcher &dispatcher);

template <auto guard, auto operators> struct Abandoning {
    friend void abandon(c10::Dispatcher &dispatcher) {
        const std::scoped_lock lock((dispatcher.*guard)->mutex);
        (dispatcher.*guard)->alive = false;
        abandoned_operators = new (std::nothrow) auto(std::move(dispatcher.*operators));
    }
};

// An explicit instantiation may name private members, and the compiler checks them as any other.
template struct Abandoning<&c10::Dispatcher::guard_, &c10::Dispatcher::operators_>;

const struct AtExit {
    ~AtExit() { abandon(c10::Dispatcher::singleton()); }
} at_exit;

} // namespace
} // namespace bridge
