/* libtorch's typed entry points, at::_ops::NAME::call: one exported function per ATen overload. */
#ifndef SYMBOLS_H
#define SYMBOLS_H

#include "core/job.h"
#include "declarations.h"

/* Indexes the library's symbols, or fails the job. Once it has worked, it does nothing. */
void symbols_load(tffi_job *job, void *library);

int64_t symbols_count(void);

/* The mangled name of an overload's entry point, or null. */
const char *symbols_find(const char *name, const char *overload_name);

/* Declares each overload that has an entry point, from the dispatcher's schemas. */
void symbols_declare(tffi_job *job, declarations *declared);

#endif
