/* Finding and opening libtorch and its bridge. */
#ifndef LIBTORCH_H
#define LIBTORCH_H

#include "core/job.h"

/* Fills `paths`. */
bool libtorch_locate(tffi_job *job, const tffi_options *options);

/* Opens both libraries and fills `bridge`. Once it has worked, it does nothing. */
bool libtorch_open(tffi_job *job);

#endif
