/* The dtype table: libtorch's codes, with their names and element sizes. */
#ifndef DTYPES_H
#define DTYPES_H

#include <stddef.h>
#include <stdint.h>

#include "torchffi_plugin.h"

enum { DTYPE_COUNT = 46 };

/* The codes that the runtime names, besides those in torchffi.h. */
enum { DTYPE_E5M2 = 23, DTYPE_E4M3FN, DTYPE_E5M2FNUZ, DTYPE_E4M3FNUZ, DTYPE_E8M0FNU = 44 };

/* Null for a code that isn't one. */
const tffi_dtype_info *dtypes_get(int64_t code);

/* The code for a name or alias, or -1. */
int32_t dtypes_find(const char *name, size_t length);

#endif
