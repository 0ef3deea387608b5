/* Watches a plugin's kernel while autograd follows its ops, for work that autograd can't see.
 *
 * A kernel that only asks for shapes is harmless. One that can read the memory of a tensor which
 * requires a gradient, and also makes elements without an op, may have computed with it. */
#ifndef PLUGIN_WATCH_H
#define PLUGIN_WATCH_H

#include "core/job.h"

typedef struct watch {
    tffi_job *job;
    struct watch *outer;
    tffi_value read_only; /* a list of the tensors that the schema doesn't let the kernel change */
    bool saw_tracked, made_elements;
    struct snapshot *snapshots; /* held */
} watch;

/* Until watch_end, the job's table reports to the watch. */
void watch_begin(tffi_job *job, watch *state, tffi_value read_only);

/* Whether the kernel may have computed on raw memory. */
bool watch_end(tffi_job *job);

#endif
