// The runtime's Functions, as libtorch's graphs and streams keep and call them.
#pragma once

#include "bridge/bridge.hpp"

namespace bridge {

// A Function that outlives the job that it came in.
class Callback {
  public:
    Callback(tffi_job *job, const tffi_value &function)
        : api(job->api), function(job->api->hold(job, function)) {
        check(job);
    }
    Callback(const Callback &) = delete;
    Callback &operator=(const Callback &) = delete;
    ~Callback() { api->release(&function); }

    // Throws the Function's failure.
    tffi_value operator()(tffi_job *job, std::initializer_list<tffi_value> args) const {
        const tffi_value answer = api->invoke(job, function, args.begin(), int64_t(args.size()));
        check(job);
        return answer;
    }

  private:
    const tffi_api *api;
    tffi_value function;
};

} // namespace bridge
