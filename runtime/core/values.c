/* The life of a value: checked on the way in, copied on the way out, and released. */
#include "core/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codes.h"
#include "core/job.h"
#include "core/table.h"

const char *values_kind_name(uint32_t kind) {
    static const char *const names[] = {"None",          "bool",  "int",     "int",    "float",
                                        "complex",       "str",   "bytes",   "Tensor", "object",
                                        "list",          "dict",  "dtype",   "device", "layout",
                                        "memory format", "slice", "ellipsis"};
    _Static_assert(sizeof names / sizeof *names == TFFI_ELLIPSIS + 1, "a name for each kind");
    return kind <= TFFI_ELLIPSIS ? names[kind] : "value of no known kind";
}

bool values_new_list(tffi_value *list, int64_t count) {
    tffi_value *items = calloc(count > 0 ? (size_t)count : 1, sizeof *items);
    if (items)
        *list = (tffi_value){TFFI_LIST, TFFI_ALLOCATED, .items = items, .count = count};
    return items != NULL;
}

bool values_new_text(tffi_value *text, uint32_t kind, const void *data, size_t length) {
    char *copy = malloc(length + 1);
    if (!copy)
        return false;
    if (length > 0)
        memcpy(copy, data, length);
    copy[length] = '\0';
    *text = (tffi_value){kind, TFFI_ALLOCATED, .text = copy, .count = (int64_t)length};
    return true;
}

OUT_OF_LINE static void release_memory(tffi_value *value) {
    const tffi_value owned = *value;
    *value = tffi_none();
    for (int64_t i = 0; values_has_items(&owned) && i < owned.count; i++)
        tffi_release(&owned.items[i]);
    free(owned.items);
}

/* The value is None before anything is let go of, since a deleter may look at it. */
__attribute__((flatten, noinline)) EXPORT void tffi_release(tffi_value *value) {
    if (!value)
        return;
    bool has_handle = values_has_handle(value);
    if (!has_handle && value->flags & TFFI_ALLOCATED && value->kind != TFFI_NONE) {
        release_memory(value);
        return;
    }
    bool owns_handle = has_handle && !(value->flags & TFFI_BORROWED);
    uint64_t handle = value->handle;
    memset(value, 0, sizeof *value);
    if (owns_handle)
        handles_release(handle);
}

/* ---- Checking ------------------------------------------------------------------------------ */

static bool check_span(tffi_job *job, const tffi_value *value) {
    const char *kind = values_kind_name(value->kind);
    if (value->count < 0 || (value->count > 0 && !value->data))
        job_fail(job, TFFI_ERROR_USAGE, "a %s has a null pointer or a negative count", kind);
    else if ((value->kind == TFFI_DICT && value->count % 2) ||
             (value->kind == TFFI_SLICE && value->count != 3))
        job_fail(job, TFFI_ERROR_USAGE, "a %s can't have %" PRId64 " items", kind, value->count);

    return !job->status;
}

static bool is_code(const tffi_value *value) {
    return value->kind >= TFFI_DTYPE && value->kind <= TFFI_MEMORY_FORMAT;
}

/* All but the items. */
static bool check_shallow(tffi_job *job, const tffi_value *value, int depth) {
    if (value->kind > TFFI_ELLIPSIS)
        job_fail(job, TFFI_ERROR_USAGE, "%" PRIu32 " is not a kind of value", value->kind);
    else if (depth > TFFI_MAX_NESTING)
        job_fail(job, TFFI_ERROR_LIMIT, "a value is nested more than %d deep", TFFI_MAX_NESTING);
    else if (value->name && strnlen(value->name, VALUES_MAX_NAME + 1) > VALUES_MAX_NAME)
        job_fail(job, TFFI_ERROR_LIMIT, "a name is longer than %d bytes", VALUES_MAX_NAME);
    else if (value->kind == TFFI_BOOL && value->a > 1)
        job_fail(job, TFFI_ERROR_USAGE, "a bool is 0 or 1, not %" PRId64, value->integer);
    else if (is_code(value) && !codes_name(value->kind, value->integer))
        job_fail(job, TFFI_ERROR_VALUE, "%" PRId64 " is not the code of a %s", value->integer,
                 values_kind_name(value->kind));
    else if (values_has_items(value) || value->kind == TFFI_STRING || value->kind == TFFI_BYTES)
        return check_span(job, value);
    return !job->status;
}

/* Gives how many of the allowed items are left, or -1 if the job fails. */
static int64_t check_nested(tffi_job *job, const tffi_value *value, int depth, int64_t allowed) {
    if (!check_shallow(job, value, depth))
        return -1;
    if (!values_has_items(value))
        return allowed;
    allowed -= value->count;
    if (allowed < 0)
        job_fail(job, TFFI_ERROR_LIMIT, "a value has more than %d items", VALUES_MAX_ITEMS);
    for (int64_t i = 0; i < value->count && allowed >= 0; i++)
        if (!values_is_plain(&value->items[i]) || value->items[i].name || depth == TFFI_MAX_NESTING)
            allowed = check_nested(job, &value->items[i], depth + 1, allowed);
    return allowed;
}

OUT_OF_LINE bool values_check(tffi_job *job, const tffi_value *value) {
    return check_nested(job, value, 0, VALUES_MAX_ITEMS) >= 0;
}

/* ---- Copying ------------------------------------------------------------------------------- */

/* The one lasting copy of a name. */
static const char *intern(tffi_job *job, const char *name) {
    static table names;
    static arena memory;
    char *known = table_find(&names, name);
    if (known)
        return known;
    lock_take(LOCK_NAMES);
    known = table_find(&names, name);
    if (!known && table_reserve(&names, &memory, 1)) {
        known = arena_text(&memory, name, strlen(name));
        if (known)
            table_add(&names, known, known);
    }
    lock_give(LOCK_NAMES);
    if (!known)
        job_out_of_memory(job);
    return known;
}

OUT_OF_LINE tffi_value values_code(tffi_job *job, uint32_t kind, int64_t code) {
    tffi_value value = tffi_tagged(kind, code);
    value.label = codes_name(kind, code);
    if (!value.label)
        return job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "torchffi has no name for the %s %" PRId64,
                        values_kind_name(kind), code);
    if (kind == TFFI_DEVICE && codes_device_index(code) >= 0) {
        char label[32];
        snprintf(label, sizeof label, "%s:%d", value.label, codes_device_index(code));
        value.label = intern(job, label);
    }
    return value;
}

static tffi_value duplicate(tffi_job *job, const tffi_value *value) {
    int64_t mark = job_mark(job);
    slot *pinned = job_pin(job, value, value->kind);
    tffi_value copy = {value->kind, .handle = pinned ? handles_duplicate(pinned) : 0};
    if (!copy.handle)
        job_out_of_memory(job);
    else if (pinned && value->kind == TFFI_OBJECT)
        copy.label = ((const object *)pinned->pointer)->type->name;
    job_rewind(job, mark);
    return copy;
}

/* On failure, what was copied so far is left for the caller to release. */
static void copy_nested(tffi_job *job, const tffi_value *value, tffi_value *copy, int depth) {
    if (values_has_handle(value)) {
        *copy = duplicate(job, value);
    } else if (is_code(value)) {
        *copy = values_code(job, value->kind, value->integer);
    } else if (value->kind == TFFI_STRING || value->kind == TFFI_BYTES) {
        if (!values_new_text(copy, value->kind, value->data, (size_t)value->count))
            job_out_of_memory(job);
    } else if (!values_has_items(value)) {
        *copy = (tffi_value){value->kind, .a = value->a, .b = value->b};
    } else if (values_new_list(copy, value->count)) {
        copy->kind = value->kind;
        copy->flags |= value->flags & TFFI_TUPLE;
        for (int64_t i = 0; i < value->count && !job->status; i++)
            copy_nested(job, &value->items[i], &copy->items[i], depth + 1);
    } else {
        job_out_of_memory(job);
    }
    if (value->name && depth > 0)
        copy->name = intern(job, value->name);
}

OUT_OF_LINE tffi_value values_copy(tffi_job *job, const tffi_value *value) {
    tffi_value copy = tffi_none();
    if (values_check(job, value))
        copy_nested(job, value, &copy, 0);
    if (job->status)
        tffi_release(&copy);
    return copy;
}

EXPORT int32_t tffi_value_copy(tffi_context *cx, const tffi_value *value, tffi_value *result) {
    frame frame;
    tffi_job *job = job_open(&frame, cx, result);
    return job_close(job, job_given(job, value, "value") ? *value : tffi_none(), result);
}
