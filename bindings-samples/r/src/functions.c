/* Calls an op on the arguments of the R function that stands for it. */
#include "binding.h"

/* What a few ops need from R besides the call. */
typedef enum op_trait {
    NO_TRAIT,
    KEEPS_NAMES,       /* it saves its arguments, so their names must not be dropped */
    RESEEDS,           /* it seeds the generator, which restarts the seeds of forked workers */
    KEEPS_DOUBLE_BASE, /* as an int, 2 to the power -1 would be 0 */
    OWNS_CALLBACKS     /* the object that it returns is the only user of its callbacks */
} op_trait;

/* A name without a namespace stands for that op in any. */
static const struct {
    const char *name;
    op_trait trait;
} traits[] = {
    {"save", KEEPS_NAMES},
    {"save_bytes", KEEPS_NAMES},
    {"manual_seed", RESEEDS},
    {"set_rng_state", RESEEDS},
    {"pow", KEEPS_DOUBLE_BASE},
    {"params::store", OWNS_CALLBACKS},
    {"params::child", OWNS_CALLBACKS},
    {"params::loader", OWNS_CALLBACKS},
};

/* Whether `given` is `name`, or one of its overloads. */
static bool is_named(const char *given, const char *name) {
    while (*name && *given == *name)
        given++, name++;
    return !*name && (!*given || *given == '.');
}

static op_trait trait_of(const char *op) {
    const char *colon = strrchr(op, ':'), *bare = colon ? colon + 1 : op;
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
        if (is_named(bare, traits[i].name) || (colon && is_named(op, traits[i].name)))
            return traits[i].trait;
    return NO_TRAIT;
}

static void keep_if_object(SEXP wrapper, void *owner) {
    if (handle_peek(wrapper).kind == TFFI_OBJECT)
        handle_keep(owner, wrapper);
}

/* Makes the functions among the arguments, and those that their objects own, last as long as
 * `owner`. R can then collect it even if one of them refers to it. */
static void transfer_callbacks(SEXP owner, const arena *memory, SEXP arguments) {
    PROTECT(owner);
    for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell))
        handles_visit(CAR(cell), keep_if_object, owner);
    for (SEXP cell = memory->temporaries; cell != R_NilValue; cell = CDR(cell))
        if (handle_peek(CAR(cell)).kind == TFFI_OBJECT)
            callback_give(CAR(cell), owner);
    UNPROTECT(1);
}

typedef struct function {
    SEXP name;
    const tffi_op *op;
    op_trait trait;
} function;

static function function_named(SEXP name) {
    if (TYPEOF(name) != STRSXP || XLENGTH(name) != 1 || STRING_ELT(name, 0) == NA_STRING)
        call_fail(TFFI_ERROR_TYPE, "the name of an op must be one string");
    const char *text = text_at(name, 0);
    return (function){name, call_find(text), trait_of(text)};
}

SEXP function_reference(SEXP name) { return R_MakeExternalPtr(NULL, R_NilValue, name); }

/* A reference caches the op in its address. That is null until the first call, and after R has
 * serialized it. An op with a trait is not cached. */
static function function_of(SEXP reference) {
    function callee = {R_ExternalPtrProtected(reference), R_ExternalPtrAddr(reference), NO_TRAIT};
    if (callee.op)
        return callee;
    callee = function_named(callee.name);
    if (callee.trait == NO_TRAIT)
        R_SetExternalPtrAddr(reference, (void *)callee.op);
    return callee;
}

/* Only R can tell from the op's schema whether text that starts with `~` is a path. */
static void expand_path(SEXP op, SEXP cell, R_xlen_t place) {
    SEXP parameter = TAG(cell) == R_NilValue ? Rf_ScalarReal((double)place + 1)
                                             : Rf_ScalarString(PRINTNAME(TAG(cell)));
    SETCAR(cell, call_package("expanded_if_path", Rf_list3(CAR(cell), op, parameter)));
}

static SEXP call_on(function callee, SEXP arguments, bool zero_based, uint32_t first_flags) {
    arena memory;
    arena_open(&memory, arguments);
    memory.keeps_names = callee.trait == KEEPS_NAMES;
    op_call call = {.op = callee.op, .count = Rf_length(arguments), .zero_based = zero_based};
    tffi_value *values = arena_allocate(&memory, call.count), *value = values;
    for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell), value++) {
        *value = argument_from(&memory, CAR(cell));
        if (value->kind == TFFI_STRING && value->text[0] == '~') {
            expand_path(callee.name, cell, value - values);
            *value = argument_from(&memory, CAR(cell));
        }
        value->name = TAG(cell) == R_NilValue ? NULL : text_of(PRINTNAME(TAG(cell)));
        value->flags |= cell == arguments ? first_flags : 0;
    }
    call.values = values;
    for (R_xlen_t i = 0; callee.trait == KEEPS_DOUBLE_BASE && i < call.count; i++)
        if (values[i].name ? strcmp(values[i].name, "exponent") != 0 : i == 0)
            call.keeps_doubles |= values[i].kind == TFFI_FLOAT;
    SEXP result = call_run(&call, arguments);
    if (callee.trait == RESEEDS)
        forks_reset_count();
    if (callee.trait == OWNS_CALLBACKS)
        transfer_callbacks(result, &memory, arguments);
    /* If R collected while it evaluated an argument, this list is in an older generation, and would
     * keep the arguments alive through every young collection. */
    for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell))
        SETCAR(cell, R_NilValue);
    UNPROTECT(1);
    return result;
}

SEXP function_call(SEXP arguments) {
    return call_on(function_of(CADR(arguments)), CDDR(arguments), false, 0);
}

SEXP function_call_method(SEXP arguments) {
    return call_on(function_of(CADR(arguments)), CDDR(arguments), false, TFFI_RECEIVER);
}

SEXP function_call_named(SEXP arguments) {
    return call_on(function_named(CADR(arguments)), CDR(CDDR(arguments)),
                   Rf_asLogical(CADDR(arguments)), 0);
}
