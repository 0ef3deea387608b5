/* The checks, and the ops that need them. tests/sweep finds new cases. */
#include "call/refusals.h"

#include "builtins/inspect.h"
#include "core/tensors.h"

static void check_offsets(tffi_job *job, const schema *signature, tffi_value *matched) {
    int32_t rank = tensors_describe(job, matched[schema_find(signature, "offsets")]).rank;
    if (rank != 1)
        job_fail(job, TFFI_ERROR_VALUE, "%s: offsets must have 1 dimension, not %d",
                 signature->name, rank);
}

/* For a mean, the gradient's formula divides by the count of an operand's own elements. */
static void broadcast_operands(tffi_job *job, const schema *signature, tffi_value *matched) {
    (void)signature;
    const tffi_array input = tensors_describe(job, matched[0]);
    const tffi_array target = tensors_describe(job, matched[1]);
    if (job->status || inspect_same_shape(&input, &target))
        return;
    tffi_value both = TFFI_CALL(job, "broadcast_tensors.default", tffi_list(matched, 2));
    for (int64_t i = 0; i < both.count; i++)
        matched[i] = both.items[i];
}

/* This kernel has the same fault, and drops the sizes of 1 before it broadcasts. */
static void check_counts(tffi_job *job, const schema *signature, tffi_value *matched) {
    const tffi_array input = tensors_describe(job, matched[0]);
    const tffi_array target = tensors_describe(job, matched[1]);
    if (input.element_count != target.element_count)
        job_fail(job, TFFI_ERROR_VALUE,
                 "%s: the target has the shape %s, but the input has %s: expand one of them",
                 signature->name, inspect_shape_text(job, &target),
                 inspect_shape_text(job, &input));
}

refusal refusals_for(const schema *signature) {
    static const struct {
        const char *name;
        refusal check;
    } checks[] = {
        {"aten::embedding_bag", check_offsets},
        {"aten::_embedding_bag", check_offsets},
        {"aten::_embedding_bag_forward_only", check_offsets},
        {"aten::mse_loss", broadcast_operands},
        {"aten::huber_loss", broadcast_operands},
        {"aten::smooth_l1_loss", broadcast_operands},
        {"aten::binary_cross_entropy", check_counts},
    };
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++)
        if (strcmp(signature->name, checks[i].name) == 0)
            return checks[i].check;
    return NULL;
}
