// When a graph lets go of a host's Function.
#include "bridge/graph_callback.hpp"

#include <torch/csrc/autograd/graph_task.h>

#include <set>

namespace bridge {
namespace {

// The callbacks that may run again, from the current backward pass and from the one before.
using Callbacks = std::set<std::weak_ptr<GraphCallback>, std::owner_less<>>;
thread_local Callbacks ran_now, ran_before;

} // namespace

std::shared_ptr<Callback> GraphCallback::get() {
    const std::lock_guard<std::mutex> lock(mutex);
    TORCH_CHECK(!is_freed,
                "Trying to backward through the graph a second time, but an earlier pass has freed "
                "its hooks and custom functions. Specify retain_graph=True in that pass.");
    return callback;
}

void GraphCallback::after_node(bool may_run_again) {
    const bool is_retained = torch::autograd::get_current_graph_task_keep_graph();
    ran_before.erase(weak_from_this());
    if (!is_retained && may_run_again)
        ran_now.insert(weak_from_this());
    else if (!is_retained)
        release(true);
}

void GraphCallback::after_pass() {
    for (const auto &unused : std::exchange(ran_before, std::exchange(ran_now, {})))
        if (const auto callback = unused.lock())
            callback->release(true);
}

void GraphCallback::release(bool with_graph) {
    std::shared_ptr<Callback> released; // its deleter runs after the lock is gone
    const std::lock_guard<std::mutex> lock(mutex);
    is_freed = with_graph && (callback || is_freed);
    released.swap(callback);
}

} // namespace bridge
