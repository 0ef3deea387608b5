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
typedef enum mismatch {
    MISMATCH_TOO_MANY,
    MISMATCH_UNKNOWN_KEYWORD,
    MISMATCH_GIVEN_TWICE,
    MISMATCH_MISSING,
    MISMATCH_KIND
} mismatch;

/* The arguments as one overload would take them. */
typedef struct binding {
    const tffi_value *values[SCHEMA_MAX_PARAMETERS]; /* null where the default applies */
    tffi_value sizes;                                /* the list of those given one by one */
    uint64_t to_convert; /* a bit for each value that isn't of its type as it stands */
    mismatch mismatch;
    int32_t parameter;
    const tffi_value *culprit;
} binding;

enum { COST_NEVER = 1 << 20 };

/* Binds the arguments and gives their total cost, or COST_NEVER and the mismatch. Without `costly`,
 * the conversions that cost COST_COSTLY are ruled out. */
int32_t bind_arguments(tffi_job *job, const overload *candidate, const arguments *given,
                       binding *binding, bool costly);

#endif
