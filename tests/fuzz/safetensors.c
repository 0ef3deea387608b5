/* Fuzzes the safetensors reader. The input's first line is the header, and the rest is data. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *newline = memchr(data, '\n', size);
    uint64_t length = newline ? (uint64_t)(newline + 1 - data) : size;
    uint8_t *file = joined(&length, sizeof length, data, size);
    check_weights(file, sizeof length + size, "safetensors");

    tffi_value bytes = tffi_span(TFFI_BYTES, file, (int64_t)(sizeof length + size)), metadata;
    int32_t status = tffi_call_op(NULL, "io::metadata", &bytes, 1, &metadata);
    require(status ? is_refusal(status) : metadata.kind == TFFI_DICT,
            "metadata is a dict, or is refused as faulty");
    tffi_release(&metadata);
    free(file);
    return 0;
}
