/* Autocast's defaults, and the calls that empty its cache. bridge/autocast.cpp has the cache. */
#include "call/autocast.h"

#include "codes.h"
#include "dtypes.h"

OUT_OF_LINE bool autocast_may_hold_weight(const tffi_value *value) {
    for (int64_t i = 0; value->kind == TFFI_LIST && i < value->count; i++)
        if (autocast_may_hold_weight(&value->items[i]))
            return true;
    slot *pinned = value->kind == TFFI_TENSOR ? handles_pin(value->handle) : NULL;
    if (!pinned)
        return false;
    bool holds = bridge.tensor_may_be_weight(&pinned->pointer);
    handles_unpin(pinned);
    return holds;
}

/* The device is a name, since a program may ask for CUDA's autocast on a machine without it. */
static tffi_value autocast_dtype(tffi_job *job, const tffi_value *args) {
    int32_t type = tffi_device_type(codes_find(TFFI_DEVICE, args[0].text, (size_t)args[0].count));
    if (type != TFFI_CPU && type != TFFI_CUDA)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "autocast takes \"cpu\" or \"cuda\", not \"%s\"",
                         args[0].text);
    if (args[1].kind == TFFI_NONE)
        return tffi_dtype(type == TFFI_CPU ? TFFI_BFLOAT16 : TFFI_FLOAT16);
    const tffi_dtype_info *given = dtypes_get(args[1].integer);
    if (given->family != TFFI_FAMILY_FLOATING)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "autocast needs a floating dtype, not %s",
                         given->name);
    return args[1];
}

const tffi_op_def autocast_ops[] = {
    {"torchffi::autocast_dtype(str device, ScalarType? dtype=None) -> ScalarType", autocast_dtype,
     "Checks a device and dtype for autocast, and gives the dtype. As in PyTorch, the default is "
     "bfloat16 on the CPU and float16 on CUDA.",
     .flags = TFFI_OP_QUICK},
    {NULL},
};
