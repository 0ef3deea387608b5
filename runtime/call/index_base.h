/* Shifts indices for a context whose base is 1. */
#ifndef INDEX_BASE_H
#define INDEX_BASE_H

#include "call/registry.h"

/* Fills `roles`, which stays null if nothing shifts, and then sets `roles_known`. */
bool index_base_prepare(tffi_job *job, overload *which);

void index_base_shift_in(tffi_job *job, const overload *which, tffi_value *matched);
tffi_value index_base_shift_out(tffi_job *job, const overload *which, const tffi_value *matched,
                                tffi_value answer);

#endif
