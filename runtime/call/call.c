/* The life of a call: match, shift indices, run on one of three paths, and hand the results over.
 * Each function here gives results that the caller owns. */
#include "call/autocast.h"
#include "call/index_base.h"
#include "call/kernel.h"
#include "call/match.h"
#include "call/prepare.h"
#include "call/shapes.h"
#include "call/typed.h"
#include "core/collector.h"
#include "core/values.h"

static tffi_value run(tffi_job *job, overload *which, tffi_value *matched) {
    tffi_value owned = values_make(TFFI_NONE, 0, 0, 0);
    if (UNLIKELY(!prepare(job, which)))
        return owned;
    if (UNLIKELY(which->prepared.refuse))
        which->prepared.refuse(job, &which->schema, matched);
    const route *way = job_settings(job)->boxed ? NULL : which->prepared.route;
    return way && typed_call(job, way, matched, NULL, &owned) ? owned
                                                              : kernel_run(job, which, matched);
}

/* Null unless the context's index base changes something. */
static const roles *shifts_for(tffi_job *job, overload *which) {
    const roles *shifts =
        UNLIKELY(job_settings(job)->one_based) ? index_base_roles(job, which) : NULL;
    if (LIKELY(!shifts || !shifts->acts))
        return NULL;
    index_base_check(job, &which->schema, shifts);
    return shifts;
}

static tffi_value run_in_base(tffi_job *job, overload *which, tffi_value *matched) {
    const schema *signature = &which->schema;
    const roles *shifts = shifts_for(job, which);
    for (int32_t i = 0; shifts && i < signature->parameter_count; i++)
        index_base_shift_in(job, signature, shifts, i, &matched[i]);
    if (UNLIKELY(job->status))
        return values_make(TFFI_NONE, 0, 0, 0);
    tffi_value owned = run(job, which, matched);
    return shifts ? index_base_finish(job, signature, shifts, owned) : owned;
}

OUT_OF_LINE static void require_gradient(tffi_job *job, tffi_value tensor) {
    TFFI_CALL(job, "requires_grad_", tensor);
}

static bool may_outdate_casts(const choice *made) {
    return !made->repeatable && bridge.has_casts();
}

/* The way for any call: all its arguments are first laid out as a kernel gets them. */
OUT_OF_LINE __attribute__((flatten)) static tffi_value
run_laid_out(tffi_job *job, const choice *made, const tffi_value *args) {
    overload *which = made->overload, *plain = UNLIKELY(which->factory) ? which->factory : which;
    tffi_value matched[SCHEMA_MAX_PARAMETERS];
    match_lay_out(job, made, args, matched);
    if (UNLIKELY(job->status))
        return values_make(TFFI_NONE, 0, 0, 0);
    const shapes *saved =
        UNLIKELY(which->resizes) ? shapes_save(job, &which->schema, matched) : NULL;
    tffi_value owned = run_in_base(job, plain, matched);
    if (UNLIKELY(saved) && job->status)
        shapes_restore(job, saved);
    if (UNLIKELY(which->factory) && matched[plain->schema.parameter_count].integer)
        require_gradient(job, owned);
    if (UNLIKELY(may_outdate_casts(made)))
        autocast_note_call(plain, matched);
    return owned;
}

/* The way for most calls: straight from the caller's arguments. False if this isn't one. */
static bool run_by_route(tffi_job *job, const choice *made, const tffi_value *args,
                         tffi_value *owned) {
    return LIKELY(made->route && !job_settings(job)->boxed && !may_outdate_casts(made)) &&
           typed_call(job, made->route, args, shifts_for(job, made->overload), owned);
}

static const tffi_op *find(tffi_job *job, const char *name) {
    return job_given(job, name, "name") && runtime_ready(job) ? registry_find(job, name) : NULL;
}

/* Flattened: all that the usual call runs is one function, and the rest is marked OUT_OF_LINE.
 * `target` is an op or its name. Six parameters fit in registers, so the two entries jump here. */
HOT __attribute__((flatten, noinline)) static int32_t call(tffi_context *cx, const void *target,
                                                           const tffi_value *args, int64_t count,
                                                           tffi_value *result, bool by_name) {
    frame room;
    tffi_job *job = job_open(&room, cx, result);
    const tffi_op *op = by_name ? find(job, target) : target;
    tffi_value owned = values_make(TFFI_NONE, 0, 0, 0);
    choice fresh;
    const choice *made = job_given(job, op, "op") ? match(job, op, &args, count, &fresh) : NULL;
    if (LIKELY(made)) {
        room.may_retry = made->repeatable;
        if (!run_by_route(job, made, args, &owned))
            owned = run_laid_out(job, made, args);
    }
    return job_finish(job, owned, result);
}

typedef struct request {
    tffi_context *cx;
    const void *target;
    const tffi_value *args;
    int64_t count;
    tffi_value *result;
    bool by_name;
} request;

static int32_t attempt(const void *data) {
    const request *asked = data;
    return call(asked->cx, asked->target, asked->args, asked->count, asked->result, asked->by_name);
}

HOT __attribute__((flatten, noinline)) static int32_t
call_with_collector(tffi_context *cx, const void *target, const tffi_value *args, int64_t count,
                    tffi_value *result, bool by_name) {
    const request asked = {cx, target, args, count, result, by_name};
    return collector_call(cx, args, count, attempt, &asked, result);
}

HOT EXPORT int32_t tffi_call_op(tffi_context *cx, const char *name, const tffi_value *args,
                                int64_t count, tffi_value *result) {
    return (collector_is_set(cx) ? call_with_collector : call)(cx, name, args, count, result, true);
}

HOT EXPORT int32_t tffi_op_call(tffi_context *cx, const tffi_op *op, const tffi_value *args,
                                int64_t count, tffi_value *result) {
    return (collector_is_set(cx) ? call_with_collector : call)(cx, op, args, count, result, false);
}

HOT EXPORT int32_t tffi_op_call_in_base(tffi_context *cx, int32_t base, const tffi_op *op,
                                        const tffi_value *args, int64_t count, tffi_value *result) {
    if (UNLIKELY(base != 0 && base != 1)) {
        frame room;
        tffi_job *job = job_open(&room, cx, result);
        return job_close(
            job, job_fail(job, TFFI_ERROR_USAGE, "the index base is 0 or 1, not %d", base), result);
    }
    bool *one_based = &(cx ? cx : &thread_self()->null_context)->settings.one_based,
         was = *one_based;
    *one_based = base;
    int32_t status = tffi_op_call(cx, op, args, count, result);
    *one_based = was;
    return status;
}

EXPORT int32_t tffi_op_find(const char *name, const tffi_op **op, tffi_value *result) {
    frame room;
    tffi_job *job = job_open(&room, NULL, result);
    if (job_given(job, (const void *)op, "op"))
        *op = find(job, name);
    return job_close(job, tffi_none(), result);
}
