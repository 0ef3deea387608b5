/* Decides whether a call needs a node of its own, which autograd::_attach then makes. */
#include "call/gradient.h"

#include "core/objects.h"
#include "core/tensors.h"
#include "core/values.h"

bool gradient_required(tffi_job *job, tffi_value value) {
    for (int64_t i = 0; values_has_items(&value) && i < value.count; i++)
        if (gradient_required(job, value.items[i]))
            return true;
    return value.kind == TFFI_TENSOR && tensors_describe(job, value).requires_grad;
}

/* Only counts while the list has no items. */
static void append_tensors(tffi_value *list, const tffi_value *value) {
    for (int64_t i = 0; values_has_items(value) && i < value->count; i++)
        append_tensors(list, &value->items[i]);
    if (value->kind == TFFI_TENSOR && list->items)
        list->items[list->count] = values_bare(value);
    list->count += value->kind == TFFI_TENSOR;
}

tffi_value gradient_tensors(tffi_job *job, const schema *schema, const tffi_value *args,
                            bool mutated) {
    tffi_value list = tffi_list(NULL, 0);
    for (int pass = 0; pass < 2 && !job->status; pass++) {
        if (pass == 1)
            list = tffi_list(job_allocate(job, list.count, sizeof *list.items), 0);
        for (int32_t i = 0; i < schema->parameter_count; i++)
            if (schema->parameters[i].mutated == mutated)
                append_tensors(&list, &args[i]);
    }
    return job->status ? tffi_list(NULL, 0) : list;
}

static tffi_value function_or_none(tffi_job *job, tffi_kernel kernel, void *data) {
    return kernel ? objects_new_function(job, kernel, NULL, data) : tffi_none();
}

tffi_value gradient_record(tffi_job *job, const schema *schema, const tffi_op_extras *extras,
                           const tffi_value *args, tffi_value results, bool traced) {
    tffi_value mutated = gradient_tensors(job, schema, args, true);
    if (traced && !extras->backward &&
        (gradient_required(job, results) || gradient_required(job, mutated)))
        return results;
    tffi_value name = job_format(job, "%s%s%s", schema->name, *schema->overload_name ? "." : "",
                                 schema->overload_name);
    return TFFI_CALL(job, "autograd::_attach", name, tffi_list(args, schema->parameter_count),
                     results, mutated, function_or_none(job, extras->save, extras->data),
                     function_or_none(job, extras->backward, extras->data));
}

OUT_OF_LINE void gradient_guard(tffi_job *job, const schema *schema, const tffi_value *args,
                                tffi_value *results) {
    bridge_operator dispatched;
    if (!job_settings(job)->modes.grad ||
        !gradient_required(job, tffi_list(args, schema->parameter_count)) ||
        !bridge.operator_find(job, schema->name, schema->overload_name, &dispatched) ||
        dispatched.meets_autograd)
        return;
    tffi_value given[SCHEMA_MAX_PARAMETERS];
    for (int32_t i = 0; i < schema->result_count; i++)
        given[i] = schema->results[i].source < 0 ? results[i] : tffi_none();
    tffi_value recorded = gradient_record(job, schema, &(tffi_op_extras){NULL}, args,
                                          tffi_list(given, schema->result_count), false);
    for (int64_t i = 0; i < recorded.count; i++) {
        if (schema->results[i].source >= 0)
            continue;
        tffi_value replacement = values_copy(job, &recorded.items[i]);
        tffi_release(&results[i]);
        results[i] = replacement;
    }
}
