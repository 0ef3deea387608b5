/* Each thread keeps a 0-d tensor for each dtype that the short cut serves. */
#include "call/numbers.h"

#include <stdlib.h>

#include "core/tensors.h"
#include "text.h"

static atomic_bool is_stopped;

void numbers_stop(void) { is_stopped = true; }

overload *numbers_twin(const overload *which) {
    static const char *const names[] = {"add",  "add_", "sub", "sub_", "rsub", "mul", "mul_", "div",
                                        "div_", "eq",   "ne",  "lt",   "le",   "gt",  "ge",   NULL};
    const char *key = which->itself.name;
    int32_t found = text_find(key, strcspn(key, "."), names);
    if (found < 0 || strcmp(which->schema.overload_name, "Scalar") != 0)
        return NULL;
    char twin_name[16];
    snprintf(twin_name, sizeof twin_name, "%s.Tensor", names[found]);
    const tffi_op *twin = registry_peek(twin_name);
    return twin && twin->first->schema.parameter_count == which->schema.parameter_count
               ? twin->first
               : NULL;
}

OUT_OF_LINE static bool make_tensor(tffi_job *job, thread_number *number, int32_t type) {
    tffi_array array = {sizeof array, .data = malloc(sizeof(double)), .dtype = type};
    if (!array.data)
        job_out_of_memory(job);
    else
        number->tensor = tensors_wrap_bare(job, &array, free, array.data);
    number->element = array.data;
    return number->tensor != NULL;
}

void **numbers_tensor(tffi_job *job, const tffi_value *self, const tffi_value *given) {
    bool is_int = given->kind == TFFI_INT;
    const slot *pinned =
        is_int || given->kind == TFFI_FLOAT ? job_pin(job, self, TFFI_TENSOR) : NULL;
    if (!pinned || UNLIKELY(is_stopped))
        return NULL;
    /* Autograd could save the tensor. Half-precision kernels read the number before its cast. */
    bridge_traits traits = bridge.tensor_traits(pinned->pointer);
    bool is_single = traits.dtype == TFFI_FLOAT32, is_double = traits.dtype == TFFI_FLOAT64;
    if (traits.bits & TRAIT_SPECIAL ||
        !(is_single || is_double || (is_int && traits.dtype == TFFI_INT64)) ||
        (traits.bits & TRAIT_AUTOGRAD &&
         bridge.tensor_is_traced(&pinned->pointer, job_settings(job)->modes.grad)))
        return NULL;
    thread_number *number = &job_frame(job)->thread->numbers[is_single + 2 * is_double];
    if (UNLIKELY(!number->tensor) && !make_tensor(job, number, traits.dtype))
        return NULL;
    if (is_single)
        *(float *)number->element = is_int ? (float)given->integer : (float)given->real;
    else if (is_double)
        *(double *)number->element = is_int ? (double)given->integer : given->real;
    else
        *(int64_t *)number->element = given->integer;
    return &number->tensor;
}
