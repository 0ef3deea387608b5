/* Parses a schema's name, parameters and results. */
#include "schema_parser.h"

static schema_field parse_field(parser *p, bool is_parameter) {
    schema_field field = {.source = -1};
    p->field = &field;
    p->spelled = 0;
    field.type = parser_type(p);
    field.spelling = parser_keep(p, p->spelling, p->spelled);
    p->field = NULL;
    if (is_parameter || (parser_peek(p) && strchr(TEXT_LETTERS, *p->at)))
        field.name = parser_word(p, TEXT_WORD, "expected a parameter's name");
    if (is_parameter && parser_accept(p, "=")) {
        field.has_default = true;
        field.default_value = parser_default(p, &field.type);
        field.default_value.flags = ARGUMENT_DEFAULT;
    }
    return field;
}

/* Reads up to the closing parenthesis, and returns the count. */
static int32_t parse_fields(parser *p, bool parameters, schema_field *fields) {
    int32_t count = 0;
    bool keyword_only = false;
    if (parser_accept(p, ")"))
        return 0;
    do {
        if (parameters && parser_accept(p, "*")) {
            keyword_only = true;
        } else if (count == SCHEMA_MAX_PARAMETERS) {
            parser_fail(p, "there are more than " LIMIT_TEXT(
                               SCHEMA_MAX_PARAMETERS) " parameters or results");
        } else {
            fields[count] = parse_field(p, parameters);
            fields[count++].keyword_only = keyword_only;
        }
    } while (parser_accept(p, ","));
    parser_expect(p, ")", "expected ',' or ')'");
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
    *parsed = (schema){.text = parser_keep(&p, text, strlen(text)), .overload_name = ""};

    parsed->name = parser_word(&p, TEXT_WORD ":", "expected the op's name");
    if (!strstr(parsed->name, "::"))
        parser_fail(&p, "the op's name has no namespace");
    if (parser_accept(&p, "."))
        parsed->overload_name = parser_word(&p, TEXT_WORD, "expected the overload's name");
    parser_expect(&p, "(", "expected '(' after the name");
    parsed->parameter_count = parse_fields(&p, true, fields);
    parsed->parameters = parser_keep(&p, fields, (size_t)parsed->parameter_count * sizeof *fields);

    parser_expect(&p, "->", "expected '->' after the parameters");
    if (parser_accept(&p, "("))
        parsed->result_count = parse_fields(&p, false, fields);
    else
        fields[parsed->result_count++] = parse_field(&p, false);
    if (parser_peek(&p))
        parser_fail(&p, "there is text after the results");
    for (int32_t i = 0; i < parsed->result_count && !error->reason; i++)
        fields[i].source = source_of(parsed, &fields[i]);
    parsed->results = parser_keep(&p, fields, (size_t)parsed->result_count * sizeof *fields);
    return !error->reason;
}

void schema_set_enum(const schema *schema, int32_t parameter, const char *names) {
    schema_type *type = (schema_type *)&schema->parameters[parameter].type;
    type->enum_names = names;
    type->exact = parser_exact_kinds(type);
}
