/* Choosing an overload for a call's arguments. docs/calling.md gives the rules. */
#ifndef MATCH_H
#define MATCH_H

#include "call/choices.h"

enum { MATCH_MAX_ARGUMENTS = 128 };

/* Picks the cheapest overload, and leaves the arguments in the order that the choice refers to.
 * A choice that isn't remembered is put in `fresh`. Null if the job fails. */
const choice *match(tffi_job *job, const tffi_op *op, const tffi_value **args, int64_t count,
                    choice *fresh);

/* One parameter's value, as far as it doesn't depend on the others. */
tffi_value match_argument(tffi_job *job, const choice *made, const tffi_value *args,
                          int32_t parameter);

/* Fills `matched` as a kernel gets it. */
void match_lay_out(tffi_job *job, const choice *made, const tffi_value *args, tffi_value *matched);

#endif
