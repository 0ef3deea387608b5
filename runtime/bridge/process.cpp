// libtorch's process-wide state: its allocator, threads and random generators.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/core/jit_type.h>
#include <c10/core/CPUAllocator.h>

#include "bridge/table.hpp"

namespace bridge {

std::atomic<const c10::Allocator *> counting_allocator;

namespace {

[[noreturn]] C10_NOINLINE void refuse_size(size_t size) {
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("out of memory: a tensor of ", size, " bytes doesn't fit"));
}

struct Allocator final : c10::Allocator {
    c10::DataPtr allocate(size_t size) override {
        void *data = size ? take(size) : nullptr;
        if (!data && size)
            refuse_size(size);
        return {data, data, give_back, c10::Device(c10::kCPU)};
    }
    c10::DeleterFnPtr raw_deleter() const override { return give_back; }
    void copy_data(void *to, const void *from, size_t size) const override {
        default_copy_data(to, from, size);
    }
    void *(*take)(size_t) = nullptr;
    void (*give_back)(void *) = nullptr;
};

void use_allocator(void *(*allocate)(size_t), void (*release)(void *)) {
    if (c10::GetCPUAllocator() != c10::GetDefaultCPUAllocator())
        return; // another library's, whose blocks only it can free
    static auto *const allocator = new Allocator; // never freed: tensors outlive static destructors
    allocator->take = allocate;
    allocator->give_back = release;
    counting_allocator = allocator;
    c10::SetCPUAllocator(allocator);
}

void use_threads(int32_t count) {
    if (count > 0)
        at::set_num_threads(count);
    else
        at::init_num_threads();
}

at::Generator generator_of(tffi_job *job, const tffi_value &value) {
    return to_ivalue(job, value, c10::GeneratorType::get()).toGenerator();
}

// A generator's methods leave the locking to their caller.
template <class Action> auto locked(at::Generator generator, Action action) {
    const std::scoped_lock lock(generator.mutex());
    return action(generator);
}

tffi_value default_generator(tffi_job *job, const tffi_value *args) {
    return from_ivalue(job, at::globalContext().defaultGenerator(to_device(args[0].integer)));
}

tffi_value generator_clone(tffi_job *job, const tffi_value *args) {
    return from_ivalue(job, locked(generator_of(job, args[0]), [](auto &g) { return g.clone(); }));
}

tffi_value generator_seed(tffi_job *job, const tffi_value *args) {
    locked(generator_of(job, args[0]), [&](at::Generator &generator) {
        if (args[1].kind == TFFI_NONE)
            generator.seed();
        else
            generator.set_current_seed(args[1].a);
    });
    return tffi_none();
}

tffi_value generator_get_state(tffi_job *job, const tffi_value *args) {
    return from_tensor(job,
                       locked(generator_of(job, args[0]), [](auto &g) { return g.get_state(); }));
}

tffi_value generator_set_state(tffi_job *job, const tffi_value *args) {
    locked(generator_of(job, args[0]), [&](auto &g) { g.set_state(to_tensor(job, args[1])); });
    return tffi_none();
}

tffi_value manual_seed(tffi_job *, const tffi_value *args) {
    at::manual_seed(args[0].a);
    return tffi_none();
}

tffi_value get_num_threads(tffi_job *, const tffi_value *) {
    return tffi_int(at::get_num_threads());
}

tffi_value stream(tffi_job *job, const tffi_value *args) {
    return from_ivalue(job, c10::Stream(c10::Stream::DEFAULT, to_device(args[0].integer)));
}

tffi_value libtorch_config(tffi_job *job, const tffi_value *) {
    return from_string(job, at::show_config());
}

const tffi_op_def process_ops[] = {
    {"torchffi::_manual_seed(int seed) -> ()", manual_seed},
    {"torchffi::default_generator(Device device=\"cpu\") -> Generator", default_generator,
     "The generator that random ops use on a device when they are given none."},
    {"torchffi::_generator_clone(Generator generator) -> Generator", generator_clone},
    {"torchffi::_generator_seed(Generator generator, int? seed) -> ()", generator_seed},
    {"torchffi::_generator_get_state(Generator generator) -> Tensor", generator_get_state},
    {"torchffi::_generator_set_state(Generator generator, Tensor state) -> ()",
     generator_set_state},
    {"torchffi::get_num_threads() -> int", get_num_threads, "How many threads an op may use."},
    {"torchffi::default_stream(Device device=\"cpu\") -> Stream", stream,
     "A device's default stream."},
    {"torchffi::libtorch_config() -> str", libtorch_config,
     "libtorch's own account of how it was built."},
    {},
};
const Ops process_entry(process_ops);

} // namespace

void fill_process(bridge_table &table) {
    table.use_allocator = use_allocator;
    table.use_threads = use_threads;
}

} // namespace bridge
