// The bridge's entry point, and its way back into the runtime.
#include "bridge/table.hpp"

#include <torch/version.h>

namespace bridge {

const bridge_host *host;

namespace {

const Ops *newest_ops;

const tffi_op_def *ops(int32_t index) {
    const Ops *entry = newest_ops;
    for (; entry && index > 0; index--)
        entry = entry->next;
    return entry ? entry->table : nullptr;
}

} // namespace

Ops::Ops(const tffi_op_def *table) noexcept : table(table), next(newest_ops) { newest_ops = this; }

void check(tffi_job *job) {
    if (const int32_t status = job->status)
        throw Failure(status, to_string(job->api->recover(job)));
}

void with_job(c10::function_ref<void(tffi_job *)> body) {
    const tffi_kernel kernel = [](tffi_job *job, const tffi_value *) {
        try {
            (*static_cast<decltype(body) *>(job->data))(job);
        } catch (...) {
            report_exception(job);
        }
        return tffi_none();
    };
    tffi_value message;
    const std::unique_ptr<tffi_value, void (*)(tffi_value *)> release(&message, host->release);
    if (const int32_t status = host->run(kernel, &body, &message))
        throw Failure(status, to_string(message));
}

} // namespace bridge

__attribute__((visibility("default"))) const bridge_table *
tffi_bridge_open(const bridge_host *host) {
    static bridge_table table;
    bridge::host = host;
    table.version = TORCHFFI_VERSION;
    table.libtorch_version = TORCH_VERSION;
    table.dtype_count = int32_t(c10::ScalarType::Undefined);

    table.require_cuda = bridge::require_cuda;
    table.device_bytes = bridge::device_bytes;
    table.ops = bridge::ops;
    bridge::fill_guard(table);
    bridge::fill_autocast(table);
    bridge::fill_tensors(table);
    bridge::fill_cxx_types(table);
    bridge::fill_dispatcher(table);
    bridge::fill_library(table);
    bridge::fill_process(table);
    return &table;
}
