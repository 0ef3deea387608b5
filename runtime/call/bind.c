/* Binds arguments to parameters, and prices their conversions. */
#include "call/bind.h"

#include "call/convert.h"
#include "core/values.h"
#include "op_facts.h"

static int32_t miss(binding *bound, mismatch why, int32_t parameter, const tffi_value *culprit) {
    bound->mismatch = why;
    bound->parameter = parameter;
    bound->culprit = culprit;
    return COST_NEVER;
}

static int32_t bind_positional(const overload *candidate, const arguments *given, binding *bound) {
    int32_t count = given->positional_count, extra = count - candidate->positional_count;
    if (extra > 0 && candidate->sizes < 0)
        return miss(bound, MISMATCH_TOO_MANY, -1, NULL);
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
            return miss(bound, MISMATCH_UNKNOWN_KEYWORD, -1, keyword);
        if (bound->values[i])
            return miss(bound, MISMATCH_GIVEN_TWICE, i, keyword);
        bound->values[i] = keyword;
    }
    return 0;
}

int32_t bind_arguments(tffi_job *job, const overload *candidate, const arguments *given,
                       binding *bound, bool costly) {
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
                return miss(bound, MISMATCH_MISSING, i, NULL);
        } else if (!convert_is_needless(&parameters[i].type, value)) {
            bound->to_convert |= UINT64_C(1) << i;
            conversion rules = {job, costly,
                                candidate->facts & FACT_TAKES_NUMBERS && !parameters[i].mutated};
            int32_t cost = convert_cost(&rules, &parameters[i].type, value);
            if (cost == COST_NEVER)
                return miss(bound, MISMATCH_KIND, i, value);
            total += cost;
        }
    }
    return candidate->facts & FACT_LAST_RESORT ? total + COST_COSTLY + 1 : total;
}
