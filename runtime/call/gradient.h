/* Puts a finished call of a plugin's or an extension's op into the autograd graph. */
#ifndef GRADIENT_H
#define GRADIENT_H

#include "core/job.h"
#include "schema.h"

/* Whether any tensor in `value` requires a gradient. */
bool gradient_required(tffi_job *job, tffi_value value);

/* A list of the tensors that the op may write to, or of all the others among its arguments. */
tffi_value gradient_tensors(tffi_job *job, const schema *schema, const tffi_value *args,
                            bool mutated);

/* Gives the list of results again, tied to the arguments by the formula in `extras`. Without one,
 * results that autograd has `traced` stay as they are, and otherwise backward through them fails.
 */
tffi_value gradient_record(tffi_job *job, const schema *schema, const tffi_op_extras *extras,
                           const tffi_value *args, tffi_value results, bool traced);

/* The same for an op of the dispatcher that has neither a formula nor our hooks, as when Python's
 * torch opened its library. Replaces the results, which the caller owns. */
void gradient_guard(tffi_job *job, const schema *schema, const tffi_value *args,
                    tffi_value *results);

#endif
