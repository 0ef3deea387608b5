/* Refuses the arguments on which torchvision's kernels would go out of bounds or divide by zero. */
#include "torchvision.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

enum { ROI_COLUMNS = 5, FLOAT16_MAX = 65504 };

/* roi_align counts a box's samples in an int, and takes 32 bytes or more for each. */
#define MAX_SAMPLES 0x1p28

static void refuse(tffi_job *job, int32_t status, const char *reason) {
    TFFI_FAIL(job, status, "%s: %s", ((const op_names *)job->data)->forward, reason);
}

/* The CPU's kernels index with ints. */
static void check_count(tffi_job *job, const tffi_array *input, double count) {
    if (input->device == TFFI_CPU && (count > INT32_MAX || input->element_count > INT32_MAX))
        refuse(job, TFFI_ERROR_LIMIT,
               "its input, result or work space would have 2^31 elements or more: split the batch");
}

/* ---- Regions of interest ------------------------------------------------------------------- */

typedef struct pooling {
    tffi_value input, rois;
    double scale, height, width;
    const tffi_value *sampling_ratio; /* null for an op that takes no samples */
    bool reads_batch_index;
} pooling;

/* The samples along one side of a box. `slack` is what the kernel's rounding may add to it. */
static double samples(const pooling *pool, double side, double slack, double bins) {
    int64_t ratio = pool->sampling_ratio->integer;
    return bins * (ratio > 0 ? (double)ratio : fabs(side * pool->scale) / bins + slack + 1);
}

static void check_box(tffi_job *job, const pooling *pool, const tffi_array *input,
                      const double *box) {
    double farthest = 1;
    for (int i = 0; i < ROI_COLUMNS; i++) {
        if (!isfinite(box[i]))
            refuse(job, TFFI_ERROR_VALUE, job->api->format(job, "rois holds %g", box[i]).text);
        if (i > 0 && fabs(box[i]) > farthest)
            farthest = fabs(box[i]);
    }
    farthest *= fabs(pool->scale);
    if (pool->reads_batch_index &&
        !(box[0] >= 0 && box[0] < (double)input->shape[0] && box[0] == (double)(int64_t)box[0]))
        refuse(job, TFFI_ERROR_INDEX,
               job->api
                   ->format(job,
                            "a box's batch index (%g, counting from 0) is out of range for a batch "
                            "of %lld",
                            box[0], (long long)input->shape[0])
                   .text);

    /* The kernels work in the input's dtype, and turn an overflow into an index. */
    bool is_half = input->dtype == TFFI_FLOAT16;
    double limit = (is_half ? FLOAT16_MAX : FLT_MAX) / 2, slack = farthest * 4 * FLT_EPSILON;
    if (farthest > limit || pool->height > limit || pool->width > limit)
        refuse(job, TFFI_ERROR_VALUE,
               "a scaled box or the pooled size overflows the input's dtype");
    if (pool->sampling_ratio && samples(pool, box[3] - box[1], slack, pool->width) *
                                        samples(pool, box[4] - box[2], slack, pool->height) >
                                    MAX_SAMPLES)
        refuse(job, TFFI_ERROR_LIMIT,
               "a box would take more than 2^28 samples: shrink it, or give a small "
               "sampling_ratio");
}

static void check_boxes(tffi_job *job, const pooling *pool, const tffi_array *input,
                        const tffi_array *rois) {
    double *boxes = job->api->allocate(job, rois->element_count, sizeof *boxes);
    job->api->copy_out(job, pool->rois, TFFI_FLOAT64, TFFI_ROW_MAJOR, boxes,
                       rois->element_count * (int64_t)sizeof *boxes);
    for (int64_t i = 0; boxes && i < rois->element_count && !job->status; i += ROI_COLUMNS)
        check_box(job, pool, input, &boxes[i]);
}

static void check_pooling(tffi_job *job, const pooling *pool) {
    tffi_array input = job->api->describe(job, pool->input);
    tffi_array rois = job->api->describe(job, pool->rois);
    if (input.rank != 4 || input.shape[2] == 0 || input.shape[3] == 0) {
        refuse(job, TFFI_ERROR_VALUE,
               "input must be [batch, channels, height, width], with some pixels");
    } else if (rois.rank != 2 || rois.shape[1] != ROI_COLUMNS) {
        refuse(job, TFFI_ERROR_VALUE, "rois must be [boxes, 5]: a batch index, x1, y1, x2 and y2");
    } else if (pool->height < 1 || pool->width < 1 || pool->height * pool->width > INT32_MAX) {
        refuse(job, TFFI_ERROR_VALUE,
               "pooled_height and pooled_width must be positive, with a product below 2^31");
    } else if (!isfinite(pool->scale)) {
        refuse(job, TFFI_ERROR_VALUE, "spatial_scale must be finite");
    } else {
        /* The position-sensitive ops spread their channels over the bins. */
        bool is_position_sensitive = strstr(((const op_names *)job->data)->forward, "::ps_");
        check_count(job, &input,
                    (double)rois.shape[0] * (double)input.shape[1] *
                        (is_position_sensitive ? 1 : pool->height * pool->width));
        check_boxes(job, pool, &input, &rois);
    }
}

/* `options` starts at spatial_scale. */
static pooling pooling_of(const tffi_value *args, const tffi_value *options) {
    return (pooling){args[INPUT], args[ROIS], options[0].real, (double)options[1].integer,
                     (double)options[2].integer};
}

tffi_value check_regions(tffi_job *job, const tffi_value *args) {
    pooling pool = pooling_of(args, &args[SPATIAL_SCALE]);
    pool.sampling_ratio = job->count > SAMPLING_RATIO ? &args[SAMPLING_RATIO] : NULL;
    /* The kernel for quantized boxes takes one image. */
    pool.reads_batch_index = job->api->describe(job, pool.rois).dtype == TFFI_FLOAT32 ||
                             TFFI_CALL(job, "is_floating_point", pool.rois).integer;
    check_pooling(job, &pool);
    return tffi_none();
}

/* Its last five arguments are roi_align's. The boxes' scale and zero point may come before them. */
tffi_value check_qroi_align(tffi_job *job, const tffi_value *args) {
    enum { ROIS_SCALE = 4, ROIS_ZERO_POINT };
    const tffi_value *options = &args[job->count - 5];
    pooling pool = pooling_of(args, options);
    pool.sampling_ratio = &options[3];
    if (options > &args[ROIS_ZERO_POINT]) {
        pool.rois =
            TFFI_CALL(job, "sub", TFFI_CALL(job, "double", pool.rois), args[ROIS_ZERO_POINT]);
        pool.rois = TFFI_CALL(job, "mul", pool.rois, args[ROIS_SCALE]);
    }
    check_pooling(job, &pool);
    return tffi_none();
}

/* ---- Deformable convolution ---------------------------------------------------------------- */

tffi_value check_deform_conv2d(tffi_job *job, const tffi_value *args) {
    enum { WEIGHT = 1, OFFSET, ARGUMENTS = 14, MAX_IMAGES_AT_ONCE = 32 };
    static const char *const divisors[ARGUMENTS] = {
        [5] = "stride_h", [6] = "stride_w", [11] = "groups", [12] = "offset_groups"};
    for (int i = 0; i < ARGUMENTS; i++)
        if (divisors[i] && (args[i].integer < 1 || args[i].integer > INT32_MAX))
            refuse(job, TFFI_ERROR_VALUE,
                   job->api->format(job, "%s must be positive, and below 2^31", divisors[i]).text);
    tffi_array input = job->api->describe(job, args[INPUT]);
    tffi_array weight = job->api->describe(job, args[WEIGHT]);
    tffi_array offset = job->api->describe(job, args[OFFSET]);
    if (input.device != TFFI_CPU || input.rank != 4 || weight.rank != 4 || offset.rank != 4)
        return tffi_none(); /* the kernel refuses other ranks */

    /* It unfolds the batch in equal parts, to a column of weights for each output pixel. */
    int images = MAX_IMAGES_AT_ONCE;
    while (input.shape[0] % images != 0)
        images--;
    double column = (double)input.shape[1] * (double)weight.shape[2] * (double)weight.shape[3];
    if (input.shape[0] > 0)
        check_count(job, &input,
                    images * column * (double)offset.shape[2] * (double)offset.shape[3]);
    if (TFFI_CALL(job, "item", TFFI_CALL(job, "any", TFFI_CALL(job, "isnan", args[OFFSET])))
            .integer)
        refuse(job, TFFI_ERROR_VALUE, "offset holds NaN");
    return tffi_none();
}
