/* Lowering: from a resolved call to an instruction, with the steps that turn the caller's arguments
 * into its operands, and its results into the caller's. */
#ifndef LOWER_H
#define LOWER_H

#include "call/resolve.h"

/* It serves any call whose arguments resolve alike, under the same index base. Each mask has a bit
 * for each parameter. */
typedef struct lowered {
    instruction instruction;
    instruction with_cast_number; /* has a plan if it may run in the other's place: see numbers.h */
    overload *overload;           /* the one that runs, which has no `requires_grad` */
    const struct roles *roles;    /* null unless the index base changes something */
    uint64_t to_load;             /* the operands that aren't an argument as it was given */
    uint64_t to_shift, tensor_lists;
    bool keeps_shapes;    /* see shapes.h */
    bool guards_gradient; /* see gradient.h */
    resolution resolution;
} lowered;

/* Fills in the rest from the resolution. It owns nothing yet. False if the job fails. */
bool lower(tffi_job *job, lowered *call, bool boxed);

/* Makes constants of the defaults, for a call that will run many times. */
void lower_fix_defaults(tffi_job *job, lowered *call);
void lower_free(lowered *call);

#endif
