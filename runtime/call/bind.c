/* Binds arguments to parameters, and prices their conversions. */
#include "call/bind.h"

#include "call/convert.h"
#include "core/values.h"
#include "op_facts.h"

static int32_t miss(binding *binding, mismatch why, int32_t parameter, const tffi_value *culprit) {
    binding->mismatch = why;
    binding->parameter = parameter;
    binding->culprit = culprit;
    return COST_NEVER;
}

static int32_t bind_positional(const overload *candidate, const arguments *given,
                               binding *binding) {
    int32_t count = given->positional_count, extra = count - candidate->positional_count;
    if (extra > 0 && candidate->sizes < 0)
        return miss(binding, MISMATCH_TOO_MANY, -1, NULL);
    if (extra > 0)
        count = candidate->positional_count;
    for (int32_t i = 0; i < candidate->schema.parameter_count; i++)
        binding->values[i] = i < count ? &given->all[i] : NULL;

    if (UNLIKELY(given->has_receiver && candidate->self > 0)) {
        /* The receiver moves to `self`, and those before that place close the gap. */
        for (int32_t i = 0; i < candidate->self; i++)
            binding->values[i] = binding->values[i + 1];
        binding->values[candidate->self] = &given->all[0];
    }
    if (extra <= 0)
        return 0;
    binding->sizes =
        values_make(TFFI_LIST, 0, (uintptr_t)&given->all[candidate->sizes], (uint64_t)extra + 1);
    binding->values[candidate->sizes] = &binding->sizes;
    return COST_SIZES;
}

static int32_t bind_keywords(const overload *candidate, const arguments *given, binding *binding) {
    for (int32_t k = given->positional_count; k < given->count; k++) {
        const tffi_value *keyword = &given->all[k];
        int32_t i = schema_find(&candidate->schema, keyword->name);
        if (i < 0 && strcmp(keyword->name, "input") == 0)
            i = candidate->self;
        if (i < 0)
            return miss(binding, MISMATCH_UNKNOWN_KEYWORD, -1, keyword);
        if (binding->values[i])
            return miss(binding, MISMATCH_GIVEN_TWICE, i, keyword);
        binding->values[i] = keyword;
    }
    return 0;
}

int32_t bind_arguments(tffi_job *job, const overload *candidate, const arguments *given,
                       binding *binding, bool costly) {
    int32_t total = bind_positional(candidate, given, binding);
    if (total == COST_NEVER ||
        (given->count > given->positional_count && bind_keywords(candidate, given, binding)))
        return COST_NEVER;
    const schema_field *parameters = candidate->schema.parameters;
    binding->to_convert = 0;
    for (int32_t i = 0; i < candidate->schema.parameter_count; i++) {
        const tffi_value *value = binding->values[i];
        if (!value) {
            if (!parameters[i].has_default)
                return miss(binding, MISMATCH_MISSING, i, NULL);
        } else if (!convert_is_needless(&parameters[i].type, value)) {
            binding->to_convert |= UINT64_C(1) << i;
            conversion rules = {job, costly,
                                candidate->facts & FACT_TAKES_NUMBERS && !parameters[i].mutated};
            int32_t cost = convert_cost(&rules, &parameters[i].type, value);
            if (cost == COST_NEVER)
                return miss(binding, MISMATCH_KIND, i, value);
            total += cost;
        }
    }
    return candidate->facts & FACT_LAST_RESORT ? total + COST_COSTLY + 1 : total;
}
