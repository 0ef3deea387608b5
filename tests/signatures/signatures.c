/* Proves the libffi path, on every overload that takes it.
 *
 * Each is called in several rounds with arguments that all differ, while the probe stands in for
 * its kernel. On both paths, the dispatcher must get exactly the arguments that were given, and
 * the caller exactly the results that the probe returned.
 */
#include <inttypes.h>
#include <stdio.h>

#include "../c/support.h"
#include "probe.h"
#include "types.h"

SUITE(signatures);

/* Two rounds give every optional a value. Each further pair reads one bit of a parameter's
 * position, as it is and flipped, so any two bools or optionals differ in some round. The last has
 * ints too negative for a SymInt to hold inline. */
enum { POSITION_BITS = 5, ROUNDS = 2 + 2 * POSITION_BITS + 1, MAX_PARAMETERS = 1 << POSITION_BITS };

enum { DEVICE_META = 14 };

typedef struct {
    int round, position;
    int serial; /* differs for each value of a call */
    const char *name;
} place;

/* Writes a value as the probe does. */
static void spell(FILE *out, const tffi_value *value) {
    switch (value->kind) {
    case TFFI_NONE:
        fputs("none ", out);
        break;
    case TFFI_LIST:
        fputs("[ ", out);
        for (int64_t i = 0; i < value->count; i++)
            spell(out, &value->items[i]);
        fputs("] ", out);
        break;
    case TFFI_TENSOR:
        fprintf(out, "Tensor:%" PRId64 " ", describe(*value).element_count);
        break;
    case TFFI_FLOAT:
        fprintf(out, "float:%a ", value->real);
        break;
    case TFFI_COMPLEX:
        fprintf(out, "complex:%a:%a ", value->real, value->imaginary);
        break;
    case TFFI_STRING:
        fprintf(out, "str:%s ", value->text);
        break;
    case TFFI_DEVICE:
        fprintf(out, "Device:%s ", value->label);
        break;
    default:
        fprintf(out, "%s:%" PRId64 " ", value->kind == TFFI_BOOL ? "bool" : "int", value->integer);
    }
}

static bool pattern(const place *at, int offset) {
    return ((at->position >> (at->round / 2 + offset) % POSITION_BITS) ^ at->round) & 1;
}

static tffi_value copied(tffi_value value) {
    tffi_value copy;
    return worked(tffi_value_copy(cx, &value, &copy), &copy);
}

/* Tensors, storages and generators are known by their size or seed. */
static tffi_value make_handle(type of, int serial) {
    static tffi_value made[3][128];
    int row = type_is(of, "Tensor") ? 0 : type_is(of, "Storage") ? 1 : 2;
    if (serial >= 128)
        cr_assert_fail("a call has too many values");
    tffi_value *value = &made[row][serial];
    if (value->kind != TFFI_NONE)
        return *value;
    if (row == 2)
        return *value = CALL("torchffi::generator", tffi_int(serial));
    *value = CALL("empty", tffi_int(serial), tffi_named("dtype", tffi_dtype(TFFI_UINT8)));
    return *value = row == 0 ? *value : CALL("torchffi::storage", *value);
}

/* All 64 bits count, but for the ints that are enums or devices. */
static int64_t make_int(type of, const place *at) {
    if (type_is(of, "DeviceIndex") || strstr(at->name, "reduction") || strstr(at->name, "mode"))
        return (at->position + at->round) % 3;
    if (at->round == ROUNDS - 1)
        return INT64_MIN + at->serial;
    return (at->round % 2 ? -1 : 1) * (INT64_C(0x0101010101010101) + at->serial);
}

static tffi_value make_scalar(const place *at) {
    switch ((at->serial + at->round) % 4) {
    case 0:
        return tffi_int(INT64_MAX - at->serial);
    case 1:
        return tffi_float(at->serial + 0.1);
    case 2:
        return tffi_bool(pattern(at, 1));
    default:
        return (tffi_value){TFFI_COMPLEX, .real = at->serial + 0.1, .imaginary = -0.3};
    }
}

static tffi_value make_item(type of, place *at, FILE *expected) {
    int serial = ++at->serial, turn = serial + at->round;
    if (type_is(of, "Tensor") || type_is(of, "Storage") || type_is(of, "Generator")) {
        fprintf(expected, "%.*s:%d ", (int)of.base_length, of.spelling, serial);
        tffi_value handle = make_handle(of, serial);
        /* Some losses are called only on equal shapes, so the target differs by its offset. */
        bool is_target = at->position == 1 && !of.is_list && strcmp(at->name, "target") == 0;
        return is_target ? CALL("narrow", handle, tffi_int(0), tffi_int(-1), tffi_int(1)) : handle;
    }
    if (type_is(of, "Stream")) {
        fputs("Stream:meta ", expected);
        return CALL("torchffi::default_stream", tffi_string("meta"));
    }
    tffi_value value = tffi_none();
    if (type_is(of, "int") || type_is(of, "SymInt") || type_is(of, "DeviceIndex"))
        value = tffi_int(make_int(of, at));
    else if (type_is(of, "float"))
        value = tffi_float(-serial - 0.1);
    else if (type_is(of, "bool"))
        value = tffi_bool(pattern(at, 0) ^ (of.is_list && (serial + at->round / 2) % 3 == 0));
    else if (type_is(of, "Scalar"))
        value = make_scalar(at);
    else if (type_is(of, "str"))
        value = tffi_string(&"a_string_too_long_to_be_stored_inline"[turn % 32]);
    else if (type_is(of, "ScalarType"))
        value = tffi_dtype(turn % 16);
    else if (type_is(of, "Layout") || type_is(of, "MemoryFormat"))
        value = tffi_tagged(type_is(of, "Layout") ? TFFI_LAYOUT : TFFI_MEMORY_FORMAT, turn % 4);
    else if (type_is(of, "Device"))
        value = copied(tffi_tagged(TFFI_DEVICE, turn % 2 * DEVICE_META + 256 * (turn % 5)));
    else
        cr_assert_fail("no test value has the type %s", of.spelling);
    spell(expected, &value);
    return value;
}

static tffi_value make_argument(type of, place *at, tffi_value items[8], FILE *expected) {
    if (of.is_optional && at->round >= 2 && pattern(at, 1)) {
        fputs("none ", expected);
        return tffi_none();
    }
    if (!of.is_list)
        return make_item(of, at, expected);
    int count = of.length > 1 ? of.length : (at->position + at->round) % 4;
    fputs("[ ", expected);
    for (int i = 0; i < count; i++) {
        bool is_hole = of.has_holes && (i + at->round) % 2;
        items[i] = is_hole ? tffi_none() : make_item(of, at, expected);
        fputs(is_hole ? "none " : "", expected);
    }
    fputs("] ", expected);
    return tffi_list(items, count);
}

static bool check_call(const char *name, const tffi_value *args, int64_t count,
                       const char *expected, int64_t result_count) {
    tffi_value result;
    probe_arm(true);
    int32_t status = tffi_call_op(cx, name, args, count, &result);
    probe_arm(false);
    char results[1024] = "";
    FILE *out = fmemopen(results, sizeof results, "w");
    for (int64_t i = 0; i < (status == TFFI_OK ? result_count : 1); i++)
        spell(out, status == TFFI_OK && result_count > 1 ? &result.items[i] : &result);
    fclose(out);
    tffi_release(&result);
    bool agrees = strcmp(probe_arguments(), expected) == 0 && strcmp(probe_results(), results) == 0;
    if (!agrees)
        cr_expect_fail("%s path\ngiven    %s\narrived  %s\nreturned %s\nreceived %s",
                       tffi_context_get(cx, TFFI_BOXED) ? "boxed" : "libffi", expected,
                       probe_arguments(), probe_results(), results);
    return agrees;
}

static bool check_round(tffi_value overload, int round) {
    const char *name = field(overload, "name").text;
    char exact_name[256];
    snprintf(exact_name, sizeof exact_name, strchr(name, '.') ? "%s" : "%s.default", name);
    tffi_value parameters = field(overload, "parameters");
    tffi_value args[MAX_PARAMETERS], items[MAX_PARAMETERS][8];
    if (parameters.count > MAX_PARAMETERS)
        cr_assert_fail("%s has too many parameters", name);
    char expected[4096] = "";
    FILE *out = fmemopen(expected, sizeof expected, "w");
    fprintf(out, "%s ", name);
    for (place at = {.round = round}; at.position < parameters.count; at.position++) {
        at.name = field(parameters.items[at.position], "name").text;
        type of = type_read(field(parameters.items[at.position], "type").text);
        args[at.position] = tffi_named(at.name, make_argument(of, &at, items[at.position], out));
    }
    fclose(out);
    bool agrees = true;
    for (int boxed = 0; agrees && boxed < 2; boxed++) {
        tffi_context_set(cx, TFFI_BOXED, boxed);
        agrees = check_call(exact_name, args, parameters.count, expected,
                            field(overload, "results").count);
    }
    return agrees;
}

Test(signatures, every_argument_and_result_of_every_libffi_overload_arrives_as_given) {
    tffi_value names = call("torchffi::names", NULL, 0);
    int declared = 0, typed = 0;
    for (int64_t i = 0; i < names.count; i++) {
        tffi_value overloads = CALL("torchffi::describe", field(names.items[i], "name"));
        for (int64_t k = 0; k < overloads.count; k++) {
            const char *path = field(overloads.items[k], "path").text;
            declared +=
                field(overloads.items[k], "declared").integer && strcmp(path, "unsupported") != 0;
            if (strcmp(path, "libffi") != 0)
                continue;
            typed++;
            for (int round = 0; round < ROUNDS && check_round(overloads.items[k], round);)
                round++;
        }
    }
    cr_log_info("%d of %d declared overloads take the libffi path", typed, declared);
    cr_assert(declared > 0 && 100 * typed >= 98 * declared, "only %d of %d", typed, declared);
}
