/* Choosing an overload for a call's arguments. docs/calling.md gives the rules. */
#ifndef MATCH_H
#define MATCH_H

#include "call/registry.h"

enum { MATCH_MAX_ARGUMENTS = 128 };

/* Picks the cheapest overload, and fills `matched` as a kernel gets it. Null if the job fails. */
overload *match(tffi_job *job, const tffi_op *op, const tffi_value *args, int64_t count,
                tffi_value *matched);

#endif
