/* Recalls or searches for the cheapest overload, and lays the arguments out for it. */
#include "call/match.h"

#include <inttypes.h>

#include "call/convert.h"
#include "call/mismatch.h"
#include "core/values.h"

/* ---- Searching ----------------------------------------------------------------------------- */

static int rank_of(const tffi_value *arg) {
    return arg->name ? 2 : arg->flags & TFFI_RECEIVER ? 0 : 1;
}

static const tffi_value *sorted(tffi_job *job, const tffi_value *args, int32_t count) {
    tffi_value *copy = job_allocate(job, count, sizeof *copy), *next = copy;
    for (int rank = 0; copy && rank <= 2; rank++)
        for (int32_t i = 0; i < count; i++)
            if (rank_of(&args[i]) == rank)
                *next++ = args[i];
    return copy;
}

static arguments arranged(tffi_job *job, const tffi_value *args, int32_t count) {
    arguments given = {.count = count};
    bool in_order = true;
    for (int32_t i = 0; i < count; i++) {
        in_order &= i == 0 || rank_of(&args[i]) >= rank_of(&args[i - 1]);
        given.positional_count += rank_of(&args[i]) < 2;
        given.has_receiver |= rank_of(&args[i]) == 0;
    }
    given.all = in_order ? args : sorted(job, args, count);
    return given;
}

static void note_binding(tffi_job *job, const arguments *given, const binding *bound,
                         choice *made) {
    const schema *signature = &made->overload->schema;
    made->positional_count = given->positional_count;
    made->to_convert = bound->to_convert;
    made->lone_ints = 0;
    made->repeatable = made->overload->repeatable;
    made->converts_numbers = false;
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each parameter
        const tffi_value *value = bound->values[i];
        made->sources[i] = (int8_t)(!value                   ? SOURCE_DEFAULT
                                    : value == &bound->sizes ? SOURCE_SIZES
                                                             : value - given->all);
        const schema_type *type = &signature->parameters[i].type;
        made->lone_ints |= (uint64_t)(value && convert_is_lone_int(type, value)) << i;
        made->converts_numbers |= value && convert_depends_on_others(job, type, value);
    }
}

/* Gives the lowest cost, which is COST_NEVER if no overload fits. */
static int32_t cheapest(tffi_job *job, const tffi_op *op, const arguments *given, bool dear,
                        choice *made) {
    int32_t lowest = COST_NEVER;
    overload *candidate = atomic_load_explicit(&op->first, memory_order_acquire);
    for (; candidate && lowest > 0; candidate = registry_next(op, candidate)) {
        if (given->count < candidate->least_arguments ||
            given->count - given->positional_count < candidate->least_keywords ||
            candidate->unsupported)
            continue;
        binding bound;
        int32_t cost = bind_arguments(job, candidate, given, &bound, dear);
        if (cost < lowest) {
            lowest = cost;
            made->overload = candidate;
            note_binding(job, given, &bound, made);
        }
    }
    return lowest;
}

OUT_OF_LINE static const choice *search(tffi_job *job, const tffi_op *op, const tffi_value **args,
                                        int32_t count, choice *made) {
    const overload *newest = registry_newest();
    const arguments given = arranged(job, *args, count);
    const choice *kept = NULL;
    if (job->status)
        return NULL;
    made->overload = NULL;
    made->route = NULL;
    /* The dear conversions look inside tensors, so they are tried only when they could win. */
    if (cheapest(job, op, &given, false, made) >= COST_DEAR)
        cheapest(job, op, &given, true, made);
    else if (made->pattern && given.all == *args && !job->status)
        kept = choices_remember(job, op, made, *args, count, newest);
    if (!made->overload)
        mismatch_explain(job, op, &given);
    *args = given.all;
    return job->status ? NULL : kept ? kept : made;
}

const choice *match(tffi_job *job, const tffi_op *op, const tffi_value **args, int64_t count,
                    choice *fresh) {
    if (UNLIKELY(count < 0 || count > MATCH_MAX_ARGUMENTS)) {
        job_fail(job, count < 0 ? TFFI_ERROR_USAGE : TFFI_ERROR_LIMIT,
                 "a call has 0 to %d arguments, not %" PRId64, MATCH_MAX_ARGUMENTS, count);
        return NULL;
    }
    if (count > 0 && !job_given(job, *args, "args"))
        return NULL;
    uint64_t pattern = choices_pattern(job, *args, (int32_t)count);
    const choice *made = choices_find(op, pattern, *args);
    if (LIKELY(made))
        return made;
    const tffi_value *ordered = *args; /* a copy, so that the caller's can stay in a register */
    fresh->pattern = pattern;
    made = search(job, op, &ordered, (int32_t)count, fresh);
    *args = ordered;
    return made;
}

/* ---- Laying out ---------------------------------------------------------------------------- */

tffi_value match_argument(tffi_job *job, const choice *made, const tffi_value *args,
                          int32_t parameter) {
    const schema *signature = &made->overload->schema;
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each parameter
    int8_t source = made->sources[parameter];
    if (source == SOURCE_DEFAULT)
        return signature->parameters[parameter].default_value;
    tffi_value value = source >= 0 ? values_bare(&args[source])
                                   : values_make(TFFI_LIST, 0, (uintptr_t)&args[parameter],
                                                 (uint64_t)(made->positional_count - parameter));
    if (LIKELY(!(made->to_convert >> parameter & 1)))
        return value;
    const tffi_value given = source >= 0 ? args[source] : value;
    return convert_argument(job, signature, &signature->parameters[parameter], &given);
}

void match_lay_out(tffi_job *job, const choice *made, const tffi_value *args, tffi_value *matched) {
    const schema *signature = &made->overload->schema;
    for (int32_t i = 0, count = signature->parameter_count; i < count; i++)
        matched[i] = match_argument(job, made, args, i);
    if (UNLIKELY(made->converts_numbers))
        convert_numbers(job, signature, matched);
}
