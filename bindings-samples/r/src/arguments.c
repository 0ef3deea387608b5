/* Converts R values to arguments for the runtime. Nothing made here needs a release. */
#include "binding.h"

void arena_open(arena *memory, SEXP source) {
    memory->unchecked = source;
    memory->used = 0;
    memory->keeps_names = false;
    PROTECT_WITH_INDEX(memory->temporaries = R_NilValue, &memory->temporaries_index);
}

tffi_value *arena_allocate(arena *memory, R_xlen_t count) {
    if (count <= ARENA_VALUES - memory->used) {
        memory->used += count;
        return memory->values + memory->used - count;
    }
    if (memory->unchecked)
        sizes_check_arguments(memory->unchecked);
    memory->unchecked = NULL;
    return (tffi_value *)R_alloc((size_t)count, sizeof(tffi_value));
}

static tffi_value arena_protect(arena *memory, SEXP wrapper) {
    REPROTECT(memory->temporaries = Rf_cons(wrapper, memory->temporaries),
              memory->temporaries_index);
    return handle_get(wrapper);
}

/* An ALTREP vector may make an element that nothing protects, but owns those of its data. */
static SEXP item_at(SEXP x, R_xlen_t i) { return ((const SEXP *)DATAPTR_RO(x))[i]; }

/* Unmarked text keeps its bytes, as file names must: in the C locale, R would escape them. */
const char *text_of(SEXP string) {
    return Rf_getCharCE(string) == CE_LATIN1 ? Rf_translateCharUTF8(string) : CHAR(string);
}

const char *text_at(SEXP strings, R_xlen_t i) { return text_of(item_at(strings, i)); }

static void name_items(SEXP x, tffi_value *items) {
    SEXP names = Rf_getAttrib(x, R_NamesSymbol);
    if (names == R_NilValue)
        return;
    for (R_xlen_t i = 0; i < XLENGTH(names); i++) {
        const char *name = text_at(names, i);
        items[i].name = *name ? name : NULL;
    }
}

/* `wide` marks bit64's integer64, which keeps int64 values in the bits of doubles. */
static tffi_value element_of(SEXP x, R_xlen_t i, bool wide) {
    tffi_value value;
    bool missing = false;
    switch (TYPEOF(x)) {
    case REALSXP:
        value = tffi_float(REAL_ELT(x, i));
        value.kind = wide ? TFFI_INT : TFFI_FLOAT;
        missing = wide && value.integer == INT64_MIN;
        break;
    case INTSXP:
        value = tffi_int(INTEGER_ELT(x, i));
        missing = value.integer == NA_INTEGER;
        break;
    case LGLSXP:
        value = tffi_bool(LOGICAL_ELT(x, i));
        missing = LOGICAL_ELT(x, i) == NA_LOGICAL;
        break;
    case CPLXSXP:
        value = tffi_float(COMPLEX_ELT(x, i).r);
        value.kind = TFFI_COMPLEX;
        value.imaginary = COMPLEX_ELT(x, i).i;
        break;
    default:
        value = tffi_string(text_at(x, i));
        missing = STRING_ELT(x, i) == NA_STRING;
    }
    if (missing)
        call_fail(TFFI_ERROR_VALUE, "an argument holds NA, and libtorch has no missing values");
    return value;
}

static _Noreturn void refuse_to_lose(const char *what) {
    call_fail(TFFI_ERROR_VALUE,
              "the file would lose %s: save plain numbers or as_tensor() of them, or use saveRDS()",
              what);
}

static tffi_value tensor_from(arena *memory, SEXP x) {
    if (memory->keeps_names && TYPEOF(x) == VECSXP)
        refuse_to_lose("a data frame's names");
    if (memory->keeps_names && Rf_getAttrib(x, R_DimNamesSymbol) != R_NilValue)
        refuse_to_lose("an array's dimnames");
    return arena_protect(memory, call_package("as_tensor", Rf_list1(x)));
}

/* An array is a tensor, a vector of one element is that element, and any other is a list. */
static tffi_value vector_from(arena *memory, SEXP x) {
    if (Rf_isArray(x))
        return tensor_from(memory, x);
    R_xlen_t count = XLENGTH(x);
    bool text = TYPEOF(x) == STRSXP, wide = false;
    /* Numbers pick up names by accident, as from quantile(), so most ops count only those of text.
     */
    bool is_named = (text || memory->keeps_names) && Rf_getAttrib(x, R_NamesSymbol) != R_NilValue;
    if (TYPEOF(x) == RAWSXP) {
        if (is_named)
            refuse_to_lose("a raw vector's names");
        return tffi_span(TFFI_BYTES, RAW(x), count);
    }
    if (Rf_isObject(x) && !text) {
        wide = Rf_inherits(x, "integer64");
        if (Rf_isFactor(x))
            call_fail(TFFI_ERROR_TYPE, "an argument is a factor: give as.integer() of it");
        if (memory->keeps_names && !wide)
            refuse_to_lose("a vector's class, such as Date");
    }
    if (count == 1 && !is_named)
        return element_of(x, 0, wide);
    tffi_value *items = arena_allocate(memory, count);
    for (R_xlen_t i = 0; i < count; i++)
        items[i] = element_of(x, i, wide);
    if (is_named)
        name_items(x, items);
    return tffi_list(items, count);
}

/* The list may have changed since it was given its keys, so each is found by its item's name. */
static tffi_value dict_from(arena *memory, SEXP x, SEXP keys) {
    R_xlen_t count = XLENGTH(x);
    SEXP names = Rf_getAttrib(x, R_NamesSymbol), key_names = Rf_getAttrib(keys, R_NamesSymbol);
    SEXP places = PROTECT(Rf_match(key_names, names, 0));
    bool unchanged = R_compute_identical(key_names, names, 0);
    tffi_value *items = arena_allocate(memory, 2 * count);
    for (R_xlen_t i = 0; i < count; i++) {
        R_xlen_t place = unchanged ? i + 1 : INTEGER_ELT(places, i);
        items[2 * i] = place ? argument_from(memory, item_at(keys, place - 1))
                             : tffi_string(text_at(names, i));
        items[2 * i + 1] = argument_from(memory, item_at(x, i));
    }
    UNPROTECT(1);
    return tffi_span(TFFI_DICT, items, 2 * count);
}

SEXP dict_keys(SEXP list) {
    if (Rf_getAttrib(list, R_NamesSymbol) == R_NilValue)
        return R_NilValue;
    SEXP keys = Rf_getAttrib(list, Rf_install("keys"));
    return TYPEOF(keys) == VECSXP ? keys : R_NilValue;
}

/* Named lists serve as dicts, so only one that has keys is sent as such. */
static tffi_value list_from(arena *memory, SEXP x) {
    R_CheckStack();
    if (Rf_inherits(x, "data.frame"))
        return tensor_from(memory, x);
    SEXP keys = dict_keys(x);
    if (keys != R_NilValue)
        return dict_from(memory, x, keys);
    R_xlen_t count = XLENGTH(x);
    tffi_value *items = arena_allocate(memory, count);
    for (R_xlen_t i = 0; i < count; i++)
        items[i] = argument_from(memory, item_at(x, i));
    name_items(x, items);
    return tffi_list(items, count);
}

tffi_value argument_from(arena *memory, SEXP x) {
    switch (TYPEOF(x)) {
    case EXTPTRSXP:
        return handle_get(x);
    case NILSXP:
        return tffi_none();
    case REALSXP:
    case INTSXP:
    case LGLSXP:
    case CPLXSXP:
    case STRSXP:
    case RAWSXP:
        return vector_from(memory, x);
    case VECSXP:
        return list_from(memory, x);
    case CLOSXP:
    case BUILTINSXP:
    case SPECIALSXP:
        return arena_protect(memory, callback_wrap(x));
    default:
        if (x == R_MissingArg)
            call_fail(TFFI_ERROR_TYPE, "an argument is empty: is there a comma too many?");
        call_fail(TFFI_ERROR_TYPE, "a value of type %s can't be passed to an op",
                  Rf_type2char(TYPEOF(x)));
    }
}
