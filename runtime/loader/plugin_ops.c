/* The ops of plugins and native libraries: what is known of each, and how it is registered.
 *
 * A plugin's op is a C op of the registry. Its entry in the dispatcher, for TorchScript, calls it
 * by name. A library's op lives in the dispatcher, where the bridge hooks it. */
#include "loader/plugin_ops.h"

#include "call/gradient.h"
#include "call/numbers.h"
#include "call/registry.h"
#include "core/table.h"
#include "loader/plugin_results.h"
#include "loader/plugin_watch.h"
#include "text.h"

typedef struct foreign_op {
    bridge_hooks hooks; /* first, so that the bridge's pointer is also the op's */
    schema schema;
    const char *name; /* "mine::pool.padded" */
    tffi_op_def def;  /* the plugin's own, or all null for a library's op */
} foreign_op;

static const tffi_op_extras no_extras;
static arena memory;
static table known; /* by name */

static const tffi_op_extras *extras_of(const foreign_op *op) {
    return __atomic_load_n(&op->hooks.extras, __ATOMIC_ACQUIRE);
}

/* ---- Calls --------------------------------------------------------------------------------- */

static tffi_value record(tffi_job *job, const bridge_hooks *hooks, tffi_value arguments,
                         tffi_value results, bool traced) {
    const foreign_op *op = (const foreign_op *)hooks;
    results = gradient_record(job, &op->schema, extras_of(op), arguments.items, results, traced);
    return op->schema.result_count == 1 && !job->status ? results.items[0] : results;
}

/* A write to raw memory raises no version, and a graph that had saved the tensor would silently use
 * the new values. The versions rise first, since the kernel's own ops may save what they wrote. */
static tffi_value run_kernel(tffi_job *job, const foreign_op *op, const tffi_value *args) {
    tffi_value mutated = gradient_tensors(job, &op->schema, args, true);
    if (mutated.count > 0)
        TFFI_CALL(job, "autograd::_bump_versions", mutated);
    job->data = op->def.data;
    return job->status ? tffi_none() : op->def.kernel(job, args);
}

/* With a formula, what the kernel does is hidden from autograd. */
static tffi_value run_own(tffi_job *job, const tffi_value *args) {
    const foreign_op *op = job->data;
    tffi_value arguments = tffi_list(args, job->count);
    if (!job_settings(job)->modes.grad || !gradient_required(job, arguments))
        return plugin_results_check(job, &op->schema, run_kernel(job, op, args));
    bool traced = !extras_of(op)->backward;
    watch state;
    job->api->set(job, TFFI_GRAD, traced);
    if (traced)
        watch_begin(job, &state, gradient_tensors(job, &op->schema, args, false));
    tffi_value answer = run_kernel(job, op, args);
    traced = traced && !watch_end(job);
    answer = plugin_results_check(job, &op->schema, answer);
    if (job->status)
        return tffi_none();
    job->api->set(job, TFFI_INFERENCE, 0);
    job->api->set(job, TFFI_GRAD, 1);
    int32_t count = op->schema.result_count;
    return record(job, &op->hooks, arguments, count > 1 ? answer : tffi_list(&answer, count),
                  traced);
}

/* ---- Registering --------------------------------------------------------------------------- */

static void *allocate(tffi_job *job, size_t size) {
    void *allocated = job->status ? NULL : arena_allocate(&memory, size);
    if (!allocated)
        job_out_of_memory(job);
    return allocated;
}

/* Null for a schema that doesn't parse, which alone doesn't fail the job. */
static foreign_op *foreign_op_new(tffi_job *job, const char *text) {
    foreign_op *op = allocate(job, sizeof *op);
    schema_error error = {0};
    if (!op || !schema_parse(&memory, text, &op->schema, &error)) {
        if (error.out_of_memory)
            job_out_of_memory(job);
        return NULL;
    }
    const char *overload = op->schema.overload_name;
    char *name = allocate(job, strlen(op->schema.name) + strlen(overload) + 2);
    if (!name)
        return NULL;
    stpcpy(stpcpy(stpcpy(name, op->schema.name), *overload ? "." : ""), overload);
    op->name = name;
    op->hooks = (bridge_hooks){&no_extras, record};
    return op;
}

static void remember(tffi_job *job, foreign_op *op) {
    if (!table_reserve(&known, &memory, 1))
        job_out_of_memory(job);
    else if (!table_find(&known, op->name))
        table_add(&known, op->name, op);
}

static void hook(tffi_job *job, foreign_op *op) {
    remember(job, op);
    if (job->status || op->def.kernel)
        return;
    if (text_starts(op->name, "aten::") && extras_of(op) != &no_extras)
        numbers_stop();
    bridge.operator_hook(job, op->schema.name, op->schema.overload_name, &op->hooks);
}

static void guard(tffi_job *job, const char *text) {
    foreign_op *op = foreign_op_new(job, text);
    if (op && !table_find(&known, op->name)) {
        hook(job, op);
        *(bool *)job->data = true;
    }
}

bool plugin_ops_guard_new(tffi_job *job) {
    bool any = false;
    void *data = job->data;
    job->data = &any;
    bridge.operator_each(job, registry_lacks, guard);
    job->data = data;
    return any;
}

/* The table for the registry. An entry that it will refuse stays as it is, for it to say why. */
static tffi_op_def *wrap_defs(tffi_job *job, const plugin_list *given) {
    tffi_op_def *defs = allocate(job, (size_t)(given->count + 1) * sizeof *defs);
    for (int64_t i = 0; defs && i < given->count; i++) {
        defs[i] = ((const tffi_op_def *)given->items)[i];
        foreign_op *op = defs[i].kernel ? foreign_op_new(job, defs[i].schema) : NULL;
        bridge_operator taken;
        if (!op)
            continue;
        if (bridge.operator_find(job, op->schema.name, op->schema.overload_name, &taken))
            job_fail(job, TFFI_ERROR_PLUGIN, "%s is defined twice", op->name);
        op->def = defs[i];
        defs[i].kernel = run_own;
        defs[i].data = op;
    }
    return defs;
}

/* The op that some extras are for: the plugin's own, one seen before, or one in the dispatcher. */
static foreign_op *find_target(tffi_job *job, const tffi_op_def *defs, const char *name) {
    for (; defs->schema; defs++)
        if (defs->kernel == run_own && strcmp(((foreign_op *)defs->data)->name, name) == 0)
            return defs->data;
    foreign_op *op = table_find(&known, name);
    int length = (int)strcspn(name, ".");
    bridge_operator found;
    if (op || !bridge.operator_find(job, job_format(job, "%.*s", length, name).text,
                                    name + length + (name[length] == '.'), &found))
        return op;
    return job->status ? NULL : foreign_op_new(job, found.schema);
}

static void check_target(tffi_job *job, const tffi_op_extras *extras, foreign_op *const *targets,
                         int64_t index) {
    const foreign_op *op = targets[index];
    const char *problem = NULL;
    if (!op && !(extras->flags & TFFI_EXTRAS_OPTIONAL))
        problem = "neither a plugin nor libtorch's dispatcher has this op";
    if (op && extras_of(op) != &no_extras)
        problem = "another plugin has extended it";
    for (int64_t i = 0; op && i < index; i++)
        if (targets[i] && strcmp(targets[i]->name, op->name) == 0)
            problem = "it is listed twice";
    if (op && op->def.kernel && (extras->check || extras->autocast_cpu || extras->autocast_cuda))
        problem = "a plugin's op does its own checks and autocast";
    for (int32_t i = 0; op && extras->backward && i < op->schema.parameter_count; i++)
        if (op->schema.parameters[i].mutated)
            problem = "an op that writes to its arguments can't be given a formula";
    if (problem)
        job_fail(job, TFFI_ERROR_PLUGIN, "can't extend %s: %s", extras->name, problem);
}

void plugin_ops_register(tffi_job *job, const plugin_tables *tables) {
    int64_t count = tables->extras.count;
    tffi_op_def *defs = wrap_defs(job, &tables->defs);
    tffi_op_extras *extras = allocate(job, (size_t)(count + 1) * sizeof *extras);
    foreign_op **targets = job_allocate(job, count, sizeof *targets);
    for (int64_t i = 0; i < count && !job->status; i++) {
        extras[i] = ((const tffi_op_extras *)tables->extras.items)[i];
        targets[i] = find_target(job, defs, extras[i].name);
        check_target(job, &extras[i], targets, i);
    }
    /* Other threads can call the new ops as soon as they are defined, so these go first. */
    for (int64_t i = 0; i < count && !job->status; i++) {
        foreign_op *op = targets[i];
        if (op && op->def.kernel && !table_find(&known, op->name))
            op->hooks.extras = &extras[i];
        if (op && extras[i].roles)
            TFFI_CALL(
                job, "torchffi::set_roles",
                job_format(job, "%s%s", op->name, *op->schema.overload_name ? "" : ".default"),
                tffi_string(extras[i].roles));
    }
    if (job->status || !registry_define(job, defs))
        return;

    for (int64_t i = 0; i < count; i++)
        if (targets[i]) {
            __atomic_store_n(&targets[i]->hooks.extras, &extras[i], __ATOMIC_RELEASE);
            hook(job, targets[i]);
        }
    for (; defs->schema && !job->status; defs++) {
        remember(job, defs->data);
        bridge.operator_export(job, defs->schema);
    }
}
