/* Reads an overload's facts, finds it in the dispatcher, and plans its call through libffi. */
#include "call/prepare.h"

#include <dlfcn.h>

#include "call/index_base.h"
#include "op_facts.h"

static void read_facts(overload *overload) {
    if (overload->has_facts)
        return;
    overload->facts = op_facts_flags(&overload->schema);
    for (int32_t i = 0; i < overload->schema.parameter_count; i++) {
        if (overload->schema.parameters[i].type.kind != TYPE_INT)
            continue;
        const char *names = op_facts_enum(&overload->schema, index_base_stated_roles(overload),
                                          overload->schema.parameters[i].name);
        if (names)
            schema_set_enum(&overload->schema, i, names);
    }
    overload->has_facts = true;
}

void prepare_facts(overload *overload) {
    if (LIKELY(overload->has_facts))
        return;
    lock_take(LOCK_REGISTRY);
    read_facts(overload);
    lock_give(LOCK_REGISTRY);
}

static bool find_in_dispatcher(tffi_job *job, const schema *declared, bridge_operator *found) {
    if (!bridge.operator_find(job, declared->name, declared->overload_name, found) || job->status) {
        job_fail(job, TFFI_ERROR_UNKNOWN_OP, "libtorch's dispatcher has no %s", declared->text);
        return false;
    }
    arena scratch = {0};
    schema actual;
    schema_error error;
    if (!schema_parse(&scratch, found->schema, &actual, &error) && error.out_of_memory)
        job_out_of_memory(job);
    else if (error.reason || !schema_equal(declared, &actual))
        job_fail(
            job, TFFI_ERROR_STARTUP,
            "%s is for another version than libtorch %s. It declares\n    %s\nbut libtorch has\n"
            "    %s\nWrite a new one with `torchffi declarations`.",
            paths.declarations, bridge.libtorch_version, declared->text, found->schema);
    arena_free(&scratch);
    found->schema = NULL;
    return !job->status;
}

/* With no autograd metadata on any input, all that an op's own autograd kernel does is exclude
 * these keys and call on. There are three exceptions. A composite op has no such kernel, and leaves
 * that to each op inside it. An op that writes untracked, as batch norms do to their statistics,
 * doesn't show which keys it excludes. And a few kernels do more, as the table of facts says. */
static bridge_skip skip_of(const overload *overload, const bridge_operator *dispatched) {
    if (dispatched->composite || dispatched->tracked != overload->aliases ||
        overload->facts & FACT_NEEDS_AUTOGRAD)
        return SKIP_NOTHING;
    return overload->aliases ? SKIP_AUTOGRAD : SKIP_AUTOGRAD_AND_VIEWS;
}

static duration duration_of(const overload *overload, const bridge_operator *dispatched) {
    if (overload->mutates)
        return DURATION_BY_SIZE;
    if (overload->aliases && !dispatched->composite)
        return DURATION_SHORT; /* a view */
    /* An op with no result works by side effects, as _backward does. */
    return overload->schema.result_count == 0 ? DURATION_LONG : DURATION_BY_SIZE;
}

/* A Scalar is a size only where no tensor need be given, as in arange. */
static uint64_t size_parameters_of(const schema *schema) {
    uint64_t ints = 0, others = 0;
    bool takes_tensors = false;
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        const schema_type *type = &schema->parameters[i].type;
        type_kind kind = type->kind == TYPE_LIST ? type->item->kind : type->kind;
        takes_tensors |= kind == TYPE_TENSOR && !type->optional;
        ints |= (uint64_t)(kind == TYPE_INT) << i;
        others |= (uint64_t)(kind == TYPE_SCALAR || kind == TYPE_FLOAT) << i;
    }
    return takes_tensors ? ints : ints | others;
}

static bool prepare_locked(tffi_job *job, overload *overload);

/* For an overload such as mul.Scalar, the one such as mul.Tensor that it calls: see numbers.h. */
static overload *overload_on_tensors(tffi_job *job, const schema *schema) {
    const tffi_op *op = registry_peek(job_format(job, "%s.Tensor", schema->name).text);
    return op && op->first->schema.parameter_count == schema->parameter_count &&
                   prepare_locked(job, op->first)
               ? op->first
               : NULL;
}

static void prepare_dispatched(tffi_job *job, overload *overload) {
    const schema *schema = &overload->schema;
    bridge_operator *dispatched = &overload->dispatched;
    if (!find_in_dispatcher(job, schema, dispatched))
        return;
    if (overload->facts & FACT_CASTS_NUMBER)
        overload->on_tensors = overload_on_tensors(job, schema);
    const char *symbol = job->status ? NULL : overload->symbol;
    overload->callee = (callee){
        schema,
        bridge.call_boxed,
        dispatched->handle,
        .throws = true,
        .plan = symbol ? plan_make(job, schema, symbol, dlsym(libtorch_library, symbol)) : NULL,
        .duration = duration_of(overload, dispatched),
        .skip = skip_of(overload, dispatched),
        .size_parameters = size_parameters_of(schema)};
    if (!overload->callee.plan)
        overload->on_tensors = NULL;
}

static bool prepare_locked(tffi_job *job, overload *overload) {
    if (overload->is_prepared || job->status)
        return !job->status;
    read_facts(overload);
    if (!overload->def && !overload->factory)
        prepare_dispatched(job, overload);
    overload->is_prepared = !job->status;
    return !job->status;
}

bool prepare(tffi_job *job, overload *overload) {
    if (LIKELY(overload->is_prepared))
        return true;
    int64_t mark = job_mark(job);
    lock_take(LOCK_REGISTRY);
    prepare_locked(job, overload);
    lock_give(LOCK_REGISTRY);
    job_rewind(job, mark);
    return !job->status;
}
