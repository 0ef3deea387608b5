/* Parses a parameter's default, as a value of its type. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "codes.h"
#include "schema_parser.h"

static tffi_value parse_string(parser *p) {
    static const char escapes[] = "abfnrtv", escaped[] = "\a\b\f\n\r\t\v";
    const char quote = *p->at++, *start = p->at;
    while (*p->at && *p->at != quote)
        p->at += *p->at == '\\' && p->at[1] ? 2 : 1;
    char *text = parser_keep(p, start, (size_t)(p->at - start));
    parser_expect(p, (char[]){quote, '\0'}, "the string has no closing quote");
    if (p->error->reason)
        return tffi_none();
    int64_t length = 0;
    for (const char *next = text; *next; next++) {
        const char *escape = *next == '\\' ? strchr(escapes, *++next) : NULL;
        text[length++] = *(escape ? escaped + (escape - escapes) : next);
    }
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
        parser_fail(p, "the default is neither a number nor a known name");
    return number;
}

/* A default as it is written, before its type is considered. A bare name is a string. */
static tffi_value parse_literal(parser *p) {
    if (parser_peek(p) == '"' || parser_peek(p) == '\'')
        return parse_string(p);
    const char *token = parser_word(p, TEXT_WORD "+-.", "expected a default");
    if (strcmp(token, "None") == 0)
        return tffi_none();
    if (strcmp(token, "True") == 0 || strcmp(token, "False") == 0)
        return tffi_bool(*token == 'T');
    if (strcmp(token, "Mean") == 0)
        return tffi_int(1);
    return strchr(TEXT_LETTERS, *token) && strcmp(token, "inf") != 0 ? tffi_string(token)
                                                                     : parse_number(p, token);
}

static tffi_value parse_value(parser *p, const schema_type *type);

static tffi_value keep_list(parser *p, const tffi_value *items, size_t count) {
    return tffi_list(parser_keep(p, items, count * sizeof *items), (int64_t)count);
}

static tffi_value parse_list(parser *p, const schema_type *type) {
    tffi_value items[SCHEMA_MAX_PARAMETERS];
    size_t count = 0;
    parser_expect(p, "[", "expected a list");
    while (parser_peek(p) && parser_peek(p) != ']') {
        if (count == SCHEMA_MAX_PARAMETERS)
            parser_fail(p, "a default has more than " LIMIT_TEXT(SCHEMA_MAX_PARAMETERS) " items");
        else
            items[count++] = parse_value(p, type->item);
        parser_accept(p, ",");
    }
    parser_expect(p, "]", "expected ']' after the default's items");
    return keep_list(p, items, count);
}

static tffi_value parse_value(parser *p, const schema_type *type) {
    if (p->error->reason)
        return tffi_none();
    if (parser_accept(p, "None"))
        return tffi_none();
    if (type->kind == TYPE_LIST)
        return parse_list(p, type);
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
        parser_fail(p, "the default is not of the parameter's type");
    return value;
}

/* One item may stand for all, as in `int[2] stride=1`. Not in a list of lists, where a few
 * characters could then describe terabytes. */
tffi_value parser_default(parser *p, const schema_type *type) {
    if (type->kind != TYPE_LIST || parser_peek(p) == '[' || text_starts(p->at, "None"))
        return parse_value(p, type);
    tffi_value items[SCHEMA_MAX_PARAMETERS];
    size_t count = 1;
    items[0] = parse_value(p, type->item);
    while (count < (size_t)type->length)
        items[count++] = items[0];
    return keep_list(p, items, count);
}
