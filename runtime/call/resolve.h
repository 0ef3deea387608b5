/* Resolving: choosing an overload for a call's arguments. docs/calling.md gives the rules. */
#ifndef RESOLVE_H
#define RESOLVE_H

#include "call/registry.h"

/* Where a parameter's value comes from, if it isn't one of the arguments. */
enum { SOURCE_DEFAULT = -1, SOURCE_SIZES = -2 };

typedef struct resolution {
    overload *overload;
    uint64_t to_convert;   /* a bit for each value that isn't of its declared kind */
    bool converts_numbers; /* see convert_numbers */
    bool is_by_kinds;      /* other values of the same kinds would resolve alike */
    int32_t positional_count;
    int8_t sources[SCHEMA_MAX_PARAMETERS]; /* the argument for each parameter */
} resolution;

/* Picks the cheapest overload, or fails the job. Gives the arguments in the order that the sources
 * refer to. They must have passed values_check. */
const tffi_value *resolve(tffi_job *job, const tffi_op *op, const tffi_value *args, int32_t count,
                          resolution *resolution);

#endif
