/* Gives torchvision's ops what its Python layer gives them: gradients and autocast. */
#include "torchvision.h"

/* ---- Gradients ----------------------------------------------------------------------------- */

/* Each op saves exactly the arguments that its backward kernel takes after the gradient. They
 * include the input's four sizes, and never the input. */
static tffi_value with_sizes(tffi_job *job, tffi_value input, tffi_value before, tffi_value after) {
    tffi_array array = job->api->describe(job, input);
    int64_t count = before.count + array.rank + after.count;
    tffi_value *items = job->api->allocate(job, count, sizeof *items), *next = items;
    if (job->status)
        return tffi_none();
    for (int64_t i = 0; i < before.count; i++)
        *next++ = before.items[i];
    for (int32_t i = 0; i < array.rank; i++)
        *next++ = tffi_int(array.shape[i]);
    for (int64_t i = 0; i < after.count; i++)
        *next++ = after.items[i];
    return tffi_list(items, count);
}

static tffi_value save_roi_align(tffi_job *job, const tffi_value *args) {
    return with_sizes(job, args[INPUT], tffi_list(args + ROIS, 4),
                      tffi_list(args + SAMPLING_RATIO, 2));
}

/* The other three have a second result, which says where each output came from. */
static tffi_value save_with_sources(tffi_job *job, const tffi_value *args) {
    tffi_value before[] = {args[ROIS],          args[job->count - 1], args[SPATIAL_SCALE],
                           args[POOLED_HEIGHT], args[POOLED_WIDTH],   args[SAMPLING_RATIO]};
    int64_t argument_count = job->count - 2; /* only ps_roi_align has a sampling ratio */
    return with_sizes(job, args[INPUT], tffi_list(before, argument_count), tffi_none());
}

static tffi_value backward(tffi_job *job, const tffi_value *args) {
    return job->api->call(job, ((const op_names *)job->data)->backward, args, job->count);
}

/* As `backward`, without the second result's gradient. */
static tffi_value backward_with_sources(tffi_job *job, const tffi_value *args) {
    tffi_value *rest = job->api->allocate(job, job->count - 1, sizeof *rest);
    for (int64_t i = 0; rest && i < job->count - 1; i++)
        rest[i] = args[i == 0 ? 0 : i + 1];
    return job->api->call(job, ((const op_names *)job->data)->backward, rest, job->count - 1);
}

/* ---- Autocast ------------------------------------------------------------------------------ */

/* Calls the op with its narrow floating tensors as float32. */
static tffi_value in_float32(tffi_job *job, const tffi_value *args) {
    tffi_value *cast = job->api->allocate(job, job->count, sizeof *cast);
    for (int64_t i = 0; cast && i < job->count; i++) {
        cast[i] = args[i];
        if (args[i].kind == TFFI_TENSOR && job->api->describe(job, args[i]).element_size < 4 &&
            TFFI_CALL(job, "is_floating_point", args[i]).integer)
            cast[i] = TFFI_CALL(job, "to", args[i], tffi_dtype(TFFI_FLOAT32));
    }
    return job->api->call(job, ((const op_names *)job->data)->forward, cast, job->count);
}

/* The same, with every result cast back to the input's dtype. */
static tffi_value through_float32(tffi_job *job, const tffi_value *args) {
    tffi_value dtype = tffi_dtype(job->api->describe(job, args[INPUT]).dtype);
    tffi_value result = in_float32(job, args);
    if (result.kind != TFFI_LIST)
        return TFFI_CALL(job, "to", result, dtype);
    return TFFI_RESULTS(job, TFFI_CALL(job, "to", tffi_named(NULL, result.items[0]), dtype),
                        TFFI_CALL(job, "to", tffi_named(NULL, result.items[1]), dtype));
}

#define OP(op)                                                                                     \
    .name = "torchvision::" op, .data = &(op_names) {                                              \
        "torchvision::" op, "torchvision::_" op "_backward"                                        \
    }

#define OP_WITH_SOURCES(op)                                                                        \
    OP(op), .roles = "rois=boxes -> plain index", .check = check_regions,                          \
            .save = save_with_sources, .backward = backward_with_sources,                          \
            .autocast_cuda = through_float32

const tffi_op_extras detection_extras[] = {
    {OP("nms"), .roles = "-> index", .autocast_cpu = in_float32, .autocast_cuda = in_float32},
    {OP("roi_align"), .roles = "rois=boxes", .check = check_regions, .save = save_roi_align,
     .backward = backward, .autocast_cpu = through_float32, .autocast_cuda = through_float32},
    {OP_WITH_SOURCES("roi_pool")},
    {OP_WITH_SOURCES("ps_roi_align")},
    {OP_WITH_SOURCES("ps_roi_pool")},
    {OP("deform_conv2d"), .roles = "", .check = check_deform_conv2d, .backward = backward,
     .autocast_cuda = through_float32},
    {"torchvision::box_iou_rotated", "", .flags = TFFI_EXTRAS_OPTIONAL},
    {"torchvision::qnms", "-> index", .flags = TFFI_EXTRAS_OPTIONAL},
    /* It takes one image, so no index. */
    {OP("qroi_align"), .roles = "", .check = check_qroi_align, .flags = TFFI_EXTRAS_OPTIONAL},
    {.name = "torchvision::_cuda_version", .roles = ""},
    {.name = "torchvision::_roi_align_backward", .roles = "refused"},
    {.name = "torchvision::_roi_pool_backward", .roles = "refused"},
    {.name = "torchvision::_ps_roi_align_backward", .roles = "refused"},
    {.name = "torchvision::_ps_roi_pool_backward", .roles = "refused"},
    {.name = "torchvision::_deform_conv2d_backward", .roles = ""},
    {0},
};
