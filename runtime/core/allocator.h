/* mimalloc as libtorch's allocator for CPU tensors. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include "core/job.h"

/* Only for a libtorch that has allocated nothing yet: oneDNN frees through whichever allocator is
 * current, so a later swap crashes it. */
void allocator_install(tffi_job *job);

/* "mimalloc" or "libtorch". */
const char *allocator_name(void);

#endif
