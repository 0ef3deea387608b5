// A host's Function in an autograd graph: a hook, or a custom function's backward.
//
// It often refers to a tensor of that same graph, in a cycle that no garbage collector can see. So
// it is released when a backward pass frees its node.
#pragma once

#include <memory>
#include <mutex>

#include "bridge/callback.hpp"

namespace bridge {

class GraphCallback : public std::enable_shared_from_this<GraphCallback> {
  public:
    GraphCallback(tffi_job *job, const tffi_value &function)
        : callback(std::make_shared<Callback>(job, function)) {}

    // Null if it was removed. Throws if its graph was freed.
    std::shared_ptr<Callback> get();
    void remove() { release(false); }

    // After its node has run. Unless the graph is retained, it is released at once, or else when
    // the thread's next pass has ended without running it.
    void after_node(bool may_run_again);

    // At the end of a backward pass that isn't inside another.
    static void after_pass();

  private:
    void release(bool with_graph);

    std::mutex mutex;
    std::shared_ptr<Callback> callback;
    bool is_freed = false;
};

} // namespace bridge
