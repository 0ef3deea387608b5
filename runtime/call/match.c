/* Recalls or searches for the cheapest overload, and lays the arguments out for it. */
#include "call/match.h"

#include <inttypes.h>

#include "call/choices.h"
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
    made->converts_numbers = false;
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each parameter
        const tffi_value *value = bound->values[i];
        made->sources[i] = (int8_t)(!value                   ? SOURCE_DEFAULT
                                    : value == &bound->sizes ? SOURCE_SIZES
                                                             : value - given->all);
        made->converts_numbers |=
            value && convert_depends_on_others(job, &signature->parameters[i].type, value);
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

/* Makes the choice, and leaves the arguments in the order that it refers to. */
OUT_OF_LINE static bool search(tffi_job *job, const tffi_op *op, const tffi_value **args,
                               int32_t count, choice *made) {
    const overload *newest = registry_newest();
    const arguments given = arranged(job, *args, count);
    if (job->status)
        return false;
    made->overload = NULL;
    /* The dear conversions look inside tensors, so they are tried only when they could win. */
    if (cheapest(job, op, &given, false, made) >= COST_DEAR)
        cheapest(job, op, &given, true, made);
    else if (made->pattern && given.all == *args && !job->status)
        choices_remember(job, op, made, *args, count, newest);
    if (!made->overload)
        mismatch_explain(job, op, &given);
    *args = given.all;
    return made->overload && !job->status;
}

/* ---- Laying out ---------------------------------------------------------------------------- */

static void lay_out(tffi_job *job, const choice *made, const tffi_value *args,
                    tffi_value *matched) {
    const schema *signature = &made->overload->schema;
    const schema_field *parameter = signature->parameters;
    for (int32_t i = 0, count = signature->parameter_count; i < count; i++, parameter++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each parameter
        int8_t source = made->sources[i];
        if (source >= 0)
            matched[i] = values_make(args[source].kind, 0, args[source].a, args[source].b);
        else if (source == SOURCE_DEFAULT)
            matched[i] = parameter->default_value;
        else
            matched[i] = values_make(TFFI_LIST, 0, (uintptr_t)&args[i],
                                     (uint64_t)(made->positional_count - i));
    }
    for (uint64_t left = made->to_convert; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        const tffi_value *value = made->sources[i] >= 0 ? &args[made->sources[i]] : &matched[i];
        matched[i] = convert_argument(job, signature, &signature->parameters[i], value);
    }
    if (UNLIKELY(made->converts_numbers))
        convert_numbers(job, signature, matched);
}

overload *match(tffi_job *job, const tffi_op *op, const tffi_value *args, int64_t count,
                tffi_value *matched) {
    if (UNLIKELY(count < 0 || count > MATCH_MAX_ARGUMENTS)) {
        job_fail(job, count < 0 ? TFFI_ERROR_USAGE : TFFI_ERROR_LIMIT,
                 "a call has 0 to %d arguments, not %" PRId64, MATCH_MAX_ARGUMENTS, count);
        return NULL;
    }
    if (count > 0 && !job_given(job, args, "args"))
        return NULL;
    choice fresh;
    fresh.pattern = choices_pattern(job, args, (int32_t)count);
    const choice *made = choices_find(op, fresh.pattern, args, (int32_t)count);
    if (UNLIKELY(!made)) {
        if (!search(job, op, &args, (int32_t)count, &fresh))
            return NULL;
        made = &fresh;
    }
    lay_out(job, made, args, matched);
    return job->status ? NULL : made->overload;
}
