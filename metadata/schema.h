/* An op's signature, parsed from a string such as
 * "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor". */
#ifndef SCHEMA_H
#define SCHEMA_H

#include <stdbool.h>

#include "arena.h"
#include "torchffi.h"

#define SCHEMA_MAX_PARAMETERS 64 /* also results, and the items of a fixed or default list */
#define SCHEMA_MAX_NESTING 16
#define SCHEMA_MAX_SPELLING 255 /* characters in one type */

/* A flag of the runtime's own: this value is a schema's default, which the caller didn't give. */
enum { ARGUMENT_DEFAULT = 1 << 16 };

typedef enum type_kind {
    TYPE_ANY, /* also type variables, tuples and futures, which only libtorch checks */
    TYPE_TENSOR,
    TYPE_BOOL,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_SCALAR,
    TYPE_STRING,
    TYPE_BYTES,
    TYPE_DTYPE,
    TYPE_DEVICE,
    TYPE_LAYOUT,
    TYPE_MEMORY_FORMAT,
    TYPE_OBJECT,
    TYPE_LIST,
    TYPE_DICT
} type_kind;

typedef struct schema_type {
    type_kind kind;
    uint32_t exact; /* bit k is set if every value of kind k is of this type as it stands */
    bool optional;
    int32_t length;                       /* the N of `int[N]`, or 0 */
    const char *name;                     /* "SymInt", "Generator"; null for a list */
    const struct schema_type *item, *key; /* of a list or dict */
    const char *enum_names;               /* see schema_set_enum */
} schema_type;

/* A parameter or a result. */
typedef struct schema_field {
    schema_type type;
    const char *name;     /* null for an unnamed result */
    const char *spelling; /* the type without its alias mark: "Tensor?[]" */
    const char *alias;    /* the "a" of `Tensor(a!)`, or null */
    bool mutated, keyword_only, has_default;
    int32_t source;           /* for a result: the mutated parameter that it is, or -1 */
    tffi_value default_value; /* of the declared kind, and flagged ARGUMENT_DEFAULT */
} schema_field;

typedef struct schema {
    int32_t parameter_count, result_count;
    const schema_field *parameters, *results;
    const char *text;
    const char *name;          /* "aten::add" */
    const char *overload_name; /* "Tensor", or "" */
} schema;

/* Where and why a text didn't parse. */
typedef struct schema_error {
    const char *reason;
    size_t offset;
    bool out_of_memory;
} schema_error;

/* Parses a NUL-terminated text into `memory`, which also gets a copy of it. */
bool schema_parse(arena *memory, const char *text, schema *parsed, schema_error *error);

/* Whether two schemas mean the same, however their defaults are spelled. */
bool schema_equal(const schema *a, const schema *b);

/* A parameter's position, or -1. */
int32_t schema_find(const schema *schema, const char *name);

/* Makes an int parameter an enum. The names are as op_facts_enum gives them, and must last. */
void schema_set_enum(const schema *schema, int32_t parameter, const char *names);

/* The kind of value that holds a type. None for Any and Scalar, which have no one kind. */
uint32_t schema_value_kind(const schema_type *type);

#endif
