/* Gives torchvision's ops what its Python layer gives them, gradients and autocast, and refuses
 * the arguments on which their kernels would read out of bounds or divide by zero. */
#include "torchvision.h"

#include <math.h>

/* An op's name and its backward kernel's, as the `data` of its extras. */
typedef struct names {
    const char *forward, *backward;
} names;

/* The four ops on regions of interest all start with these arguments. */
enum { INPUT, ROIS, SPATIAL_SCALE, POOLED_HEIGHT, POOLED_WIDTH, SAMPLING_RATIO, ALIGNED };
enum { ROI_COLUMNS = 5, DEFORM_CONV2D_ARGUMENTS = 14 };

/* ---- Checks -------------------------------------------------------------------------------- */

static void check_boxes(tffi_job *job, tffi_value rois, const tffi_array *array, int64_t images) {
    const char *op = ((const names *)job->data)->forward;
    const float *narrow = array->data;
    double *wide = NULL;
    if (array->device != 0 || array->dtype != TFFI_FLOAT32 || !array->contiguous || !narrow) {
        wide = job->api->allocate(job, array->element_count, sizeof *wide);
        job->api->copy_out(job, rois, TFFI_FLOAT64, TFFI_ROW_MAJOR, wide,
                           array->element_count * (int64_t)sizeof *wide);
    }
    for (int64_t i = 0; i < array->element_count && !job->status && (wide || narrow); i++) {
        double number = wide ? wide[i] : narrow[i];
        if (!isfinite(number))
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s: rois holds %g", op, number);
        else if (i % ROI_COLUMNS == 0 &&
                 (number < 0 || number >= (double)images || number != (double)(int64_t)number))
            TFFI_FAIL(job, TFFI_ERROR_INDEX,
                      "%s: a box's batch index (%g, counting from 0) is out of range for a batch "
                      "of %lld",
                      op, number, (long long)images);
    }
}

static tffi_value check_regions(tffi_job *job, const tffi_value *args) {
    const char *op = ((const names *)job->data)->forward;
    tffi_array input = job->api->describe(job, args[INPUT]);
    tffi_array rois = job->api->describe(job, args[ROIS]);
    if (input.rank != 4 || input.shape[2] == 0 || input.shape[3] == 0)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "%s: input must be [batch, channels, height, width], with some pixels",
                         op);
    if (rois.rank != 2 || rois.shape[1] != ROI_COLUMNS)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "%s: rois must be [boxes, 5]: a batch index, x1, y1, x2 and y2", op);
    if (args[POOLED_HEIGHT].integer < 1 || args[POOLED_WIDTH].integer < 1 ||
        (double)args[POOLED_HEIGHT].integer * (double)args[POOLED_WIDTH].integer > INT32_MAX)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "%s: pooled_height and pooled_width must be positive, with a product "
                         "below 2^31",
                         op);
    if (!isfinite(args[SPATIAL_SCALE].real))
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s: spatial_scale must be finite", op);
    /* The kernel for quantized boxes takes one image, and ignores the batch index. */
    if (rois.dtype == TFFI_FLOAT32 || TFFI_CALL(job, "is_floating_point", args[ROIS]).integer)
        check_boxes(job, args[ROIS], &rois, input.shape[0]);
    return tffi_none();
}

static tffi_value check_deform_conv2d(tffi_job *job, const tffi_value *args) {
    static const char *const divisors[DEFORM_CONV2D_ARGUMENTS] = {
        [5] = "stride_h", [6] = "stride_w", [11] = "groups", [12] = "offset_groups"};
    for (int i = 0; i < DEFORM_CONV2D_ARGUMENTS; i++)
        if (divisors[i] && (args[i].integer < 1 || args[i].integer > INT32_MAX))
            TFFI_FAIL(job, TFFI_ERROR_VALUE,
                      "torchvision::deform_conv2d: %s must be positive, and below 2^31",
                      divisors[i]);
    return tffi_none();
}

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
    return job->api->call(job, ((const names *)job->data)->backward, args, job->count);
}

/* As `backward`, without the second result's gradient. */
static tffi_value backward_with_sources(tffi_job *job, const tffi_value *args) {
    tffi_value *rest = job->api->allocate(job, job->count - 1, sizeof *rest);
    for (int64_t i = 0; rest && i < job->count - 1; i++)
        rest[i] = args[i == 0 ? 0 : i + 1];
    return job->api->call(job, ((const names *)job->data)->backward, rest, job->count - 1);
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
    return job->api->call(job, ((const names *)job->data)->forward, cast, job->count);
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
    .name = "torchvision::" op, .data = &(names) {                                                 \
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
    {"torchvision::qroi_align", "", .flags = TFFI_EXTRAS_OPTIONAL}, /* one image, so no index */
    {.name = "torchvision::_cuda_version", .roles = ""},
    {.name = "torchvision::_roi_align_backward", .roles = "refused"},
    {.name = "torchvision::_roi_pool_backward", .roles = "refused"},
    {.name = "torchvision::_ps_roi_align_backward", .roles = "refused"},
    {.name = "torchvision::_ps_roi_pool_backward", .roles = "refused"},
    {.name = "torchvision::_deform_conv2d_backward", .roles = ""},
    {0},
};
