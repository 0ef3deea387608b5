/* Binds the arguments to each overload in turn, and keeps the cheapest. */
#include "call/resolve.h"

#include "call/convert.h"
#include "call/mismatch.h"
#include "call/prepare.h"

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

static void note_binding(tffi_job *job, const arguments *given, const binding *binding,
                         resolution *resolution) {
    const schema *schema = &resolution->overload->schema;
    resolution->positional_count = given->positional_count;
    resolution->to_convert = binding->to_convert;
    resolution->converts_numbers = false;
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each parameter
        const tffi_value *value = binding->values[i];
        resolution->sources[i] = (int8_t)(!value                     ? SOURCE_DEFAULT
                                          : value == &binding->sizes ? SOURCE_SIZES
                                                                     : value - given->all);
        resolution->converts_numbers |=
            value && convert_depends_on_others(job, &schema->parameters[i].type, value);
    }
}

/* Gives the lowest cost, which is COST_NEVER if no overload fits. */
static int32_t cheapest(tffi_job *job, const tffi_op *op, const arguments *given, bool costly,
                        resolution *resolution) {
    int32_t lowest = COST_NEVER;
    overload *candidate = atomic_load_explicit(&op->first, memory_order_acquire);
    for (; candidate && lowest > 0; candidate = registry_next(op, candidate)) {
        prepare_facts(candidate);
        if (given->count < candidate->least_arguments ||
            given->count - given->positional_count < candidate->least_keywords ||
            candidate->unsupported)
            continue;
        binding binding;
        int32_t cost = bind_arguments(job, candidate, given, &binding, costly);
        if (cost < lowest) {
            lowest = cost;
            resolution->overload = candidate;
            note_binding(job, given, &binding, resolution);
        }
    }
    return lowest;
}

const tffi_value *resolve(tffi_job *job, const tffi_op *op, const tffi_value *args, int32_t count,
                          resolution *resolution) {
    const arguments given = arranged(job, args, count);
    if (job->status)
        return NULL;
    resolution->overload = NULL;
    /* The costly conversions look inside tensors, so they are tried only when they could win. */
    resolution->is_by_kinds = cheapest(job, op, &given, false, resolution) < COST_COSTLY;
    if (!resolution->is_by_kinds)
        cheapest(job, op, &given, true, resolution);
    if (!resolution->overload)
        mismatch_explain(job, op, &given);
    return given.all;
}
