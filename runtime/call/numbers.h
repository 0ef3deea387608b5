/* A short cut for arithmetic and comparisons between a tensor and a number.
 *
 * libtorch makes a 0-d float64 tensor of the number, and then another of the operand's dtype,
 * which takes longer than a small op itself. Where that cast is all that happens to the number, we
 * call the overload for two tensors with one that already has the right dtype.
 */
#ifndef NUMBERS_H
#define NUMBERS_H

#include "call/registry.h"

/* The first operand is a raw tensor, and the second a number. If the short cut gives the same bits,
 * replaces the number with a tensor of the thread's or the job's. */
bool numbers_cast(tffi_job *job, tffi_value *operands);

/* Ends the short cut for good: a plugin's hook on an ATen op must see the call as it was made. */
void numbers_stop(void);

#endif
