/* A short cut for arithmetic and comparisons between a tensor and a number.
 *
 * libtorch makes a 0-d float64 tensor of the number, and then another of the operand's dtype,
 * which takes longer than a small op itself. Where that cast is all that happens to the number, we
 * call the overload for two tensors with one that already has the right dtype.
 */
#ifndef NUMBERS_H
#define NUMBERS_H

#include "call/registry.h"

/* For an overload such as mul.Scalar, the one such as mul.Tensor that it calls. Else null. */
overload *numbers_twin(const overload *which);

/* If the short cut gives the same bits for these arguments, puts the number in a tensor of the
 * thread's or the job's, and returns that tensor's place. Else null. */
void **numbers_tensor(tffi_job *job, const tffi_value *self, const tffi_value *given);

/* Ends the short cut for good: a plugin's hook on an ATen op must see the call as it was made. */
void numbers_stop(void);

#endif
