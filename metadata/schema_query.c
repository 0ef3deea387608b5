/* Questions about parsed schemas. */
#include "schema.h"

static bool same_text(const char *a, const char *b) { return strcmp(a ? a : "", b ? b : "") == 0; }

static bool same_value(const tffi_value *a, const tffi_value *b) {
    if (a->kind != b->kind || a->b != b->b)
        return false;
    if (a->kind == TFFI_STRING)
        return same_text(a->text, b->text);
    if (a->kind != TFFI_LIST)
        return a->a == b->a;
    for (int64_t i = 0; i < a->count; i++)
        if (!same_value(&a->items[i], &b->items[i]))
            return false;
    return true;
}

/* Not by name: the dispatcher spells a DeviceIndex "int", and a Dimname "str". */
static bool same_type(const schema_type *a, const schema_type *b) {
    return a->kind == b->kind && a->optional == b->optional && a->length == b->length &&
           (a->item && b->item ? same_type(a->item, b->item) : a->item == b->item);
}

static bool same_fields(const schema_field *a, const schema_field *b, int32_t count) {
    for (; count > 0; count--, a++, b++)
        if (!same_type(&a->type, &b->type) || !same_text(a->name, b->name) ||
            !same_text(a->alias, b->alias) || a->mutated != b->mutated ||
            a->keyword_only != b->keyword_only || a->has_default != b->has_default ||
            !same_value(&a->default_value, &b->default_value))
            return false;
    return true;
}

bool schema_equal(const schema *a, const schema *b) {
    return same_text(a->name, b->name) && same_text(a->overload_name, b->overload_name) &&
           a->parameter_count == b->parameter_count && a->result_count == b->result_count &&
           same_fields(a->parameters, b->parameters, a->parameter_count) &&
           same_fields(a->results, b->results, a->result_count);
}

int32_t schema_find(const schema *schema, const char *name) {
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        const char *candidate = schema->parameters[i].name;
        if (*candidate == *name && strcmp(candidate, name) == 0)
            return i;
    }
    return -1;
}
