/* Fitting a call's arguments to one overload. docs/calling.md gives the rules. */
#ifndef BIND_H
#define BIND_H

#include "call/registry.h"

/* A call's arguments, in order: any receiver, the other positional ones, then the keywords. */
typedef struct arguments {
    const tffi_value *all;
    int32_t count, positional_count;
    bool has_receiver;
} arguments;

/* Why an overload doesn't fit, from the farthest miss to the nearest. */
typedef enum misfit {
    MISFIT_TOO_MANY,
    MISFIT_UNKNOWN_KEYWORD,
    MISFIT_GIVEN_TWICE,
    MISFIT_MISSING,
    MISFIT_KIND
} misfit;

/* The arguments as one overload would take them. */
typedef struct binding {
    const tffi_value *values[SCHEMA_MAX_PARAMETERS]; /* null where the default applies */
    tffi_value sizes;                                /* the list of those given one by one */
    uint64_t to_convert; /* a bit for each value that isn't of its type as it stands */
    misfit misfit;
    int32_t parameter;
    const tffi_value *culprit;
} binding;

enum { COST_NEVER = 1 << 20 };

/* Binds the arguments and gives their total cost, or COST_NEVER and the misfit. Without `dear`, the
 * conversions that cost COST_DEAR are ruled out. */
int32_t bind_arguments(tffi_job *job, const overload *candidate, const arguments *given,
                       binding *bound, bool dear);

#endif
