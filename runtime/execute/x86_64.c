/* Plans a call under the x86-64 System V and Itanium C++ ABIs, with libstdc++'s layouts. It goes by
 * the entry point's demangled name, its schema, and the bridge's account of each C++ type. */
#include <stdlib.h>

#include "execute/arguments.h"
#include "text.h"

enum { INTEGER_REGISTERS = 6, SSE_REGISTERS = 8 };

/* ---- Types --------------------------------------------------------------------------------- */

/* Whether the compiler's account of a type agrees with what arguments.c writes for its form. */
static bool is_as_expected(const cxx_type *type) {
    static const uint32_t payloads[] = {
        [CXX_TENSOR] = 8, [CXX_REAL] = 8,     [CXX_SYMINT] = 8,   [CXX_DEVICE] = 2,
        [CXX_WORDS] = 16, [CXX_SYMINTS] = 16, [CXX_TENSORS] = 16, [CXX_BUILT] = 0};
    if (type->size > (type->by_address ? offsetof(argument_storage, items) : 24) ||
        type->size < type->payload + type->optional)
        return false;
    if (type->form == CXX_WORD || type->form == CXX_BOOLS)
        return type->payload <= 8;
    return type->build || type->payload == payloads[type->form];
}

static const cxx_type *find_type(const char *name, size_t length) {
    for (const cxx_type *type = bridge.cxx_types; type->name; type++)
        if (text_is(name, length, type->name))
            return is_as_expected(type) ? type : NULL;
    return NULL;
}

/* Reads "at::_ops::add_Tensor::call(A, B<C, D>)". False unless it has `count` known types. */
static bool read_types(const char *demangled, plan *plan, int32_t count) {
    const char *at = strchr(demangled, '(');
    if (!at++)
        return false;
    for (int32_t i = 0; i < count; i++) {
        const char *start = at;
        for (int depth = 0; *at && *at != ')' && (depth > 0 || *at != ','); at++)
            depth += (*at == '<') - (*at == '>');
        const cxx_type *type = find_type(start, (size_t)(at - start));
        if (!type)
            return false;
        plan->parameters[i].type = *type;
        at += strspn(at, ", ");
    }
    return *at == ')';
}

/* Return types aren't part of a symbol, so they follow from the schema. */
static result_form form_of(const schema_field *result) {
    static const struct {
        const char *spelling;
        result_form form;
    } forms[] = {{"Tensor", RESULT_TENSOR},    {"Tensor[]", RESULT_TENSORS}, {"int", RESULT_INT},
                 {"SymInt", RESULT_SYMINT},    {"float", RESULT_FLOAT},      {"bool", RESULT_BOOL},
                 {"ScalarType", RESULT_DTYPE}, {"Scalar", RESULT_SCALAR}};
    if (result->mutated)
        return result->source >= 0 ? RESULT_ARGUMENT : RESULT_UNKNOWN;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (strcmp(result->spelling, forms[i].spelling) == 0)
            return forms[i].form;
    return RESULT_UNKNOWN;
}

/* libstdc++ stores a tuple's last item first. Only items of whole words are laid out here. */
static bool place_results(const schema *schema, plan *plan) {
    bool is_tuple = schema->result_count > 1;
    if (schema->result_count > PLAN_MAX_RESULTS)
        return false;
    plan->result_count = (uint8_t)schema->result_count;
    uint8_t word = 0;
    for (int32_t i = schema->result_count; i-- > 0;) {
        result_form form = form_of(&schema->results[i]);
        if (form == RESULT_UNKNOWN || (is_tuple && form >= RESULT_BOOL))
            return false;
        plan->results[i].form = (uint8_t)form;
        plan->results[i].word = word;
        word += form == RESULT_TENSORS ? 3 : 1;
        plan->result_in_memory = is_tuple || form == RESULT_TENSOR || form == RESULT_TENSORS ||
                                 form == RESULT_SYMINT || form == RESULT_SCALAR;
    }
    return true;
}

/* ---- Registers ----------------------------------------------------------------------------- */

/* libffi's plans have no fast path for a struct, so we place each word ourselves, and show libffi
 * only scalars: first those in registers, and then those on the stack. */
typedef struct layout {
    ffi_type *types[3 * PLAN_MAX_PARAMETERS + INTEGER_REGISTERS];
    unsigned count, integers, reals;
} layout;

static unsigned words_in(const cxx_type *type) {
    return type->by_address ? 1 : (type->size + 7) / 8;
}

/* Gives the place of the first word, which alone can be a real. */
static uint8_t add_words(layout *layout, unsigned count, unsigned reals) {
    for (unsigned i = 0; i < count; i++)
        layout->types[layout->count++] = i < reals ? &ffi_type_double : &ffi_type_uint64;
    layout->reals += reals;
    layout->integers += count - reals;
    return (uint8_t)(layout->count - count);
}

static void place_parameters(layout *layout, plan *plan, int32_t count) {
    uint64_t on_stack = 0;
    add_words(layout, plan->result_in_memory, 0);
    for (int32_t i = 0; i < count; i++) {
        const cxx_type *type = &plan->parameters[i].type;
        unsigned words = words_in(type), reals = type->form == CXX_REAL && !type->by_address;
        /* An object goes on the stack whole, and leaves any last register to a later argument. */
        if (words <= 2 && layout->reals + reals <= SSE_REGISTERS &&
            layout->integers + words - reals <= INTEGER_REGISTERS)
            plan->parameters[i].word = add_words(layout, words, reals);
        else
            on_stack |= UINT64_C(1) << i;
    }
    /* Only once the registers are full does libffi put an integer on the stack. */
    if (on_stack)
        add_words(layout, INTEGER_REGISTERS - layout->integers, 0);
    for (int32_t i = 0; i < count; i++)
        if (on_stack >> i & 1)
            plan->parameters[i].word = add_words(layout, words_in(&plan->parameters[i].type), 0);
}

static bool prepare_cif(tffi_job *job, const schema *schema, plan *plan) {
    layout layout = {.count = 0};
    place_parameters(&layout, plan, schema->parameter_count);
    if (layout.count > PLAN_MAX_WORDS)
        return false;
    plan->word_count = (uint8_t)layout.count;
    memcpy((void *)plan->types, (void *)layout.types, layout.count * sizeof(ffi_type *));
    ffi_type *returned = plan->result_in_memory || schema->result_count == 0 ? &ffi_type_void
                         : plan->results[0].form == RESULT_FLOAT             ? &ffi_type_double
                                                                             : &ffi_type_uint64;
    if (ffi_prep_cif(&plan->cif, FFI_DEFAULT_ABI, layout.count, returned, plan->types) != FFI_OK)
        return false;
#ifdef HAVE_FFI_CALL_PLAN
    plan->fast = ffi_call_plan_alloc(&plan->cif);
    if (!plan->fast)
        job_out_of_memory(job);
#endif
    return !job->status;
}

const plan *plan_make(tffi_job *job, const schema *schema, const char *symbol, void *address) {
    size_t count = (size_t)schema->parameter_count;
    if (!address || count > PLAN_MAX_PARAMETERS || !bridge.cxx_types->name)
        return NULL;
    plan *plan = calloc(1, sizeof *plan + count * sizeof *plan->parameters);
    char *demangled = bridge.demangle(symbol);
    if (!plan)
        job_out_of_memory(job);
    bool is_known = plan && demangled && read_types(demangled, plan, schema->parameter_count) &&
                    place_results(schema, plan) && prepare_cif(job, schema, plan);
    free(demangled);
    if (!is_known) {
        free(plan);
        return NULL;
    }
    *(void **)&plan->function = address;
    return plan;
}
