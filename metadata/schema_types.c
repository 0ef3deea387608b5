/* Parses a schema's types, and says which kinds of value hold them. */
#include <stdlib.h>

#include "schema_parser.h"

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
uint32_t parser_exact_kinds(const schema_type *type) {
    const uint32_t numbers =
        1U << TFFI_BOOL | 1U << TFFI_INT | 1U << TFFI_UINT | 1U << TFFI_FLOAT | 1U << TFFI_COMPLEX;
    const uint32_t plain = numbers | 1U << TFFI_TENSOR;
    uint32_t kinds = type->kind == TYPE_ANY      ? plain | 1U << TFFI_NONE
                     : type->kind == TYPE_SCALAR ? numbers
                     : type->enum_names          ? 0
                                                 : plain & 1U << schema_value_kind(type);
    return kinds | (uint32_t)type->optional << TFFI_NONE;
}

static void spell(parser *p, const char *text) {
    size_t length = strlen(text);
    if (length >= sizeof p->spelling - p->spelled) {
        parser_fail(p, "a type has more than " LIMIT_TEXT(SCHEMA_MAX_SPELLING) " characters");
        return;
    }
    memcpy(p->spelling + p->spelled, text, length + 1);
    p->spelled += length;
}

/* The types inside Dict(...), Future(...) or a tuple. A dict keeps its two. */
static void parse_inner_types(parser *p, schema_type *outer) {
    int32_t count = 0;
    spell(p, "(");
    while (parser_peek(p) && !parser_accept(p, ")")) {
        if (count++ > 0) {
            parser_expect(p, ",", "expected a comma between types");
            spell(p, ", ");
        }
        schema_type inner = parser_type(p);
        outer->key = outer->item;
        outer->item = parser_keep(p, &inner, sizeof inner);
    }
    spell(p, ")");
    if (outer->kind == TYPE_DICT && count != 2)
        parser_fail(p, "a Dict takes a key type and a value type");
}

static schema_type parse_base_type(parser *p) {
    schema_type type = {.kind = TYPE_ANY, .name = "tuple"};
    if (parser_accept(p, "(")) {
        parse_inner_types(p, &type);
        return type;
    }
    type.name = parser_word(p, TEXT_WORD ".", "expected a type");
    spell(p, type.name);
    /* A word that isn't listed is a type variable if it is in lower case, and else a class. */
    type.kind = *type.name >= 'a' && *type.name <= 'z' ? TYPE_ANY : TYPE_OBJECT;
    for (size_t i = 0; i < sizeof named_types / sizeof *named_types; i++) {
        if (strcmp(type.name, named_types[i].name) != 0)
            continue;
        type.kind = named_types[i].kind;
        bool generic = type.kind == TYPE_ANY && !strstr("Any NoneType", type.name);
        if (generic || type.kind == TYPE_DICT) {
            parser_expect(p, "(", "expected the inner types");
            parse_inner_types(p, &type);
        }
        break;
    }
    return type;
}

static void parse_alias(parser *p) {
    p->field->alias = parser_word(p, TEXT_WORD "|*$", "expected an alias set");
    p->field->mutated |= parser_accept(p, "!");
    if (parser_accept(p, "->"))
        parser_word(p, TEXT_WORD "|*", "expected an alias set");
    parser_expect(p, ")", "expected ')' after the alias mark");
}

static schema_type parse_list_of(parser *p, schema_type item) {
    item.exact = parser_exact_kinds(&item);
    schema_type list = {.kind = TYPE_LIST, .item = parser_keep(p, &item, sizeof item)};
    spell(p, "[");
    if (parser_peek(p) != ']') {
        const char *digits = parser_word(p, TEXT_DIGITS, "expected a length or ']'");
        spell(p, digits);
        long length = strtol(digits, NULL, 10);
        if (length > SCHEMA_MAX_PARAMETERS)
            parser_fail(p, "a list's fixed length is more than " LIMIT_TEXT(SCHEMA_MAX_PARAMETERS));
        else
            list.length = (int32_t)length;
    }
    parser_expect(p, "]", "expected ']'");
    spell(p, "]");
    return list;
}

static void descend(parser *p) {
    if (++p->depth > SCHEMA_MAX_NESTING)
        parser_fail(p, "a type is nested more than " LIMIT_TEXT(SCHEMA_MAX_NESTING) " deep");
}

schema_type parser_type(parser *p) {
    int32_t depth = p->depth;
    descend(p);
    schema_type type = parse_base_type(p);
    for (;;) {
        if (parser_accept(p, "(")) {
            parse_alias(p);
        } else if (parser_accept(p, "!")) {
            p->field->mutated = true;
        } else if (parser_accept(p, "?")) {
            type.optional = true;
            spell(p, "?");
        } else if (parser_accept(p, "[")) {
            descend(p);
            type = parse_list_of(p, type);
        } else {
            break;
        }
    }
    p->depth = depth;
    type.exact = parser_exact_kinds(&type);
    return type;
}
