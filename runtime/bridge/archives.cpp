// Writes the zip archives in which torch.save keeps its records.
#include <caffe2/serialize/inline_container.h>

#include "bridge/streams.hpp"

namespace bridge {
namespace {

tffi_value zip_write(tffi_job *job, const tffi_value *args) {
    Output output(job, args[0]);
    caffe2::serialize::PyTorchStreamWriter writer([&](const void *bytes, size_t size) {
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
    {"io::_zip_write(Function write, Dict(str, Any) records) -> ()", zip_write,
     "Writes a zip archive of bytes and tensors."},
    {},
};
const Ops zip_entry(zip_ops);

} // namespace
} // namespace bridge
