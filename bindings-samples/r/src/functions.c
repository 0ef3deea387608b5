/* Calls an op on the arguments of the R function that stands for it. */
#include "binding.h"

/* What a few ops need from R besides the call. */
typedef enum treatment {
    PLAIN,
    SAVES,  /* names are data to it, so no argument may lose them */
    SEEDS,  /* it starts the random numbers again, those of forked workers too */
    RAISES, /* a double as its base stays one: as an int, 2 to the power -1 would be 0 */
    OWNS    /* only its result, an object, will call the functions that it is given */
} treatment;

/* A name without a namespace stands for that op in any. */
static const struct {
    const char *name;
    treatment needs;
} treatments[] = {
    {"save", SAVES}, {"save_bytes", SAVES},   {"manual_seed", SEEDS},  {"set_rng_state", SEEDS},
    {"pow", RAISES}, {"params::store", OWNS}, {"params::child", OWNS}, {"params::loader", OWNS},
};

/* Whether `given` is `name`, or one of its overloads. */
static bool is_named(const char *given, const char *name) {
    while (*name && *given == *name)
        given++, name++;
    return !*name && (!*given || *given == '.');
}

static treatment treatment_of(const char *op) {
    const char *colon = strrchr(op, ':'), *bare = colon ? colon + 1 : op;
    for (size_t i = 0; i < sizeof treatments / sizeof *treatments; i++)
        if (is_named(bare, treatments[i].name) || (colon && is_named(op, treatments[i].name)))
            return treatments[i].needs;
    return PLAIN;
}

static void keep_if_object(SEXP wrapper, void *owner) {
    if (handle_peek(wrapper).kind == TFFI_OBJECT)
        handle_keep(owner, wrapper);
}

/* Makes the functions among the arguments, and those that their objects own, last as long as
 * `owner`. R can then collect it even if one of them refers to it. */
static void give_to(SEXP owner, const arena *memory, SEXP arguments) {
    PROTECT(owner);
    for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell))
        handles_visit(CAR(cell), keep_if_object, owner);
    for (SEXP cell = memory->made; cell != R_NilValue; cell = CDR(cell))
        if (handle_peek(CAR(cell)).kind == TFFI_OBJECT)
            callback_give(CAR(cell), owner);
    UNPROTECT(1);
}

typedef struct function {
    SEXP name;
    const tffi_op *op;
    treatment needs;
} function;

static function function_named(SEXP name) {
    if (TYPEOF(name) != STRSXP || XLENGTH(name) != 1 || STRING_ELT(name, 0) == NA_STRING)
        call_fail(TFFI_ERROR_TYPE, "the name of an op must be one string");
    const char *text = text_at(name, 0);
    return (function){name, call_find(text), treatment_of(text)};
}

SEXP function_reference(SEXP name) { return R_MakeExternalPtr(NULL, R_NilValue, name); }

/* A reference is null until its first use, and again once R has serialized it. That of an op with
 * a treatment stays null. */
static function function_of(SEXP reference) {
    function known = {R_ExternalPtrProtected(reference), R_ExternalPtrAddr(reference), PLAIN};
    if (known.op)
        return known;
    known = function_named(known.name);
    if (known.needs == PLAIN)
        R_SetExternalPtrAddr(reference, (void *)known.op);
    return known;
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
    memory.keeps_names = callee.needs == SAVES;
    op_call call = {.op = callee.op, .count = Rf_length(arguments), .zero_based = zero_based};
    tffi_value *values = arena_take(&memory, call.count), *value = values;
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
    for (R_xlen_t i = 0; callee.needs == RAISES && i < call.count; i++)
        if (values[i].name ? strcmp(values[i].name, "exponent") != 0 : i == 0)
            call.keeps_doubles |= values[i].kind == TFFI_FLOAT;
    SEXP result = call_run(&call, arguments);
    if (callee.needs == SEEDS)
        forks_restart_count();
    if (callee.needs == OWNS)
        give_to(result, &memory, arguments);
    /* A collection inside an argument makes the head of this list old, and what it points to would
     * then outlive every young collection. */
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
