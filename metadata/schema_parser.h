/* What the parts of the schema parser share. It descends this grammar:
 *
 *     schema  = name ["." word] "(" [field | "*" {"," ...}] ")" "->" (field | "(" fields ")")
 *     field   = type [word ["=" default]]
 *     type    = (word ["(" types ")"] | "(" types ")") {alias | "?" | "[" [number] "]"}
 *     alias   = "(" word ["!"] ["->" ...] ")" | "!"
 */
#ifndef SCHEMA_PARSER_H
#define SCHEMA_PARSER_H

#include "schema.h"
#include "text.h"

/* A limit's number, as part of a string literal. */
#define LIMIT_TEXT(limit) QUOTED(limit)
#define QUOTED(text) #text

/* The first failure sticks and empties the input, so every loop ends without a check of its own. */
typedef struct parser {
    arena *memory;
    const char *start, *at;
    schema_error *error;
    int32_t depth;
    schema_field *field; /* the one being read, which takes the alias marks */
    char spelling[SCHEMA_MAX_SPELLING + 1];
    size_t spelled;
} parser;

void parser_fail(parser *p, const char *reason);

/* A copy in the arena, with a NUL after it. Null on failure. */
void *parser_keep(parser *p, const void *data, size_t size);

/* Each of these four skips blanks first. */
char parser_peek(parser *p);
bool parser_accept(parser *p, const char *token);
void parser_expect(parser *p, const char *token, const char *reason);

/* The longest run of these characters, which must not be empty. Never null. */
const char *parser_word(parser *p, const char *characters, const char *reason);

/* Reads a type, and adds it to `spelling`. */
schema_type parser_type(parser *p);

/* What a type's `exact` should be. */
uint32_t parser_exact_kinds(const schema_type *type);

tffi_value parser_default(parser *p, const schema_type *type);

#endif
