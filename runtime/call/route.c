/* Sorts an overload's parameters into those that are written once and those written at each call.
 */
#include "call/route.h"

#include "call/cells.h"

/* A list's items would be the job's, and the callee may move out of a SymInt. */
static bool can_be_shared(const cxx_type *type, const tffi_value *value) {
    return value->kind == TFFI_NONE || (value->kind != TFFI_LIST && type->form != CXX_SYMINT);
}

static void write_default(tffi_job *job, const cxx_type *type, const tffi_value *value,
                          uint64_t *words) {
    cell *room = registry_allocate(job, sizeof *room);
    if (room)
        cells_write(&(writer){.job = job}, type, value, words, room);
}

/* The arguments that make up a parameter's value, a bit each. */
static uint64_t arguments_of(const choice *made, int32_t parameter, int8_t source) {
    if (source == SOURCE_SIZES)
        return (UINT64_C(1) << made->positional_count) - (UINT64_C(1) << parameter);
    return source == SOURCE_DEFAULT ? 0 : UINT64_C(1) << source;
}

static void add_parameter(tffi_job *job, route *way, int32_t i) {
    const choice *made = way->choice;
    const cxx_type *type = &way->plan.parameters[i].type;
    const tffi_value *fallback = &way->overload->schema.parameters[i].default_value;
    uint8_t word = way->plan.parameters[i].word;
    int8_t source = (int8_t)(made ? made->sources[i] : i);
    if (source == SOURCE_DEFAULT && can_be_shared(type, fallback)) {
        write_default(job, type, fallback, &way->words[word]);
        return;
    }
    if (way->overload->prepared.habits.sizing >> i & 1)
        way->habits.sizing |= arguments_of(made, i, source);
    bool converts = made && (made->to_convert & ~made->lone_ints) >> i & 1;
    *way->end++ = (step){*type, word, (uint8_t)i, (int8_t)(converts ? -1 : source)};
}

const route *route_make(tffi_job *job, overload *which, const choice *made) {
    const schema *signature = &which->schema;
    const plan *how = which->prepared.plan;
    route *way = registry_allocate(job, sizeof *way + (how->word_count + ROUTE_USUAL_WORDS) *
                                                          sizeof(uint64_t));
    step *steps = registry_allocate(job, (size_t)signature->parameter_count * sizeof *steps);
    if (!way || !steps)
        return NULL;
    *way = (route){which, made, NULL, *how, which->prepared.habits, .steps = steps, .end = steps};
    way->habits.sizing = 0;
    for (int32_t i = 0; i < signature->parameter_count; i++)
        add_parameter(job, way, i);
    for (int32_t i = 0; i < signature->result_count; i++) {
        int32_t source = signature->results[i].source;
        way->returned[i] = (uint8_t)(made && source >= 0 ? made->sources[source] : source);
    }
    if (which->prepared.twin)
        way->twin = route_make(job, which->prepared.twin, made);
    return job->status ? NULL : way;
}
