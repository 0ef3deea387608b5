/* What it costs to use a value as a type, and the conversion itself. */
#ifndef CONVERT_H
#define CONVERT_H

#include "call/bind.h"

enum { COST_CHEAP = 1, COST_SIZES = 2, COST_COSTLY = 16 };

typedef struct conversion {
    tffi_job *job;
    bool costly;        /* the conversions that cost COST_COSTLY are allowed */
    bool takes_numbers; /* a number may stand for a tensor */
} conversion;

/* Whether the value is a whole float, in a context that takes those for ints. */
static inline bool convert_serves_as_int(tffi_job *job, const tffi_value *value) {
    return value->kind == TFFI_FLOAT && job_settings(job)->whole_floats && value->real >= -0x1p63 &&
           value->real < 0x1p63 && value->real == (double)(int64_t)value->real;
}

/* Whether the value, or every item of a list, is of its type as it stands. */
static inline bool convert_is_needless(const schema_type *type, const tffi_value *value) {
    if (value->kind != TFFI_LIST || type->kind != TYPE_LIST)
        return type->exact >> value->kind & 1;
    for (int64_t i = 0; i < value->count; i++)
        if (!(type->item->exact >> value->items[i].kind & 1))
            return false;
    return type->item->kind != TYPE_BOOL; /* whose length must be checked */
}

int32_t convert_cost(const conversion *rules, const schema_type *type, const tffi_value *value);

/* Converts a value whose cost was finite to the declared kind, but leaves a number for a tensor. */
tffi_value convert_argument(tffi_job *job, const schema *schema, const schema_field *parameter,
                            const tffi_value *value);

/* The conversions that depend on the other arguments. With TFFI_WHOLE_FLOATS, a whole float beside
 * an integer tensor becomes an int. Then a number for a tensor is wrapped in one. Only the operands
 * of these parameters are looked at. */
bool convert_depends_on_others(tffi_job *job, const schema_type *type, const tffi_value *value);
void convert_numbers(tffi_job *job, const schema *schema, tffi_value *operands,
                     uint64_t parameters);

#endif
