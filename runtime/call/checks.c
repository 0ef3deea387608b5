/* One function for each of the table's checks. */
#include "call/checks.h"

#include <inttypes.h>

#include "codes.h"
#include "core/tensors.h"
#include "dtypes.h"
#include "op_facts.h"

static void check_offsets(tffi_job *job, const schema *schema, const tffi_value *operands) {
    int32_t rank = tensors_describe(job, operands[schema_find(schema, "offsets")]).rank;
    if (rank != 1)
        job_fail(job, TFFI_ERROR_VALUE, "%s: offsets must have 1 dimension, not %d", schema->name,
                 rank);
}

static void broadcast_first(tffi_job *job, tffi_value *operands) {
    const tffi_array input = tensors_describe(job, operands[0]),
                     target = tensors_describe(job, operands[1]);
    if (input.rank == target.rank &&
        (input.rank == 0 ||
         memcmp(input.shape, target.shape, (size_t)input.rank * sizeof *input.shape) == 0))
        return;
    tffi_value both = TFFI_CALL(job, "broadcast_tensors.default", tffi_list(operands, 2));
    for (int64_t i = 0; i < both.count; i++)
        operands[i] = both.items[i];
}

static void check_counts(tffi_job *job, const schema *schema, const tffi_value *operands) {
    int64_t input = tensors_describe(job, operands[0]).element_count,
            target = tensors_describe(job, operands[1]).element_count;
    if (input != target)
        job_fail(job, TFFI_ERROR_VALUE,
                 "%s: the target has %" PRId64 " elements, but the input has %" PRId64
                 ": expand one of them",
                 schema->name, target, input);
}

static void check_finite(tffi_job *job, const schema *schema, tffi_value matrix) {
    const tffi_array array = tensors_describe(job, matrix);
    if (job->status || array.device == TFFI_META ||
        dtypes_get(array.dtype)->family < TFFI_FAMILY_FLOATING)
        return;
    if (!TFFI_CALL(job, "is_nonzero", TFFI_CALL(job, "all", TFFI_CALL(job, "isfinite", matrix)))
             .integer)
        job_fail(job, TFFI_ERROR_LINALG, "%s: the matrix holds a NaN or an infinity", schema->name);
}

OUT_OF_LINE void checks_run(tffi_job *job, const overload *overload, tffi_value *operands) {
    if (overload->facts & FACT_FLAT_OFFSETS)
        check_offsets(job, &overload->schema, operands);
    if (overload->facts & FACT_BROADCASTS_FIRST)
        broadcast_first(job, operands);
    if (overload->facts & FACT_FINITE_INPUT)
        check_finite(job, &overload->schema, operands[0]);
    if (overload->facts & FACT_EQUAL_COUNTS)
        check_counts(job, &overload->schema, operands);
}
