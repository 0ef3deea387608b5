/* Takes a route's steps, calls through libffi, and reads the results back. */
#include "call/typed.h"

#include "call/cells.h"
#include "call/index_base.h"
#include "call/match.h"
#include "call/numbers.h"
#include "core/values.h"

/* A call on more elements than this may take long, so a host's lock is left for it. */
enum { SHORT_WORK = 4096 };

typedef struct typed {
    writer to;
    const route *route;
    const tffi_value *args;
} typed;

/* What libffi is given. It is apart, so that the compiler can keep a `typed` in registers. */
typedef struct invocation {
    const plan *plan;
    alignas(16) uint64_t returned[3 * PLAN_MAX_RESULTS];
    uint64_t words[PLAN_MAX_WORDS];
    void *addresses[PLAN_MAX_WORDS];
    cell cells[PLAN_MAX_PARAMETERS];
} invocation;

/* ---- Arguments ----------------------------------------------------------------------------- */

static void start_words(const route *way, invocation *room) {
    room->plan = &way->plan;
    memcpy(room->words, way->words, ROUTE_USUAL_WORDS * sizeof *room->words);
    for (size_t i = 0; i < ROUTE_USUAL_WORDS; i++)
        room->addresses[i] = &room->words[i];
    for (size_t i = ROUTE_USUAL_WORDS; UNLIKELY(i < way->plan.word_count); i++) {
        room->words[i] = way->words[i];
        room->addresses[i] = &room->words[i];
    }
    if (LIKELY(way->plan.result_in_memory))
        room->words[0] = (uintptr_t)room->returned;
}

/* Gives a bit for each step whose object must be destroyed. */
static uint64_t take_steps(typed *call, const roles *shifts, invocation *room) {
    const route *way = call->route;
    tffi_job *job = call->to.job;
    uint64_t to_destroy = 0;
    cell *place = room->cells;
    for (const step *at = way->steps, *end = way->end; at < end; at++, place++) {
        tffi_value own;
        const tffi_value *value = &own;
        if (UNLIKELY(at->source < 0 || shifts)) {
            own = at->source < 0 ? match_argument(job, way->choice, call->args, at->parameter)
                                 : values_bare(&call->args[at->source]);
            if (shifts)
                index_base_shift_in(job, &way->overload->schema, shifts, at->parameter, &own);
            if (UNLIKELY(job->status))
                break;
        } else {
            value = &call->args[at->source];
        }
        if (UNLIKELY(cells_write(&call->to, &at->type, value, &room->words[at->word], place)))
            to_destroy |= UINT64_C(1) << (at - way->steps);
    }
    return to_destroy;
}

/* ---- The call ------------------------------------------------------------------------------ */

static double size_of(const tffi_value *value) {
    double size = value->kind == TFFI_INT     ? (double)value->integer
                  : value->kind == TFFI_FLOAT ? value->real
                                              : 1;
    return size > 1 ? size : 1;
}

/* Judged by the tensors' elements, and by the numbers that could be the sizes of a result. */
static bool may_take_long(const typed *call) {
    duration kind = call->route->habits.duration;
    if (kind != DURATION_BY_SIZE)
        return kind == DURATION_LONG;
    if (call->to.element_count > SHORT_WORK || call->to.traits & TRAIT_SPECIAL)
        return true;
    if (!call->route->habits.sizing)
        return false;
    double work = call->to.element_count > 1 ? (double)call->to.element_count : 1;
    for (uint64_t left = call->route->habits.sizing; left; left &= left - 1) {
        const tffi_value *value = &call->args[__builtin_ctzll(left)];
        work *= size_of(value);
        for (int64_t i = 0; value->kind == TFFI_LIST && i < value->count; i++)
            work *= size_of(&value->items[i]);
    }
    return work > SHORT_WORK;
}

/* Runs inside the bridge's guard, as the op may throw. */
HOT static void enter(void *data) {
    invocation *call = data;
    const plan *how = call->plan;
    void *in_registers = how->result_in_memory ? NULL : call->returned;
#ifdef HAVE_FFI_CALL_PLAN
    ffi_call_plan_invoke(how->fast, how->function, in_registers, call->addresses);
#else
    ffi_call(how->cif, how->function, in_registers, call->addresses);
#endif
}

static void invoke(const typed *call, invocation *room) {
    const settings *host = job_settings(call->to.job);
    bool leaves = host->leave && may_take_long(call);
    void *lock = leaves ? host->leave() : NULL;
    job_guard(call->to.job,
              call->to.traits & TRAIT_AUTOGRAD ? SKIP_NOTHING : call->route->habits.skip, enter,
              room);
    if (leaves)
        host->resume(lock);
}

/* ---- Results ------------------------------------------------------------------------------- */

/* Each gives a value that the caller owns, even once the job has failed, since the results have
 * references to drop. */

typedef struct outcome {
    tffi_job *job;
    const route *route;
    const tffi_value *args;
    uint64_t *returned;
    const void *source; /* the tensor whose storage the results may share, or null */
} outcome;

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

static tffi_value read_result(const outcome *call, int32_t index) {
    tffi_job *job = call->job;
    const route *way = call->route;
    uint64_t *word = &call->returned[way->plan.results[index].word];
    result_form form = way->plan.results[index].form;
    if (LIKELY(form == RESULT_TENSOR))
        return job_own_tensor(job, (void *)(uintptr_t)*word, call->source);
    switch (form) {
    case RESULT_ARGUMENT:
        return values_borrowed(&call->args[way->returned[index]]);
    case RESULT_TENSORS:
        return read_tensors(job, word, call->source);
    case RESULT_FLOAT:
        return values_make(TFFI_FLOAT, 0, *word, 0);
    case RESULT_BOOL:
        return values_make(TFFI_BOOL, 0, (uint8_t)*word, 0);
    case RESULT_DTYPE:
        return values_code(job, TFFI_DTYPE, (int8_t)*word);
    case RESULT_SCALAR:
        return bridge.take_scalar(word);
    default:
        return values_make(TFFI_INT, 0, *word, 0);
    }
}

OUT_OF_LINE static tffi_value read_tuple(const outcome *call) {
    const schema *signature = &call->route->overload->schema;
    if (signature->result_count == 0)
        return tffi_none();
    tffi_value tuple = new_list(call->job, signature->result_count);
    for (int32_t i = 0; i < signature->result_count; i++)
        put(&tuple, i, tffi_named(signature->results[i].name, read_result(call, i)));
    tuple.flags |= TFFI_TUPLE;
    return tuple;
}

bool typed_call(tffi_job *job, const route *way, const tffi_value *args, const roles *shifts,
                tffi_value *owned) {
    typed call = {.to = {job}, way, args};
    if (way->twin && !shifts)
        call.to.number =
            numbers_tensor(job, &args[way->steps[0].source], &args[way->steps[1].source]);
    if (call.to.number)
        call.route = way = way->twin;

    invocation room;
    start_words(way, &room);
    uint64_t to_destroy = take_steps(&call, shifts, &room);
    bool runs = !call.to.needs_boxing && !job->status;
    if (LIKELY(runs))
        invoke(&call, &room);
    for (; UNLIKELY(to_destroy); to_destroy &= to_destroy - 1) {
        int i = __builtin_ctzll(to_destroy);
        way->steps[i].type.destroy(room.cells[i].object);
    }
    if (UNLIKELY(!runs))
        return job->status;
    const void *source = way->habits.aliases ? call.to.first_tensor : NULL;
    if (LIKELY(!job->status))
        *owned = LIKELY(way->plan.result_count == 1)
                     ? read_result(&(outcome){job, way, args, room.returned, source}, 0)
                     : read_tuple(&(outcome){job, way, args, room.returned, source});
    if (UNLIKELY(shifts))
        *owned = index_base_finish(job, &way->overload->schema, shifts, *owned);
    return true;
}
