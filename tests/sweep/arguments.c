/* Makes the sweep's calls from an overload's parameters. */
#include "arguments.h"

#include <inttypes.h>
#include <math.h>

#include "../signatures/types.h"

tffi_value field(tffi_value record, const char *name) {
    for (int64_t i = 0; i < record.count; i++)
        if (strcmp(record.items[i].name, name) == 0)
            return tffi_named(NULL, record.items[i]);
    abort();
}

/* None if the op fails. */
static tffi_value ask(tffi_context *cx, const char *op, const tffi_value *args, int64_t count) {
    tffi_value result;
    if (tffi_call_op(cx, op, args, count, &result) == TFFI_OK)
        return result;
    tffi_release(&result);
    return tffi_none();
}

/* ---- Plausible arguments ---- */

static bool mentions(const char *name, const char *const *words) {
    while (*words && !strstr(name, *words))
        words++;
    return *words != NULL;
}

#define MENTIONS(name, ...) mentions(name, (const char *const[]){__VA_ARGS__, NULL})

static int32_t rank_of(int profile) { return (profile + 1) % 5 + 1; }

/* In the later profiles, indices and per-channel tensors have one dimension. */
static tffi_value make_tensor(tffi_context *cx, const char *name, int profile) {
    static const int64_t shape[] = {2, 2, 2, 2, 2}, strides[5] = {0};
    bool is_index = MENTIONS(name, "indices", "index", "offsets", "pivots", "zero_point");
    bool is_mask = MENTIONS(name, "mask", "condition");
    bool is_vector = profile >= 5 && (is_index || MENTIONS(name, "target", "bias", "running"));
    is_index = is_index || (is_vector && MENTIONS(name, "target"));
    double element = is_index ? 0 : 0.5;
    tffi_array array = {sizeof array, &element, shape, strides, is_vector ? 1 : rank_of(profile),
                        TFFI_FLOAT64};
    tffi_value tensor;
    int32_t dtype = is_index ? TFFI_INT64 : is_mask ? TFFI_BOOLEAN : TFFI_FLOAT32;
    if (tffi_tensor_copy_in(cx, &array, dtype, &tensor) != TFFI_OK)
        abort();
    return tensor;
}

static tffi_value make_item(tffi_context *cx, type of, const char *name, int profile) {
    if (type_is(of, "Tensor") || type_is(of, "Any"))
        return make_tensor(cx, name, profile);
    if (type_is(of, "float") || type_is(of, "Scalar"))
        return tffi_float(0.5);
    if (type_is(of, "bool"))
        return tffi_bool(false);
    if (type_is(of, "str"))
        return tffi_string("sum");
    if (type_is(of, "ScalarType"))
        return tffi_dtype(TFFI_FLOAT32);
    if (type_is(of, "Device") || type_is(of, "Layout") || type_is(of, "MemoryFormat"))
        return tffi_tagged(type_is(of, "Device")   ? TFFI_DEVICE
                           : type_is(of, "Layout") ? TFFI_LAYOUT
                                                   : TFFI_MEMORY_FORMAT,
                           0);
    if (type_is(of, "Storage"))
        return ask(cx, "torchffi::storage", TFFI_ITEMS(make_tensor(cx, name, profile)));
    if (type_is(of, "Generator") || type_is(of, "Stream"))
        return ask(cx, type_is(of, "Stream") ? "torchffi::default_stream" : "torchffi::generator",
                   NULL, 0);
    if (type_is(of, "Optimizer")) {
        tffi_value weight = ask(cx, "requires_grad_", TFFI_ITEMS(make_tensor(cx, name, profile)));
        return ask(cx, "optim::adam", TFFI_ITEMS(tffi_list(&weight, 1)));
    }
    if (MENTIONS(name, "dim", "pad", "offset"))
        return tffi_int(0);
    return tffi_int(of.is_list && MENTIONS(name, "size", "shape") ? 2 : 1);
}

void arguments_make(tffi_context *cx, tffi_value parameters, int profile, trial *call) {
    call->count = parameters.count;
    call->is_malformed = false;
    for (int64_t i = 0; i < parameters.count; i++) {
        tffi_value parameter = parameters.items[i], *items = call->items[i];
        const char *name = field(parameter, "name").text;
        type of = type_read(field(parameter, "type").text);
        int length = of.length                         ? of.length
                     : MENTIONS(name, "size", "shape") ? rank_of(profile)
                     : MENTIONS(name, "dim")           ? 1
                                                       : 2;
        if (field(parameter, "has_default").integer) {
            call->args[i] = field(parameter, "default");
        } else {
            for (int k = 0; k < (of.is_list ? length : 1); k++)
                items[k] = make_item(cx, of, name, profile);
            call->args[i] = of.is_list ? tffi_list(items, length) : items[0];
        }
        call->args[i].name = field(parameter, "keyword_only").integer ? name : NULL;
    }
}

/* ---- Wrong arguments ---- */

static const tffi_value nones[3];

/* Each is tried bare, and as every item of a list. */
static const tffi_value extremes[] = {
    {TFFI_NONE},
    {TFFI_BOOL, .integer = 1},
    {TFFI_INT, .integer = 0},
    {TFFI_INT, .integer = -1},
    {TFFI_INT, .integer = INT64_C(1) << 32},
    {TFFI_INT, .integer = INT64_MAX},
    {TFFI_INT, .integer = INT64_MIN},
    {TFFI_UINT, .a = UINT64_MAX},
    {TFFI_FLOAT, .real = NAN},
    {TFFI_COMPLEX, .real = 1, .imaginary = 1},
    {TFFI_STRING, .text = NULL, .count = 0},
    {TFFI_STRING, .text = "%n\xff", .count = 3},
    {TFFI_BYTES, .data = NULL, .count = 0},
    {TFFI_LIST, .data = NULL, .count = 0},
    {TFFI_DICT, .data = nones, .count = 2},
    {TFFI_SLICE, .data = nones, .count = 3},
    {TFFI_ELLIPSIS},
};

static const tffi_value malformed[] = {
    {TFFI_TENSOR, .handle = 0},
    {TFFI_TENSOR, .handle = UINT64_MAX},
    {TFFI_OBJECT, .handle = 0x123456789},
    {TFFI_DTYPE, .integer = 1000},
    {TFFI_DEVICE, .integer = -1},
    {TFFI_LIST, .data = NULL, .count = 2},
    {TFFI_STRING, .text = "", .count = -1},
    {.kind = 99},
};

enum {
    EXTREMES = sizeof extremes / sizeof *extremes,
    STALE = EXTREMES + sizeof malformed / sizeof *malformed,
    TENSOR_AS_OBJECT,
    OBJECT_AS_TENSOR,
    WRONG_VALUES,
};

static tffi_value wrong_value(tffi_context *cx, int64_t which) {
    if (which < STALE)
        return which < EXTREMES ? extremes[which] : malformed[which - EXTREMES];
    tffi_value made = which == OBJECT_AS_TENSOR ? ask(cx, "torchffi::default_generator", NULL, 0)
                                                : make_tensor(cx, "", 0);
    tffi_value wrong = {which == TENSOR_AS_OBJECT ? TFFI_OBJECT : TFFI_TENSOR,
                        .handle = made.handle};
    if (which == STALE)
        tffi_release(&made);
    return wrong;
}

int64_t arguments_count_faults(int64_t count) { return count * 2 * WRONG_VALUES + count + 2; }

void arguments_spoil(tffi_context *cx, int64_t fault, trial *call) {
    int64_t position = fault / (2 * WRONG_VALUES), replacements = call->count * 2 * WRONG_VALUES;
    if (fault >= replacements) {
        call->args[call->count] = tffi_int(1);
        call->count = fault - replacements;
        return;
    }
    tffi_value *argument = &call->args[position], wrong = wrong_value(cx, fault % WRONG_VALUES);
    call->is_malformed = fault % WRONG_VALUES >= EXTREMES;
    if (fault / WRONG_VALUES % 2) {
        int64_t length = argument->kind == TFFI_LIST && argument->count ? argument->count : 2;
        for (int64_t i = 0; i < length; i++)
            call->items[position][i] = wrong;
        wrong = tffi_list(call->items[position], length);
    }
    *argument = tffi_named(argument->name, wrong);
}

/* ---- Printing ---- */

static void print_values(FILE *out, const tffi_value *values, int64_t count);

static void print_value(FILE *out, const tffi_value *value) {
    tffi_array array = {sizeof array};
    tffi_value result = tffi_none();
    if (value->kind == TFFI_TENSOR && tffi_tensor_describe(value, &array, &result) == TFFI_OK) {
        fprintf(out, "tensor(dtype=%d, rank=%d)", array.dtype, array.rank);
    } else if (value->kind == TFFI_LIST && (value->items || !value->count)) {
        fputc('[', out);
        print_values(out, value->items, value->count);
        fputc(']', out);
    } else if (value->kind == TFFI_NONE || value->kind == TFFI_BOOL) {
        fputs(value->kind == TFFI_NONE ? "None" : value->integer ? "True" : "False", out);
    } else if (value->kind == TFFI_INT) {
        fprintf(out, "%" PRId64, value->integer);
    } else if (value->kind == TFFI_FLOAT) {
        fprintf(out, "%#g", value->real);
    } else if (value->kind == TFFI_STRING && value->count > 0) {
        fprintf(out, "\"%.*s\"", (int)value->count, value->text);
    } else {
        fprintf(out, "value(kind=%" PRIu32 ", a=%" PRIu64 ")", value->kind, value->a);
    }
    tffi_release(&result);
}

static void print_values(FILE *out, const tffi_value *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        fprintf(out, "%s%s%s", i ? ", " : "", values[i].name ? values[i].name : "",
                values[i].name ? "=" : "");
        print_value(out, &values[i]);
    }
}

void arguments_print(FILE *out, const trial *call) { print_values(out, call->args, call->count); }
