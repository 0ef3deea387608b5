/* Finds an overload in the dispatcher, and chooses the path by which it is called. */
#include "call/prepare.h"

#include "call/numbers.h"
#include "call/refusals.h"
#include "call/route.h"
#include "call/symbols.h"
#include "text.h"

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
 * doesn't show which keys it excludes. And the kernel of _make_dual attaches the tangent. */
static bridge_skip skip_of(const overload *which, const bridge_operator *dispatched) {
    if (dispatched->composite || dispatched->tracked != which->aliases ||
        text_starts(which->schema.name, "aten::_make_dual"))
        return SKIP_NOTHING;
    return which->aliases ? SKIP_AUTOGRAD : SKIP_AUTOGRAD_AND_VIEWS;
}

static duration duration_of(const overload *which, const bridge_operator *dispatched) {
    if (which->mutates)
        return DURATION_BY_SIZE;
    if (which->aliases && !dispatched->composite)
        return DURATION_SHORT; /* a view */
    /* An op with no result works by side effects, as _backward does. */
    return which->schema.result_count == 0 ? DURATION_LONG : DURATION_BY_SIZE;
}

/* A Scalar is a size only where no tensor need be given, as in arange. */
static uint64_t sizing_of(const schema *signature) {
    uint64_t ints = 0, others = 0;
    bool takes_tensors = false;
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        const schema_type *type = &signature->parameters[i].type;
        type_kind kind = type->kind == TYPE_LIST ? type->item->kind : type->kind;
        takes_tensors |= kind == TYPE_TENSOR && !type->optional;
        ints |= (uint64_t)(kind == TYPE_INT) << i;
        others |= (uint64_t)(kind == TYPE_SCALAR || kind == TYPE_FLOAT) << i;
    }
    return takes_tensors ? ints : ints | others;
}

static bool prepare_locked(tffi_job *job, overload *which);

static void choose_route(tffi_job *job, overload *which, prepared *state) {
    overload *twin = numbers_twin(which);
    state->twin = twin && prepare_locked(job, twin) && twin->prepared.plan ? twin : NULL;
    state->habits = (habits){.duration = duration_of(which, &state->dispatched),
                             .skip = skip_of(which, &state->dispatched),
                             .aliases = which->aliases,
                             .sizing = sizing_of(&which->schema)};
    state->route = route_make(job, which, NULL);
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
        if (state->plan)
            choose_route(job, which, state);
    }
}

static bool prepare_locked(tffi_job *job, overload *which) {
    if (!which->is_prepared && !job->status) {
        choose_path(job, which, &which->prepared);
        which->is_prepared = !job->status;
    }
    return !job->status;
}

OUT_OF_LINE bool prepare_slowly(tffi_job *job, overload *which) {
    int64_t mark = job_mark(job);
    lock_take(LOCK_REGISTRY);
    prepare_locked(job, which);
    lock_give(LOCK_REGISTRY);
    job_rewind(job, mark);
    return !job->status;
}
