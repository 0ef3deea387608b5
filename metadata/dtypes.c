/* The dtype table, in the order of libtorch's ScalarType, which only ever grows at its end. */
#include "dtypes.h"

#include "text.h"

static const tffi_dtype_info dtypes[DTYPE_COUNT] = {
    [0] = {"uint8", NULL, 1, TFFI_FAMILY_UNSIGNED},
    [1] = {"int8", NULL, 1, TFFI_FAMILY_SIGNED},
    [2] = {"int16", "short", 2, TFFI_FAMILY_SIGNED},
    [3] = {"int32", "int", 4, TFFI_FAMILY_SIGNED},
    [4] = {"int64", "long", 8, TFFI_FAMILY_SIGNED},
    [5] = {"float16", "half", 2, TFFI_FAMILY_FLOATING},
    [6] = {"float32", "float", 4, TFFI_FAMILY_FLOATING},
    [7] = {"float64", "double", 8, TFFI_FAMILY_FLOATING},
    [8] = {"complex32", "chalf", 4, TFFI_FAMILY_COMPLEX},
    [9] = {"complex64", "cfloat", 8, TFFI_FAMILY_COMPLEX},
    [10] = {"complex128", "cdouble", 16, TFFI_FAMILY_COMPLEX},
    [11] = {"bool", NULL, 1, TFFI_FAMILY_BOOL},
    [12] = {"qint8", NULL, 1, TFFI_FAMILY_QUANTIZED},
    [13] = {"quint8", NULL, 1, TFFI_FAMILY_QUANTIZED},
    [14] = {"qint32", NULL, 4, TFFI_FAMILY_QUANTIZED},
    [15] = {"bfloat16", NULL, 2, TFFI_FAMILY_FLOATING},
    [16] = {"quint4x2", NULL, 1, TFFI_FAMILY_QUANTIZED},
    [17] = {"quint2x4", NULL, 1, TFFI_FAMILY_QUANTIZED},
    [18] = {"bits1x8", NULL, 1, TFFI_FAMILY_OPAQUE},
    [19] = {"bits2x4", NULL, 1, TFFI_FAMILY_OPAQUE},
    [20] = {"bits4x2", NULL, 1, TFFI_FAMILY_OPAQUE},
    [21] = {"bits8", NULL, 1, TFFI_FAMILY_OPAQUE},
    [22] = {"bits16", NULL, 2, TFFI_FAMILY_OPAQUE},
    [DTYPE_E5M2] = {"float8_e5m2", NULL, 1, TFFI_FAMILY_FLOATING},
    [DTYPE_E4M3FN] = {"float8_e4m3fn", NULL, 1, TFFI_FAMILY_FLOATING},
    [DTYPE_E5M2FNUZ] = {"float8_e5m2fnuz", NULL, 1, TFFI_FAMILY_FLOATING},
    [DTYPE_E4M3FNUZ] = {"float8_e4m3fnuz", NULL, 1, TFFI_FAMILY_FLOATING},
    [27] = {"uint16", NULL, 2, TFFI_FAMILY_UNSIGNED},
    [28] = {"uint32", NULL, 4, TFFI_FAMILY_UNSIGNED},
    [29] = {"uint64", NULL, 8, TFFI_FAMILY_UNSIGNED},
    [30] = {"uint1", NULL, 1, TFFI_FAMILY_OPAQUE},
    [31] = {"uint2", NULL, 1, TFFI_FAMILY_OPAQUE},
    [32] = {"uint3", NULL, 1, TFFI_FAMILY_OPAQUE},
    [33] = {"uint4", NULL, 1, TFFI_FAMILY_OPAQUE},
    [34] = {"uint5", NULL, 1, TFFI_FAMILY_OPAQUE},
    [35] = {"uint6", NULL, 1, TFFI_FAMILY_OPAQUE},
    [36] = {"uint7", NULL, 1, TFFI_FAMILY_OPAQUE},
    [37] = {"int1", NULL, 1, TFFI_FAMILY_OPAQUE},
    [38] = {"int2", NULL, 1, TFFI_FAMILY_OPAQUE},
    [39] = {"int3", NULL, 1, TFFI_FAMILY_OPAQUE},
    [40] = {"int4", NULL, 1, TFFI_FAMILY_OPAQUE},
    [41] = {"int5", NULL, 1, TFFI_FAMILY_OPAQUE},
    [42] = {"int6", NULL, 1, TFFI_FAMILY_OPAQUE},
    [43] = {"int7", NULL, 1, TFFI_FAMILY_OPAQUE},
    [DTYPE_E8M0FNU] = {"float8_e8m0fnu", NULL, 1, TFFI_FAMILY_FLOATING},
    [45] = {"float4_e2m1fn_x2", NULL, 1, TFFI_FAMILY_FLOATING},
};

const tffi_dtype_info *dtypes_get(int64_t code) {
    return code >= 0 && code < DTYPE_COUNT ? &dtypes[code] : NULL;
}

int32_t dtypes_find(const char *name, size_t length) {
    for (int32_t code = 0; code < DTYPE_COUNT; code++) {
        const tffi_dtype_info *type = &dtypes[code];
        if (text_is(name, length, type->name) ||
            (type->alias && text_is(name, length, type->alias)))
            return code;
    }
    return -1;
}
