/* Decides which steps a call needs. run.c takes them. */
#include "call/lower.h"

#include "call/index_base.h"
#include "call/prepare.h"
#include "call/shapes.h"
#include "op_facts.h"

bool lower(tffi_job *job, lowered *call, bool boxed) {
    overload *overload = call->overload = registry_plain(call->resolution.overload);
    call->roles = job_settings(job)->one_based ? index_base_shifts(job, overload) : NULL;
    if (job->status || !prepare(job, overload))
        return false;
    call->instruction = instruction_make(&overload->callee, boxed);
    call->with_cast_number = overload->on_tensors
                                 ? instruction_make(&overload->on_tensors->callee, boxed)
                                 : (instruction){NULL};
    call->keeps_shapes = shapes_may_change(overload);
    call->guards_gradient = !overload->declared && !overload->def;
    call->to_load = call->resolution.to_convert;
    call->to_shift = call->tensor_lists = 0;
    for (int32_t i = 0; i < overload->schema.parameter_count; i++) {
        const schema_type *item = overload->schema.parameters[i].type.item;
        int8_t source = call->resolution.sources[i];
        if (source != SOURCE_DEFAULT && call->roles && roles_acts(call->roles->parameters[i]))
            call->to_shift |= BIT(i);
        call->to_load |= source < 0 ? BIT(i) : 0;
        call->tensor_lists |= item && item->kind == TYPE_TENSOR ? BIT(i) : 0;
    }
    /* A kernel, and a step that looks at several operands, needs them all in one place. */
    if (!call->instruction.plan || call->resolution.converts_numbers ||
        overload->facts & FACTS_CHECKED)
        call->to_load = UINT64_MAX;
    call->to_load = (call->to_load | call->to_shift) & call->instruction.operands;
    return true;
}

void lower_fix_defaults(tffi_job *job, lowered *call) {
    const schema *schema = &call->overload->schema;
    tffi_value defaults[SCHEMA_MAX_PARAMETERS];
    uint64_t omitted = 0;
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        defaults[i] = schema->parameters[i].default_value;
        omitted |= call->resolution.sources[i] == SOURCE_DEFAULT ? BIT(i) : 0;
    }
    instruction_fix(job, &call->instruction, defaults, omitted);
    instruction_fix(job, &call->with_cast_number, defaults, omitted);
    call->to_load &= call->instruction.operands;
}

void lower_free(lowered *call) {
    instruction_free(&call->instruction);
    instruction_free(&call->with_cast_number);
}
