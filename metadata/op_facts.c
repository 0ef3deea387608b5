/* Searches the table's text for the facts that start with an @. */
#include "op_facts.h"

#include <fnmatch.h>
#include <stdio.h>

#include "text.h"

/* The build lists the file's bytes. */
const char op_facts_table[] = {
#include "op_facts.inc"
    0};

/* In the order of their bits. */
static const char *const flag_names[] = {"takes_numbers",
                                         "last_resort",
                                         "casts_number",
                                         "resizes",
                                         "needs_autograd",
                                         "no_factory",
                                         "flat_offsets",
                                         "broadcasts_first",
                                         "equal_counts",
                                         "finite_input",
                                         NULL};

static bool matches(const schema *schema, const char *word, int length) {
    char pattern[128], name[256];
    bool is_in_aten = *word != '*' && !memchr(word, ':', (size_t)length);
    snprintf(pattern, sizeof pattern, "%s%.*s%s", is_in_aten ? "aten::" : "", length, word,
             memchr(word, '.', (size_t)length) ? "" : ".*");
    snprintf(name, sizeof name, "%s.%s", schema->name, schema->overload_name);
    return fnmatch(pattern, name, 0) == 0;
}

/* Whether the indented lines after this one list the overload. */
static bool lists(const char *line, const schema *schema) {
    for (const char *at = strchr(line, '\n'); *at != '\n' || at[1] == ' ';) {
        at += strspn(at, " \n");
        size_t length = strcspn(at, " \n");
        if (matches(schema, at, (int)length))
            return true;
        at += length;
    }
    return false;
}

/* The text after the next line's @, or null. */
static const char *next_fact(const char *at) {
    at = strstr(at, "\n@");
    return at ? at + strlen("\n@") : NULL;
}

uint32_t op_facts_flags(const schema *schema) {
    uint32_t flags = 0;
    for (const char *fact = op_facts_table; (fact = next_fact(fact));) {
        int32_t bit = text_find(fact, strcspn(fact, "\n"), flag_names);
        if (bit >= 0 && lists(fact, schema))
            flags |= 1U << bit;
    }
    return flags;
}

static const char *enum_in(const char *line, const char *parameter) {
    for (size_t length; (length = strcspn(line += strspn(line, " \t"), " \t\n")); line += length)
        if (text_starts(line, parameter) && line[strlen(parameter)] == '=' &&
            memchr(line, '|', length))
            return line + strlen(parameter) + 1;
    return NULL;
}

const char *op_facts_enum(const schema *schema, const char *stated, const char *parameter) {
    const char *names = stated ? enum_in(stated, parameter) : NULL;
    for (const char *fact = op_facts_table; !names && (fact = next_fact(fact));)
        if (enum_in(fact, parameter) && lists(fact, schema))
            names = enum_in(fact, parameter);
    return names;
}
