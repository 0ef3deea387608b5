/* Each op remembers the overloads that it has chosen.
 *
 * Most calls are matched on the kinds of their arguments and on their keywords alone. Those kinds,
 * packed into a word, are the call's pattern, and a later call with the same one needs no search.
 */
#ifndef CHOICES_H
#define CHOICES_H

#include "call/registry.h"

enum { CHOICES_MAX_ARGUMENTS = 7 };

/* Where a parameter's value comes from, if it isn't one of the arguments. */
enum { SOURCE_DEFAULT = -1, SOURCE_SIZES = -2 };

typedef struct choice {
    uint64_t pattern;
    const struct choice *next;
    const struct route *route; /* set if libffi can be called with no look at the whole call */
    overload *overload;
    uint64_t to_convert;   /* a bit for each value that isn't of its type as it stands */
    uint64_t lone_ints;    /* those of them that are an int for a list of one */
    bool converts_numbers; /* see convert_numbers */
    bool repeatable;       /* as the overload is */
    int32_t positional_count;
    int8_t sources[SCHEMA_MAX_PARAMETERS];
    const char *keywords[CHOICES_MAX_ARGUMENTS]; /* at their arguments' positions */
} choice;

/* Checks the arguments as values_check does, and gives their pattern. That is 0 if the job fails,
 * if they are too many, or if their content could decide the match, as a string's can. */
uint64_t choices_pattern(tffi_job *job, const tffi_value *args, int32_t count);

/* The choice that was made for this pattern and these keywords, or null. */
const choice *choices_find(const tffi_op *op, uint64_t pattern, const tffi_value *args,
                           int32_t count);

/* Keeps a copy and gives it, unless the op has many, or an overload has been added since `newest`.
 * Else null. */
const choice *choices_remember(tffi_job *job, const tffi_op *op, const choice *made,
                               const tffi_value *args, int32_t count, const overload *newest);

#endif
