/* Checks and converts each result of a plugin's kernel. */
#include "loader/plugin_results.h"

#include "call/convert.h"
#include "core/values.h"

static tffi_value checked(tffi_job *job, const schema *schema, int32_t index, tffi_value value) {
    schema_field result = schema->results[index];
    /* Among several results, libtorch's own ops leave out a tensor that nobody asked for. */
    result.type.optional |= schema->result_count > 1 && result.type.kind == TYPE_TENSOR;
    if (result.source >= 0 || (result.type.optional && value.kind == TFFI_NONE))
        return value;
    int32_t cost = convert_cost(&(conversion){job}, &result.type, &value);
    if (cost == COST_NEVER)
        return job_fail(job, TFFI_ERROR_PLUGIN,
                        "the kernel of %s returned %s, where its schema has %s", schema->name,
                        values_kind_name(value.kind), result.spelling);
    result.name = result.name ? result.name : "result";
    return cost == 0 ? value : convert_argument(job, schema, &result, &value);
}

tffi_value plugin_results_check(tffi_job *job, const schema *schema, tffi_value answer) {
    int32_t count = schema->result_count;
    if (job->status || count == 0)
        return tffi_none();
    if (count == 1 && schema->results->source >= 0)
        return tffi_none(); /* the result is an argument, whatever the kernel says */
    if (!values_check(job, &answer) || count == 1)
        return job->status ? tffi_none() : checked(job, schema, 0, answer);
    if (!job_check_results(job, schema->name, count, &answer))
        return tffi_none();
    tffi_value *items = job_allocate(job, count, sizeof *items);
    for (int32_t i = 0; items && i < count; i++)
        items[i] = checked(job, schema, i, answer.items[i]);
    return tffi_tuple(items, count);
}
