/* What the torchvision plugin's files share. */
#ifndef TORCHVISION_H
#define TORCHVISION_H

#include "torchffi_plugin.h"

/* Roles, checks, gradients and autocast for the torchvision:: ops. */
extern const tffi_op_extras detection_extras[];

/* Roles for the image:: ops, and the op that the plugin adds to them. */
extern const tffi_op_extras image_extras[];
extern const tffi_op_def image_ops[];

/* The EXIF orientation of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, for a file
 * that has none or whose metadata is damaged. */
int orientation_read(const uint8_t *file, int64_t size);

#endif
