/* Finding and opening libtorch and its bridge. */
#ifndef LIBTORCH_H
#define LIBTORCH_H

#include "core/job.h"

/* libtorch_cpu.so as dlopen gave it, once libtorch_open has worked. */
extern void *libtorch_library;

/* Fills `paths`. */
bool libtorch_locate(tffi_job *job, const tffi_options *options);

/* Opens both libraries and fills `bridge`. Once it has worked, it does nothing. */
bool libtorch_open(tffi_job *job);

#endif
