// Conversions between the runtime's values and libtorch's numbers, devices and tensors.
#include "bridge/table.hpp"

namespace bridge {

c10::Scalar to_scalar(const tffi_value &number) {
    switch (number.kind) {
    case TFFI_FLOAT:
        return number.real;
    case TFFI_INT:
        return number.integer;
    case TFFI_UINT:
        return number.a;
    case TFFI_BOOL:
        return number.integer != 0;
    default:
        return c10::complex<double>(number.real, number.imaginary);
    }
}

tffi_value from_scalar(const c10::Scalar &scalar) {
    if (scalar.isFloatingPoint())
        return tffi_float(scalar.toDouble());
    if (scalar.isBoolean())
        return tffi_bool(scalar.toBool());
    if (scalar.type() == c10::kUInt64)
        return tffi_tagged(scalar.toUInt64() > INT64_MAX ? TFFI_UINT : TFFI_INT,
                           int64_t(scalar.toUInt64()));
    if (!scalar.isComplex())
        return tffi_int(scalar.toLong());
    tffi_value number = tffi_float(scalar.toComplexDouble().real());
    number.kind = TFFI_COMPLEX;
    number.imaginary = scalar.toComplexDouble().imag();
    return number;
}

c10::Device to_device(int64_t code) {
    return {c10::DeviceType(code % 256), c10::DeviceIndex(code / 256 - 1)};
}

int32_t from_device(c10::Device device) {
    return int32_t(device.type()) + 256 * (device.index() + 1);
}

const at::Tensor &to_tensor(tffi_job *job, const tffi_value &value) {
    static const at::Tensor undefined;
    if (value.kind == TFFI_NONE)
        return undefined;
    void **place = host->tensor(job, &value);
    check(job);
    return *reinterpret_cast<const at::Tensor *>(place);
}

std::vector<at::Tensor> to_tensors(tffi_job *job, const tffi_value &list) {
    std::vector<at::Tensor> tensors;
    tensors.reserve(list.count);
    for (int64_t i = 0; i < list.count; i++)
        tensors.push_back(to_tensor(job, list.items[i]));
    return tensors;
}

tffi_value from_tensor(tffi_job *job, at::Tensor tensor) {
    return host->adopt(job, tensor.unsafeReleaseTensorImpl());
}

tffi_value from_tensors(tffi_job *job, c10::ArrayRef<at::Tensor> tensors) {
    const tffi_value list = make_list(job, tensors.size());
    for (size_t i = 0; i < tensors.size(); i++)
        list.items[i] = from_tensor(job, tensors[i]);
    return list;
}

tffi_value from_string(tffi_job *job, std::string_view text) {
    return job->api->copy(job, tffi_span(TFFI_STRING, text.data(), int64_t(text.size())));
}

tffi_value make_list(tffi_job *job, size_t count) {
    void *items = job->api->allocate(job, int64_t(count), sizeof(tffi_value));
    check(job);
    return tffi_span(TFFI_LIST, items, int64_t(count));
}

} // namespace bridge
