/* A recursive-descent parser for schema strings:
 *
 *     schema  = name ["." word] "(" [field | "*" {"," ...}] ")" "->" (field | "(" fields ")")
 *     field   = type [word ["=" default]]
 *     type    = (word ["(" types ")"] | "(" types ")") {alias | "?" | "[" [number] "]"}
 *     alias   = "(" word ["!"] ["->" ...] ")" | "!"
 */
#include "schema.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "codes.h"
#include "text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"

/* The first failure sticks and empties the input, so every loop ends without a check of its own. */
typedef struct parser {
    arena *memory;
    const char *start, *at;
    schema_error *error;
    int32_t depth;
    schema_field *field; /* the one being read, which takes the alias marks */
    char spelling[256];
    size_t spelled;
} parser;

static const struct {
    const char *name;
    type_kind kind;
} named_types[] = {
    {"Tensor", TYPE_TENSOR},
    {"int", TYPE_INT},
    {"bool", TYPE_BOOL},
    {"SymInt", TYPE_INT},
    {"Scalar", TYPE_SCALAR},
    {"float", TYPE_FLOAT},
    {"ScalarType", TYPE_DTYPE},
    {"str", TYPE_STRING},
    {"Layout", TYPE_LAYOUT},
    {"Device", TYPE_DEVICE},
    {"MemoryFormat", TYPE_MEMORY_FORMAT},
    {"DeviceIndex", TYPE_INT},
    {"QScheme", TYPE_INT},
    {"SymBool", TYPE_BOOL},
    {"SymFloat", TYPE_FLOAT},
    {"complex", TYPE_COMPLEX},
    {"Dimname", TYPE_STRING},
    {"bytes", TYPE_BYTES},
    {"Dict", TYPE_DICT},
    {"Any", TYPE_ANY},
    {"NoneType", TYPE_ANY},
    {"Future", TYPE_ANY},
    {"Await", TYPE_ANY},
    {"RRef", TYPE_ANY},
    {"Union", TYPE_ANY},
};

uint32_t schema_value_kind(const schema_type *type) {
    static const uint32_t kinds[] = {[TYPE_TENSOR] = TFFI_TENSOR,
                                     [TYPE_BOOL] = TFFI_BOOL,
                                     [TYPE_INT] = TFFI_INT,
                                     [TYPE_FLOAT] = TFFI_FLOAT,
                                     [TYPE_COMPLEX] = TFFI_COMPLEX,
                                     [TYPE_STRING] = TFFI_STRING,
                                     [TYPE_BYTES] = TFFI_BYTES,
                                     [TYPE_DTYPE] = TFFI_DTYPE,
                                     [TYPE_DEVICE] = TFFI_DEVICE,
                                     [TYPE_LAYOUT] = TFFI_LAYOUT,
                                     [TYPE_MEMORY_FORMAT] = TFFI_MEMORY_FORMAT,
                                     [TYPE_OBJECT] = TFFI_OBJECT,
                                     [TYPE_LIST] = TFFI_LIST,
                                     [TYPE_DICT] = TFFI_DICT};
    return kinds[type->kind];
}

/* Only kinds that need no look at their content: a code may be invalid, a text null. */
static uint32_t exact_kinds(const schema_type *type) {
    const uint32_t numbers =
        1U << TFFI_BOOL | 1U << TFFI_INT | 1U << TFFI_UINT | 1U << TFFI_FLOAT | 1U << TFFI_COMPLEX;
    const uint32_t plain = numbers | 1U << TFFI_TENSOR;
    uint32_t kinds = type->kind == TYPE_ANY      ? plain | 1U << TFFI_NONE
                     : type->kind == TYPE_SCALAR ? numbers
                     : type->enum_names          ? 0
                                                 : plain & 1U << schema_value_kind(type);
    return kinds | (uint32_t)type->optional << TFFI_NONE;
}

/* ---- Tokens -------------------------------------------------------------------------------- */

static void fail(parser *p, const char *reason) {
    if (!p->error->reason)
        *p->error = (schema_error){reason, (size_t)(p->at - p->start), false};
    p->at = "";
}

static void *keep(parser *p, const void *data, size_t size) {
    void *copy = arena_text(p->memory, data, size);
    if (!copy) {
        fail(p, "out of memory");
        p->error->out_of_memory = true;
    }
    return copy;
}

static char peek(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(parser *p, const char *token) {
    if (peek(p) != *token || !text_starts(p->at, token))
        return false;
    p->at += strlen(token);
    return true;
}

static void expect(parser *p, const char *token, const char *reason) {
    if (!accept(p, token))
        fail(p, reason);
}

/* The longest run of these characters, which must not be empty. Never null. */
static const char *word(parser *p, const char *characters, const char *reason) {
    peek(p);
    size_t length = strspn(p->at, characters);
    if (length == 0)
        fail(p, reason);
    const char *start = p->at;
    p->at += length;
    const char *copy = keep(p, start, length);
    return copy ? copy : "";
}

/* ---- Types --------------------------------------------------------------------------------- */

static void spell(parser *p, const char *text) {
    size_t length = strlen(text);
    if (length >= sizeof p->spelling - p->spelled) {
        fail(p, "the type is too long");
        return;
    }
    memcpy(p->spelling + p->spelled, text, length + 1);
    p->spelled += length;
}

static schema_type parse_type(parser *p);

/* The types inside Dict(...), Future(...) or a tuple. A dict keeps its two. */
static void parse_inner_types(parser *p, schema_type *outer) {
    int32_t count = 0;
    spell(p, "(");
    while (peek(p) && !accept(p, ")")) {
        if (count++ > 0) {
            expect(p, ",", "expected a comma between types");
            spell(p, ", ");
        }
        schema_type inner = parse_type(p);
        outer->key = outer->item;
        outer->item = keep(p, &inner, sizeof inner);
    }
    spell(p, ")");
    if (outer->kind == TYPE_DICT && count != 2)
        fail(p, "a Dict takes a key type and a value type");
}

static schema_type parse_base_type(parser *p) {
    schema_type type = {.kind = TYPE_ANY, .name = "tuple"};
    if (accept(p, "(")) {
        parse_inner_types(p, &type);
        return type;
    }
    type.name = word(p, LETTERS DIGITS ".", "expected a type");
    spell(p, type.name);
    /* A word that isn't listed is a type variable if it is in lower case, and else a class. */
    type.kind = *type.name >= 'a' && *type.name <= 'z' ? TYPE_ANY : TYPE_OBJECT;
    for (size_t i = 0; i < sizeof named_types / sizeof *named_types; i++) {
        if (strcmp(type.name, named_types[i].name) != 0)
            continue;
        type.kind = named_types[i].kind;
        bool generic = type.kind == TYPE_ANY && !strstr("Any NoneType", type.name);
        if (generic || type.kind == TYPE_DICT) {
            expect(p, "(", "expected the inner types");
            parse_inner_types(p, &type);
        }
        break;
    }
    return type;
}

static void parse_alias(parser *p) {
    p->field->alias = word(p, LETTERS DIGITS "|*$", "expected an alias set");
    p->field->mutated |= accept(p, "!");
    if (accept(p, "->"))
        word(p, LETTERS DIGITS "|*", "expected an alias set");
    expect(p, ")", "expected ')' after the alias mark");
}

static schema_type parse_list_of(parser *p, schema_type item) {
    item.exact = exact_kinds(&item);
    schema_type list = {.kind = TYPE_LIST, .item = keep(p, &item, sizeof item)};
    spell(p, "[");
    if (peek(p) != ']') {
        const char *digits = word(p, DIGITS, "expected a length or ']'");
        spell(p, digits);
        long length = strtol(digits, NULL, 10);
        if (length > SCHEMA_MAX_PARAMETERS)
            fail(p, "a list's fixed length is too large");
        else
            list.length = (int32_t)length;
    }
    expect(p, "]", "expected ']'");
    spell(p, "]");
    return list;
}

static void descend(parser *p) {
    if (++p->depth > SCHEMA_MAX_NESTING)
        fail(p, "types or defaults nest too deeply");
}

static schema_type parse_type(parser *p) {
    int32_t depth = p->depth;
    descend(p);
    schema_type type = parse_base_type(p);
    for (;;) {
        if (accept(p, "(")) {
            parse_alias(p);
        } else if (accept(p, "!")) {
            p->field->mutated = true;
        } else if (accept(p, "?")) {
            type.optional = true;
            spell(p, "?");
        } else if (accept(p, "[")) {
            descend(p);
            type = parse_list_of(p, type);
        } else {
            break;
        }
    }
    p->depth = depth;
    type.exact = exact_kinds(&type);
    return type;
}

/* ---- Defaults ------------------------------------------------------------------------------ */

static tffi_value parse_string(parser *p) {
    static const char escapes[] = "abfnrtv", escaped[] = "\a\b\f\n\r\t\v";
    char quote = *p->at++;
    char *text = keep(p, p->at, strlen(p->at));
    int64_t length = 0;
    while (*p->at && *p->at != quote) {
        char next = *p->at++;
        if (next == '\\' && *p->at) {
            next = *p->at++;
            if (strchr(escapes, next))
                next = escaped[strchr(escapes, next) - escapes];
        }
        text[length++] = next;
    }
    expect(p, (char[]){quote, '\0'}, "the string has no closing quote");
    if (text)
        text[length] = '\0';
    return tffi_span(TFFI_STRING, text, length);
}

static tffi_value parse_number(parser *p, const char *token) {
    char *end;
    errno = 0;
    tffi_value number = tffi_int(strtoll(token, &end, 10));
    if (!*end && !errno)
        return number;
    /* The host's locale may have a decimal comma. Asking for "C" allocates nothing. */
    locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    number = tffi_float(strtod_l(token, &end, neutral));
    freelocale(neutral);
    if (strcmp(end, "j") == 0)
        return (tffi_value){.kind = TFFI_COMPLEX, .imaginary = number.real};
    if (*end)
        fail(p, "the default is neither a number nor a known name");
    return number;
}

/* A default as it is written, before its type is considered. A bare name is a string. */
static tffi_value parse_literal(parser *p) {
    if (peek(p) == '"' || peek(p) == '\'')
        return parse_string(p);
    const char *token = word(p, LETTERS DIGITS "+-.", "expected a default");
    if (strcmp(token, "None") == 0)
        return tffi_none();
    if (strcmp(token, "True") == 0 || strcmp(token, "False") == 0)
        return tffi_bool(*token == 'T');
    if (strcmp(token, "Mean") == 0)
        return tffi_int(1);
    return strchr(LETTERS, *token) && strcmp(token, "inf") != 0 ? tffi_string(token)
                                                                : parse_number(p, token);
}

static tffi_value parse_default(parser *p, const schema_type *type);

static tffi_value parse_list_default(parser *p, const schema_type *type) {
    tffi_value items[SCHEMA_MAX_PARAMETERS];
    size_t count = 0;
    if (accept(p, "[")) {
        while (peek(p) && peek(p) != ']' && count < SCHEMA_MAX_PARAMETERS) {
            items[count++] = parse_default(p, type->item);
            accept(p, ",");
        }
        expect(p, "]", "expected ']' after the default's items");
    } else {
        items[count++] = parse_default(p, type->item);
        for (; count < (size_t)type->length; count++)
            items[count] = items[0];
    }
    return tffi_list(keep(p, items, count * sizeof *items), (int64_t)count);
}

static tffi_value parse_default(parser *p, const schema_type *type) {
    if (p->error->reason)
        return tffi_none();
    if (accept(p, "None"))
        return tffi_none();
    if (type->kind == TYPE_LIST)
        return parse_list_default(p, type);
    tffi_value value = parse_literal(p);
    uint32_t kind = schema_value_kind(type);
    if (p->error->reason || type->kind == TYPE_ANY || type->exact >> value.kind & 1)
        return value;
    if (kind >= TFFI_DTYPE && value.kind == TFFI_STRING)
        value = tffi_int(codes_find(kind, value.text, (size_t)value.count));
    if (kind >= TFFI_DTYPE && value.kind == TFFI_INT && codes_name(kind, value.integer))
        return tffi_tagged(kind, value.integer);
    if (kind == TFFI_FLOAT && value.kind == TFFI_INT)
        return tffi_float((double)value.integer);
    if (kind == TFFI_BOOL && value.kind == TFFI_INT)
        return tffi_bool(value.integer != 0);
    if (kind != value.kind)
        fail(p, "the default is not of the parameter's type");
    return value;
}

/* ---- Signatures ---------------------------------------------------------------------------- */

static schema_field parse_field(parser *p, const schema *op, bool is_parameter) {
    schema_field field = {.source = -1};
    p->field = &field;
    p->spelled = 0;
    field.type = parse_type(p);
    field.spelling = keep(p, p->spelling, p->spelled);
    p->field = NULL;
    if (is_parameter || (peek(p) && strchr(LETTERS, *p->at)))
        field.name = word(p, LETTERS DIGITS, "expected a parameter's name");
    if (is_parameter && field.type.kind == TYPE_INT) {
        field.type.enum_names = codes_enum(op->name, field.name);
        field.type.exact = exact_kinds(&field.type);
    }
    if (is_parameter && accept(p, "=")) {
        field.has_default = true;
        field.default_value = parse_default(p, &field.type);
        field.default_value.flags = ARGUMENT_DEFAULT;
    }
    return field;
}

/* Reads up to the closing parenthesis, and returns the count. */
static int32_t parse_fields(parser *p, const schema *op, bool parameters, schema_field *fields) {
    int32_t count = 0;
    bool keyword_only = false;
    if (accept(p, ")"))
        return 0;
    do {
        if (parameters && accept(p, "*")) {
            keyword_only = true;
        } else if (count == SCHEMA_MAX_PARAMETERS) {
            fail(p, "there are too many parameters or results");
        } else {
            fields[count] = parse_field(p, op, parameters);
            fields[count++].keyword_only = keyword_only;
        }
    } while (accept(p, ","));
    expect(p, ")", "expected ',' or ')'");
    return count;
}

static int32_t source_of(const schema *op, const schema_field *result) {
    if (!result->mutated || !result->alias || result->type.kind != TYPE_TENSOR)
        return -1;
    for (int32_t i = 0; i < op->parameter_count; i++) {
        const schema_field *parameter = &op->parameters[i];
        if (parameter->type.kind == TYPE_TENSOR && parameter->alias &&
            strcmp(parameter->alias, result->alias) == 0)
            return i;
    }
    return -1;
}

bool schema_parse(arena *memory, const char *text, schema *parsed, schema_error *error) {
    parser p = {.memory = memory, .start = text, .at = text, .error = error};
    schema_field fields[SCHEMA_MAX_PARAMETERS];
    *error = (schema_error){0};
    *parsed = (schema){.text = keep(&p, text, strlen(text)), .overload_name = ""};

    parsed->name = word(&p, LETTERS DIGITS ":", "expected the op's name");
    if (!strstr(parsed->name, "::"))
        fail(&p, "the op's name has no namespace");
    if (accept(&p, "."))
        parsed->overload_name = word(&p, LETTERS DIGITS, "expected the overload's name");
    expect(&p, "(", "expected '(' after the name");
    parsed->parameter_count = parse_fields(&p, parsed, true, fields);
    parsed->parameters = keep(&p, fields, (size_t)parsed->parameter_count * sizeof *fields);

    expect(&p, "->", "expected '->' after the parameters");
    if (accept(&p, "("))
        parsed->result_count = parse_fields(&p, parsed, false, fields);
    else
        fields[parsed->result_count++] = parse_field(&p, parsed, false);
    if (peek(&p))
        fail(&p, "there is text after the results");
    for (int32_t i = 0; i < parsed->result_count && !error->reason; i++)
        fields[i].source = source_of(parsed, &fields[i]);
    parsed->results = keep(&p, fields, (size_t)parsed->result_count * sizeof *fields);
    return !error->reason;
}
