// What the bridge's files share: moving between the runtime's values and libtorch's objects.
//
// An op of the bridge is a kernel as in torchffi_plugin.h that may also throw. It runs with the
// context's modes applied to the thread, and its exceptions become statuses.
#pragma once

#include <ATen/core/TensorBody.h>
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "bridge/bridge.h"

namespace bridge {

// The runtime's functions, given when it opened the bridge.
extern const bridge_host *host;

// A status and message that pass unchanged through libtorch's frames.
struct Failure : std::runtime_error {
    Failure(int32_t status, const std::string &message) : runtime_error(message), status(status) {}
    int32_t status;
};

// Throws the job's failure, if it has one.
void check(tffi_job *job);

// Runs `body` on a fresh job with the thread's present modes, and throws its failure. This is the
// way back into the runtime from a hook, an autograd node or a dispatcher kernel.
void with_job(c10::function_ref<void(tffi_job *)> body);

// A static one of these adds a table of ops to the bridge.
struct Ops {
    explicit Ops(const tffi_op_def *table) noexcept;
    const tffi_op_def *table;
    const Ops *next;
};

// The tensor behind a value, alive until the job ends. None is the undefined tensor.
const at::Tensor &to_tensor(tffi_job *job, const tffi_value &value);
std::vector<at::Tensor> to_tensors(tffi_job *job, const tffi_value &list);
c10::Device to_device(int64_t code);
inline std::string to_string(const tffi_value &value) { return {value.text, size_t(value.count)}; }

// Converts for a parameter of this type, or throws TFFI_ERROR_TYPE.
c10::IValue to_ivalue(tffi_job *job, const tffi_value &value, const c10::TypePtr &type);

// The job's own values. The undefined tensor is None. An IValue that has no kind of value, such as
// a generator or a script object, becomes an object that to_ivalue takes back.
tffi_value from_tensor(tffi_job *job, at::Tensor tensor);
tffi_value from_tensors(tffi_job *job, c10::ArrayRef<at::Tensor> tensors);
tffi_value from_string(tffi_job *job, std::string_view text);
tffi_value from_ivalue(tffi_job *job, const c10::IValue &value);

// A list of `count` Nones for the caller to fill.
tffi_value make_list(tffi_job *job, size_t count);

// Objects that hold a C++ value: `const tffi_class type = {"Name", destroy<T>};`.
template <class T> void destroy(void *data) { delete static_cast<T *>(data); }

template <class T> T &to_object(tffi_job *job, const tffi_value &value, const tffi_class &type) {
    void *data = job->api->object_get(job, value, &type);
    check(job);
    return *static_cast<T *>(data);
}

} // namespace bridge
