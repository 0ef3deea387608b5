/* Shifts indices for a context whose base is 1. Nothing of the caller's is changed but an `out`,
 * and no result that autograd, or anything else, may have kept. */
#include "call/index_base.h"

#include "codes.h"
#include "core/tensors.h"
#include "core/values.h"
#include "dtypes.h"
#include "text.h"

typedef struct shift {
    tffi_job *job;
    const char *op;
    const char *parameter; /* null for a result */
    role role;
} shift;

static int64_t step_of(const shift *shift) { return shift->parameter ? -1 : 1; }

static tffi_value refuse_zero(const shift *shift) {
    return job_fail(shift->job, TFFI_ERROR_INDEX,
                    "%s: argument '%s' holds 0, but %s count from 1 under index base 1", shift->op,
                    shift->parameter, shift->role == ROLE_DIM ? "dimensions" : "indices");
}

static tffi_value refuse_unknown(const shift *shift) {
    const char *what = shift->parameter
                           ? job_format(shift->job, "argument '%s'", shift->parameter).text
                           : "its result";
    return job_fail(shift->job, TFFI_ERROR_NOT_IMPLEMENTED,
                    "%s is refused under index base 1, since it is unknown whether %s holds an "
                    "index. Call it under base 0, or describe it with torchffi::set_roles.",
                    shift->op, what);
}

/* ---- Tensors ------------------------------------------------------------------------------- */

/* Adds `step` to all but the negative elements, and tells whether any was zero. */
static inline bool add_to_elements(const void *from, void *to, int64_t count, bool is_wide,
                                   int64_t step) {
    bool has_zero = false;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = is_wide ? ((const int64_t *)from)[i] : ((const int32_t *)from)[i];
        uint64_t shifted = (uint64_t)index + (uint64_t)(index < 0 ? 0 : step);
        has_zero |= index == 0;
        if (is_wide)
            ((uint64_t *)to)[i] = shifted;
        else
            ((uint32_t *)to)[i] = (uint32_t)shifted;
    }
    return has_zero;
}

static bool is_private_result(const shift *shift, tffi_value tensor) {
    const slot *pinned = shift->parameter ? NULL : job_pin(shift->job, &tensor, TFFI_TENSOR);
    return pinned && bridge.tensor_is_private(pinned->pointer);
}

/* One pass and one op at most, where libtorch would take four of each. */
static tffi_value shift_in_memory(const shift *shift, tffi_value tensor, tffi_array from) {
    tffi_job *job = shift->job;
    if (!from.contiguous) {
        tensor = TFFI_CALL(job, "contiguous", tensor);
        from = tensors_describe(job, tensor);
    }
    bool in_place = is_private_result(shift, tensor);
    tffi_value shifted = in_place ? tensor : tensors_empty(job, &from, from.dtype);
    tffi_array to = in_place ? from : tensors_describe(job, shifted);
    if (job->status)
        return tffi_none();
    bool has_zero = add_to_elements(from.data, to.data, from.element_count,
                                    from.dtype == TFFI_INT64, step_of(shift));
    return has_zero && shift->parameter ? refuse_zero(shift) : shifted;
}

static bool has_elements(const tffi_array *array) {
    return array->element_count > 0 && tffi_device_type(array->device) != TFFI_META;
}

static tffi_value shift_by_ops(const shift *shift, tffi_value tensor) {
    tffi_job *job = shift->job;
    if (shift->parameter && !TFFI_CALL(job, "is_nonzero", TFFI_CALL(job, "all", tensor)).integer)
        return refuse_zero(shift);
    return TFFI_CALL(job, "add", tensor, TFFI_CALL(job, "ge", tensor, tffi_int(0)),
                     tffi_named("alpha", tffi_int(step_of(shift))));
}

/* Fails unless the dtype holds every value: int64 has no 1.5, and uint8 has no 256. */
static tffi_value cast_exactly(const shift *shift, tffi_value tensor, int32_t from, int32_t to) {
    tffi_job *job = shift->job;
    tffi_value cast = TFFI_CALL(job, "to", tensor, tffi_dtype(to));
    if (TFFI_CALL(job, "equal", TFFI_CALL(job, "to", cast, tffi_dtype(from)), tensor).integer)
        return cast;
    return job_fail(job, TFFI_ERROR_VALUE, "%s: under index base 1, these indices %s %s", shift->op,
                    to == TFFI_INT64 ? "must be whole numbers that fit in" : "don't fit in",
                    dtypes_get(to)->name);
}

static tffi_value shift_elements(const shift *shift, tffi_value tensor) {
    tffi_array array = tensors_describe(shift->job, tensor);
    if (shift->job->status || !has_elements(&array))
        return tensor;
    if (array.dtype == TFFI_INT64 || array.dtype == TFFI_INT32)
        return array.device == TFFI_CPU && array.data ? shift_in_memory(shift, tensor, array)
                                                      : shift_by_ops(shift, tensor);
    tffi_value wide = cast_exactly(shift, tensor, array.dtype, TFFI_INT64);
    return cast_exactly(shift, shift_elements(shift, wide), TFFI_INT64, array.dtype);
}

static tffi_value shift_boxes(const shift *shift, tffi_value boxes) {
    tffi_job *job = shift->job;
    tffi_array array = tensors_describe(job, boxes);
    if (job->status || array.rank < 2 || array.shape[1] == 0)
        return boxes; /* the op will say what is wrong with them */
    tffi_value copy = TFFI_CALL(job, "clone", boxes);
    tffi_value batch = TFFI_CALL(job, "select", copy, tffi_int(1), tffi_int(0));
    TFFI_CALL(job, "copy_", batch, shift_elements(shift, batch));
    return copy;
}

static tffi_value shift_tensor(const shift *shift, tffi_value tensor) {
    const slot *pinned = job_pin(shift->job, &tensor, TFFI_TENSOR);
    if (!pinned)
        return tensor;
    bridge_traits traits = bridge.tensor_traits(pinned->pointer);
    int32_t family =
        dtypes_get(traits.dtype) ? dtypes_get(traits.dtype)->family : TFFI_FAMILY_OPAQUE;
    bool is_integer = family == TFFI_FAMILY_SIGNED || family == TFFI_FAMILY_UNSIGNED;
    bool is_shifted = is_integer || family == TFFI_FAMILY_FLOATING;
    switch (shift->role) {
    case ROLE_UNKNOWN:
        return is_integer ? refuse_unknown(shift) : tensor;
    case ROLE_BOXES:
        return is_shifted ? shift_boxes(shift, tensor) : tensor;
    case ROLE_LABEL:
        is_shifted = is_integer;
        break;
    case ROLE_SUBSCRIPT:
        is_shifted = is_integer && traits.dtype != TFFI_UINT8;
        break;
    case ROLE_SPLIT:
        is_shifted &= !tensors_describe_number(shift->job, &tensor).element_count;
        break;
    default:
        break;
    }
    return is_shifted ? shift_elements(shift, tensor) : tensor;
}

/* ---- Values -------------------------------------------------------------------------------- */

static inline void shift_int(const shift *shift, tffi_value *value) {
    if (UNLIKELY(shift->role == ROLE_UNKNOWN))
        refuse_unknown(shift);
    else if (UNLIKELY(value->integer == 0 && shift->parameter))
        refuse_zero(shift);
    else if (value->integer >= 0)
        value->a += (uint64_t)step_of(shift);
}

/* Gives a list items of its own, which the job may change. */
static bool detach_items(tffi_job *job, tffi_value *list) {
    tffi_value *items = job_allocate(job, list->count, sizeof *items);
    if (items && list->count > 0)
        list->items = memcpy(items, list->items, (size_t)list->count * sizeof *items);
    list->flags &= ~(uint32_t)TFFI_ALLOCATED;
    return items;
}

static void shift_value(const shift *shift, tffi_value *value) {
    if (value->kind == TFFI_INT) {
        shift_int(shift, value);
    } else if (value->kind == TFFI_TENSOR) {
        *value = tffi_named(value->name, shift_tensor(shift, tffi_named(NULL, *value)));
    } else if (values_has_items(value) && detach_items(shift->job, value)) {
        /* Only a slice's start shifts, and only a dict's values. */
        int64_t count = value->kind == TFFI_SLICE ? 1 : value->count;
        int64_t step = value->kind == TFFI_DICT ? 2 : 1;
        for (int64_t i = step - 1; i < count && !shift->job->status; i += step)
            shift_value(shift, &value->items[i]);
    }
}

/* ---- Calls --------------------------------------------------------------------------------- */

const roles *index_base_shifts(tffi_job *job, overload *overload) {
    const roles *roles = index_base_roles(job, overload);
    if (roles && roles->refused)
        job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED,
                 "%s is refused under index base 1, since it is a private or backward op that "
                 "holds a dimension or an index. Call it under base 0.",
                 overload->schema.name);
    return roles && roles->acts ? roles : NULL;
}

OUT_OF_LINE void index_base_shift_argument(tffi_job *job, const schema *schema, const roles *roles,
                                           int32_t parameter, tffi_value *value) {
    const shift shift = {job, schema->name, schema->parameters[parameter].name,
                         roles->parameters[parameter]};
    if (LIKELY(value->kind == TFFI_INT))
        shift_int(&shift, value);
    else
        shift_value(&shift, value);
}

OUT_OF_LINE void index_base_explain_failure(tffi_job *job, const schema *schema,
                                            const roles *roles) {
    int32_t status = job->status;
    bool shifted = false;
    for (int32_t i = 0; i < schema->parameter_count; i++)
        shifted |= roles_acts(roles->parameters[i]) && roles->parameters[i] != ROLE_UNKNOWN;
    if (!shifted ||
        (status != TFFI_ERROR_INDEX && status != TFFI_ERROR_RUNTIME && status != TFFI_ERROR_VALUE))
        return;
    const char *message = job_recover(job).text;
    job_fail(job, status, "%s%s", message,
             strpbrk(message, "0123456789")
                 ? " (Dimensions and indices in this message count from 0, not from 1.)"
                 : "");
}

static void shift_field(const shift *shift, const roles *roles, tffi_value *record) {
    if (record->kind != TFFI_LIST || !detach_items(shift->job, record))
        return;
    for (int64_t i = 0; i < record->count; i++) {
        tffi_value *item = &record->items[i];
        if (item->name && text_is(roles->field, roles->field_length, item->name))
            shift_value(shift, item);
    }
}

OUT_OF_LINE tffi_value index_base_shift_result(tffi_job *job, const schema *schema,
                                               const roles *roles, int32_t result,
                                               tffi_value owned) {
    if (!roles_acts(roles->results[result]) || job->status)
        return owned;
    const shift shift = {job, schema->name, NULL, roles->results[result]};
    const tffi_value given = values_make(owned.kind, owned.flags & TFFI_TUPLE, owned.a, owned.b);
    tffi_value shifted = given;
    if (roles->field)
        shift_field(&shift, roles, &shifted);
    else
        shift_value(&shift, &shifted);
    if (job->status || shifted.a == given.a)
        return owned;
    if (owned.flags & TFFI_BORROWED) { /* an `out` */
        TFFI_CALL(job, "copy_", given, shifted);
        return owned;
    }
    shifted = job_export(job, &shifted);
    tffi_release(&owned);
    return shifted;
}
