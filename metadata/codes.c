/* Name lists in the order of libtorch's enums. */
#include "codes.h"

#include "dtypes.h"
#include "text.h"
#include "torchffi.h"

enum { MAX_DEVICE_INDEX = 127 }; /* c10::DeviceIndex is an int8_t */

static const char *const devices[] = {"cpu", "cuda", "mkldnn",        "opengl", "opencl", "ideep",
                                      "hip", "fpga", "maia",          "xla",    "vulkan", "metal",
                                      "xpu", "mps",  "meta",          "hpu",    "ve",     "lazy",
                                      "ipu", "mtia", "privateuseone", NULL};
static const char *const layouts[] = {"strided",    "sparse_coo", "sparse_csr",
                                      "_mkldnn",    "sparse_csc", "sparse_bsr",
                                      "sparse_bsc", "jagged",     NULL};
static const char *const memory_formats[] = {"contiguous_format", "preserve_format",
                                             "channels_last", "channels_last_3d", NULL};

static const char *const *names_of(uint32_t kind) {
    return kind == TFFI_DEVICE ? devices : kind == TFFI_LAYOUT ? layouts : memory_formats;
}

/* "cuda" or "cuda:1". */
static int32_t find_device(const char *name, size_t length) {
    const char *colon = memchr(name, ':', length), *end = name + length;
    int32_t type = text_find(name, colon ? (size_t)(colon - name) : length, devices);
    if (type < 0 || !colon)
        return type;
    int32_t index = 0;
    for (const char *digit = colon + 1; digit < end; digit++) {
        index = index * 10 + (*digit - '0');
        if (*digit < '0' || *digit > '9' || index > MAX_DEVICE_INDEX)
            return -1;
    }
    return colon + 1 < end ? codes_device(type, index) : -1;
}

int32_t codes_find(uint32_t kind, const char *name, size_t length) {
    if (kind == TFFI_DTYPE)
        return dtypes_find(name, length);
    return kind == TFFI_DEVICE ? find_device(name, length)
                               : text_find(name, length, names_of(kind));
}

const char *codes_name(uint32_t kind, int64_t code) {
    if (kind == TFFI_DTYPE)
        return dtypes_get(code) ? dtypes_get(code)->name : NULL;
    if (code < 0)
        return NULL;
    if (kind == TFFI_DEVICE && code < codes_device(0, MAX_DEVICE_INDEX + 1))
        code = tffi_device_type(code);
    const char *const *name = names_of(kind);
    while (*name && code-- > 0)
        name++;
    return *name;
}
