/* Fuzzes the pickle reader. The input is torch.save's older format, from the value's pickle on. */
#include "fuzz.h"

/* Three pickles: the magic number, the version, and None for the saving system. */
static const char opening[] = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
                              "\x80\x02M\xe9\x03."
                              "\x80\x02N.";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *file = joined(opening, sizeof opening - 1, data, size);
    check_weights(file, sizeof opening - 1 + size, "pt");
    free(file);
    return 0;
}
