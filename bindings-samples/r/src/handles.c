/* Tensors and objects as R values. The value that users see is a wrapper: an external pointer whose
 * address is the handle. It keeps alive a second external pointer, its guard, whose finalizer
 * releases the handle. */
#include "binding.h"

#include <R_ext/Altrep.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a handle is stored as an address");

static SEXP tensor_tag, object_tag, tensor_class;

enum { GUARD_BATCH = 256 };

static SEXP spare_guards;
static int spare_count;

void handles_start(void) {
    R_PreserveObject(spare_guards = Rf_allocVector(VECSXP, GUARD_BATCH));
    tensor_tag = Rf_install("tffi_tensor");
    object_tag = Rf_install("tffi_object");
    tensor_class = Rf_ScalarString(PRINTNAME(tensor_tag));
    R_PreserveObject(tensor_class);
    MARK_NOT_MUTABLE(tensor_class);
}

static SEXP object_class(const char *label) {
    SEXP classes = PROTECT(Rf_allocVector(STRSXP, 2));
    SET_STRING_ELT(classes, 0, Rf_mkCharCE(label, CE_UTF8));
    SET_STRING_ELT(classes, 1, PRINTNAME(object_tag));
    UNPROTECT(1);
    return classes;
}

static void finalize(SEXP guard) {
    uint64_t handle = (uintptr_t)R_ExternalPtrAddr(guard);
    tffi_release_handles(&handle, 1);
}

/* A spare guard that has survived a collection is in an older generation, where a young collection
 * would not find it dead. This is the finalizer of a dummy object, so it runs after the next one.
 */
static void discard_spare_guards(SEXP dummy) {
    (void)dummy;
    spare_count = 0;
}

/* An object with a finalizer survives one more collection, with all that it points to. Scattered
 * survivors fragment R's free list, and then every allocation misses the cache. So only the guard
 * has a finalizer, and guards are allocated side by side, in batches. */
static SEXP guard_new(void) {
    if (spare_count == 0) {
        SEXP dummy = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, R_NilValue));
        R_RegisterCFinalizer(dummy, discard_spare_guards);
        UNPROTECT(1);
        while (spare_count < GUARD_BATCH) {
            SEXP spare = R_MakeExternalPtr(NULL, R_NilValue, R_NilValue);
            SET_VECTOR_ELT(spare_guards, spare_count++, spare);
        }
    }
    SEXP guard = VECTOR_ELT(spare_guards, --spare_count);
    SET_VECTOR_ELT(spare_guards, spare_count, R_NilValue);
    return guard;
}

void handle_adopt(SEXP wrapper, tffi_value *value) {
    SEXP guard = guard_new();
    R_SetExternalPtrAddr(guard, (void *)(uintptr_t)value->handle);
    R_set_altrep_data2(R_ExternalPtrProtected(wrapper), guard);
    R_RegisterCFinalizer(guard, finalize);
    R_SetExternalPtrAddr(wrapper, R_ExternalPtrAddr(guard));
    value->kind = TFFI_NONE;
}

SEXP handle_wrap(tffi_value *value) {
    bool tensor = value->kind == TFFI_TENSOR;
    SEXP wrapper = PROTECT(R_MakeExternalPtr(NULL, tensor ? tensor_tag : object_tag, R_NilValue));
    R_SetExternalPtrProtected(wrapper, serializer_new(wrapper));
    Rf_classgets(wrapper, PROTECT(tensor ? tensor_class : object_class(value->label)));
    handle_adopt(wrapper, value);
    UNPROTECT(2);
    return wrapper;
}

/* The guard is in the serializer's second data field, which R doesn't save. */
static SEXP guard_of(SEXP wrapper) { return R_altrep_data2(R_ExternalPtrProtected(wrapper)); }

SEXP handle_kept(SEXP wrapper) { return R_ExternalPtrProtected(guard_of(wrapper)); }

void handle_keep(SEXP wrapper, SEXP value) {
    R_SetExternalPtrProtected(guard_of(wrapper), Rf_cons(value, handle_kept(wrapper)));
}

tffi_value handle_peek(SEXP x) {
    SEXP tag = TYPEOF(x) == EXTPTRSXP ? R_ExternalPtrTag(x) : NULL;
    if (tag != tensor_tag && tag != object_tag)
        return tffi_none();
    return tffi_tagged(tag == tensor_tag ? TFFI_TENSOR : TFFI_OBJECT,
                       (int64_t)(uintptr_t)R_ExternalPtrAddr(x));
}

tffi_value handle_get(SEXP x) {
    tffi_value value = handle_peek(x);
    if (value.kind == TFFI_NONE)
        call_fail(TFFI_ERROR_TYPE, "this %s is not a tensor", Rf_type2char(TYPEOF(x)));
    if (!value.handle)
        call_fail(TFFI_ERROR_STALE_HANDLE,
                  value.kind == TFFI_TENSOR
                      ? "this tensor was restored without its data: it had been freed when R "
                        "serialized it, or torch$io$save() can't store it either"
                      : "this object did not survive R's serialization (saveRDS, save, a parallel "
                        "worker): save its state, such as its state_dict(), and make it again");
    return value;
}

void handles_visit(SEXP x, void (*visit)(SEXP wrapper, void *data), void *data) {
    if (TYPEOF(x) == VECSXP) {
        R_CheckStack();
        for (R_xlen_t i = 0; i < XLENGTH(x); i++)
            handles_visit(VECTOR_ELT(x, i), visit, data);
    } else if (handle_peek(x).handle) {
        visit(x, data);
    }
}
