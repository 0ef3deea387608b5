/* What the torchvision plugin's files share. */
#ifndef TORCHVISION_H
#define TORCHVISION_H

#include "torchffi_plugin.h"

/* An op's name and its backward kernel's, as the `data` of its extras. */
typedef struct op_names {
    const char *forward, *backward;
} op_names;

/* The four ops on regions of interest all start with these arguments. */
enum { INPUT, ROIS, SPATIAL_SCALE, POOLED_HEIGHT, POOLED_WIDTH, SAMPLING_RATIO, ALIGNED };

/* The `check` of those four, and of two more. */
tffi_value check_regions(tffi_job *job, const tffi_value *args);
tffi_value check_qroi_align(tffi_job *job, const tffi_value *args);
tffi_value check_deform_conv2d(tffi_job *job, const tffi_value *args);

/* Roles, checks, gradients and autocast for the torchvision:: ops. */
extern const tffi_op_extras detection_extras[];

/* Roles for the image:: ops, and the op that the plugin adds to them. */
extern const tffi_op_extras image_extras[];
extern const tffi_op_def image_ops[];

/* The EXIF orientation of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, for a file
 * that has none or whose metadata is damaged. */
int orientation_read(const uint8_t *file, int64_t size);

#endif
