/* The limits, helpers and containers of support.h, and the formats' names for dtypes. */
#include "support.h"

/* ---- Limits -------------------------------------------------------------------------------- */

void io_check_header_size(tffi_job *job, const char *part, uint64_t size) {
    if (size > IO_MAX_HEADER)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "its %s is past the limit of %d bytes", part,
                  IO_MAX_HEADER);
}

void io_fail_as_too_deep(tffi_job *job) {
    TFFI_FAIL(job, TFFI_ERROR_LIMIT, "a value is nested more than %d deep", TFFI_MAX_NESTING);
}

void io_spend(tffi_job *job, int64_t *allowance, const char *excess, int64_t amount) {
    if (amount <= *allowance)
        *allowance -= amount;
    else
        TFFI_FAIL(job, TFFI_ERROR_LIMIT,
                  "%s past the limit of %d times the file's size plus %d MiB", excess,
                  IO_MAX_INFLATION, IO_FREE_INFLATION >> 20);
}

/* ---- Messages, paths and names ------------------------------------------------------------- */

void io_prefix_error(tffi_job *job, const char *subject) {
    int32_t status = job->status;
    if (status == TFFI_OK)
        return;
    tffi_value cause = job->api->recover(job);
    TFFI_FAIL(job, status, "%s: %.*s", subject, (int)cause.count, cause.text);
}

const char *io_path(tffi_job *job, tffi_value path) {
    if (path.count == 0 || memchr(path.text, 0, (size_t)path.count))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a path can't be empty or hold a NUL character");
    return job->api->copy(job, path).text;
}

tffi_value io_sibling_path(tffi_job *job, const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    return job->api->format(job, "%.*s%s", slash ? (int)(slash - path) + 1 : 0, path, name);
}

bool io_is_utf8(tffi_value string) {
    json_t *checked = json_stringn(string.count ? string.text : "", (size_t)string.count);
    json_decref(checked);
    return checked != NULL;
}

tffi_value io_names_to_dict(tffi_job *job, tffi_value value) {
    int64_t named = 0;
    for (int64_t i = 0; value.kind == TFFI_LIST && i < value.count; i++)
        named += value.items[i].name != NULL;
    if (named == 0)
        return value;
    if (named < value.count)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "a list must name all of its items, or none");
    tffi_value dict = inspect_new_dict(job, named);
    for (int64_t i = 0; i < named; i++)
        inspect_put(&dict, inspect_key(value, i), inspect_item(value, i));
    return dict;
}

/* ---- Containers ---------------------------------------------------------------------------- */

bool io_append(tffi_job *job, io_vector *vector, const void *item, int64_t item_size) {
    if (job->status)
        return false;
    if (vector->count == vector->capacity) {
        int64_t capacity = 2 * vector->capacity + 2;
        void *items = job->api->allocate(job, capacity, item_size);
        if (!items)
            return false;
        if (vector->count)
            memcpy(items, vector->items, (size_t)(vector->count * item_size));
        *vector = (io_vector){items, vector->count, capacity};
    }
    memcpy((char *)vector->items + vector->count++ * item_size, item, (size_t)item_size);
    return true;
}

static void release_json(void *json) { json_decref(json); }

json_t *io_own_json(tffi_job *job, json_t *json) {
    static const tffi_class json_class = {"Json", release_json};
    if (json)
        job->api->object_new(job, &json_class, json);
    else
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    return job->status ? NULL : json;
}

lookup *io_lookup_new(tffi_job *job) { return io_own_json(job, json_object()); }

/* ---- Dtypes -------------------------------------------------------------------------------- */

static const struct {
    const char *dtype, *names[3];
} dtype_names[] = {
    {"float32", {"F32", "FloatStorage", "f4"}},
    {"float64", {"F64", "DoubleStorage", "f8"}},
    {"float16", {"F16", "HalfStorage", "f2"}},
    {"bfloat16", {"BF16", "BFloat16Storage"}},
    {"int64", {"I64", "LongStorage", "i8"}},
    {"int32", {"I32", "IntStorage", "i4"}},
    {"int16", {"I16", "ShortStorage", "i2"}},
    {"int8", {"I8", "CharStorage", "i1"}},
    {"uint8", {"U8", "ByteStorage", "u1"}},
    {"bool", {"BOOL", "BoolStorage", "b1"}},
    {"complex64", {"C64", "ComplexFloatStorage", "c8"}},
    {"complex128", {NULL, "ComplexDoubleStorage", "c16"}},
    {"qint8", {NULL, "QInt8Storage"}},
    {"quint8", {NULL, "QUInt8Storage"}},
    {"qint32", {NULL, "QInt32Storage"}},
    {"uint16", {"U16", NULL, "u2"}},
    {"uint32", {"U32", NULL, "u4"}},
    {"uint64", {"U64", NULL, "u8"}},
    {"float8_e4m3fn", {"F8_E4M3"}},
    {"float8_e4m3fnuz", {"F8_E4M3FNUZ"}},
    {"float8_e5m2", {"F8_E5M2"}},
    {"float8_e5m2fnuz", {"F8_E5M2FNUZ"}},
    {"float8_e8m0fnu", {"F8_E8M0"}},
    {"float4_e2m1fn_x2", {"F4"}},
};

enum { DTYPE_NAME_COUNT = sizeof dtype_names / sizeof *dtype_names };

const char *io_dtype_name(io_naming naming, int32_t dtype) {
    for (int i = 0; i < DTYPE_NAME_COUNT; i++)
        if (strcmp(dtype_names[i].dtype, ops_api->dtype_info(dtype)->name) == 0)
            return dtype_names[i].names[naming];
    return NULL;
}

int32_t io_find_dtype(io_naming naming, const char *name) {
    for (int i = 0; i < DTYPE_NAME_COUNT; i++)
        if (dtype_names[i].names[naming] && strcmp(dtype_names[i].names[naming], name) == 0)
            return ops_api->code_find(TFFI_DTYPE, dtype_names[i].dtype,
                                      strlen(dtype_names[i].dtype));
    return -1;
}
