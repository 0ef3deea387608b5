// Tensors, for a runtime that holds them as TensorImpl pointers.
#include <ATen/ScalarOps.h>
#include <ATen/ops/from_blob.h>

#include "bridge/table.hpp"

namespace bridge {
namespace {

static_assert(sizeof(at::Tensor) == sizeof(c10::TensorImpl *));
using Reference = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

const c10::TensorImpl &impl_of(const void *tensor) {
    return *static_cast<const c10::TensorImpl *>(tensor);
}

void tensor_retain(void *tensor) {
    Reference::reclaim_copy(static_cast<c10::TensorImpl *>(tensor)).release();
}

void tensor_release(void *tensor) { Reference::reclaim(static_cast<c10::TensorImpl *>(tensor)); }

// Any other key, such as a lazy conjugation's or a sparse layout's, makes a tensor special.
bool is_plain(const c10::TensorImpl &impl) {
    constexpr c10::DispatchKeySet plain({c10::DispatchKey::CPU, c10::DispatchKey::AutogradCPU,
                                         c10::DispatchKey::AutocastCPU,
                                         c10::DispatchKey::ADInplaceOrView});
    return (impl.key_set() | plain) == plain;
}

bridge_traits tensor_traits(const void *tensor) {
    const auto &impl = impl_of(tensor);
    const int bits =
        (impl.autograd_meta() ? TRAIT_AUTOGRAD : 0) | (is_plain(impl) ? 0 : TRAIT_SPECIAL);
    return {impl.numel(), uint32_t(bits), int32_t(c10::typeMetaToScalarType(impl.dtype()))};
}

bool tensor_is_traced(void *const *place, bool grad) try {
    const auto &tensor = *reinterpret_cast<const at::Tensor *>(place);
    return (grad && tensor.requires_grad()) || tensor._fw_grad(0).defined();
} catch (...) {
    return true; // the op meets the same error, and reports it
}

// Only memory that libtorch allocated, and hasn't lent out, is resizable.
bool tensor_is_private(void *tensor) {
    const Reference counted = Reference::reclaim_copy(static_cast<c10::TensorImpl *>(tensor));
    const c10::Storage &storage = counted->unsafe_storage();
    return counted.use_count() == 2 && storage && storage.unique() && storage.resizable();
}

C10_NOINLINE bridge_storage special_storage(const c10::TensorImpl &impl, int64_t bytes) {
    if (impl.is_meta())
        return {};
    const c10::Storage &storage = impl.unsafe_storage();
    const bool is_lent = storage && !storage.allocator();
    return {bytes, from_device(impl.device()),
            impl.is_cuda() && reads_device_bytes && !is_lent ? COUNTED_BY_DEVICE
                                                             : COUNTED_BY_HANDLES};
}

bridge_storage tensor_storage(const void *tensor, const void *source) {
    const c10::TensorImpl &impl = impl_of(tensor);
    const c10::Storage &storage = impl.unsafe_storage();
    const bool is_shared = storage && source && impl_of(source).unsafe_storage() &&
                           storage.is_alias_of(impl_of(source).unsafe_storage());
    const int64_t bytes = storage && !is_shared ? int64_t(storage.nbytes()) : 0;
    const c10::Allocator *ours = counting_allocator.load(std::memory_order_relaxed);
    if (C10_LIKELY(storage && ours && storage.allocator() == ours))
        return {bytes, 0, COUNTED_BY_ALLOCATOR};
    return is_plain(impl) ? bridge_storage{bytes} : special_storage(impl, bytes);
}

void tensor_describe(tffi_job *job, const void *tensor, tffi_array *array) try {
    const auto &impl = impl_of(tensor);
    const bool plain = is_plain(impl);
    const c10::Layout layout = plain ? c10::kStrided : impl.layout();
    const bool strided = layout == c10::kStrided;
    const bool readable =
        strided && impl.has_storage() &&
        (plain || (!impl.is_meta() && !impl.is_conj() && !impl.is_neg() && !impl._is_zerotensor()));
    array->dtype = int32_t(c10::typeMetaToScalarType(impl.dtype()));
    array->device = from_device(plain ? c10::Device(c10::kCPU) : impl.device());
    array->layout = int32_t(layout);
    array->element_count = impl.numel();
    array->element_size = int32_t(impl.itemsize());
    array->requires_grad = impl.requires_grad();
    if (!plain && impl.is_nested()) {
        array->rank = int32_t(impl.dim());
        TORCH_CHECK_NOT_IMPLEMENTED(false, "a nested tensor has no one shape: unbind it");
    }
    const c10::IntArrayRef sizes = impl.sizes();
    array->shape = sizes.data();
    array->strides = strided ? impl.strides().data() : nullptr;
    // Asking for mutable data ends any copy-on-write sharing, as the host may write.
    array->data = readable ? const_cast<c10::TensorImpl &>(impl).mutable_data() : nullptr;
    array->rank = int32_t(sizes.size());
    array->contiguous = strided && impl.is_contiguous();
} catch (...) {
    report_exception(job);
}

void *tensor_wrap(const tffi_array *array, tffi_deleter deleter, void *owner) {
    auto maker = at::for_blob(array->data, {array->shape, size_t(array->rank)});
    maker.context(owner, deleter);
    if (array->strides)
        maker.strides(c10::IntArrayRef(array->strides, array->rank));
    const c10::Device device = to_device(array->device);
    maker.options(c10::TensorOptions(c10::ScalarType(array->dtype)).device(device));
    return maker.target_device(device).make_tensor().unsafeReleaseTensorImpl();
}

tffi_value wrap_number(tffi_job *job, const tffi_value *number) {
    at::Tensor tensor = c10::scalar_to_tensor(to_scalar(*number));
    tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
    return from_tensor(job, std::move(tensor));
}

} // namespace

void fill_tensors(bridge_table &table) {
    table.undefined_tensor = c10::UndefinedTensorImpl::singleton();
    table.tensor_retain = tensor_retain;
    table.tensor_release = tensor_release;
    table.tensor_traits = tensor_traits;
    table.tensor_is_traced = tensor_is_traced;
    table.tensor_is_private = tensor_is_private;
    table.tensor_storage = tensor_storage;
    table.tensor_describe = tensor_describe;
    table.tensor_wrap = tensor_wrap;
    table.wrap_number = wrap_number;
}

} // namespace bridge
