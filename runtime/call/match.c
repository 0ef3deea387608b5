/* Binds arguments to parameters, prices each overload, and takes the cheapest. */
#include "call/match.h"

#include <inttypes.h>

#include "call/convert.h"
#include "call/mismatch.h"
#include "core/values.h"

/* ---- Arranging ----------------------------------------------------------------------------- */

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

static bool arrange(tffi_job *job, const tffi_value *args, int64_t count, arguments *given) {
    const uint32_t plain = 1U << TFFI_TENSOR | 1U << TFFI_INT | 1U << TFFI_FLOAT | 1U << TFFI_NONE;
    if (UNLIKELY(count < 0 || count > MATCH_MAX_ARGUMENTS)) {
        job_fail(job, count < 0 ? TFFI_ERROR_USAGE : TFFI_ERROR_LIMIT,
                 "a call has 0 to %d arguments, not %" PRId64, MATCH_MAX_ARGUMENTS, count);
        return false;
    }
    if (count > 0 && !job_given(job, args, "args"))
        return false;
    *given = (arguments){.all = args, .count = (int32_t)count};
    bool in_order = true;
    for (int i = 0, previous = 0; i < count; i++) {
        uint32_t kind = args[i].kind;
        if ((kind > TFFI_ELLIPSIS || !(plain >> kind & 1)) && !values_check(job, &args[i]))
            return false;
        int rank = rank_of(&args[i]);
        in_order &= rank >= previous;
        previous = rank;
        given->positional_count += rank < 2;
        given->has_receiver |= rank == 0;
    }
    if (UNLIKELY(!in_order))
        given->all = sorted(job, args, given->count);
    return !job->status;
}

/* ---- Binding ------------------------------------------------------------------------------- */

static int32_t miss(binding *bound, misfit why, int32_t parameter, const tffi_value *culprit) {
    bound->misfit = why;
    bound->parameter = parameter;
    bound->culprit = culprit;
    return COST_NEVER;
}

static inline int32_t bind_positional(const overload *candidate, const arguments *given,
                                      binding *bound) {
    int32_t count = given->positional_count, extra = count - candidate->positional_count;
    if (extra > 0 && candidate->sizes < 0)
        return miss(bound, MISFIT_TOO_MANY, -1, NULL);
    if (extra > 0)
        count = candidate->positional_count;
    for (int32_t i = 0; i < candidate->schema.parameter_count; i++)
        bound->values[i] = i < count ? &given->all[i] : NULL;

    if (UNLIKELY(given->has_receiver && candidate->self > 0)) {
        /* The receiver moves to `self`, and those before that place close the gap. */
        for (int32_t i = 0; i < candidate->self; i++)
            bound->values[i] = bound->values[i + 1];
        bound->values[candidate->self] = &given->all[0];
    }
    if (extra <= 0)
        return 0;
    bound->sizes =
        values_make(TFFI_LIST, 0, (uintptr_t)&given->all[candidate->sizes], (uint64_t)extra + 1);
    bound->values[candidate->sizes] = &bound->sizes;
    return COST_SIZES;
}

static int32_t bind_keywords(const overload *candidate, const arguments *given, binding *bound) {
    for (int32_t k = given->positional_count; k < given->count; k++) {
        const tffi_value *keyword = &given->all[k];
        int32_t i = schema_find(&candidate->schema, keyword->name);
        if (i < 0 && strcmp(keyword->name, "input") == 0)
            i = candidate->self;
        if (i < 0)
            return miss(bound, MISFIT_UNKNOWN_KEYWORD, -1, keyword);
        if (bound->values[i])
            return miss(bound, MISFIT_GIVEN_TWICE, i, keyword);
        bound->values[i] = keyword;
    }
    return 0;
}

/* Without `dear`, the conversions that cost COST_DEAR are ruled out. */
__attribute__((always_inline)) static inline int32_t
bind(tffi_job *job, const overload *candidate, const arguments *given, binding *bound, bool dear) {
    int32_t total = bind_positional(candidate, given, bound);
    if (total == COST_NEVER ||
        (given->count > given->positional_count && bind_keywords(candidate, given, bound)))
        return COST_NEVER;
    const schema_field *parameters = candidate->schema.parameters;
    bound->to_convert = 0;
    for (int32_t i = 0; i < candidate->schema.parameter_count; i++) {
        const tffi_value *value = bound->values[i];
        if (!value) {
            if (!parameters[i].has_default)
                return miss(bound, MISFIT_MISSING, i, NULL);
        } else if (!convert_is_needless(&parameters[i].type, value)) {
            bound->to_convert |= UINT64_C(1) << i;
            conversion rules = {job, dear, candidate->wraps_numbers && !parameters[i].mutated};
            int32_t cost = convert_cost(&rules, &parameters[i].type, value);
            if (cost == COST_NEVER)
                return miss(bound, MISFIT_KIND, i, value);
            total += cost;
        }
    }
    return total;
}

int32_t match_bind(tffi_job *job, const overload *candidate, const arguments *given,
                   binding *bound) {
    return bind(job, candidate, given, bound, true);
}

/* ---- Choosing ------------------------------------------------------------------------------ */

typedef struct choice {
    overload *overload;
    int32_t cost;
    binding *bound;
} choice;

__attribute__((always_inline)) static inline choice
cheapest(tffi_job *job, const tffi_op *op, const arguments *given, binding room[2], bool dear) {
    choice best = {NULL, COST_NEVER, &room[0]};
    overload *candidate = atomic_load_explicit(&op->first, memory_order_acquire);
    for (; candidate && best.cost > 0; candidate = registry_next(op, candidate)) {
        if (given->count < candidate->least_arguments ||
            given->count - given->positional_count < candidate->least_keywords ||
            candidate->unsupported)
            continue;
        binding *bound = &room[best.bound == &room[0]];
        int32_t cost = bind(job, candidate, given, bound, dear);
        if (cost < best.cost)
            best = (choice){candidate, cost, bound};
    }
    return best;
}

overload *match(tffi_job *job, const tffi_op *op, const tffi_value *args, int64_t count,
                tffi_value *matched) {
    arguments given;
    binding room[2];
    if (!arrange(job, args, count, &given))
        return NULL;
    /* The dear conversions look inside tensors, so they are tried only when they could win. */
    choice best = cheapest(job, op, &given, room, false);
    if (UNLIKELY(best.cost >= COST_DEAR))
        best = cheapest(job, op, &given, room, true);
    if (UNLIKELY(!best.overload || job->status)) {
        mismatch_explain(job, op, &given);
        return NULL;
    }
    const schema *signature = &best.overload->schema;
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        const schema_field *parameter = &signature->parameters[i];
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): bind set one for each parameter
        const tffi_value *value = best.bound->values[i];
        if (!value)
            matched[i] = parameter->default_value;
        else if (!(best.bound->to_convert >> i & 1))
            matched[i] = values_make(value->kind, 0, value->a, value->b);
        else
            matched[i] = convert_argument(job, signature, parameter, value);
    }
    if (job_settings(job)->whole_floats || best.cost >= COST_DEAR)
        convert_numbers(job, signature, matched);
    return job->status ? NULL : best.overload;
}
