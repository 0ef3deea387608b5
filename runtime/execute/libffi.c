/* Writes the operands beside the constants, calls through libffi, and reads the results back. */
#include "execute/libffi.h"

#include "core/values.h"
#include "execute/arguments.h"

/* A call on more elements than this may take long, so the host's lock is released for it. */
enum { SHORT_WORK = 4096 };
enum { USUAL_WORDS = 6 };

/* What libffi is given. */
typedef struct invocation {
    const plan *plan;
    alignas(16) uint64_t returned[3 * PLAN_MAX_RESULTS];
    uint64_t words[PLAN_MAX_WORDS];
    void *addresses[PLAN_MAX_WORDS];
    argument_storage storage[PLAN_MAX_PARAMETERS];
} invocation;

static void write_words(writer *writer, const instruction *instruction, const tffi_value *operands,
                        invocation *call) {
    static const constants no_constants;
    const constants *fixed = instruction->constants ? instruction->constants : &no_constants;
    const plan *plan = call->plan = instruction->plan;
    /* Most calls have few words, and a fixed count needs no loop. */
    memcpy(call->words, fixed->words, USUAL_WORDS * sizeof *call->words);
    for (size_t i = 0; i < USUAL_WORDS; i++)
        call->addresses[i] = &call->words[i];
    for (size_t i = USUAL_WORDS; UNLIKELY(i < plan->word_count); i++) {
        call->words[i] = fixed->words[i];
        call->addresses[i] = &call->words[i];
    }
    if (LIKELY(plan->result_in_memory))
        call->words[0] = (uintptr_t)call->returned;
    FOR_EACH_BIT (i, instruction->operands) {
        const plan_parameter *parameter = &plan->parameters[i];
        arguments_write(writer, &parameter->type, &operands[i], &call->words[parameter->word],
                        &call->storage[i]);
    }
}

/* ---- The call ------------------------------------------------------------------------------ */

static double size_of(const tffi_value *value) {
    double size = value->kind == TFFI_INT     ? (double)value->integer
                  : value->kind == TFFI_FLOAT ? value->real
                                              : 1;
    return size > 1 ? size : 1;
}

/* Judged by the tensors' elements, and by the numbers that could be the sizes of a result. */
static bool may_take_long(const writer *writer, const instruction *instruction,
                          const tffi_value *operands) {
    const callee *callee = instruction->callee;
    if (callee->duration != DURATION_BY_SIZE)
        return callee->duration == DURATION_LONG;
    double work = writer->element_count > 1 ? (double)writer->element_count : 1;
    FOR_EACH_BIT (i, callee->size_parameters & instruction->operands) {
        work *= size_of(&operands[i]);
        for (int64_t k = 0; operands[i].kind == TFFI_LIST && k < operands[i].count; k++)
            work *= size_of(&operands[i].items[k]);
    }
    return work > SHORT_WORK || writer->traits & TRAIT_SPECIAL;
}

/* Runs inside the bridge's guard, as the op may throw. */
static void invoke(void *data) {
    invocation *call = data;
    const plan *plan = call->plan;
    void *in_registers = plan->result_in_memory ? NULL : call->returned;
#ifdef HAVE_FFI_CALL_PLAN
    ffi_call_plan_invoke(plan->fast, plan->function, in_registers, call->addresses);
#else
    ffi_call((ffi_cif *)&plan->cif, plan->function, in_registers, call->addresses);
#endif
}

/* ---- Results ------------------------------------------------------------------------------- */

OUT_OF_LINE static tffi_value read_tensors(tffi_job *job, void *vector) {
    void **const *bounds = (void **const *)vector;
    tffi_value list = tffi_none();
    if (!values_new_list(&list, bounds[1] - bounds[0]))
        job_out_of_memory(job);
    for (int64_t i = 0; i < list.count; i++) {
        bridge.tensor_retain(bounds[0][i]);
        list.items[i] = values_make(RESULT_RAW_TENSOR, 0, (uintptr_t)bounds[0][i], 0);
    }
    bridge.destroy_tensor_vector(vector);
    return list;
}

static tffi_value read_result(tffi_job *job, result_form form, uint64_t *word) {
    if (LIKELY(form == RESULT_TENSOR))
        return values_make(RESULT_RAW_TENSOR, 0, *word, 0);
    switch (form) {
    case RESULT_ARGUMENT:
        return values_make(RESULT_OPERAND, 0, 0, 0);
    case RESULT_TENSORS:
        return read_tensors(job, word);
    case RESULT_FLOAT:
        return values_make(TFFI_FLOAT, 0, *word, 0);
    case RESULT_BOOL:
        return values_make(TFFI_BOOL, 0, (uint8_t)*word, 0);
    case RESULT_DTYPE:
        return values_code(job, TFFI_DTYPE, (int8_t)*word);
    case RESULT_SCALAR:
        return bridge.take_scalar(word);
    default:
        return values_make(TFFI_INT, 0, *word, 0);
    }
}

bool libffi_call(tffi_job *job, const instruction *instruction, const tffi_value *operands,
                 tffi_value *results) {
    writer writer = {job};
    invocation call;
    write_words(&writer, instruction, operands, &call);
    if (LIKELY(!writer.needs_boxing && !job->status)) {
        const settings *host = job_settings(job);
        bool unlocks = host->leave && may_take_long(&writer, instruction, operands);
        void *lock = unlocks ? host->leave() : NULL;
        job_guard(job, writer.traits & TRAIT_AUTOGRAD ? SKIP_NOTHING : instruction->callee->skip,
                  invoke, &call);
        if (unlocks)
            host->resume(lock);
    }
    arguments_destroy(writer.to_destroy);
    if (UNLIKELY(writer.needs_boxing || job->status))
        return false;
    const plan *plan = instruction->plan;
    if (LIKELY(plan->result_count == 1))
        *results = read_result(job, plan->results->form, call.returned);
    else
        for (size_t i = 0; i < plan->result_count; i++)
            results[i] =
                read_result(job, plan->results[i].form, &call.returned[plan->results[i].word]);
    return true;
}
