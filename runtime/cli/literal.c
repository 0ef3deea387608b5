/* Parses the command's literals.
 *
 *     value := list | dtype list | dtype "(" value ")" | quoted | word
 *     list  := "[" [value {"," value} [","]] "]"
 *
 * A word is None, a bool, a number, a slice or an ellipsis if it reads as one, and else a string.
 * Outside brackets it runs to the end of the text, so that paths and equations need no quotes.
 */
#include "literal.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEPTH = 32 };

typedef struct {
    const char *start, *next;
    int depth;
} parser;

static int32_t parse_value(parser *parser, tffi_value *result);

static int32_t fail(const parser *parser, int32_t status, const char *problem, tffi_value *result) {
    char message[128];
    snprintf(message, sizeof message, "%s at character %td", problem,
             parser->next - parser->start + 1);
    tffi_value text = tffi_string(message);
    tffi_value_copy(NULL, &text, result);
    return status;
}

static bool accept(parser *parser, char wanted) {
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    if (*parser->next != wanted)
        return false;
    parser->next++;
    return true;
}

/* Reads `start:stop` or `start:stop:step`, in which any number may be left out. */
static bool read_slice(const char *word, tffi_value parts[3]) {
    for (int i = 0; i < 3; i++) {
        char *end;
        errno = 0;
        int64_t number = strtoll(word, &end, 10);
        parts[i] = end == word ? tffi_none() : tffi_int(number);
        if (errno == ERANGE || *end != ':')
            return errno != ERANGE && i > 0 && *end == '\0';
        word = end + 1;
    }
    return false;
}

/* Reads a real number, `2j` or `1+2j`. */
static bool read_float(const char *word, tffi_value *value) {
    char *end;
    *value = tffi_float(strtod(word, &end));
    if (end == word || *end == '\0')
        return end != word;
    value->kind = TFFI_COMPLEX;
    if (*end == '+' || *end == '-') {
        value->imaginary = strtod(end, &end);
    } else {
        value->imaginary = value->real;
        value->real = 0;
    }
    return strcmp(end, "j") == 0;
}

static bool is_integer(const char *word) {
    word += *word == '-' || *word == '+';
    return *word && word[strspn(word, "0123456789")] == '\0';
}

static int32_t read_integer(const parser *parser, const char *word, tffi_value *result) {
    errno = 0;
    *result = tffi_int(strtoll(word, NULL, 10));
    if (errno == ERANGE && *word != '-') {
        errno = 0;
        *result = tffi_tagged(TFFI_UINT, (int64_t)strtoull(word, NULL, 10));
    }
    return errno == ERANGE ? fail(parser, TFFI_ERROR_VALUE, "an integer passes 64 bits", result)
                           : TFFI_OK;
}

static int32_t read_word(const parser *parser, const char *word, tffi_value *result) {
    tffi_value value, parts[3] = {0};
    if (is_integer(word))
        return read_integer(parser, word, result);
    if (strcmp(word, "None") == 0 || strcmp(word, "null") == 0)
        value = tffi_none();
    else if (strcmp(word, "True") == 0 || strcmp(word, "true") == 0)
        value = tffi_bool(true);
    else if (strcmp(word, "False") == 0 || strcmp(word, "false") == 0)
        value = tffi_bool(false);
    else if (strcmp(word, "...") == 0)
        value = tffi_tagged(TFFI_ELLIPSIS, 0);
    else if (read_slice(word, parts))
        value = tffi_span(TFFI_SLICE, parts, 3);
    else if (!read_float(word, &value))
        value = tffi_string(word);
    return tffi_value_copy(NULL, &value, result);
}

static int32_t parse_word(parser *parser, tffi_value *result) {
    size_t length = parser->depth ? strcspn(parser->next, ",[]() \t\r\n") : strlen(parser->next);
    if (parser->depth && length == 0)
        return fail(parser, TFFI_ERROR_VALUE, "expected a value", result);
    char *word = strndup(parser->next, length);
    int32_t status = word ? read_word(parser, word, result)
                          : fail(parser, TFFI_ERROR_MEMORY, "out of memory", result);
    free(word);
    parser->next += length;
    return status;
}

static int32_t parse_quoted(parser *parser, tffi_value *result) {
    const char *text = parser->next + 1, *end = strchr(text, *parser->next);
    if (!end)
        return fail(parser, TFFI_ERROR_VALUE, "a quote is never closed", result);
    parser->next = end + 1;
    tffi_value string = tffi_span(TFFI_STRING, text, end - text);
    return tffi_value_copy(NULL, &string, result);
}

/* Adds the next value to `list`, whose memory doubles whenever its count is a power of two. */
static int32_t parse_item(parser *parser, tffi_value *list, tffi_value *result) {
    if ((list->count & (list->count - 1)) == 0) {
        tffi_value *items = reallocarray(list->items, 2 * (size_t)list->count + 1, sizeof *items);
        if (!items)
            return fail(parser, TFFI_ERROR_MEMORY, "out of memory", result);
        list->items = items;
    }
    int32_t status = parse_value(parser, result);
    if (status == TFFI_OK)
        list->items[list->count++] = *result;
    return status;
}

/* Reads from an opening bracket or parenthesis to its match. */
static int32_t parse_list(parser *parser, tffi_value *result) {
    _Static_assert(MAX_DEPTH == 32, "the message names it");
    if (parser->depth == MAX_DEPTH)
        return fail(parser, TFFI_ERROR_LIMIT, "lists are nested more than 32 deep", result);
    char closing = *parser->next++ == '[' ? ']' : ')';
    tffi_value list = tffi_list(NULL, 0);
    int32_t status = TFFI_OK;
    parser->depth++;
    while (status == TFFI_OK && !accept(parser, closing)) {
        status = parse_item(parser, &list, result);
        if (status == TFFI_OK && !accept(parser, ',') && *parser->next != closing)
            status =
                fail(parser, TFFI_ERROR_VALUE, "expected a comma or a closing bracket", result);
    }
    parser->depth--;
    if (status == TFFI_OK)
        status = tffi_value_copy(NULL, &list, result);
    for (int64_t i = 0; i < list.count; i++)
        tffi_release(&list.items[i]);
    free(list.items);
    return status;
}

/* Parentheses hold a tensor's data, so `float32(2)` has no dimensions. Brackets are its data. */
static int32_t parse_tensor(parser *parser, size_t dtype_length, tffi_value *result) {
    tffi_value dtype = tffi_span(TFFI_STRING, parser->next, (int64_t)dtype_length);
    parser->next += dtype_length;
    bool in_parentheses = *parser->next == '(';
    int32_t status = parse_list(parser, result);
    if (status != TFFI_OK)
        return status;
    tffi_value list = *result;
    tffi_value args[] = {in_parentheses && list.count == 1 ? list.items[0] : list,
                         tffi_named("dtype", dtype)};
    status = tffi_call_op(NULL, "torchffi::tensor", args, 2, result);
    tffi_release(&list);
    return status;
}

static int32_t parse_value(parser *parser, tffi_value *result) {
    size_t name_length = 0;
    while (isalnum((unsigned char)parser->next[name_length]) || parser->next[name_length] == '_')
        name_length++;
    if (parser->next[name_length] == '[' || parser->next[name_length] == '(')
        return name_length ? parse_tensor(parser, name_length, result) : parse_list(parser, result);
    return *parser->next == '"' || *parser->next == '\'' ? parse_quoted(parser, result)
                                                         : parse_word(parser, result);
}

int32_t literal_parse(const char *text, tffi_value *result) {
    parser parser = {text, text, 0};
    int32_t status = parse_value(&parser, result);
    if (status == TFFI_OK && parser.next[strspn(parser.next, " \t\r\n")] != '\0') {
        tffi_release(result);
        return fail(&parser, TFFI_ERROR_VALUE, "expected the end of the value", result);
    }
    return status;
}
