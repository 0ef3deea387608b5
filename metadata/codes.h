/* The names of libtorch's small integers: dtypes, devices, layouts and memory formats. */
#ifndef CODES_H
#define CODES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "torchffi_plugin.h"

static inline int32_t codes_device(int32_t type, int32_t index) { return type + 256 * (index + 1); }
static inline int32_t codes_device_index(int64_t code) { return (int32_t)(code / 256) - 1; }

/* `kind` is TFFI_DTYPE, TFFI_DEVICE, TFFI_LAYOUT or TFFI_MEMORY_FORMAT. */

/* The code for a name, or -1. */
int32_t codes_find(uint32_t kind, const char *name, size_t length);

/* The static name of a code, without a device's index. Null for a code that isn't one. */
const char *codes_name(uint32_t kind, int64_t code);

#endif
