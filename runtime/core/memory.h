/* How many bytes tensors hold on each device, and when that calls for a garbage collection.
 *
 * Bytes are counted where they are allocated, so that those which no handle shows count too, such
 * as the saved tensors of a dead graph. Memory from elsewhere, such as a host's array or a mapped
 * file, counts for as long as a handle holds it. */
#ifndef MEMORY_H
#define MEMORY_H

#include "core/runtime.h"

/* About what a tensor takes besides its elements, with its node in a graph. A smaller allocation
 * counts as this much. A handle to less memory from elsewhere counts as nothing, since the host's
 * own object for it is as large. */
enum { MEMORY_PER_TENSOR = 1024 };

/* Devices are as in a TFFI_DEVICE value. */
void memory_count(int32_t device, int64_t change);

/* The same for main memory, at a fraction of the cost: small changes add up on the thread first. */
void memory_count_allocation(int64_t change);

/* Takes a GPU's count from libtorch's allocator for it. */
void memory_poll(int32_t device);

/* On all devices together. */
int64_t memory_live_bytes(void);

/* Whether a collection has been due for so many bytes that it mustn't wait any longer. */
bool memory_is_overdue(void);

/* Lowers TFFI_COLLECT. True if so much survived that the host should collect in full, and call
 * again. */
bool memory_collected(void);

#endif
