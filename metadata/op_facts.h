/* What the runtime must know of single ops, beyond their schemas. op_facts.txt is the table, and
 * explains each fact. Roles have their own reader: see roles.h. */
#ifndef OP_FACTS_H
#define OP_FACTS_H

#include "schema.h"

enum {
    FACT_TAKES_NUMBERS = 1,
    FACT_LAST_RESORT = 2,
    FACT_CASTS_NUMBER = 4,
    FACT_RESIZES = 8,
    FACT_NEEDS_AUTOGRAD = 16,
    FACT_NO_FACTORY = 32,
    FACT_FLAT_OFFSETS = 64,
    FACT_BROADCASTS_FIRST = 128,
    FACT_EQUAL_COUNTS = 256,
    FACT_FINITE_INPUT = 512,
    FACTS_CHECKED =
        FACT_FINITE_INPUT | FACT_FLAT_OFFSETS | FACT_BROADCASTS_FIRST | FACT_EQUAL_COUNTS
};

/* The table's text, which ends with a NUL. */
extern const char op_facts_table[];

uint32_t op_facts_flags(const schema *schema);

/* The names of an enum parameter's values, as in "none|mean|sum", or null. `stated` is a line of
 * roles, which may be null, and wins over the table. */
const char *op_facts_enum(const schema *schema, const char *stated, const char *parameter);

#endif
