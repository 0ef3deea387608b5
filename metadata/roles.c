/* Reads lines of roles, and finds an op's line in the table. The table is searched as text, once
 * for each overload that is called under base 1, so that start-up pays nothing for it. */
#include "roles.h"

#include <stdio.h>

#include "op_facts.h"
#include "text.h"

static const char *const role_names[] = {"",          "plain", "end",   "dim",     "index", "label",
                                         "subscript", "split", "boxes", "unknown", NULL};

const char *roles_name(role role) { return role_names[role]; }

/* ---- Lines --------------------------------------------------------------------------------- */

typedef struct reader {
    const schema *schema;
    roles *found;
    bool is_shared;        /* by several ops, so it may name what this one lacks */
    bool others_are_plain; /* it has a `*` */
    int32_t result;        /* the next one, or -1 before the arrow */
} reader;

/* Each of these three gives null, or the reason why the word is wrong. */

static const char *read_parameter(reader *line, const char *name, size_t length, role given) {
    for (int32_t i = 0; i < line->schema->parameter_count; i++) {
        const schema_field *parameter = &line->schema->parameters[i];
        if (!text_is(name, length, parameter->name))
            continue;
        line->found->parameters[i] = (uint8_t)given;
        return parameter->mutated && roles_acts(given) ? "would shift what the op writes to" : NULL;
    }
    return line->is_shared ? NULL : "names no parameter";
}

static const char *read_result(reader *line, const char *field, size_t length, role given) {
    if (line->result >= line->schema->result_count)
        return line->is_shared ? NULL : "has no result to apply to";
    if (given > ROLE_INDEX && given != ROLE_UNKNOWN)
        return "is a role for parameters only";
    if (field && line->schema->result_count > 1)
        return "names a field, which needs an op with one result";
    line->found->results[line->result++] = (uint8_t)given;
    line->found->field = field;
    line->found->field_length = length;
    return NULL;
}

static const char *read_word(reader *line, const char *word, size_t length) {
    if (text_is(word, length, "refused")) {
        line->found->refused = true;
    } else if (text_is(word, length, "*")) {
        line->others_are_plain = true;
    } else if (text_is(word, length, "->") && line->result < 0) {
        line->result = 0;
    } else if (!text_is(word, length, "-")) {
        const char *equals = memchr(word, '=', length), *name = equals ? equals + 1 : word;
        if (!equals && line->result < 0)
            return read_parameter(line, word, length, ROLE_PLAIN);
        size_t role_length = length - (size_t)(name - word);
        if (memchr(name, '|', role_length)) /* an enum, which op_facts.c reads */
            return NULL;
        int32_t given = text_find(name, role_length, role_names);
        if (given <= ROLE_UNNAMED)
            return "has no known role";
        size_t name_length = equals ? (size_t)(equals - word) : 0;
        return line->result < 0 ? read_parameter(line, word, name_length, given)
                                : read_result(line, equals ? word : NULL, name_length, given);
    }
    return NULL;
}

static bool read_line(reader *line, const char *text, size_t size, roles_error *error) {
    for (const char *word = text; (word += strspn(word, " \t")) < text + size;) {
        size_t length = *word == '\n' ? 1 : strcspn(word, " \t\n");
        const char *reason = *word == '\n' ? NULL : read_word(line, word, length);
        if (reason) {
            *error = (roles_error){reason, word, (int)length};
            return false;
        }
        word += length;
    }
    return true;
}

static void summarize(const schema *schema, roles *found) {
    found->acts = found->refused;
    for (int32_t i = 0; i < schema->parameter_count; i++)
        found->acts |= roles_acts(found->parameters[i]);
    for (int32_t i = 0; i < schema->result_count; i++)
        found->acts |= roles_acts(found->results[i]);
}

bool roles_parse(const char *line, const schema *schema, roles *found, roles_error *error) {
    *found = (roles){0};
    bool ok = read_line(&(reader){schema, found, .result = -1}, line, strlen(line), error);
    summarize(schema, found);
    return ok;
}

/* ---- The table ----------------------------------------------------------------------------- */

static const char *start_of_line(const char *at) {
    while (at > op_facts_table && at[-1] != '\n')
        at--;
    return at;
}

/* The line of roles above the indented one that lists this name. */
static const char *line_for(const char *name, size_t length) {
    const char *end = strchr(op_facts_table, '\0');
    for (const char *at = op_facts_table;
         (at = memmem(at + 1, (size_t)(end - at - 1), name, length));) {
        if (at[-1] != ' ' || (at[length] != ' ' && at[length] != '\n'))
            continue;
        const char *line = start_of_line(at);
        if (*line != ' ')
            continue;
        while (*line == ' ')
            line = start_of_line(line - 1);
        if (*line != '@')
            return line;
    }
    return NULL;
}

static const char *line_for_overload(const schema *schema) {
    char key[256];
    if (!text_starts(schema->name, "aten::"))
        return NULL;
    const char *name = schema->name + strlen("aten::");
    const char *suffix = *schema->overload_name ? schema->overload_name : "default";
    size_t length = strlen(name);
    snprintf(key, sizeof key, "%s.%s", name, suffix);
    const char *line = line_for(key, strlen(key));
    line = line ? line : line_for(name, length);
    return line || length < 2 || name[length - 1] != '_' ? line : line_for(name, length - 1);
}

/* Of an op in the table, only the integers need a word. Of another, tensors are in doubt too. */
static bool is_in_doubt(const schema_type *type, bool op_is_known) {
    if (type->item)
        return is_in_doubt(type->item, op_is_known);
    return type->kind == TYPE_INT ||
           (!op_is_known && (type->kind == TYPE_TENSOR || type->kind == TYPE_ANY));
}

static void mark_unknown(const schema_field *fields, int32_t count, bool op_is_known,
                         uint8_t *found) {
    for (int32_t i = 0; i < count; i++)
        if (found[i] == ROLE_UNNAMED && is_in_doubt(&fields[i].type, op_is_known))
            found[i] = ROLE_UNKNOWN;
}

bool roles_look_up(const schema *schema, roles *found, roles_error *error) {
    *found = (roles){0};
    reader line = {schema, found, .is_shared = true, .result = -1};
    const char *text = line_for_overload(schema);
    if (text && !read_line(&line, text, strcspn(text, "\n"), error))
        return false;
    if (!line.others_are_plain && !found->refused) {
        mark_unknown(schema->parameters, schema->parameter_count, text, found->parameters);
        mark_unknown(schema->results, schema->result_count, text, found->results);
    }
    summarize(schema, found);
    return true;
}
