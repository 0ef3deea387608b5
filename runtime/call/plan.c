/* Makes a plan from an entry point's demangled name, its schema, and the bridge's account of each
 * C++ type. */
#include "call/plan.h"

#include <stdlib.h>

#include "call/symbols.h"
#include "text.h"

enum { INTEGER_REGISTERS = 6, SSE_REGISTERS = 8 };

/* ---- Types --------------------------------------------------------------------------------- */

/* Whether the compiler's account of a type agrees with what typed.c writes for its form. */
static bool is_as_expected(const cxx_type *type) {
    static const uint32_t payloads[] = {
        [CXX_TENSOR] = 8, [CXX_REAL] = 8,     [CXX_SYMINT] = 8,   [CXX_DEVICE] = 2,
        [CXX_WORDS] = 16, [CXX_SYMINTS] = 16, [CXX_TENSORS] = 16, [CXX_BUILT] = 0};
    if (type->size > (type->by_address ? offsetof(cell, address) : 24) ||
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
static bool read_types(const char *demangled, const cxx_type **types, int32_t count) {
    const char *at = strchr(demangled, '(');
    if (!at++)
        return false;
    for (int32_t i = 0; i < count; i++) {
        const char *start = at;
        for (int depth = 0; *at && *at != ')' && (depth > 0 || *at != ','); at++)
            depth += (*at == '<') - (*at == '>');
        types[i] = find_type(start, (size_t)(at - start));
        if (!types[i])
            return false;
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
static bool place_results(const schema *signature, plan *made) {
    bool is_tuple = signature->result_count > 1;
    if (signature->result_count > PLAN_MAX_RESULTS)
        return false;
    uint8_t word = 0;
    for (int32_t i = signature->result_count; i-- > 0;) {
        result_form form = form_of(&signature->results[i]);
        if (form == RESULT_UNKNOWN || (is_tuple && form >= RESULT_BOOL))
            return false;
        made->results[i].form = (uint8_t)form;
        made->results[i].word = word;
        word += form == RESULT_TENSORS ? 3 : 1;
        made->result_in_memory = is_tuple || form == RESULT_TENSOR || form == RESULT_TENSORS ||
                                 form == RESULT_SYMINT || form == RESULT_SCALAR;
    }
    return true;
}

/* ---- Registers ----------------------------------------------------------------------------- */

typedef struct layout {
    ffi_type *types[PLAN_MAX_WORDS];
    uint16_t offsets[PLAN_MAX_WORDS];
    unsigned count;
    int integers, reals; /* the registers taken so far */
} layout;

static void pass(layout *words, ffi_type *type, size_t offset) {
    words->types[words->count] = type;
    words->offsets[words->count++] = (uint16_t)offset;
    words->integers += type == &ffi_type_uint64;
    words->reals += type == &ffi_type_double;
}

static void pass_argument(layout *words, const cxx_type *type, size_t offset) {
    static ffi_type *const integer = &ffi_type_uint64, *const real = &ffi_type_double;
    static ffi_type *members[][4] = {{&ffi_type_uint64, &ffi_type_uint64},
                                     {&ffi_type_double, &ffi_type_uint64},
                                     {&ffi_type_uint64, &ffi_type_uint64, &ffi_type_uint64}};
    static ffi_type structs[] = {{16, 8, FFI_TYPE_STRUCT, members[0]},
                                 {16, 8, FFI_TYPE_STRUCT, members[1]},
                                 {24, 8, FFI_TYPE_STRUCT, members[2]}};
    bool is_real = type->form == CXX_REAL;
    bool pair_fits = is_real ? words->reals < SSE_REGISTERS && words->integers < INTEGER_REGISTERS
                             : words->integers + 2 <= INTEGER_REGISTERS;
    if (type->by_address) {
        pass(words, integer, offset + offsetof(cell, address));
    } else if (type->size <= 8) {
        pass(words, is_real ? real : integer, offset);
    } else if (type->size == 16 && pair_fits) {
        /* libffi's plans have no fast path for a struct, so one in registers goes as two words. */
        pass(words, is_real ? real : integer, offset);
        pass(words, integer, offset + 8);
    } else {
        /* It goes on the stack whole, and leaves any last register to a later argument. */
        pass(words, &structs[type->size == 16 ? is_real : 2], offset);
    }
}

static void *keep(tffi_job *job, const void *data, size_t size) {
    void *copy = registry_allocate(job, size);
    return copy ? memcpy(copy, data, size) : NULL;
}

static bool prepare_cif(tffi_job *job, const schema *signature, plan *made) {
    layout words = {.count = 0};
    size_t count = (size_t)signature->parameter_count;
    if (made->result_in_memory)
        pass(&words, &ffi_type_uint64, count * sizeof(cell) + offsetof(cell, address));
    for (size_t i = 0; i < count; i++)
        pass_argument(&words, made->types[i], i * sizeof(cell));
    ffi_type *returned = made->result_in_memory || signature->result_count == 0 ? &ffi_type_void
                         : made->results[0].form == RESULT_FLOAT                ? &ffi_type_double
                                                                                : &ffi_type_uint64;
    ffi_type **types = keep(job, (const void *)words.types, words.count * sizeof(ffi_type *));
    made->offsets = keep(job, words.offsets, words.count * sizeof *words.offsets);
    if (job->status ||
        ffi_prep_cif(&made->cif, FFI_DEFAULT_ABI, words.count, returned, types) != FFI_OK)
        return false;
#ifdef HAVE_FFI_CALL_PLAN
    made->fast = ffi_call_plan_alloc(&made->cif);
    if (!made->fast)
        job_out_of_memory(job);
#endif
    return !job->status;
}

plan *plan_make(tffi_job *job, const schema *signature, const char *symbol) {
    size_t types_size = (size_t)signature->parameter_count * sizeof(const cxx_type *);
    plan *made = registry_allocate(job, sizeof *made + types_size);
    char *demangled = bridge.demangle(symbol);
    bool known = made && demangled && bridge.cxx_types->name &&
                 read_types(demangled, made->types, signature->parameter_count) &&
                 place_results(signature, made);
    free(demangled);
    if (!known || !prepare_cif(job, signature, made))
        return NULL;
    *(void **)&made->function = symbols_address(symbol);
    return made->function ? made : NULL;
}
