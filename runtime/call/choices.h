/* Each op remembers the overloads that it has chosen.
 *
 * Most calls are matched on the kinds of their arguments, and on their keywords and strings. Those
 * kinds, packed into a word, are the call's pattern. A later call that is alike needs no search.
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
    const struct route *route; /* null if the arguments must first be laid out */
    overload *overload;
    uint64_t to_convert;   /* a bit for each value that isn't of its type as it stands */
    uint64_t lone_ints;    /* those of them that are an int for a list of one */
    bool converts_numbers; /* see convert_numbers */
    bool repeatable;       /* as the overload is */
    uint8_t worded;        /* a bit for each argument that has a keyword or is a string */
    int32_t positional_count;
    const struct wording *wordings; /* one for each argument, if any is worded */
    int8_t sources[SCHEMA_MAX_PARAMETERS];
} choice;

/* Checks the arguments as values_check does, and gives their pattern. That is 0 if the job fails,
 * if they are too many, or if more of their content could decide the match, as an object's class
 * can. */
uint64_t choices_pattern(tffi_job *job, const tffi_value *args, int32_t count);

/* The choice that was made for this pattern, with these keywords and strings. Else null. */
const choice *choices_find(const tffi_op *op, uint64_t pattern, const tffi_value *args);

/* Keeps a copy and gives it, unless the op has many, the call is unlikely to recur, or an overload
 * has been added since `newest`. Else null. */
const choice *choices_remember(tffi_job *job, const tffi_op *op, const choice *made,
                               const tffi_value *args, int32_t count, const overload *newest);

#endif
