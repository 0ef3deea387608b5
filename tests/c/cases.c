/* Every case of tests/cases.json, through the C ABI, on both paths. */
#include <jansson.h>
#include <math.h>

#include "support.h"

SUITE(cases);

enum { MAX_ITEMS = 16, MAX_NUMBERS = 256 };

static int32_t dtype_code(const char *name) {
    static tffi_value dtypes;
    if (dtypes.kind == TFFI_NONE)
        dtypes = call("torchffi::dtypes", NULL, 0);
    for (int64_t i = 0; i < dtypes.count; i++)
        if (strcmp(field(dtypes.items[i], "name").text, name) == 0)
            return (int32_t)field(dtypes.items[i], "code").integer;
    cr_assert_fail("%s is no dtype", name);
    return -1;
}

/* A tensor of the file, in the widest dtype of its family. `array.data` is `numbers`. */
typedef struct {
    tffi_array array;
    int64_t shape[MAX_ITEMS], count;
    int32_t dtype;
    union {
        double reals[MAX_NUMBERS];
        int64_t integers[MAX_NUMBERS];
    } numbers;
} elements;

static void read_elements(const json_t *tensor, elements *read) {
    const char *dtype = json_string_value(json_object_get(tensor, "dtype"));
    const json_t *shape = json_object_get(tensor, "shape"), *data = json_object_get(tensor, "data");
    cr_assert(json_array_size(shape) <= MAX_ITEMS && 2 * json_array_size(data) <= MAX_NUMBERS);
    *read =
        (elements){{sizeof(tffi_array), &read->numbers, read->shape}, .dtype = dtype_code(dtype)};
    read->array.dtype = strstr(dtype, "complex") ? TFFI_COMPLEX128
                        : strstr(dtype, "float") ? TFFI_FLOAT64
                                                 : TFFI_INT64;
    for (size_t i = 0; i < json_array_size(shape); i++)
        read->shape[read->array.rank++] = json_integer_value(json_array_get(shape, i));
    for (size_t i = 0; i < json_array_size(data); i++) {
        const json_t *item = json_array_get(data, i);
        if (read->array.dtype == TFFI_INT64)
            read->numbers.integers[read->count++] = json_integer_value(item) + json_is_true(item);
        else if (read->array.dtype == TFFI_FLOAT64)
            read->numbers.reals[read->count++] = json_number_value(item);
        for (size_t part = 0; part < json_array_size(item); part++)
            read->numbers.reals[read->count++] = json_number_value(json_array_get(item, part));
    }
}

static tffi_value to_value(const json_t *json) {
    tffi_value result, items[MAX_ITEMS];
    const json_t *parts = json_object_get(json, "complex");
    if (parts)
        return (tffi_value){TFFI_COMPLEX, .real = json_number_value(json_array_get(parts, 0)),
                            .imaginary = json_number_value(json_array_get(parts, 1))};
    if (json_is_object(json)) {
        elements read;
        read_elements(json, &read);
        return worked(tffi_tensor_copy_in(cx, &read.array, read.dtype, &result), &result);
    }
    if (json_is_array(json)) {
        tffi_value list = tffi_list(items, (int64_t)json_array_size(json));
        cr_assert_leq(list.count, MAX_ITEMS);
        for (int64_t i = 0; i < list.count; i++)
            items[i] = to_value(json_array_get(json, (size_t)i));
        return worked(tffi_value_copy(cx, &list, &result), &result);
    }
    return json_is_string(json)    ? tffi_string(json_string_value(json))
           : json_is_integer(json) ? tffi_int(json_integer_value(json))
           : json_is_real(json)    ? tffi_float(json_real_value(json))
           : json_is_boolean(json) ? tffi_bool(json_is_true(json))
                                   : tffi_none();
}

static bool is_near(double actual, double expected) { return fabs(actual - expected) <= 1e-5; }

static bool tensor_agrees(tffi_value actual, const json_t *json) {
    elements expected, found;
    read_elements(json, &expected);
    tffi_array array = describe(actual);
    if (array.dtype != expected.dtype || array.rank != expected.array.rank)
        return false;
    for (int32_t dim = 0; dim < array.rank; dim++)
        if (array.shape[dim] != expected.shape[dim])
            return false;
    tffi_value result;
    worked(tffi_tensor_copy_out(cx, &actual, expected.array.dtype, TFFI_ROW_MAJOR, &found.numbers,
                                expected.count * 8, &result),
           &result);
    for (int64_t i = 0; i < expected.count; i++)
        if (expected.array.dtype == TFFI_INT64
                ? found.numbers.integers[i] != expected.numbers.integers[i]
                : !is_near(found.numbers.reals[i], expected.numbers.reals[i]))
            return false;
    return true;
}

static bool agrees(tffi_value actual, const json_t *json) {
    if (json_object_get(json, "dtype"))
        return actual.kind == TFFI_TENSOR && tensor_agrees(actual, json);
    if (json_is_array(json)) {
        bool all = actual.kind == TFFI_LIST && actual.count == (int64_t)json_array_size(json);
        for (int64_t i = 0; all && i < actual.count; i++)
            all = agrees(tffi_named(NULL, actual.items[i]), json_array_get(json, (size_t)i));
        return all;
    }
    tffi_value expected = to_value(json);
    if (actual.kind >= TFFI_DTYPE && actual.kind <= TFFI_MEMORY_FORMAT)
        actual = tffi_string(actual.label);
    if (actual.kind != expected.kind)
        return false;
    if (actual.kind == TFFI_STRING)
        return strcmp(actual.text, expected.text) == 0;
    if (actual.kind == TFFI_COMPLEX && !is_near(actual.imaginary, expected.imaginary))
        return false;
    if (actual.kind == TFFI_COMPLEX || actual.kind == TFFI_FLOAT)
        return is_near(actual.real, expected.real);
    return actual.integer == expected.integer;
}

static void run_case(const json_t *json) {
    const char *op = json_string_value(json_object_get(json, "op")), *keyword;
    const char *why = json_string_value(json_object_get(json, "why"));
    json_t *positional = json_object_get(json, "args"), *keywords = json_object_get(json, "kwargs");
    json_t *mentions = json_object_get(json, "error_mentions"), *item;
    tffi_value args[MAX_ITEMS], result;
    size_t count = 0, i;
    cr_assert_leq(json_array_size(positional) + json_object_size(keywords), MAX_ITEMS);
    json_array_foreach(positional, i, item) args[count++] = to_value(item);
    json_object_foreach(keywords, keyword, item) args[count++] =
        tffi_named(keyword, to_value(item));

    int32_t status = tffi_call_op(cx, op, args, (int64_t)count, &result);
    const char *message = status == TFFI_OK ? "" : result.text;
    cr_expect(mentions || (status == TFFI_OK && agrees(result, json_object_get(json, "expect"))),
              "%s (%s): no result, or a wrong one. %s", op, why, message);
    json_array_foreach(mentions, i, item)
        cr_expect(strstr(message, json_string_value(item)), "%s (%s): '%s' is not in '%s'", op, why,
                  json_string_value(item), message);
    tffi_release(&result);
}

static void run_cases(int64_t base) {
    json_error_t error;
    json_t *cases = json_load_file(SOURCE_FOLDER "/tests/cases.json", 0, &error), *each;
    cr_assert(cases, "%s", error.text);
    tffi_context_set(cx, TFFI_INDEX_BASE, base);
    size_t ran = 0, i;
    json_array_foreach(cases, i, each) {
        if (json_integer_value(json_object_get(each, "index_base")) != base)
            continue;
        for (int boxed = 0; boxed < 2; boxed++, ran++) {
            tffi_context_set(cx, TFFI_BOXED, boxed);
            run_case(each);
        }
    }
    cr_assert_gt(ran, 0);
    json_decref(cases);
}

Test(cases, give_pytorchs_answers_under_base_0) { run_cases(0); }
Test(cases, give_pytorchs_answers_under_base_1) { run_cases(1); }
