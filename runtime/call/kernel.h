/* The two paths beside libffi's: a kernel in C, and the dispatcher's boxed call. */
#ifndef KERNEL_H
#define KERNEL_H

#include "call/registry.h"

/* Runs a prepared overload's kernel, which is ours, a plugin's or the bridge's. For an overload of
 * the dispatcher, it is the bridge's boxed call. The caller owns the results. */
tffi_value kernel_run(tffi_job *job, overload *which, const tffi_value *matched);

#endif
