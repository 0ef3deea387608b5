/* Prints a value as JSON, spelled as in tests/cases.json.
 *
 * What JSON has no number for is a string: "nan", "inf", "-inf", and an integer past int64.
 * A null json_t is a failure, which jansson's functions pass on.
 */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

static json_t *from_value(const tffi_value *value, bool as_records);

static json_t *from_real(double real) {
    if (isfinite(real))
        return json_real(real);
    if (isnan(real))
        return json_string("nan");
    return json_string(real > 0 ? "inf" : "-inf");
}

static json_t *from_unsigned(uint64_t number) {
    return number > INT64_MAX ? json_sprintf("%" PRIu64, number) : json_integer((json_int_t)number);
}

static json_t *from_complex(double real, double imaginary) {
    return json_pack("[oo]", from_real(real), from_real(imaginary));
}

static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *insert(json_t *object, tffi_value key, json_t *item) {
    if (json_object_setn_new(object, key.text, (size_t)key.count, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static bool is_true(const char *op, tffi_value tensor) {
    tffi_value answer;
    return cli_ask(op, tensor, &answer) && answer.integer;
}

/* Elements are read in the widest dtype of their family. */
static int32_t widest_dtype(tffi_value tensor, int32_t dtype) {
    if (is_true("is_complex", tensor))
        return TFFI_COMPLEX128;
    if (is_true("is_floating_point", tensor))
        return TFFI_FLOAT64;
    return dtype == TFFI_UINT64 ? TFFI_UINT64 : TFFI_INT64;
}

static json_t *from_element(const void *elements, int64_t i, int32_t dtype) {
    const double *reals = elements;
    const int64_t *integers = elements;
    switch (dtype) {
    case TFFI_COMPLEX128:
        return from_complex(reals[2 * i], reals[2 * i + 1]);
    case TFFI_FLOAT64:
        return from_real(reals[i]);
    case TFFI_UINT64:
        return from_unsigned((uint64_t)integers[i]);
    case TFFI_BOOLEAN:
        return json_boolean(integers[i]);
    default:
        return json_integer(integers[i]);
    }
}

static json_t *from_elements(const tffi_value *tensor, const tffi_array *array) {
    int32_t dtype = widest_dtype(*tensor, array->dtype);
    int64_t count = array->element_count, size = dtype == TFFI_COMPLEX128 ? 16 : 8;
    void *elements = calloc((size_t)count + 1, (size_t)size);
    tffi_value result;
    json_t *data = NULL;
    if (elements && cli_check(tffi_tensor_copy_out(NULL, tensor, dtype, TFFI_ROW_MAJOR, elements,
                                                   count * size, &result),
                              &result))
        data = json_array();
    for (int64_t i = 0; data && i < count; i++)
        data = append(
            data, from_element(elements, i, array->dtype == TFFI_BOOLEAN ? TFFI_BOOLEAN : dtype));
    free(elements);
    return data;
}

static json_t *from_tensor(const tffi_value *tensor) {
    tffi_array array = {.size = sizeof array};
    tffi_value result, dtype;
    if (!cli_check(tffi_tensor_describe(tensor, &array, &result), &result))
        return NULL;
    tffi_value code = tffi_dtype(array.dtype);
    if (!cli_check(tffi_value_copy(NULL, &code, &dtype), &dtype))
        return NULL;
    json_t *shape = json_array();
    for (int32_t dim = 0; dim < array.rank; dim++)
        shape = append(shape, json_integer(array.shape[dim]));
    return json_pack("{sssoso}", "dtype", dtype.label, "shape", shape, "data",
                     from_elements(tensor, &array));
}

static json_t *from_list(const tffi_value *list, bool as_records) {
    bool is_record = as_records && list->count > 0 && list->items[0].name;
    json_t *json = is_record ? json_object() : json_array();
    for (int64_t i = 0; json && i < list->count; i++) {
        json_t *item = from_value(&list->items[i], as_records);
        json =
            is_record ? insert(json, tffi_string(list->items[i].name), item) : append(json, item);
    }
    return json;
}

/* An object if every key is a string, and else an array of pairs. */
static json_t *from_dict(const tffi_value *dict, bool as_records) {
    bool is_object = true;
    for (int64_t i = 0; i < dict->count; i += 2)
        is_object = is_object && dict->items[i].kind == TFFI_STRING;
    json_t *json = is_object ? json_object() : json_array();
    for (int64_t i = 0; json && i < dict->count; i += 2) {
        const tffi_value *key = &dict->items[i];
        json_t *item = from_value(key + 1, as_records);
        json = is_object ? insert(json, *key, item)
                         : append(json, json_pack("[oo]", from_value(key, as_records), item));
    }
    return json;
}

static json_t *from_bytes(const tffi_value *bytes) {
    json_t *numbers = json_array();
    for (int64_t i = 0; numbers && i < bytes->count; i++)
        numbers = append(numbers, json_integer(((const unsigned char *)bytes->data)[i]));
    return json_pack("{so}", "bytes", numbers);
}

static json_t *from_value(const tffi_value *value, bool as_records) {
    switch (value->kind) {
    case TFFI_NONE:
        return json_null();
    case TFFI_BOOL:
        return json_boolean(value->integer);
    case TFFI_INT:
        return json_integer(value->integer);
    case TFFI_UINT:
        return from_unsigned(value->a);
    case TFFI_FLOAT:
        return from_real(value->real);
    case TFFI_COMPLEX:
        return json_pack("{so}", "complex", from_complex(value->real, value->imaginary));
    case TFFI_STRING:
        return json_stringn(value->text, (size_t)value->count);
    case TFFI_BYTES:
        return from_bytes(value);
    case TFFI_TENSOR:
        return from_tensor(value);
    case TFFI_OBJECT:
        return json_pack("{ss}", "object", value->label);
    case TFFI_LIST:
        return from_list(value, as_records);
    case TFFI_DICT:
        return from_dict(value, as_records);
    case TFFI_SLICE:
        return json_pack("{so}", "slice", from_list(value, false));
    case TFFI_ELLIPSIS:
        return json_string("...");
    default:
        return json_string(value->label);
    }
}

bool cli_print_json(const tffi_value *value, bool as_records) {
    json_t *json = from_value(value, as_records);
    if (!json)
        return cli_report("the result cannot be written as JSON");
    json_dumpf(json, stdout, JSON_ENCODE_ANY);
    json_decref(json);
    return putchar('\n');
}
