// The functions that table.cpp gathers from the bridge's other files. bridge.h describes them.
#pragma once

#include <ATen/core/function_schema.h>

#include "bridge/bridge.hpp"

namespace bridge {

// Within a catch block, fails the job with the exception that was caught.
void report_exception(tffi_job *job);

c10::Scalar to_scalar(const tffi_value &number);
tffi_value from_scalar(const c10::Scalar &scalar);
int32_t from_device(c10::Device device);

// As from_ivalue, for an argument or result: on a stack a dtype, layout or memory format is an int.
tffi_value from_field(tffi_job *job, const c10::IValue &value, const c10::Argument &field);

bridge_modes thread_modes();

void require_cuda(int32_t index);
c10::Stream to_stream(int32_t code);
int64_t device_bytes(int32_t device);
extern const bool reads_device_bytes; // whether this libtorch's CUDA allocator can be asked

// The runtime's allocator, which counts its bytes. Null while libtorch uses its own.
extern std::atomic<const c10::Allocator *> counting_allocator;

void fill_guard(bridge_table &table);
void fill_autocast(bridge_table &table);
void fill_tensors(bridge_table &table);
void fill_cxx_types(bridge_table &table);
void fill_dispatcher(bridge_table &table);
void fill_library(bridge_table &table);
void fill_process(bridge_table &table);

} // namespace bridge
