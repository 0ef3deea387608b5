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

/* Fails the job if the overload can't be called under base 1. */
void index_base_check(tffi_job *job, const schema *signature, const roles *shifts);

void index_base_shift_argument(tffi_job *job, const schema *signature, role given,
                               int32_t parameter, tffi_value *value);

/* Puts a 0-based value, which the job owns, in place of the caller's. */
static inline void index_base_shift_in(tffi_job *job, const schema *signature, const roles *shifts,
                                       int32_t parameter, tffi_value *value) {
    if (roles_acts(shifts->parameters[parameter]) && !(value->flags & ARGUMENT_DEFAULT))
        index_base_shift_argument(job, signature, shifts->parameters[parameter], parameter, value);
}

/* Takes over the results of an op that has run, and gives them 1-based. The caller owns them even
 * if the job fails. If the op failed, adds a word on the base to its message instead. */
tffi_value index_base_finish(tffi_job *job, const schema *signature, const roles *shifts,
                             tffi_value owned);

/* For help: a parameter's default, and the whole schema, as the job's caller would spell them. */
tffi_value index_base_default(tffi_job *job, overload *which, int32_t parameter);
const char *index_base_schema_text(tffi_job *job, overload *which);

#endif
