// The frame around every entry into libtorch: modes, warnings and exceptions.
#include <c10/core/AutogradState.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/Exception.h>

#include <cxxabi.h>
#include <optional>

#include "bridge/autocast.hpp"
#include "bridge/table.hpp"

namespace bridge {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;
using LocalKeys = c10::impl::PODLocalDispatchKeySet;

// Finding one of libtorch's thread-local variables takes a call, so their addresses are cached.
struct Thread {
    LocalKeys *keys;
    c10::AutogradState *autograd;
    tffi_job *job; // that of the innermost guard, or null
    bool hears_warnings;
};

thread_local Thread this_thread;

struct Warnings : c10::WarningHandler {
    void process(const c10::Warning &warning) override {
        if (tffi_job *job = this_thread.job)
            job->api->warn(job, warning.msg().c_str());
        else
            WarningHandler::process(warning);
    }
};

// Our handler permanently replaces libtorch's default one. Any other handler is temporary, and
// would restore the default when it ends, so it keeps the warnings until then.
Thread &meet_thread() {
    static auto *const warnings = new Warnings; // never freed: threads outlive static destructors
    Thread &thread = this_thread;
    thread.keys = &c10::impl::raw_local_dispatch_key_set;
    thread.autograd = &c10::AutogradState::get_tls_state();
    const c10::WarningHandler &present = *c10::WarningUtils::get_warning_handler();
    thread.hears_warnings = typeid(present) == typeid(c10::WarningHandler);
    if (thread.hears_warnings)
        c10::WarningUtils::set_warning_handler(warnings);
    return thread;
}

int8_t autocast_of(const Thread &thread, DispatchKey key, c10::DeviceType device) {
    return thread.keys->excluded().has(key) ? int8_t(-1)
                                            : int8_t(at::autocast::get_autocast_dtype(device));
}

bridge_modes modes_of(const Thread &thread) {
    return {thread.autograd->get_grad_mode(), thread.autograd->get_inference_mode(),
            autocast_of(thread, DispatchKey::AutocastCPU, c10::kCPU),
            autocast_of(thread, DispatchKey::AutocastCUDA, c10::kCUDA)};
}

// Whether the thread is in these modes but for the recording of gradients, with autocast off.
bool is_plainly_in(const Thread &thread, const bridge_modes &modes) {
    constexpr DispatchKeySet autocast({DispatchKey::AutocastCPU, DispatchKey::AutocastCUDA});
    return (thread.keys->excluded() & autocast) == autocast &&
           (modes.autocast_cpu & modes.autocast_cuda) < 0 && !modes.cuda_stream &&
           thread.autograd->get_inference_mode() == modes.inference;
}

DispatchKeySet with(DispatchKeySet keys, DispatchKeySet some, bool present) {
    return present ? keys | some : keys - some;
}

// For its lifetime, changes the thread's inference mode, autocast and stream.
class ModeChange {
  public:
    ModeChange(LocalKeys &keys, bridge_modes from, bridge_modes to) : keys(keys) {
        if (to.cuda_stream)
            stream.reset_stream(to_stream(to.cuda_stream));
        auto &state = c10::AutogradState::get_tls_state();
        if (from.inference != to.inference) { // as c10::InferenceMode does
            state.set_inference_mode(to.inference);
            state.set_fw_grad_mode(!to.inference);
            keys.set_included(
                with(keys.included(), DispatchKeySet(DispatchKey::ADInplaceOrView), !to.inference));
            keys.set_excluded(with(keys.excluded(), c10::autograd_dispatch_keyset, to.inference));
        }
        if (from.autocast_cpu != to.autocast_cpu || from.autocast_cuda != to.autocast_cuda) {
            autocast = {at::autocast::get_autocast_dtype(c10::kCPU),
                        at::autocast::get_autocast_dtype(c10::kCUDA)};
            cast(keys, DispatchKey::AutocastCPU, c10::kCPU, to.autocast_cpu);
            cast(keys, DispatchKey::AutocastCUDA, c10::kCUDA, to.autocast_cuda);
        }
        if (to.autocast_cpu >= 0 || to.autocast_cuda >= 0)
            cache.emplace(to);
    }

    ~ModeChange() {
        keys = old_keys;
        c10::AutogradState::set_tls_state(autograd);
        if (autocast) {
            at::autocast::set_autocast_dtype(c10::kCPU, autocast->cpu);
            at::autocast::set_autocast_dtype(c10::kCUDA, autocast->cuda);
        }
    }

  private:
    static void cast(LocalKeys &keys, DispatchKey key, c10::DeviceType device, int8_t dtype) {
        keys.set_excluded(with(keys.excluded(), DispatchKeySet(key), dtype < 0));
        if (dtype >= 0)
            at::autocast::set_autocast_dtype(device, c10::ScalarType(dtype));
    }

    struct Autocast {
        c10::ScalarType cpu, cuda;
    };
    LocalKeys &keys;
    const LocalKeys old_keys = keys;
    c10::AutogradState autograd = c10::AutogradState::get_tls_state();
    std::optional<Autocast> autocast;
    std::optional<CastCache> cache;
    c10::OptionalStreamGuard stream;
};

template <class Kind> bool is(const c10::Error &error) {
    return dynamic_cast<const Kind *>(&error);
}

int32_t status_of(const c10::Error &error) {
    // libtorch's CPU allocator throws a plain Error.
    if (is<c10::OutOfMemoryError>(error) ||
        error.msg().find("DefaultCPUAllocator") != std::string::npos)
        return TFFI_ERROR_MEMORY;
    return is<c10::IndexError>(error)            ? TFFI_ERROR_INDEX
           : is<c10::ValueError>(error)          ? TFFI_ERROR_VALUE
           : is<c10::TypeError>(error)           ? TFFI_ERROR_TYPE
           : is<c10::NotImplementedError>(error) ? TFFI_ERROR_NOT_IMPLEMENTED
           : is<c10::LinAlgError>(error)         ? TFFI_ERROR_LINALG
                                                 : TFFI_ERROR_RUNTIME;
}

// Most calls change none of the thread's other modes, and so need no ModeChange.
C10_ALWAYS_INLINE void run_in_place(Thread &thread, tffi_job *job, bool grad, bridge_skip skip,
                                    void (*body)(void *), void *data) {
    static constexpr DispatchKeySet skipped[] = {
        {}, c10::autograd_dispatch_keyset, c10::autograd_dispatch_keyset_with_ADInplaceOrView};
    const LocalKeys keys = *thread.keys;
    const bool had_grad = thread.autograd->get_grad_mode();
    tffi_job *const outer = std::exchange(thread.job, job);
    thread.keys->set_excluded(keys.excluded() | skipped[skip]);
    if (had_grad != grad)
        thread.autograd->set_grad_mode(grad);
    try {
        body(data);
    } catch (...) {
        report_exception(job);
    }
    if (had_grad != grad)
        thread.autograd->set_grad_mode(had_grad);
    *thread.keys = keys;
    thread.job = outer;
}

C10_NOINLINE void run_changed(tffi_job *job, const bridge_modes &modes, bridge_skip skip,
                              void (*body)(void *), void *data) try {
    Thread &thread = this_thread.hears_warnings ? this_thread : meet_thread();
    const ModeChange change(*thread.keys, modes_of(thread), modes);
    run_in_place(thread, job, modes.grad, skip, body, data);
} catch (...) {
    report_exception(job);
}

void guard(void *record, tffi_job *job, const bridge_modes *modes, bridge_skip skip,
           void (*body)(void *), void *data) {
    Thread &thread = *static_cast<Thread *>(record);
    if (C10_LIKELY(thread.hears_warnings && is_plainly_in(thread, *modes)))
        run_in_place(thread, job, modes->grad, skip, body, data);
    else
        run_changed(job, *modes, skip, body, data);
}

} // namespace

void report_exception(tffi_job *job) {
    try {
        throw;
    } catch (const Failure &failure) {
        job->api->fail(job, failure.status, "%s", failure.what());
    } catch (const c10::Error &error) {
        const char *message = error.what_without_backtrace();
        job->api->fail(job, status_of(error), "%s",
                       *message ? message : "libtorch refused the call, and gave no reason");
    } catch (const std::bad_alloc &) {
        job->api->fail(job, TFFI_ERROR_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        job->api->fail(job, TFFI_ERROR_RUNTIME, "%s", error.what());
    } catch (const abi::__forced_unwind &) {
        throw; // the thread is exiting, and must be let through
    } catch (...) {
        job->api->fail(job, TFFI_ERROR_RUNTIME, "a C++ exception of an unknown type");
    }
}

bridge_modes thread_modes() { return modes_of(this_thread.keys ? this_thread : meet_thread()); }

void fill_guard(bridge_table &table) {
    table.thread_meet = []() -> void * { return &this_thread; };
    table.guard = guard;
    table.thread_modes = thread_modes;
}

} // namespace bridge
