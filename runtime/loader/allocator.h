/* The allocator of CPU tensors, which counts their bytes. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include "core/job.h"

/* Gives libtorch mimalloc if `is_fresh`, which means that it has allocated nothing yet: oneDNN
 * frees through whichever allocator is current, so a later swap would crash it. */
void allocator_install(tffi_job *job, bool is_fresh);

/* "mimalloc", "malloc" or "libtorch". */
const char *allocator_name(void);

#endif
