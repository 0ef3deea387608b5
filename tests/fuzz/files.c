/* Fuzzes whole weight files: telling formats apart, zip archives and indexes of shards. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_weights(data, size, "pt");
    return 0;
}
