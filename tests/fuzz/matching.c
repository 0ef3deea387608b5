/* Fuzzes argument matching. The input chooses an op and spells arguments, and no kernel runs. */
#include <math.h>

#include "call/run.h"
#include "core/values.h"
#include "fuzz.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MOST_OVERLOADS = 1 << 13, DEEPEST = 4 };

static const overload *overloads[MOST_OVERLOADS];
static size_t overload_count;
static tffi_value handles[7];

typedef struct input {
    tffi_job *job;
    const uint8_t *next, *end;
    const schema *signature;
} input;

static uint8_t take(input *in) { return in->next < in->end ? *in->next++ : 0; }

static void make(tffi_value *result, const char *op, const tffi_value *args, int64_t count) {
    require(tffi_call_op(NULL, op, args, count, result) == TFFI_OK, op);
}

/* The last of the handles is made up. */
static void start(void) {
    make(&handles[0], "zeros", TFFI_ITEMS(tffi_int(2), tffi_int(2)));
    make(&handles[1], "scalar_tensor", TFFI_ITEMS(tffi_float(2)));
    make(&handles[2], "to", TFFI_ITEMS(handles[1], tffi_dtype(TFFI_INT64)));
    make(&handles[3], "to", TFFI_ITEMS(handles[1], tffi_dtype(TFFI_BOOLEAN)));
    make(&handles[4], "to", TFFI_ITEMS(handles[1], tffi_dtype(TFFI_COMPLEX64)));
    make(&handles[5], "torchffi::generator", NULL, 0);
    handles[6] = tffi_tagged(TFFI_TENSOR, 0x123456789);
    for (overload *next = registry_first(); next && overload_count < MOST_OVERLOADS;
         next = next->next_registered)
        overloads[overload_count++] = next;
}

static int64_t take_integer(input *in) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN, 1LL << 32, -1, 257};
    uint8_t choice = take(in);
    return choice < 200 ? choice : extremes[choice % COUNT(extremes)];
}

static const char *take_name(input *in) {
    static const char *const others[] = {"input", "self", "out", "", "nonsense"};
    uint8_t choice = take(in);
    if (choice < in->signature->parameter_count)
        return in->signature->parameters[choice].name;
    return others[choice % COUNT(others)];
}

static tffi_value take_items(input *in, uint32_t kind, int depth);

static tffi_value take_value(input *in, int depth) {
    static const double reals[] = {0, 2, -1, 0.5, 9223372036854775808.0, 1e300, INFINITY, NAN};
    static const char *const words[] = {"",     "float32", "cpu",     "cuda:1",       "cuda:999",
                                        "mean", "\xff",    "strided", "channels_last"};
    uint32_t kind = take(in) % (TFFI_ELLIPSIS + 2); /* the last is no kind at all */
    switch (kind) {
    case TFFI_FLOAT:
    case TFFI_COMPLEX:
        return (tffi_value){kind, .real = reals[take(in) % COUNT(reals)]};
    case TFFI_STRING:
    case TFFI_BYTES: {
        const char *word = words[take(in) % COUNT(words)];
        return tffi_span(kind, word, (int64_t)strlen(word));
    }
    case TFFI_TENSOR:
    case TFFI_OBJECT:
        return tffi_tagged(kind, handles[take(in) % COUNT(handles)].integer);
    case TFFI_LIST:
    case TFFI_DICT:
    case TFFI_SLICE:
        return take_items(in, kind, depth + 1);
    default:
        return tffi_tagged(kind, kind == TFFI_NONE ? 0 : take_integer(in));
    }
}

static tffi_value take_items(input *in, uint32_t kind, int depth) {
    int64_t count = depth < DEEPEST ? take(in) % 16 : 0;
    tffi_value *items = job_allocate(in->job, count, sizeof *items);
    for (int64_t i = 0; i < count; i++) {
        uint8_t marks = take(in);
        items[i] = take_value(in, depth);
        items[i].flags = marks & (TFFI_RECEIVER | TFFI_TUPLE);
        items[i].name = marks & 0x80 ? take_name(in) : NULL;
    }
    return tffi_span(kind, items, count);
}

/* What kernels rely on: each value is of the kind that its parameter declares. */
static void check_kind(const schema_type *type, const tffi_value *value) {
    uint32_t kind = schema_value_kind(type);
    if (kind == TFFI_NONE || (value->kind == TFFI_NONE && type->optional))
        return;
    bool number = value->kind >= TFFI_BOOL && value->kind <= TFFI_COMPLEX;
    require(value->kind == kind || (kind == TFFI_TENSOR && number),
            "a value has its declared kind");
    for (int64_t i = 0; (kind == TFFI_LIST || kind == TFFI_DICT) && i < value->count; i++)
        check_kind(kind == TFFI_DICT && i % 2 == 0 ? type->key : type->item, &value->items[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!overload_count)
        start();
    int64_t live = live_handles();
    tffi_context *cx = tffi_context_new();
    tffi_value result, matched[SCHEMA_MAX_PARAMETERS] = {0};
    frame room;
    input in = {.next = data, .end = data + size};
    tffi_context_set(cx, TFFI_WHOLE_FLOATS, take(&in) % 2);
    size_t low = take(&in), pick = low + 256 * (size_t)take(&in);
    in.signature = &overloads[pick % overload_count]->schema;
    in.job = job_open(&room, cx, &result);

    tffi_value args = take_items(&in, TFFI_LIST, 0);
    const tffi_op *op = registry_find(in.job, in.signature->name);
    lowered call = {0};
    const tffi_value *ordered =
        values_check(in.job, &args)
            ? resolve(in.job, op, args.items, (int32_t)args.count, &call.resolution)
            : NULL;
    if (!in.job->status && lower(in.job, &call, true))
        run_load(in.job, &call, ordered, matched);
    const overload *chosen = in.job->status ? NULL : call.overload;
    for (int32_t i = 0; chosen && i < chosen->schema.parameter_count; i++)
        if (!(matched[i].flags & ARGUMENT_DEFAULT))
            check_kind(&chosen->schema.parameters[i].type, &matched[i]);
    int32_t status = job_close(in.job, tffi_none(), &result);
    require(chosen ? !status : status && result.count, "a call matches, or fails with a message");
    tffi_release(&result);
    tffi_context_free(cx);
    require(live_handles() == live, "no handle is left behind");
    return 0;
}
