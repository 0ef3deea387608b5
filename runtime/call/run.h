/* Running a lowered call on the caller's arguments. */
#ifndef RUN_H
#define RUN_H

#include "call/lower.h"

/* The first steps of a run: the operands `to_load`, of their declared kinds and 0-based. */
void run_load(tffi_job *job, const lowered *call, const tffi_value *args, tffi_value *operands);

/* Runs the call. The caller owns the results, even if the job fails. */
tffi_value run_lowered(tffi_job *job, const lowered *call, const tffi_value *args);

#endif
