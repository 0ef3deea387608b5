// CUDA's devices, streams, memory and switches, through libtorch's device-neutral interfaces, so
// that building needs no CUDA toolkit.
#include <ATen/Context.h>
#include <ATen/core/jit_type.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/version.h>
#define HAS_DEVICE_ALLOCATOR (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9)
#if HAS_DEVICE_ALLOCATOR
#include <c10/core/CachingDeviceAllocator.h>
#endif

#include "bridge/table.hpp"

namespace bridge {
namespace {

int64_t count_devices() {
    return c10::impl::hasDeviceGuardImpl(c10::kCUDA)
               ? c10::impl::VirtualGuardImpl(c10::kCUDA).deviceCount()
               : 0;
}

// Starts CUDA if need be, and gives the device its index.
c10::Device cuda_device(const tffi_value &value) {
    const c10::Device device = to_device(value.integer);
    TORCH_CHECK_VALUE(device.is_cuda(), device, " is not a CUDA device");
    require_cuda(device.index());
    return device.has_index() ? device : c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice();
}

c10::Stream stream_of(tffi_job *job, const tffi_value &value) {
    const c10::Stream stream = to_ivalue(job, value, c10::StreamObjType::get()).toStream();
    TORCH_CHECK_VALUE(stream.device().is_cuda(), "the stream is on ", stream.device(),
                      ", not on CUDA");
    require_cuda(stream.device_index());
    return stream;
}

tffi_value device_count(tffi_job *, const tffi_value *) { return tffi_int(count_devices()); }

tffi_value is_available(tffi_job *, const tffi_value *) { return tffi_bool(count_devices() > 0); }

tffi_value synchronize(tffi_job *, const tffi_value *args) {
    const c10::Device device = cuda_device(args[0]);
    at::detail::getCUDAHooks().deviceSynchronize(device.index());
    return tffi_none();
}

tffi_value synchronize_stream(tffi_job *job, const tffi_value *args) {
    stream_of(job, args[0]).synchronize();
    return tffi_none();
}

tffi_value new_stream(tffi_job *job, const tffi_value *args) {
    const c10::Device device = cuda_device(args[0]);
    return from_ivalue(job,
                       c10::impl::VirtualGuardImpl(c10::kCUDA).getStreamFromGlobalPool(device));
}

// The inverse of to_stream. The ids of libtorch's default and pooled streams are small.
tffi_value stream_code(tffi_job *job, const tffi_value *args) {
    const c10::Stream stream = stream_of(job, args[0]);
    TORCH_CHECK_VALUE(stream.id() >= 0 && stream.id() < (1 << 23),
                      "the stream isn't one of libtorch's own");
    return tffi_int(stream.id() * 256 + std::max<int>(stream.device_index(), 0) + 1);
}

#if HAS_DEVICE_ALLOCATOR
tffi_value memory_stats(tffi_job *job, const tffi_value *args) {
    const c10::Device device = cuda_device(args[0]);
    const auto stats = c10::getDeviceAllocator(c10::kCUDA)->getDeviceStats(device.index());
    const auto &allocated = stats.allocated_bytes[0], &reserved = stats.reserved_bytes[0];
    return from_ivalue(job, std::vector<int64_t>{allocated.current, allocated.peak,
                                                 reserved.current, reserved.peak});
}

tffi_value empty_cache(tffi_job *, const tffi_value *) {
    require_cuda(-1);
    c10::getDeviceAllocator(c10::kCUDA)->emptyCache();
    return tffi_none();
}
#else
tffi_value memory_stats(tffi_job *, const tffi_value *) {
    require_cuda(-1);
    throw Failure(TFFI_ERROR_NOT_IMPLEMENTED,
                  "reaching CUDA's allocator needs libtorch 2.9 or later");
}
constexpr auto empty_cache = memory_stats;
#endif

tffi_value options(tffi_job *job, const tffi_value *args) {
    at::Context &context = at::globalContext();
    using Setter = void (at::Context::*)(bool);
    const Setter setters[] = {&at::Context::setAllowTF32CuBLAS, &at::Context::setAllowTF32CuDNN,
                              &at::Context::setUserEnabledCuDNN, &at::Context::setBenchmarkCuDNN,
                              &at::Context::setDeterministicCuDNN};
    for (size_t i = 0; i < std::size(setters); i++)
        if (args[i].kind == TFFI_BOOL)
            (context.*setters[i])(args[i].integer);
    return from_ivalue(job, std::vector<bool>{context.allowTF32CuBLAS(), context.allowTF32CuDNN(),
                                              context.userEnabledCuDNN(), context.benchmarkCuDNN(),
                                              context.deterministicCuDNN()});
}

const tffi_op_def cuda_ops[] = {
    {"cuda::device_count() -> int", device_count,
     "How many GPUs libtorch can use: 0 without CUDA."},
    {"cuda::is_available() -> bool", is_available, "Whether there is a GPU that libtorch can use."},
    {"cuda::synchronize(Device device=\"cuda\") -> ()", synchronize,
     "Waits for all work on a GPU."},
    {"cuda::synchronize.stream(Stream stream) -> ()", synchronize_stream,
     "Waits for all work on a stream."},
    {"cuda::stream(Device device=\"cuda\") -> Stream", new_stream,
     "A stream from libtorch's pool."},
    {"cuda::_stream_code(Stream stream) -> int", stream_code},
    {"cuda::memory_stats(Device device=\"cuda\") -> "
     "(int allocated, int peak_allocated, int reserved, int peak_reserved)",
     memory_stats, "The bytes that tensors take on a GPU, and those that libtorch holds."},
    {"cuda::empty_cache() -> ()", empty_cache,
     "Gives the GPU memory that no tensor uses back to the driver."},
    {"cuda::options(*, bool? matmul_tf32=None, bool? cudnn_tf32=None, bool? cudnn=None, "
     "bool? cudnn_benchmark=None, bool? cudnn_deterministic=None) -> "
     "(bool matmul_tf32, bool cudnn_tf32, bool cudnn, bool cudnn_benchmark, bool "
     "cudnn_deterministic)",
     options, "Sets the switches that are given, for the whole process, and returns them all."},
    {},
};
const Ops cuda_entry(cuda_ops);

} // namespace

void require_cuda(int32_t index) {
    const int64_t count = count_devices();
    if (count == 0)
        throw Failure(
            TFFI_ERROR_NOT_IMPLEMENTED,
            c10::impl::hasDeviceGuardImpl(c10::kCUDA)
                ? "CUDA is not available: libtorch finds no GPU, or no driver that is new enough"
                : "CUDA is not available: this libtorch was built without it");
    TORCH_CHECK_VALUE(index < count, "there is no cuda:", index, ": this machine has ", count,
                      " GPUs");
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 6
    at::globalContext().lazyInitDevice(c10::kCUDA);
#else
    at::globalContext().lazyInitCUDA();
#endif
}

const bool reads_device_bytes = HAS_DEVICE_ALLOCATOR;

int64_t device_bytes([[maybe_unused]] int32_t device) try {
#if HAS_DEVICE_ALLOCATOR
    auto *const allocator = c10::getDeviceAllocator(c10::kCUDA);
    return allocator->getDeviceStats(to_device(device).index()).allocated_bytes[0].current;
#else
    return 0;
#endif
} catch (...) {
    return 0; // an allocator that a user has plugged in keeps no statistics
}

c10::Stream to_stream(int32_t code) {
    return c10::Stream::unpack3(code / 256, c10::DeviceIndex(code % 256 - 1), c10::kCUDA);
}

} // namespace bridge
