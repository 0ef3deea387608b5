/* Shifts indices for a context whose base is 1. */
#ifndef INDEX_BASE_H
#define INDEX_BASE_H

#include "call/registry.h"
#include "roles.h"

/* The line of roles that a plugin or a user has given for it, or null. Needs LOCK_REGISTRY. */
const char *index_base_stated_roles(const overload *overload);

/* An overload's roles, which last as long as the process. Null if the job fails. */
const roles *index_base_roles(tffi_job *job, overload *overload);

/* The same, but null if base 1 changes nothing. Fails the job if base 1 refuses the overload. */
const roles *index_base_shifts(tffi_job *job, overload *overload);

/* Puts a 0-based value, which the job owns, in place of the caller's. */
void index_base_shift_argument(tffi_job *job, const schema *schema, const roles *roles,
                               int32_t parameter, tffi_value *value);

/* Takes over a result, and gives it 1-based. The caller owns that even if the job fails. */
tffi_value index_base_shift_result(tffi_job *job, const schema *schema, const roles *roles,
                                   int32_t result, tffi_value owned);

/* libtorch's message quotes the shifted numbers, which the caller never wrote, so this adds a word.
 */
void index_base_explain_failure(tffi_job *job, const schema *schema, const roles *roles);

/* For help: a parameter's default, and the whole schema, as the job's caller would spell them. */
tffi_value index_base_default(tffi_job *job, overload *overload, int32_t parameter);
const char *index_base_schema_text(tffi_job *job, overload *overload);

#endif
