/* Writes matched arguments as C++ objects, calls through libffi, and reads the results back. */
#include "call/typed.h"

#include "call/plan.h"
#include "codes.h"
#include "core/values.h"

/* Below this, a SymInt's bits are a pointer. */
#define LEAST_INLINE_SYMINT (-(INT64_C(1) << 62))

/* A call on more elements than this may take long, so a host's lock is left for it. */
enum { SHORT_WORK = 4096 };

/* What is learnt of the arguments while they are written. */
typedef struct typed {
    tffi_job *job;
    const overload *overload;
    plan *plan;
    const tffi_value *matched;
    void **number;
    bool meets_autograd, needs_boxing;
    int64_t work; /* the tensors' elements */
    const void *first_tensor;
} typed;

/* What libffi is given. It is apart, so that the compiler can keep a `typed` in registers. */
typedef struct invocation {
    plan *plan;
    alignas(16) uint64_t returned[3 * PLAN_MAX_RESULTS];
    void *words[PLAN_MAX_WORDS];
    cell cells[SCHEMA_MAX_PARAMETERS + 1];
} invocation;

/* ---- Arguments ----------------------------------------------------------------------------- */

/* The handle's own at::Tensor, which the call borrows. */
static void **borrow(typed *call, const tffi_value *value) {
    slot *pinned = job_pin(call->job, value, TFFI_TENSOR);
    if (UNLIKELY(!pinned))
        return NULL;
    bridge_traits traits = bridge.tensor_traits(pinned->pointer);
    call->meets_autograd |= traits.has_autograd_metadata;
    call->work += traits.plain_cpu && traits.element_count <= SHORT_WORK ? traits.element_count
                                                                         : SHORT_WORK + 1;
    if (!call->first_tensor)
        call->first_tensor = pinned->pointer;
    return &pinned->pointer;
}

static void write_list(typed *call, cxx_form form, const tffi_value *list, cell *place) {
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

static void write_argument(typed *call, const cxx_type *type, const tffi_value *value,
                           cell *place) {
    unsigned char *bytes = (unsigned char *)place->words;
    place->address = place;
    if (value->kind == TFFI_NONE) {
        bytes[type->payload] = false;
        return;
    }
    if (type->form == CXX_TENSOR) {
        void **tensor = value->kind == TFFI_TENSOR ? borrow(call, value) : call->number;
        if (!type->optional)
            place->address = (void *)tensor;
        else if (tensor)
            place->words[0] = (uintptr_t)*tensor;
    } else if (type->form <= CXX_SYMINT) {
        place->words[0] = value->a;
        if (UNLIKELY(value->integer < LEAST_INLINE_SYMINT) && type->form == CXX_SYMINT)
            call->needs_boxing = true;
    } else if (type->form == CXX_DEVICE) {
        bytes[0] = (unsigned char)codes_device_type(value->integer);
        bytes[1] = (unsigned char)codes_device_index(value->integer);
    } else if (type->form == CXX_BOOLS) {
        for (uint32_t i = 0; i < type->payload; i++)
            bytes[i] = (unsigned char)value->items[i].integer;
    } else if (type->form != CXX_BUILT) {
        write_list(call, type->form, value, place);
    }
    if (type->optional)
        bytes[type->payload] = true;
}

/* Lets the bridge make the objects that C can't. Gives a bit for each that must be destroyed. */
static uint64_t build_arguments(const typed *call, cell *cells) {
    uint64_t to_destroy = 0;
    for (uint64_t left = call->plan->built; left && !call->job->status; left &= left - 1) {
        int i = __builtin_ctzll(left);
        const cxx_type *type = &call->plan->types[i];
        if (call->matched[i].kind == TFFI_NONE)
            continue;
        type->build(call->job, &call->matched[i], &cells[i]);
        if (UNLIKELY(type->destroy) && !call->job->status)
            to_destroy |= UINT64_C(1) << i;
    }
    return to_destroy;
}

/* ---- The call ------------------------------------------------------------------------------ */

static double size_of(const tffi_value *value, bool counts_floats) {
    double size = value->kind == TFFI_INT                      ? (double)value->integer
                  : value->kind == TFFI_FLOAT && counts_floats ? value->real
                                                               : 1;
    return size > 1 ? size : 1;
}

/* Judged by the tensors' elements, and by the numbers that could be the sizes of a result. */
static bool may_take_long(const typed *call) {
    const overload *which = call->overload;
    if (which->prepared.duration != DURATION_BY_SIZE)
        return which->prepared.duration == DURATION_LONG;
    double work = call->work > 1 ? (double)call->work : 1;
    for (uint64_t left = which->prepared.sizing; left; left &= left - 1) {
        const tffi_value *value = &call->matched[__builtin_ctzll(left)];
        work *= size_of(value, !call->first_tensor);
        for (int64_t i = 0; value->kind == TFFI_LIST && i < value->count; i++)
            work *= size_of(&value->items[i], false);
    }
    return work > SHORT_WORK;
}

/* Runs inside the bridge's guard, as the op may throw. */
static void enter(void *data) {
    invocation *call = data;
#ifdef HAVE_FFI_CALL_PLAN
    ffi_call_plan_invoke(call->plan->fast, call->plan->function, call->returned, call->words);
#else
    ffi_call(&call->plan->cif, call->plan->function, call->returned, call->words);
#endif
}

static void invoke(const typed *call, invocation *room) {
    room->plan = call->plan;
    const uint16_t *offsets = call->plan->offsets;
    for (size_t i = call->plan->cif.nargs; i-- > 0;)
        room->words[i] = (char *)room->cells + offsets[i];

    const settings *host = job_settings(call->job);
    bool leaves = host->leave && may_take_long(call);
    void *lock = leaves ? host->leave() : NULL;
    job_guard(call->job, call->meets_autograd ? SKIP_NOTHING : call->overload->prepared.skip, enter,
              room);
    if (leaves)
        host->resume(lock);
}

/* ---- Results ------------------------------------------------------------------------------- */

/* Each gives a value that the caller owns, even once the job has failed, since the results have
 * references to drop. */

/* Puts an item in a list that may not have been allocated. */
static void put(tffi_value *list, int64_t index, tffi_value item) {
    if (list->items)
        list->items[index] = item;
    else
        tffi_release(&item);
}

static tffi_value new_list(tffi_job *job, int64_t count) {
    tffi_value list = tffi_none();
    return values_new_list(&list, count) ? list : job_out_of_memory(job);
}

OUT_OF_LINE static tffi_value read_tensors(tffi_job *job, void *vector, const void *source) {
    void **const *bounds = (void **const *)vector;
    tffi_value list = new_list(job, bounds[1] - bounds[0]);
    for (int64_t i = 0; i < list.count; i++) {
        bridge.tensor_retain(bounds[0][i]);
        list.items[i] = job_own_tensor(job, bounds[0][i], source);
    }
    bridge.destroy_tensor_vector(vector);
    return list;
}

static tffi_value read_result(const typed *call, uint64_t *returned, int32_t index) {
    const overload *which = call->overload;
    const plan *how = call->plan;
    const void *source = which->aliases ? call->first_tensor : NULL;
    uint64_t *word = &returned[how->results[index].word];
    switch ((result_form)how->results[index].form) {
    case RESULT_TENSOR:
        return job_own_tensor(call->job, (void *)(uintptr_t)*word, source);
    case RESULT_ARGUMENT:
        return values_borrowed(&call->matched[which->schema.results[index].source]);
    case RESULT_TENSORS:
        return read_tensors(call->job, word, source);
    case RESULT_FLOAT:
        return values_make(TFFI_FLOAT, 0, *word, 0);
    case RESULT_BOOL:
        return values_make(TFFI_BOOL, 0, (uint8_t)*word, 0);
    case RESULT_DTYPE:
        return values_code(call->job, TFFI_DTYPE, (int8_t)*word);
    case RESULT_SCALAR:
        return bridge.take_scalar(word);
    default:
        return values_make(TFFI_INT, 0, *word, 0);
    }
}

OUT_OF_LINE static tffi_value read_tuple(typed call, uint64_t *returned) {
    const schema *signature = &call.overload->schema;
    if (signature->result_count == 0)
        return tffi_none();
    tffi_value tuple = new_list(call.job, signature->result_count);
    for (int32_t i = 0; i < signature->result_count; i++)
        put(&tuple, i, tffi_named(signature->results[i].name, read_result(&call, returned, i)));
    tuple.flags |= TFFI_TUPLE;
    return tuple;
}

bool typed_call(tffi_job *job, const overload *which, const tffi_value *matched, void **number,
                tffi_value *owned) {
    typed call = {job, which, which->prepared.plan, matched, number};
    invocation room;
    const cxx_type *type = call.plan->types;
    cell *place = room.cells;
    for (const tffi_value *value = matched; value < matched + which->schema.parameter_count;
         value++)
        write_argument(&call, type++, value, place++);
    if (UNLIKELY(call.needs_boxing))
        return false;
    place->address = room.returned;

    uint64_t to_destroy = build_arguments(&call, room.cells);
    invoke(&call, &room);
    for (; UNLIKELY(to_destroy); to_destroy &= to_destroy - 1) {
        int i = __builtin_ctzll(to_destroy);
        call.plan->types[i].destroy(&room.cells[i]);
    }
    if (LIKELY(!job->status))
        *owned = LIKELY(which->schema.result_count == 1) ? read_result(&call, room.returned, 0)
                                                         : read_tuple(call, room.returned);
    return true;
}
