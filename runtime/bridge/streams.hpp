// libtorch's streams, over Functions with which the runtime reads and writes its files.
#pragma once

#include <caffe2/serialize/read_adapter_interface.h>

#include <streambuf>

#include "bridge/callback.hpp"

namespace bridge {

// Reads through a Function (int offset, int size) -> bytes.
class Input final : public caffe2::serialize::ReadAdapterInterface {
  public:
    Input(tffi_job *job, const tffi_value &function, int64_t size)
        : read_piece(job, function), total(size) {}

    size_t size() const override { return total; }

    // Pieces bound the memory that a read takes. Past the end a read is short, as a file's is.
    size_t read(uint64_t offset, void *into, size_t size, const char *) const override {
        size = offset < total ? std::min(size, total - offset) : 0;
        for (size_t done = 0; done < size; done += piece_size)
            with_job([&](tffi_job *job) {
                const auto count = int64_t(std::min(piece_size, size - done));
                const tffi_value bytes =
                    read_piece(job, {tffi_int(int64_t(offset + done)), tffi_int(count)});
                if (bytes.kind != TFFI_BYTES || bytes.count != count)
                    throw Failure(TFFI_ERROR_TYPE, "a reader must return the bytes asked for");
                memcpy(static_cast<char *>(into) + done, bytes.data, count);
            });
        return size;
    }

  private:
    static constexpr size_t piece_size = 256 << 10;
    Callback read_piece;
    size_t total;
};

// Writes through a Function (bytes). A failure stays on the job, unseen by libtorch, whose writer
// would throw from its destructor.
struct Output final : std::streambuf {
    Output(tffi_job *job, const tffi_value &function) : job(job), function(function) {}

    std::streamsize xsputn(const char *bytes, std::streamsize size) override {
        const tffi_value piece = tffi_span(TFFI_BYTES, bytes, size);
        job->api->invoke(job, function, &piece, 1);
        return size;
    }

    tffi_job *job;
    tffi_value function;
};

} // namespace bridge
