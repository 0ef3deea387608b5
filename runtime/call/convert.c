/* The conversions between kinds: first their prices, then the conversions themselves. */
#include "call/convert.h"

#include <inttypes.h>

#include "codes.h"
#include "core/objects.h"
#include "core/tensors.h"
#include "core/values.h"
#include "dtypes.h"
#include "text.h"

static bool is_number(const tffi_value *value) {
    return value->kind >= TFFI_BOOL && value->kind <= TFFI_COMPLEX;
}

/* ---- Costs --------------------------------------------------------------------------------- */

static int32_t cheap_if(bool condition) { return condition ? COST_CHEAP : COST_NEVER; }

/* A 0-d tensor is a number, unless that would cut off its gradient. */
static int32_t cost_of_tensor_as_number(const conversion *rules, type_kind wanted,
                                        const tffi_value *tensor) {
    tffi_array number =
        rules->costly ? tensors_describe_number(rules->job, tensor) : (tffi_array){0};
    if (!number.element_count || number.requires_grad || !dtypes_get(number.dtype))
        return COST_NEVER;
    int32_t family = dtypes_get(number.dtype)->family;
    int32_t widest = wanted == TYPE_INT     ? TFFI_FAMILY_UNSIGNED
                     : wanted == TYPE_FLOAT ? TFFI_FAMILY_FLOATING
                                            : TFFI_FAMILY_COMPLEX;
    return family <= widest && (family != TFFI_FAMILY_BOOL || wanted == TYPE_SCALAR) ? COST_COSTLY
                                                                                     : COST_NEVER;
}

static int32_t cost_of_number(const conversion *rules, const schema_type *type,
                              const tffi_value *value) {
    if (value->kind == TFFI_TENSOR)
        return cost_of_tensor_as_number(rules, type->kind, value);
    if (type->kind != TYPE_INT)
        return cheap_if(value->kind >= TFFI_INT && value->kind <= TFFI_FLOAT);
    if (value->kind == TFFI_STRING)
        return cheap_if(type->enum_names);
    return value->kind == TFFI_INT ? 0 : cheap_if(convert_serves_as_int(rules->job, value));
}

static int32_t cost_of_items(const conversion *rules, const schema_type *type,
                             const tffi_value *value, int64_t first, int64_t step) {
    conversion inner = {rules->job, rules->costly, false};
    int32_t highest = 0;
    for (int64_t i = first; i < value->count && highest < COST_NEVER; i += step) {
        const tffi_value *item = &value->items[i];
        int32_t cost = type->exact >> item->kind & 1 ? 0 : convert_cost(&inner, type, item);
        highest = cost > highest ? cost : highest;
    }
    return highest;
}

static int32_t cost_of_list(const conversion *rules, const schema_type *type,
                            const tffi_value *value) {
    if (value->kind == TFFI_LIST)
        return cost_of_items(rules, type->item, value, 0, 1);
    if (type->item->kind != TYPE_INT || value->kind == TFFI_NONE)
        return COST_NEVER;
    int32_t cost = cost_of_number(rules, type->item, value);
    return cost > COST_CHEAP ? cost : COST_CHEAP;
}

/* A list whose items all have names is a dict with those keys. */
static int32_t cost_of_dict(const conversion *rules, const schema_type *type,
                            const tffi_value *value) {
    if (value->kind == TFFI_DICT) {
        int32_t keys = cost_of_items(rules, type->key, value, 0, 2);
        int32_t items = cost_of_items(rules, type->item, value, 1, 2);
        return keys > items ? keys : items;
    }
    if (value->kind != TFFI_LIST || (type->key->kind != TYPE_STRING && type->key->kind != TYPE_ANY))
        return COST_NEVER;
    for (int64_t i = 0; i < value->count; i++)
        if (!value->items[i].name)
            return COST_NEVER;
    int32_t cost = cost_of_items(rules, type->item, value, 0, 1);
    return cost > COST_CHEAP ? cost : COST_CHEAP;
}

/* Every class of TorchScript's, whose names have dots, is an Object here: libtorch checks which. */
static int32_t cost_of_object(tffi_job *job, const schema_type *type, const tffi_value *value) {
    const tffi_class *given = value->kind == TFFI_OBJECT ? objects_class(job, value) : NULL;
    const char *wanted = strchr(type->name, '.') ? "Object" : type->name;
    return given && strcmp(given->name, wanted) == 0 ? 0 : COST_NEVER;
}

int32_t convert_cost(const conversion *rules, const schema_type *type, const tffi_value *value) {
    if (type->exact >> value->kind & 1)
        return 0;
    uint32_t kind = schema_value_kind(type);
    switch (type->kind) {
    case TYPE_ANY:
        return 0;
    case TYPE_TENSOR:
        return rules->costly && rules->takes_numbers && is_number(value) ? COST_COSTLY : COST_NEVER;
    case TYPE_INT:
    case TYPE_FLOAT:
    case TYPE_COMPLEX:
    case TYPE_SCALAR:
        return cost_of_number(rules, type, value);
    case TYPE_STRING:
    case TYPE_BYTES:
        return value->kind == kind ? 0 : COST_NEVER;
    case TYPE_DTYPE:
    case TYPE_DEVICE:
    case TYPE_LAYOUT:
    case TYPE_MEMORY_FORMAT:
        return value->kind == kind
                   ? 0
                   : cheap_if(value->kind == TFFI_STRING && value->count > 0 &&
                              codes_find(kind, value->text, (size_t)value->count) >= 0);
    case TYPE_OBJECT:
        return cost_of_object(rules->job, type, value);
    case TYPE_LIST:
        return cost_of_list(rules, type, value);
    case TYPE_DICT:
        return cost_of_dict(rules, type, value);
    default:
        return COST_NEVER;
    }
}

/* ---- Conversions --------------------------------------------------------------------------- */

typedef struct target {
    tffi_job *job;
    const char *op, *parameter;
} target;

static tffi_value refuse(const target *to, const char *requirement) {
    return job_fail(to->job, TFFI_ERROR_VALUE, "%s: argument '%s' must %s", to->op, to->parameter,
                    requirement);
}

static tffi_value to_enum(const target *to, const char *names, tffi_value value) {
    int64_t code = 0;
    for (const char *name = names; text_name_length(name) > 0; name = text_next_name(name), code++)
        if (value.kind == TFFI_STRING ? value.count == text_name_length(name) &&
                                            memcmp(name, value.text, (size_t)value.count) == 0
                                      : value.integer == code)
            return tffi_int(code);
    const char *choices = "be";
    for (int64_t i = 0; i < code; i++, names = text_next_name(names))
        choices = job_format(to->job, "%s%s \"%.*s\" (%d)", choices,
                             i == 0         ? ""
                             : i + 1 < code ? ","
                                            : " or",
                             text_name_length(names), names, (int)i)
                      .text;
    return refuse(to, choices);
}

static tffi_value to_number(const target *to, const schema_type *type, tffi_value value) {
    if (value.kind == TFFI_TENSOR)
        value = TFFI_CALL(to->job, "item", value);
    if (type->kind == TYPE_INT) {
        if (value.kind == TFFI_FLOAT)
            value = tffi_int((int64_t)value.real);
        if (value.kind == TFFI_UINT)
            return refuse(to, "fit in 64 bits with a sign");
        return type->enum_names ? to_enum(to, type->enum_names, value) : tffi_int(value.integer);
    }
    if (type->kind == TYPE_SCALAR || value.kind == TFFI_COMPLEX)
        return value;
    value = tffi_float(value.kind == TFFI_FLOAT  ? value.real
                       : value.kind == TFFI_UINT ? (double)value.a
                                                 : (double)value.integer);
    value.kind = schema_value_kind(type);
    return value;
}

static tffi_value to_code(const target *to, uint32_t kind, const tffi_value *value) {
    int64_t code =
        value->kind == kind ? value->integer : codes_find(kind, value->text, (size_t)value->count);
    if (kind == TFFI_DTYPE && code >= bridge.dtype_count)
        return refuse(to, job_format(to->job, "be a dtype that libtorch %s has, not %s",
                                     bridge.libtorch_version, codes_name(kind, code))
                              .text);
    if (kind == TFFI_DEVICE)
        job_require_device(to->job, code);
    return tffi_tagged(kind, code);
}

/* Kernels get strings that end with a NUL, whatever the host gave. */
static tffi_value to_string(tffi_job *job, const tffi_value *value) {
    char *text = job_allocate(job, value->count + 1, 1);
    if (text && value->count > 0)
        memcpy(text, value->text, (size_t)value->count);
    return tffi_span(TFFI_STRING, text, value->count);
}

static tffi_value convert(const target *to, const schema_type *type, const tffi_value *value);

static tffi_value to_list(const target *to, const schema_type *type, const tffi_value *value) {
    bool is_list = value->kind == TFFI_LIST;
    int64_t count = is_list ? value->count : type->length > 0 ? type->length : 1;
    if (type->item->kind == TYPE_BOOL && type->length > 0 && count != type->length)
        return refuse(to,
                      job_format(to->job, "have %d items, not %" PRId64, type->length, count).text);
    if (is_list && type->item->kind == TYPE_ANY)
        return tffi_list(value->items, count);
    tffi_value *items = job_allocate(to->job, count, sizeof *items);
    for (int64_t i = 0; items && i < count; i++) {
        items[i] = !is_list && i > 0 ? items[0]
                                     : convert(to, type->item, is_list ? &value->items[i] : value);
        if (is_list && value->items[i].name)
            items[i].name = value->items[i].name;
    }
    return values_make(TFFI_LIST, 0, (uintptr_t)items, (uint64_t)count);
}

static tffi_value to_dict(const target *to, const schema_type *type, const tffi_value *value) {
    bool is_dict = value->kind == TFFI_DICT;
    int64_t count = is_dict ? value->count : 2 * value->count;
    tffi_value *items = job_allocate(to->job, count, sizeof *items);
    for (int64_t i = 0; items && i < count; i += 2) {
        const tffi_value *item = &value->items[is_dict ? i + 1 : i / 2];
        items[i] = is_dict ? convert(to, type->key, item - 1) : tffi_string(item->name);
        items[i + 1] = convert(to, type->item, item);
    }
    return tffi_span(TFFI_DICT, items, count);
}

static tffi_value convert(const target *to, const schema_type *type, const tffi_value *value) {
    tffi_value bare = values_make(value->kind, value->flags & TFFI_TUPLE, value->a, value->b);
    if (convert_is_needless(type, value))
        return bare;
    switch (type->kind) {
    case TYPE_INT:
    case TYPE_FLOAT:
    case TYPE_COMPLEX:
    case TYPE_SCALAR:
        return to_number(to, type, bare);
    case TYPE_STRING:
        return to_string(to->job, value);
    case TYPE_DTYPE:
    case TYPE_DEVICE:
    case TYPE_LAYOUT:
    case TYPE_MEMORY_FORMAT:
        return to_code(to, schema_value_kind(type), value);
    case TYPE_LIST:
        return to_list(to, type, value);
    case TYPE_DICT:
        return to_dict(to, type, value);
    default:
        return bare;
    }
}

OUT_OF_LINE tffi_value convert_argument(tffi_job *job, const schema *schema,
                                        const schema_field *parameter, const tffi_value *value) {
    const target to = {job, schema->name, parameter->name};
    return convert(&to, &parameter->type, value);
}

static bool is_beside_integers(tffi_job *job, const tffi_value *operands, uint64_t parameters) {
    FOR_EACH_BIT (i, parameters) {
        if (operands[i].kind != TFFI_TENSOR)
            continue;
        const slot *pinned = job_pin(job, &operands[i], TFFI_TENSOR);
        const tffi_dtype_info *type =
            pinned ? dtypes_get(bridge.tensor_traits(pinned->pointer).dtype) : NULL;
        return type && type->family <= TFFI_FAMILY_UNSIGNED;
    }
    return false;
}

bool convert_depends_on_others(tffi_job *job, const schema_type *type, const tffi_value *value) {
    return type->kind == TYPE_TENSOR
               ? is_number(value)
               : type->kind == TYPE_SCALAR && convert_serves_as_int(job, value);
}

OUT_OF_LINE void convert_numbers(tffi_job *job, const schema *schema, tffi_value *operands,
                                 uint64_t parameters) {
    bool makes_ints =
        job_settings(job)->whole_floats && is_beside_integers(job, operands, parameters);
    FOR_EACH_BIT (i, parameters) {
        const schema_type *type = &schema->parameters[i].type;
        if (!convert_depends_on_others(job, type, &operands[i]))
            continue;
        if (makes_ints && convert_serves_as_int(job, &operands[i]))
            operands[i] = tffi_int((int64_t)operands[i].real);
        if (type->kind == TYPE_TENSOR)
            operands[i] = job_guard_kernel(job, bridge.wrap_number, &operands[i]);
    }
}
