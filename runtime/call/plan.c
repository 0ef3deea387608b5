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
static bool read_types(const char *demangled, plan *made, int32_t count) {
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
        made->types[i] = *type;
        made->built |= (uint64_t)(type->build != NULL) << i;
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

/* libffi's plans have no fast path for a struct, so we place each word ourselves, and show libffi
 * only scalars: the integer registers, the SSE registers, and then the stack. */
typedef struct words {
    uint16_t offsets[PLAN_MAX_WORDS];
    unsigned count;
} words;

typedef struct layout {
    words integers, reals, stack;
} layout;

static void add(words *to, size_t offset) { to->offsets[to->count++] = (uint16_t)offset; }

static void place_argument(layout *placed, const cxx_type *type, size_t offset) {
    unsigned count = type->by_address ? 1 : (type->size + 7) / 8;
    unsigned reals = type->form == CXX_REAL && !type->by_address; /* only ever the first word */
    if (type->by_address)
        offset += offsetof(cell, address);
    /* An object goes on the stack whole, and leaves any last register to a later argument. */
    bool fits = count <= 2 && placed->reals.count + reals <= SSE_REGISTERS &&
                placed->integers.count + count - reals <= INTEGER_REGISTERS;
    for (unsigned i = 0; i < count; i++)
        add(!fits       ? &placed->stack
            : i < reals ? &placed->reals
                        : &placed->integers,
            offset + 8 * i);
}

static bool prepare_cif(tffi_job *job, const schema *signature, plan *made) {
    layout placed = {.stack.count = 0};
    size_t count = (size_t)signature->parameter_count;
    if (made->result_in_memory)
        add(&placed.integers, count * sizeof(cell) + offsetof(cell, address));
    for (size_t i = 0; i < count; i++)
        place_argument(&placed, &made->types[i], i * sizeof(cell));
    /* Only once the registers are full does libffi put an integer on the stack. */
    while (placed.stack.count > 0 && placed.integers.count < INTEGER_REGISTERS)
        add(&placed.integers, offsetof(cell, address));

    unsigned total = placed.integers.count + placed.reals.count + placed.stack.count;
    ffi_type **types = registry_allocate(job, total * sizeof(ffi_type *));
    made->offsets = registry_allocate(job, total * sizeof *made->offsets);
    if (!types || !made->offsets)
        return false;
    const words *const groups[] = {&placed.integers, &placed.reals, &placed.stack};
    for (unsigned group = 0, next = 0; group < 3; group++) {
        for (unsigned i = 0; i < groups[group]->count; i++, next++) {
            types[next] = groups[group] == &placed.reals ? &ffi_type_double : &ffi_type_uint64;
            made->offsets[next] = groups[group]->offsets[i];
        }
    }
    ffi_type *returned = made->result_in_memory || signature->result_count == 0 ? &ffi_type_void
                         : made->results[0].form == RESULT_FLOAT                ? &ffi_type_double
                                                                                : &ffi_type_uint64;
    if (ffi_prep_cif(&made->cif, FFI_DEFAULT_ABI, total, returned, types) != FFI_OK)
        return false;
#ifdef HAVE_FFI_CALL_PLAN
    made->fast = ffi_call_plan_alloc(&made->cif);
    if (!made->fast)
        job_out_of_memory(job);
#endif
    return !job->status;
}

plan *plan_make(tffi_job *job, const schema *signature, const char *symbol) {
    size_t types_size = (size_t)signature->parameter_count * sizeof(cxx_type);
    plan *made = registry_allocate(job, sizeof *made + types_size);
    char *demangled = bridge.demangle(symbol);
    bool known = made && demangled && bridge.cxx_types->name &&
                 read_types(demangled, made, signature->parameter_count) &&
                 place_results(signature, made);
    free(demangled);
    if (!known || !prepare_cif(job, signature, made))
        return NULL;
    *(void **)&made->function = symbols_address(symbol);
    return made->function ? made : NULL;
}
