/* Shifts indices for a context whose base is 1. */
#ifndef INDEX_BASE_H
#define INDEX_BASE_H

#include "call/registry.h"
#include "roles.h"

const roles *index_base_find_roles(tffi_job *job, overload *which);

/* An overload's roles, which last as long as the process. Null if the job fails. */
static inline const roles *index_base_roles(tffi_job *job, overload *which) {
    const roles *known = atomic_load_explicit(&which->roles, memory_order_acquire);
    return LIKELY(known) ? known : index_base_find_roles(job, which);
}

/* Puts 0-based values, which the job owns, in place of the caller's. */
void index_base_shift_in(tffi_job *job, const schema *signature, const roles *shifts,
                         tffi_value *matched);

static inline bool index_base_shifts_results(const schema *signature, const roles *shifts) {
    bool shifts_any = false;
    for (int32_t i = 0; i < signature->result_count; i++)
        shifts_any |= roles_acts(shifts->results[i]);
    return shifts_any;
}

/* Gives the answer with 1-based values. If the op failed, adds a word on the base instead. */
tffi_value index_base_shift_out(tffi_job *job, const schema *signature, const roles *shifts,
                                const tffi_value *matched, tffi_value answer);

#endif
