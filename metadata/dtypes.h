/* The dtype table: libtorch's codes, with their names and element sizes. */
#ifndef DTYPES_H
#define DTYPES_H

#include <stddef.h>
#include <stdint.h>

typedef enum dtype_family {
    DTYPE_BOOL,
    DTYPE_SIGNED,
    DTYPE_UNSIGNED,
    DTYPE_FLOATING,
    DTYPE_COMPLEX,
    DTYPE_QUANTIZED,
    DTYPE_OPAQUE /* bits and sub-byte types, which libtorch only stores */
} dtype_family;

typedef struct dtype {
    const char *name;
    const char *alias; /* PyTorch's other name, such as "long", or null */
    int32_t size;
    dtype_family family;
} dtype;

enum { DTYPE_COUNT = 46 };

/* The codes that the runtime names, besides those in torchffi.h. */
enum { DTYPE_E5M2 = 23, DTYPE_E4M3FN, DTYPE_E5M2FNUZ, DTYPE_E4M3FNUZ, DTYPE_E8M0FNU = 44 };

/* Null for a code that isn't one. */
const dtype *dtypes_get(int64_t code);

/* The code for a name or alias, or -1. */
int32_t dtypes_find(const char *name, size_t length);

#endif
