/* Copies of a few elements in main memory, which are done before an op would have begun. */
#ifndef ELEMENTS_H
#define ELEMENTS_H

#include "core/runtime.h"

/* Copies between two arrays of one shape, with `count` elements each, as libtorch's copy_ would.
 * Null strides mean row-major order. False, with nothing done, if this is a job for copy_. */
bool elements_copy(const tffi_array *to, const tffi_array *from, int64_t count);

#endif
