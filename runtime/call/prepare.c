/* Finds an overload in the dispatcher, and chooses the path by which it is called. */
#include "call/prepare.h"

#include "call/numbers.h"
#include "call/plan.h"
#include "call/refusals.h"
#include "call/symbols.h"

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
 * these keys and call on. A composite op has no such kernel: each op inside it decides. */
static bridge_skip skip_of(const overload *which, const bridge_operator *dispatched) {
    if (dispatched->composite)
        return SKIP_NOTHING;
    return which->aliases ? SKIP_AUTOGRAD : SKIP_AUTOGRAD_AND_VIEWS;
}

static void choose_path(tffi_job *job, overload *which, prepared *state) {
    const schema *signature = &which->schema;
    if (which->def || which->factory) {
        state->path = PATH_C;
    } else if (find_in_dispatcher(job, signature, &state->dispatched)) {
        const char *symbol =
            which->declared ? symbols_find(signature->name, signature->overload_name) : NULL;
        state->plan = symbol ? plan_make(job, signature, symbol) : NULL;
        state->path = which->unsupported ? PATH_UNSUPPORTED
                      : state->plan      ? PATH_LIBFFI
                                         : PATH_BOXED;
        state->refuse = refusals_for(signature);
        state->twin = numbers_twin(which);
        state->skip = skip_of(which, &state->dispatched);
    }
}

bool prepare_slowly(tffi_job *job, overload *which) {
    int64_t mark = job_mark(job);
    lock_take(LOCK_REGISTRY);
    if (!which->is_prepared && !job->status) {
        choose_path(job, which, &which->prepared);
        which->is_prepared = !job->status;
    }
    lock_give(LOCK_REGISTRY);
    job_rewind(job, mark);
    return !job->status;
}
