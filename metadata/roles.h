/* Which of an op's arguments and results are indices. docs/index-base.md gives the syntax of a line
 * of roles, and op_facts.txt has the lines for ATen. */
#ifndef ROLES_H
#define ROLES_H

#include "schema.h"

typedef enum role {
    ROLE_UNNAMED, /* the line doesn't mention it, and needn't */
    ROLE_PLAIN,
    ROLE_END,
    /* From here on, base 1 has work to do. */
    ROLE_DIM,
    ROLE_INDEX,
    ROLE_LABEL,
    ROLE_SUBSCRIPT,
    ROLE_SPLIT,
    ROLE_BOXES,
    ROLE_UNKNOWN
} role;

/* A line of roles, as it applies to one overload. */
typedef struct roles {
    bool refused;
    bool acts; /* base 1 changes something */
    uint8_t parameters[SCHEMA_MAX_PARAMETERS], results[SCHEMA_MAX_PARAMETERS];
    const char *field; /* if not null, a result's role is only for its item of this name */
    size_t field_length;
} roles;

/* A word of a line, and what is wrong with it. */
typedef struct roles_error {
    const char *reason, *word;
    int length;
} roles_error;

static inline bool roles_acts(role role) { return role >= ROLE_DIM; }

const char *roles_name(role role);

/* Reads a line written for this overload. `found` points into the line. */
bool roles_parse(const char *line, const schema *schema, roles *found, roles_error *error);

/* Reads the table's line for this overload. What the table doesn't classify is ROLE_UNKNOWN. */
bool roles_look_up(const schema *schema, roles *found, roles_error *error);

#endif
