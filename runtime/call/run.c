/* Takes a lowered call's steps around its instruction. */
#include "call/run.h"

#include "call/autocast.h"
#include "call/checks.h"
#include "call/convert.h"
#include "call/gradient.h"
#include "call/index_base.h"
#include "call/numbers.h"
#include "call/shapes.h"
#include "core/values.h"
#include "execute/execute.h"
#include "op_facts.h"

/* ---- From arguments to operands ------------------------------------------------------------ */

static tffi_value argument_for(tffi_job *job, const resolution *resolution, const tffi_value *args,
                               int32_t parameter) {
    const schema *schema = &resolution->overload->schema;
    int8_t source = resolution->sources[parameter];
    if (source == SOURCE_DEFAULT)
        return schema->parameters[parameter].default_value;
    tffi_value value = source >= 0
                           ? values_bare(&args[source])
                           : values_make(TFFI_LIST, 0, (uintptr_t)&args[parameter],
                                         (uint64_t)(resolution->positional_count - parameter));
    if (LIKELY(!(resolution->to_convert & BIT(parameter))))
        return value;
    const tffi_value given = source >= 0 ? args[source] : value;
    return convert_argument(job, schema, &schema->parameters[parameter], &given);
}

void run_load(tffi_job *job, const lowered *call, const tffi_value *args, tffi_value *operands) {
    const schema *schema = &call->overload->schema;
    FOR_EACH_BIT (i, call->to_load)
        operands[i] = argument_for(job, &call->resolution, args, (int32_t)i);
    if (UNLIKELY(call->resolution.converts_numbers) && !job->status)
        convert_numbers(job, schema, operands, call->to_load);
    FOR_EACH_BIT (i, job->status ? 0 : call->to_shift)
        index_base_shift_argument(job, schema, call->roles, (int32_t)i, &operands[i]);
    if (UNLIKELY(call->overload->facts & FACTS_CHECKED) && !job->status)
        checks_run(job, call->overload, operands);
}

static void **pin(tffi_job *job, const tffi_value *tensor) {
    slot *pinned = job_pin(job, tensor, TFFI_TENSOR);
    return LIKELY(pinned) ? &pinned->pointer : NULL;
}

static tffi_value pin_list(tffi_job *job, const tffi_value *list) {
    void **tensors = job_allocate(job, list->count, sizeof *tensors);
    for (int64_t i = 0; i < list->count && !job->status; i++) {
        void **tensor = list->items[i].kind == TFFI_NONE ? NULL : pin(job, &list->items[i]);
        tensors[i] = tensor ? *tensor : (void *)bridge.undefined_tensor;
    }
    return values_make(OPERAND_TENSORS, 0, (uintptr_t)tensors, job->status ? 0 : list->b);
}

/* Completes the operands of a call through libffi, with raw tensors in the place of handles. They
 * are pinned until the job ends. Gives the first tensor, or null. */
static const void *pin_operands(tffi_job *job, const lowered *call, const tffi_value *args,
                                tffi_value *operands) {
    void **first = NULL;
    FOR_EACH_BIT (i, call->instruction.operands) {
        const tffi_value *value =
            call->to_load & BIT(i) ? &operands[i] : &args[call->resolution.sources[i]];
        if (LIKELY(value->kind == TFFI_TENSOR)) {
            void **tensor = pin(job, value);
            operands[i] = values_make(OPERAND_TENSOR, 0, (uintptr_t)tensor, 0);
            first = first ? first : tensor;
        } else if (value->kind == TFFI_LIST && call->tensor_lists & BIT(i)) {
            operands[i] = pin_list(job, value);
        } else {
            operands[i] = values_bare(value);
        }
    }
    return first ? *first : NULL;
}

/* ---- From results to the caller's ---------------------------------------------------------- */

/* Where a call's results come from. */
typedef struct origin {
    const lowered *call;
    const tffi_value *args;
    const void *base; /* the tensor whose storage they may share, or null */
} origin;

static tffi_value export_result(tffi_job *job, const origin *from, int32_t index,
                                const tffi_value *given) {
    const lowered *call = from->call;
    tffi_value result = values_make(given->kind, given->flags, given->a, given->b);
    if (LIKELY(given->kind == RESULT_RAW_TENSOR)) {
        result = job_own_tensor(job, (void *)given->data, from->base);
    } else if (given->kind == RESULT_OPERAND) {
        int32_t parameter = call->overload->schema.results[index].source;
        result = values_borrowed(&from->args[call->resolution.sources[parameter]]);
    } else if (given->kind == TFFI_LIST && call->instruction.plan) {
        for (int64_t i = 0; i < given->count; i++)
            given->items[i] = job_own_tensor(job, (void *)given->items[i].data, from->base);
    }
    return UNLIKELY(call->roles)
               ? index_base_shift_result(job, &call->overload->schema, call->roles, index, result)
               : result;
}

OUT_OF_LINE static tffi_value export_tuple(tffi_job *job, origin from, const tffi_value *results) {
    const schema *schema = &from.call->overload->schema;
    tffi_value tuple = tffi_none();
    if (schema->result_count > 0 && !values_new_list(&tuple, schema->result_count))
        job_out_of_memory(job);
    for (int32_t i = 0; i < schema->result_count; i++) {
        tffi_value item = export_result(job, &from, i, &results[i]);
        if (tuple.items)
            tuple.items[i] = tffi_named(schema->results[i].name, item);
        else
            tffi_release(&item);
    }
    tuple.flags |= tuple.items ? TFFI_TUPLE : 0;
    return tuple;
}

/* ---- A run --------------------------------------------------------------------------------- */

static tffi_value run(tffi_job *job, const lowered *call, const tffi_value *args);

/* The instruction gave no results. Unless it failed, it asks to be boxed. */
OUT_OF_LINE static tffi_value explain_or_box(tffi_job *job, const lowered *call,
                                             const tffi_value *args) {
    if (job->status && call->roles)
        index_base_explain_failure(job, &call->overload->schema, call->roles);
    lowered boxed = {.resolution = call->resolution};
    return !job->status && lower(job, &boxed, true) ? run(job, &boxed, args) : tffi_none();
}

static tffi_value run(tffi_job *job, const lowered *call, const tffi_value *args) {
    const overload *overload = call->overload;
    const instruction *instruction = &call->instruction;
    tffi_value operands[SCHEMA_MAX_PARAMETERS], results[SCHEMA_MAX_PARAMETERS];
    if (call->to_load)
        run_load(job, call, args, operands);
    const void *first_tensor =
        LIKELY(instruction->plan && !job->status) ? pin_operands(job, call, args, operands) : NULL;
    if (UNLIKELY(job->status))
        return values_make(TFFI_NONE, 0, 0, 0);
    if (call->with_cast_number.plan && numbers_cast(job, operands))
        instruction = &call->with_cast_number;
    if (UNLIKELY(!execute(job, instruction, operands, results)))
        return explain_or_box(job, call, args);
    if (UNLIKELY(call->guards_gradient))
        gradient_guard(job, &overload->schema, operands, results);
    const origin from = {call, args, overload->aliases ? first_tensor : NULL};
    return LIKELY(overload->schema.result_count == 1) ? export_result(job, &from, 0, results)
                                                      : export_tuple(job, from, results);
}

/* What must be known of the tensors that a call writes to, before it does. */
typedef struct writes {
    const shapes *old_shapes;
    bool outdates_casts;
} writes;

OUT_OF_LINE __attribute__((flatten)) static writes before_writes(tffi_job *job, const lowered *call,
                                                                 const tffi_value *args) {
    const overload *overload = call->overload;
    bool has_casts = bridge.has_casts();
    /* An op of libtorch with no result may write to anything, as _backward does. */
    writes noted = {NULL, !overload->def && overload->schema.result_count == 0};
    for (int32_t i = 0; i < overload->schema.parameter_count; i++) {
        int8_t source = call->resolution.sources[i];
        if (!overload->schema.parameters[i].mutated || source < 0)
            continue;
        if (call->keeps_shapes)
            noted.old_shapes = shapes_save(job, &args[source], noted.old_shapes);
        noted.outdates_casts |= has_casts && autocast_may_hold_weight(&args[source]);
    }
    return noted;
}

/* For a factory that was given `requires_grad`, which follows its own parameters. */
OUT_OF_LINE static void require_gradient(tffi_job *job, const lowered *call, const tffi_value *args,
                                         tffi_value tensor) {
    if (argument_for(job, &call->resolution, args, call->overload->schema.parameter_count).integer)
        TFFI_CALL(job, "requires_grad_", tensor);
}

tffi_value run_lowered(tffi_job *job, const lowered *call, const tffi_value *args) {
    writes noted = {NULL};
    if (!call->overload->repeatable && (call->keeps_shapes || bridge.has_casts()))
        noted = before_writes(job, call, args);
    tffi_value owned = run(job, call, args);
    if (UNLIKELY(call->overload != call->resolution.overload))
        require_gradient(job, call, args, owned);
    if (UNLIKELY(job->status && noted.old_shapes))
        shapes_restore(job, noted.old_shapes);
    if (UNLIKELY(noted.outdates_casts))
        bridge.forget_casts();
    return owned;
}
