/* Padding, sampling on a grid, and rearranging pixels and patches. */
#include "ops/functional/functional.h"

static void default_align_corners(tffi_job *job, tffi_value *align_corners) {
    if (!is_given(*align_corners))
        job->api->warn(job, "align_corners is False by default, but was True before PyTorch 1.3: "
                            "give it to say which is meant");
    *align_corners = tffi_bool(align_corners->integer != 0);
}

static void check_sampling(tffi_job *job, tffi_value *args) {
    enum { MODE = 2, PADDING_MODE, ALIGN_CORNERS };
    static const char *const modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    args[MODE] = functional_choice(job, "mode", args[MODE], modes);
    args[PADDING_MODE] = functional_choice(job, "padding_mode", args[PADDING_MODE], paddings);
    default_align_corners(job, &args[ALIGN_CORNERS]);
}

static void check_affine_grid(tffi_job *job, tffi_value *args) {
    enum { THETA, SIZE, ALIGN_CORNERS };
    const tffi_array theta = job->api->describe(job, args[THETA]);
    const int64_t dims = args[SIZE].count - 2;
    default_align_corners(job, &args[ALIGN_CORNERS]);
    if (!functional_is_floating(&theta))
        REFUSE(job, "theta must have a floating dtype");
    if (dims != 2 && dims != 3)
        TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED, "size must have 4 or 5 items, not %" PRId64,
                  args[SIZE].count);
    if (theta.rank != 3 || theta.shape[1] != dims || theta.shape[2] != dims + 1)
        REFUSE(job,
               "for this size, theta must have the shape [N, %" PRId64 ", %" PRId64 "], not %s",
               dims, dims + 1, inspect_shape_text(job, &theta));
    bool has_one_point = false;
    for (int64_t i = 0; i < args[SIZE].count; i++) {
        has_one_point |= i >= 2 && args[SIZE].items[i].integer == 1;
        if (args[SIZE].items[i].integer <= 0)
            REFUSE(job, "every item of size must be positive");
    }
    if (has_one_point && args[ALIGN_CORNERS].integer)
        job->api->warn(job, "align_corners is ill-defined for a grid that is one point wide");
}

#define PATCHES                                                                                    \
    "int[2] kernel_size, int[2] dilation=1, int[2] padding=0, int[2] stride=1) -> Tensor"

const tffi_op_def vision_ops[] = {
    {WRAP("pad(Tensor input, int[] pad, str mode=\"constant\", float? value=None) -> Tensor",
          "Pads before and after each dimension, from the last one backwards. `mode` may also be "
          "\"reflect\", \"replicate\" or \"circular\".",
          "pad")},
    {WRAP("grid_sample(Tensor input, Tensor grid, str mode=\"bilinear\", "
          "str padding_mode=\"zeros\", bool? align_corners=None) -> Tensor",
          "Samples the input at the grid's coordinates, which run from -1 to 1.", "grid_sampler",
          check_sampling)},
    {WRAP("affine_grid(Tensor theta, int[] size, bool? align_corners=None) -> Tensor",
          "A grid for grid_sample, from a batch of affine matrices.", "affine_grid_generator",
          check_affine_grid)},
    {WRAP("unfold(Tensor input, " PATCHES, "Makes a column of each sliding patch.", "im2col")},
    {WRAP("fold(Tensor input, int[2] output_size, " PATCHES,
          "Adds columns of patches up into an image.", "col2im")},
    {WRAP("pixel_shuffle(Tensor input, int upscale_factor) -> Tensor",
          "Spreads channels out into blocks of pixels.", "pixel_shuffle")},
    {WRAP("pixel_unshuffle(Tensor input, int downscale_factor) -> Tensor",
          "Gathers blocks of pixels into channels.", "pixel_unshuffle")},
    {WRAP("channel_shuffle(Tensor input, int groups) -> Tensor", "Interleaves groups of channels.",
          "channel_shuffle")},
    {WRAP("native_channel_shuffle(Tensor input, int groups) -> Tensor",
          "channel_shuffle, by libtorch's own kernel.", "native_channel_shuffle")},
    {0},
};
