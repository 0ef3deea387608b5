/* The checks, and the ops that need them. tests/sweep finds new cases. */
#include "call/refusals.h"

#include "core/tensors.h"
#include "text.h"

static void check_offsets(tffi_job *job, const schema *signature, const tffi_value *matched) {
    int32_t rank = tensors_describe(job, matched[schema_find(signature, "offsets")]).rank;
    if (rank != 1)
        job_fail(job, TFFI_ERROR_VALUE, "%s: offsets must have 1 dimension, not %d",
                 signature->name, rank);
}

refusal refusals_for(const schema *signature) {
    static const char *const bags[] = {"aten::embedding_bag", "aten::_embedding_bag",
                                       "aten::_embedding_bag_forward_only", NULL};
    return text_find(signature->name, strlen(signature->name), bags) >= 0 ? check_offsets : NULL;
}
