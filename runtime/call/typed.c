/* Writes matched arguments as C++ objects, calls through libffi, and reads the results back. */
#include "call/typed.h"

#include "call/plan.h"
#include "codes.h"
#include "core/values.h"

/* Below this, a SymInt's bits are a pointer. */
#define LEAST_INLINE_SYMINT (-(INT64_C(1) << 62))

/* A call on more elements than this may take long, so a host's lock is left for it. */
#define SHORT_WORK 4096.0

typedef struct typed {
    tffi_job *job;
    const overload *overload;
    const tffi_value *matched;
    void **number;
    bool meets_autograd, needs_boxing, has_left_lock;
    double work;
    const void *first_tensor;
    void *lock;
    alignas(16) uint64_t returned[3 * PLAN_MAX_RESULTS];
    cell cells[SCHEMA_MAX_PARAMETERS + 1];
} typed;

/* ---- Arguments ----------------------------------------------------------------------------- */

/* The handle's own at::Tensor, which the call borrows. */
static inline void **borrow(typed *call, const tffi_value *value) {
    slot *pinned = job_pin(call->job, value, TFFI_TENSOR);
    if (UNLIKELY(!pinned))
        return NULL;
    bridge_traits traits = bridge.tensor_traits(pinned->pointer);
    call->meets_autograd |= traits.has_autograd_metadata;
    call->work += traits.plain_cpu ? (double)traits.element_count : 2 * SHORT_WORK;
    if (!call->first_tensor)
        call->first_tensor = pinned->pointer;
    return &pinned->pointer;
}

__attribute__((noinline)) static void write_list(typed *call, cxx_form form, const tffi_value *list,
                                                 cell *place) {
    uint64_t *words = job_allocate(call->job, list->count, sizeof *words);
    for (int64_t i = 0; words && i < list->count; i++) {
        const tffi_value *item = &list->items[i];
        if (form != CXX_TENSORS) {
            words[i] = item->a;
            call->needs_boxing |= form == CXX_SYMINTS && item->integer < LEAST_INLINE_SYMINT;
        } else if (item->kind == TFFI_NONE) {
            words[i] = (uintptr_t)bridge.undefined_tensor;
        } else {
            void **tensor = borrow(call, item);
            words[i] = tensor ? (uintptr_t)*tensor : 0;
        }
    }
    place->words[0] = (uintptr_t)words;
    place->words[1] = (uint64_t)list->count;
}

static inline void write_argument(typed *call, const cxx_type *type, const tffi_value *value,
                                  cell *place) {
    unsigned char *bytes = (unsigned char *)place->words;
    place->address = place;
    if (value->kind == TFFI_NONE) {
        bytes[type->payload] = false;
        return;
    }
    switch (type->form) {
    case CXX_TENSOR: {
        void **tensor = value->kind == TFFI_TENSOR ? borrow(call, value) : call->number;
        if (!type->optional)
            place->address = (void *)tensor;
        else if (tensor)
            place->words[0] = (uintptr_t)*tensor;
        break;
    }
    case CXX_SYMINT:
        call->needs_boxing |= value->integer < LEAST_INLINE_SYMINT;
        place->words[0] = value->a;
        break;
    case CXX_WORD:
    case CXX_REAL:
        place->words[0] = value->a;
        break;
    case CXX_DEVICE:
        bytes[0] = (unsigned char)codes_device_type(value->integer);
        bytes[1] = (unsigned char)codes_device_index(value->integer);
        break;
    case CXX_BOOLS:
        for (uint32_t i = 0; i < type->payload; i++)
            bytes[i] = (unsigned char)value->items[i].integer;
        break;
    case CXX_WORDS:
    case CXX_SYMINTS:
    case CXX_TENSORS:
        write_list(call, type->form, value, place);
        break;
    case CXX_BUILT:
        break;
    }
    if (type->optional)
        bytes[type->payload] = true;
}

/* ---- The call ------------------------------------------------------------------------------ */

static double size_of(const tffi_value *value, bool counts_floats) {
    double size = value->kind == TFFI_INT                      ? (double)value->integer
                  : value->kind == TFFI_FLOAT && counts_floats ? value->real
                                                               : 1;
    for (int64_t i = 0; value->kind == TFFI_LIST && i < value->count; i++)
        size *= size_of(&value->items[i], counts_floats);
    return size > 1 ? size : 1;
}

/* Judged by the tensors' elements, and by the numbers that could be the sizes of a result. */
static bool may_take_long(const typed *call) {
    const overload *which = call->overload;
    if (which->aliases && !which->mutates && !which->prepared.dispatched.composite)
        return false; /* a view */
    if (which->schema.result_count == 0 && !which->mutates)
        return true; /* it works by side effects, as _backward does */
    double work = call->work > 1 ? call->work : 1;
    for (int32_t i = 0; i < which->schema.parameter_count; i++)
        if (!call->first_tensor || which->schema.parameters[i].type.kind != TYPE_SCALAR)
            work *= size_of(&call->matched[i], !call->first_tensor);
    return work > SHORT_WORK;
}

/* Runs inside the bridge's guard, as both the builders and the op may throw. */
static void enter(void *data) {
    typed *call = data;
    plan *how = call->overload->prepared.plan;
    int32_t count = call->overload->schema.parameter_count;
    for (int32_t i = 0; how->builds && i < count; i++) {
        const cxx_type *type = &how->types[i];
        if (!type->build || call->matched[i].kind == TFFI_NONE)
            continue;
        type->build(call->job, &call->matched[i], &call->cells[i]);
        if (type->destroy && !job_defer(call->job, type->destroy, &call->cells[i]))
            return;
    }
    void *words[PLAN_MAX_WORDS];
    call->cells[count].address = call->returned;
    for (unsigned i = 0; i < how->cif.nargs; i++)
        words[i] = (char *)call->cells + how->offsets[i];

    const settings *host = job_settings(call->job);
    if (host->leave && may_take_long(call)) {
        call->lock = host->leave();
        call->has_left_lock = true;
    }
#ifdef HAVE_FFI_CALL_PLAN
    ffi_call_plan_invoke(how->fast, how->function, call->returned, words);
#else
    ffi_call(&how->cif, how->function, call->returned, words);
#endif
}

/* ---- Results ------------------------------------------------------------------------------- */

/* These run even once the job has failed, since each result has references to drop. */

__attribute__((noinline)) static tffi_value read_tensors(typed *call, void *vector,
                                                         const void *source) {
    void **const *bounds = (void **const *)vector;
    int64_t count = bounds[1] - bounds[0];
    tffi_value *items = job_allocate(call->job, count, sizeof *items);
    for (int64_t i = 0; items && i < count; i++) {
        bridge.tensor_retain(bounds[0][i]);
        items[i] = job_adopt(call->job, bounds[0][i], source);
    }
    bridge.destroy_tensor_vector(vector);
    return tffi_list(items, count);
}

static inline tffi_value read_result(typed *call, int32_t index) {
    const overload *which = call->overload;
    const plan *how = which->prepared.plan;
    const void *source = which->aliases ? call->first_tensor : NULL;
    uint64_t *word = &call->returned[how->results[index].word];
    switch ((result_form)how->results[index].form) {
    case RESULT_TENSOR:
        return job_adopt(call->job, (void *)(uintptr_t)*word, source);
    case RESULT_ARGUMENT:
        return call->matched[which->schema.results[index].source];
    case RESULT_TENSORS:
        return read_tensors(call, word, source);
    case RESULT_FLOAT:
        return values_make(TFFI_FLOAT, 0, *word, 0);
    case RESULT_BOOL:
        return values_make(TFFI_BOOL, 0, (uint8_t)*word, 0);
    case RESULT_DTYPE:
        return tffi_dtype((int8_t)*word);
    case RESULT_SCALAR:
        return bridge.take_scalar(word);
    default:
        return values_make(TFFI_INT, 0, *word, 0);
    }
}

static tffi_value read_results(typed *call) {
    int32_t count = call->overload->schema.result_count;
    if (count <= 1)
        return count ? read_result(call, 0) : tffi_none();
    tffi_value *items = job_allocate(call->job, count, sizeof *items);
    for (int32_t i = 0; i < count; i++) {
        tffi_value item = read_result(call, i);
        if (items)
            items[i] = item;
    }
    return tffi_list(items, count);
}

/* Flattened, so that a result stays in registers on its way out. */
__attribute__((flatten)) bool typed_call(tffi_job *job, const overload *which,
                                         const tffi_value *matched, void **number,
                                         tffi_value *answer) {
    typed call;
    memset(&call, 0, offsetof(typed, returned));
    call.job = job;
    call.overload = which;
    call.matched = matched;
    call.number = number;
    const plan *how = which->prepared.plan;
    for (int32_t i = 0; i < which->schema.parameter_count; i++)
        write_argument(&call, &how->types[i], &matched[i], &call.cells[i]);
    if (UNLIKELY(call.needs_boxing))
        return false;

    int64_t mark = job_mark(job);
    job_guard(job, call.meets_autograd ? SKIP_NOTHING : which->prepared.skip, enter, &call);
    if (call.has_left_lock)
        job_settings(job)->resume(call.lock);
    job_rewind(job, mark); /* destroys the built objects while their cells exist */
    *answer = job->status ? tffi_none() : read_results(&call);
    return true;
}
