/* Shifts indices for a context whose base is 1. */
#include "call/index_base.h"

bool index_base_prepare(tffi_job *job, overload *which) {
    job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "%s has no roles, so base 1 is refused",
             which->schema.name);
    return false;
}

void index_base_shift_in(tffi_job *job, const overload *which, tffi_value *matched) {
    (void)job, (void)which, (void)matched;
}

tffi_value index_base_shift_out(tffi_job *job, const overload *which, const tffi_value *matched,
                                tffi_value answer) {
    (void)job, (void)which, (void)matched;
    return answer;
}
