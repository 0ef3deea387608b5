// libtorch's zip archives, in which torch.save keeps its records.
#include <ATen/ops/empty.h>
#include <caffe2/serialize/inline_container.h>

#include "bridge/streams.hpp"

namespace bridge {
namespace {

using caffe2::serialize::PyTorchStreamReader;
using caffe2::serialize::PyTorchStreamWriter;

const tffi_class zip_class = {"ZipReader", destroy<PyTorchStreamReader>};

tffi_value zip_open(tffi_job *job, const tffi_value *args) {
    auto input = std::make_shared<Input>(job, args[0], args[1].integer);
    return job->api->object_new(job, &zip_class, new PyTorchStreamReader(input));
}

tffi_value zip_find(tffi_job *job, const tffi_value *args) {
    auto &reader = to_object<PyTorchStreamReader>(job, args[0], zip_class);
    std::string name = to_string(args[1]);
    if (!reader.hasRecord(name))
        return tffi_none();
    tffi_value place = make_list(job, 2);
    place.items[0] = tffi_int(int64_t(reader.getRecordOffset(name)));
    place.items[1] = tffi_int(int64_t(reader.getRecordSize(name)));
    return place;
}

tffi_value zip_extract(tffi_job *job, const tffi_value *args) {
    auto &reader = to_object<PyTorchStreamReader>(job, args[0], zip_class);
    std::string name = to_string(args[1]);
    auto dtype = c10::ScalarType(args[2].integer);
    auto count = int64_t(reader.getRecordSize(name) / c10::elementSize(dtype));
    at::Tensor tensor = at::empty({count}, dtype);
    reader.getRecord(name, tensor.data_ptr(), tensor.storage().nbytes());
    return from_tensor(job, std::move(tensor));
}

tffi_value zip_write(tffi_job *job, const tffi_value *args) {
    Output output(job, args[0]);
    PyTorchStreamWriter writer([&](const void *bytes, size_t size) {
        return size_t(output.sputn(static_cast<const char *>(bytes), std::streamsize(size)));
    });
    for (int64_t i = 0; i < args[1].count && !job->status; i += 2) {
        std::string name = to_string(args[1].items[i]);
        const tffi_value &content = args[1].items[i + 1];
        if (content.kind == TFFI_BYTES || content.kind == TFFI_STRING) {
            writer.writeRecord(name, content.data, content.count);
        } else {
            at::Tensor tensor = to_tensor(job, content).cpu().contiguous();
            writer.writeRecord(name, tensor.const_data_ptr(), tensor.nbytes());
        }
    }
    writer.writeEndOfFile();
    return tffi_none();
}

const tffi_op_def zip_ops[] = {
    {"io::_zip_open(Function read, int size) -> ZipReader", zip_open, "Opens a zip archive."},
    {"io::_zip_find(ZipReader reader, str name) -> int[]?", zip_find,
     "A record's offset and uncompressed size, or None."},
    {"io::_zip_extract(ZipReader reader, str name, ScalarType dtype) -> Tensor", zip_extract,
     "A record's uncompressed elements."},
    {"io::_zip_write(Function write, Dict(str, Any) records) -> ()", zip_write,
     "Writes a zip archive of bytes and tensors."},
    {},
};
const Ops zip_entry(zip_ops);

} // namespace
} // namespace bridge
