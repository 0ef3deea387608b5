/* Walks libyaml's events, keeping three keys of each entry and skipping the rest. */
#include "declarations.h"

#include <errno.h>
#include <stdarg.h>
#include <yaml.h>

enum { MAX_NESTING = 32 };

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    FILE *file;
    declarations *read;
} reader;

static bool fail(reader *r, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static bool fail(reader *r, size_t line, const char *format, ...) {
    char *error = r->read->error;
    size_t size = sizeof r->read->error,
           used = (size_t)snprintf(error, size, "line %zu: ", line + 1);
    va_list values;
    va_start(values, format);
    vsnprintf(error + used, size - used, format, values);
    va_end(values);
    return false;
}

static bool refuse(reader *r, const char *reason) {
    return fail(r, r->event.start_mark.line, "%s", reason);
}

static bool advance(reader *r) {
    yaml_event_delete(&r->event);
    if (yaml_parser_parse(&r->parser, &r->event))
        return true;
    const char *problem = r->parser.problem ? r->parser.problem : "out of memory";
    if (r->parser.error != YAML_READER_ERROR)
        return fail(r, r->parser.problem_mark.line, "%s", problem);
    /* libyaml reads and decodes ahead of its count of lines. */
    snprintf(r->read->error, sizeof r->read->error, "byte %zu: %s", r->parser.problem_offset + 1,
             ferror(r->file) ? strerror(errno) : problem);
    return false;
}

static const char *scalar(const reader *r) {
    return r->event.type == YAML_SCALAR_EVENT ? (const char *)r->event.data.scalar.value : NULL;
}

/* Each reader of a value starts on the value's first event, and ends on its last. */

static bool skip_value(reader *r, declaration *entry) {
    (void)entry;
    for (int depth = 0;;) {
        yaml_event_type_t type = r->event.type;
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        if (depth == 0)
            return true;
        if (depth > MAX_NESTING)
            return fail(r, r->event.start_mark.line, "nested more than %d deep", MAX_NESTING);
        if (!advance(r))
            return false;
    }
}

static bool read_schema(reader *r, declaration *entry) {
    schema_error error;
    if (!scalar(r))
        return refuse(r, "schema_string is not a string");
    return schema_parse(&r->read->memory, scalar(r), &entry->schema, &error) ||
           fail(r, r->event.start_mark.line, "%s, at character %zu of %s", error.reason,
                error.offset + 1, scalar(r));
}

static bool read_module(reader *r, declaration *entry) {
    if (!scalar(r))
        return refuse(r, "python_module is not a string");
    entry->module = arena_text(&r->read->memory, scalar(r), strlen(scalar(r)));
    return entry->module || refuse(r, "out of memory");
}

static bool read_variants(reader *r, declaration *entry) {
    if (r->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(r, "method_of is not a list");
    while (advance(r)) {
        if (!scalar(r))
            return r->event.type == YAML_SEQUENCE_END_EVENT ||
                   refuse(r, "method_of is not a list of names");
        entry->function |= strcmp(scalar(r), "namespace") == 0;
        entry->method |= strcmp(scalar(r), "Tensor") == 0;
    }
    return false;
}

static bool read_entry(reader *r, declaration *entry) {
    size_t line = r->event.start_mark.line;
    entry->module = "";
    while (advance(r)) {
        if (r->event.type == YAML_MAPPING_END_EVENT) {
            const char *lacks = !entry->schema.text                  ? "schema_string"
                                : !entry->function && !entry->method ? "method_of"
                                                                     : NULL;
            return !lacks || fail(r, line, "the entry has no %s. Is the file cut short?", lacks);
        }
        const char *key = scalar(r);
        if (!key)
            return refuse(r, "a key is not a string");
        bool (*read_value)(reader *, declaration *) =
            strcmp(key, "schema_string") == 0   ? read_schema
            : strcmp(key, "method_of") == 0     ? read_variants
            : strcmp(key, "python_module") == 0 ? read_module
                                                : skip_value;
        if (!advance(r) || !read_value(r, entry))
            return false;
    }
    return false;
}

static bool read_entries(reader *r) {
    do {
        if (!advance(r))
            return false;
    } while (r->event.type == YAML_STREAM_START_EVENT ||
             r->event.type == YAML_DOCUMENT_START_EVENT);
    if (r->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(r, "expected a list of declarations");

    for (declaration **last = &r->read->first; advance(r); last = &(*last)->next) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (r->event.type != YAML_MAPPING_START_EVENT)
            return refuse(r, "expected a declaration. Is the file cut short?");
        *last = arena_allocate(&r->read->memory, sizeof **last);
        if (!*last)
            return refuse(r, "out of memory");
        if (!read_entry(r, *last))
            return false;
        r->read->count++;
    }
    return false;
}

bool declarations_read(FILE *file, declarations *read) {
    reader r = {.file = file, .read = read};
    if (!yaml_parser_initialize(&r.parser))
        return refuse(&r, "out of memory");
    yaml_parser_set_input_file(&r.parser, file);
    bool done = read_entries(&r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return done;
}
