/* The libffi path: a call to an overload's typed entry point. */
#ifndef TYPED_H
#define TYPED_H

#include "call/route.h"
#include "roles.h"

/* Calls along a route, and gives the results as the caller of the ABI gets them. Returns false,
 * having called nothing, if an argument needs the boxed path. `shifts` is null unless the
 * arguments and results are 1-based. */
bool typed_call(tffi_job *job, const route *way, const tffi_value *args, const roles *shifts,
                tffi_value *owned);

#endif
