/* Walks libyaml's events, keeping three keys of each entry and skipping the rest. */
#include "declarations.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <yaml.h>

#include "text.h"

enum { MAX_NESTING = 32, MAX_SIZE = 100000000 };

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    FILE *file;
    size_t size; /* read so far */
    declarations *read;
} reader;

/* ---- Events and failures ------------------------------------------------------------------- */

__attribute__((format(printf, 3, 4))) static bool fail(reader *r, size_t line, const char *format,
                                                       ...) {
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

static int read_bytes(void *data, unsigned char *into, size_t capacity, size_t *count) {
    reader *r = data;
    *count = fread(into, 1, capacity, r->file);
    r->size += *count;
    return !ferror(r->file) && r->size <= MAX_SIZE;
}

static bool advance(reader *r) {
    yaml_event_delete(&r->event);
    if (yaml_parser_parse(&r->parser, &r->event))
        return true;
    if (r->size > MAX_SIZE)
        return fail(r, r->parser.mark.line, "the file is past the limit of %d bytes", MAX_SIZE);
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

/* A cut can leave valid YAML, which then ends with the entry at fault. */
static bool refuse_as_incomplete(reader *r, size_t line, const char *problem, const char *part) {
    bool is_last = advance(r) && r->event.type == YAML_SEQUENCE_END_EVENT;
    return fail(r, line, "%s %s%s", problem, part, is_last ? ". Is the file cut short?" : "");
}

/* Adds to a failure the nearest blank that looks like a space in an editor, and isn't to YAML. */
static void note_false_space(reader *r) {
    const char *found = NULL;
    size_t line = 0, found_line = 0, left = r->size;
    bool in_indent = true;
    if (fseek(r->file, 0, SEEK_SET) != 0)
        return;
    for (int previous = 0, next;
         left-- > 0 && line <= r->parser.mark.line && (next = getc_unlocked(r->file)) != EOF;
         previous = next) {
        if ((previous == 0xc2 && next == 0xa0) || (in_indent && next == '\t')) {
            found = next == '\t' ? "a tab" : "a no-break space";
            found_line = line;
        }
        in_indent = next == '\n' || (in_indent && next == ' ');
        line += next == '\n';
    }
    size_t used = strlen(r->read->error);
    if (found)
        snprintf(r->read->error + used, sizeof r->read->error - used,
                 " (line %zu has %s, and YAML takes only plain spaces)", found_line + 1, found);
}

/* ---- Entries ------------------------------------------------------------------------------- */

static bool is_word(const char *text) { return text && text[strspn(text, TEXT_WORD)] == '\0'; }

/* Each reader of a value starts on the value's first event, and ends on its last. */

static bool skip_value(reader *r) {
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
           fail(r, r->event.start_mark.line, "%s, at character %zu of %.250s", error.reason,
                error.offset + 1, scalar(r));
}

static bool read_module(reader *r, declaration *entry) {
    if (!is_word(scalar(r)))
        return refuse(r, "python_module is not a name");
    entry->module = arena_text(&r->read->memory, scalar(r), strlen(scalar(r)));
    return entry->module || refuse(r, "out of memory");
}

static bool read_variants(reader *r, declaration *entry) {
    if (r->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(r, "method_of is not a list");
    while (advance(r)) {
        if (!is_word(scalar(r)))
            return r->event.type == YAML_SEQUENCE_END_EVENT ||
                   refuse(r, "method_of is not a list of names");
        entry->function |= strcmp(scalar(r), "namespace") == 0;
        entry->method |= strcmp(scalar(r), "Tensor") == 0;
    }
    return false;
}

static const struct {
    const char *name;
    bool (*read)(reader *r, declaration *entry);
} keys[] = {
    {"schema_string", read_schema}, {"method_of", read_variants}, {"python_module", read_module}};

enum { KEY_COUNT = sizeof keys / sizeof *keys };

static bool read_pair(reader *r, declaration *entry, bool given[KEY_COUNT]) {
    if (!scalar(r))
        return refuse(r, "a key is not a string");
    int key = 0;
    while (key < KEY_COUNT && strcmp(scalar(r), keys[key].name) != 0)
        key++;
    if (key == KEY_COUNT)
        return advance(r) && skip_value(r);
    if (given[key])
        return fail(r, r->event.start_mark.line, "the entry has a second %s", keys[key].name);
    given[key] = true;
    if (!advance(r))
        return false;
    return r->event.type == YAML_ALIAS_EVENT
               ? refuse(r, "aliases are not read: write the value out")
               : keys[key].read(r, entry);
}

static bool read_entry(reader *r, declaration *entry) {
    bool given[KEY_COUNT] = {false};
    entry->line = r->event.start_mark.line;
    while (advance(r) && r->event.type != YAML_MAPPING_END_EVENT)
        if (!read_pair(r, entry, given))
            return false;
    if (r->event.type != YAML_MAPPING_END_EVENT)
        return false;
    for (int key = 0; key < KEY_COUNT; key++)
        if (!given[key])
            return refuse_as_incomplete(r, entry->line, "the entry has no", keys[key].name);
    return entry->function || entry->method ||
           refuse_as_incomplete(r, entry->line, "method_of has", "neither Tensor nor namespace");
}

/* ---- The file ------------------------------------------------------------------------------ */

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
            return refuse_as_incomplete(r, r->event.start_mark.line, "expected", "a declaration");
        *last = arena_allocate(&r->read->memory, sizeof **last);
        if (!*last)
            return refuse(r, "out of memory");
        if (!read_entry(r, *last))
            return false;
        r->read->count++;
    }
    return false;
}

/* Only document markers may follow the list. A bare `---` opens a document of one empty scalar. */
static bool read_end(reader *r) {
    while (advance(r)) {
        yaml_event_type_t type = r->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type != YAML_DOCUMENT_START_EVENT && type != YAML_DOCUMENT_END_EVENT &&
            (!scalar(r) || *scalar(r)))
            return refuse(r, "a second document follows the list of declarations");
    }
    return false;
}

static int compare_names(const void *left, const void *right) {
    const schema *a = &(*(const declaration *const *)left)->schema;
    const schema *b = &(*(const declaration *const *)right)->schema;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->overload_name, b->overload_name);
}

static bool check_each_is_once(reader *r) {
    const size_t item_size = sizeof(declaration *);
    size_t count = 0;
    const declaration **sorted =
        (const declaration **)arena_allocate(&r->read->memory, (size_t)r->read->count * item_size);
    if (!sorted)
        return refuse(r, "out of memory");
    for (const declaration *entry = r->read->first; entry; entry = entry->next)
        sorted[count++] = entry;
    qsort((void *)sorted, count, item_size, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names((const void *)&sorted[i - 1], (const void *)&sorted[i]) == 0)
            return fail(r, sorted[i]->line, "this entry repeats the one on line %zu: %s",
                        sorted[i - 1]->line + 1, sorted[i]->schema.text);
    return true;
}

bool declarations_read(FILE *file, declarations *read) {
    reader r = {.file = file, .read = read};
    if (!yaml_parser_initialize(&r.parser))
        return refuse(&r, "out of memory");
    yaml_parser_set_input(&r.parser, read_bytes, &r);
    bool done = read_entries(&r) && read_end(&r);
    if (!done && r.size <= MAX_SIZE)
        note_false_space(&r);
    done = done && check_each_is_once(&r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return done;
}
