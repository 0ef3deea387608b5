/* Makes instructions, and writes their constants. */
#include "execute/instruction.h"

#include <stdlib.h>

#include "execute/arguments.h"

instruction instruction_make(const callee *callee, bool boxed) {
    int32_t count = callee->schema->parameter_count;
    return (instruction){callee, boxed ? NULL : callee->plan,
                         count ? UINT64_MAX >> (64 - count) : 0};
}

/* A list's items would be the job's, and the callee may move out of a SymInt. */
static bool can_be_constant(const cxx_type *type, const tffi_value *value) {
    return value->kind == TFFI_NONE || (value->kind != TFFI_LIST && type->form != CXX_SYMINT);
}

void instruction_fix(tffi_job *job, instruction *instruction, const tffi_value *values,
                     uint64_t parameters) {
    const plan *plan = instruction->plan;
    if (!plan || !parameters)
        return;
    size_t count = (size_t)__builtin_popcountll(parameters);
    constants *fixed = calloc(1, sizeof *fixed + count * sizeof *fixed->storage);
    if (!fixed) {
        job_out_of_memory(job);
        return;
    }
    instruction->constants = fixed;
    writer writer = {job};
    argument_storage *storage = fixed->storage;
    FOR_EACH_BIT (i, parameters) {
        const plan_parameter *parameter = &plan->parameters[i];
        if (!can_be_constant(&parameter->type, &values[i]))
            continue;
        arguments_write(&writer, &parameter->type, &values[i], &fixed->words[parameter->word],
                        storage++);
        instruction->operands &= ~BIT(i);
    }
    fixed->to_destroy = writer.to_destroy;
}

void instruction_free(instruction *instruction) {
    constants *fixed = instruction->constants;
    if (fixed)
        arguments_destroy(fixed->to_destroy);
    free(fixed);
    instruction->constants = NULL;
}
