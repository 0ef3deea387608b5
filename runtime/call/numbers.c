/* Each thread keeps a 0-d tensor for each dtype that the short cut serves. */
#include "call/numbers.h"

#include <stdlib.h>

#include "core/tensors.h"
#include "core/values.h"

static atomic_bool is_stopped;

void numbers_stop(void) { is_stopped = true; }

OUT_OF_LINE static bool make_tensor(tffi_job *job, thread_number *number, int32_t type) {
    tffi_array array = {sizeof array, .data = malloc(sizeof(double)), .dtype = type};
    if (!array.data)
        job_out_of_memory(job);
    else
        number->tensor = tensors_wrap_bare(job, &array, free, array.data);
    number->element = array.data;
    return number->tensor != NULL;
}

static void write_element(void *element, int32_t type, const tffi_value *given) {
    bool is_int = given->kind == TFFI_INT;
    if (type == TFFI_FLOAT32)
        *(float *)element = is_int ? (float)given->integer : (float)given->real;
    else if (type == TFFI_FLOAT64)
        *(double *)element = is_int ? (double)given->integer : given->real;
    else
        *(int64_t *)element = given->integer;
}

/* Autograd may save the tensor, so this one is the job's, and is never written again. */
OUT_OF_LINE static void **tensor_for_one_call(tffi_job *job, int32_t type,
                                              const tffi_value *given) {
    thread_number number = {NULL};
    if (!make_tensor(job, &number, type))
        return NULL;
    write_element(number.element, type, given);
    tffi_value held = job_adopt(job, number.tensor, NULL);
    slot *pinned = job_pin(job, &held, TFFI_TENSOR);
    return pinned ? &pinned->pointer : NULL;
}

static void **tensor_for(tffi_job *job, void *const *self, const tffi_value *given) {
    /* Half-precision kernels read the number before its cast. */
    bridge_traits traits = bridge.tensor_traits(*self);
    bool is_single = traits.dtype == TFFI_FLOAT32, is_double = traits.dtype == TFFI_FLOAT64;
    if (traits.bits & TRAIT_SPECIAL ||
        !(is_single || is_double || (given->kind == TFFI_INT && traits.dtype == TFFI_INT64)))
        return NULL;
    if (traits.bits & TRAIT_AUTOGRAD &&
        bridge.tensor_is_traced(self, job_settings(job)->modes.grad))
        return tensor_for_one_call(job, traits.dtype, given);
    thread_number *number = &job_frame(job)->thread->numbers[is_single + 2 * is_double];
    if (UNLIKELY(!number->tensor) && !make_tensor(job, number, traits.dtype))
        return NULL;
    write_element(number->element, traits.dtype, given);
    return &number->tensor;
}

bool numbers_cast(tffi_job *job, tffi_value *operands) {
    if ((operands[1].kind != TFFI_INT && operands[1].kind != TFFI_FLOAT) ||
        UNLIKELY(is_stopped || job->status))
        return false;
    void **tensor = tensor_for(job, operands[0].data, &operands[1]);
    if (tensor)
        operands[1] = values_make(OPERAND_TENSOR, 0, (uintptr_t)tensor, 0);
    return tensor;
}
