/* The schema parser's tokens, memory and failures. */
#include "schema_parser.h"

void parser_fail(parser *p, const char *reason) {
    if (!p->error->reason)
        *p->error = (schema_error){reason, (size_t)(p->at - p->start), false};
    p->at = "";
}

void *parser_keep(parser *p, const void *data, size_t size) {
    void *copy = arena_text(p->memory, data, size);
    if (!copy) {
        parser_fail(p, "out of memory");
        p->error->out_of_memory = true;
    }
    return copy;
}

char parser_peek(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

bool parser_accept(parser *p, const char *token) {
    if (parser_peek(p) != *token || !text_starts(p->at, token))
        return false;
    p->at += strlen(token);
    return true;
}

void parser_expect(parser *p, const char *token, const char *reason) {
    if (!parser_accept(p, token))
        parser_fail(p, reason);
}

const char *parser_word(parser *p, const char *characters, const char *reason) {
    parser_peek(p);
    size_t length = strspn(p->at, characters);
    if (length == 0)
        parser_fail(p, reason);
    const char *start = p->at;
    p->at += length;
    const char *copy = parser_keep(p, start, length);
    return copy ? copy : "";
}
