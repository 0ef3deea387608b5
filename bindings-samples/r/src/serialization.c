/* Keeps tensors through saveRDS(), serialize() and all that is built on them.
 *
 * R restores an external pointer as null, but does save what it protects. So each wrapper protects
 * a serializer: an ALTREP vector whose serialized state is the wrapper and its tensor's bytes. R
 * has the new wrapper by the time it restores the serializer, which then gives it a handle. */
#include "binding.h"

#include <R_ext/Altrep.h>

static R_altrep_class_t serializer_class;

SEXP serializer_new(SEXP wrapper) { return R_new_altrep(serializer_class, wrapper, R_NilValue); }

static SEXP state_of(SEXP serializer) {
    SEXP wrapper = R_altrep_data1(serializer);
    return Rf_list2(wrapper, call_package("saved_state", Rf_list1(wrapper)));
}

static SEXP restore(SEXP class, SEXP state) {
    (void)class;
    SEXP wrapper = CAR(state), saved = CADR(state);
    R_SetExternalPtrProtected(wrapper, serializer_new(wrapper));
    if (saved != R_NilValue) {
        tffi_value loaded = handle_get(PROTECT(call_package("restored_tensor", Rf_list1(saved))));
        /* With no context it joins no scope: a lazy load may happen anywhere. */
        tffi_value own;
        if (tffi_value_copy(NULL, &loaded, &own) != TFFI_OK)
            call_finish(TFFI_ERROR_MEMORY, &own, R_NilValue);
        tffi_release(&loaded);
        handle_adopt(wrapper, &own);
        UNPROTECT(1);
    }
    return R_ExternalPtrProtected(wrapper);
}

static R_xlen_t length_of(SEXP serializer) {
    (void)serializer;
    return 1;
}

/* Version 2 of R's format knows no ALTREP, and asks for the vector's element. */
static void *data_of(SEXP serializer, Rboolean writable) {
    (void)serializer, (void)writable;
    call_fail(TFFI_ERROR_FORMAT, "saving a tensor needs version 3 of R's format: give version = 3");
}

void serialization_start(DllInfo *library) {
    serializer_class = R_make_altraw_class("tffi_serializer", "torchffi", library);
    R_set_altrep_Serialized_state_method(serializer_class, state_of);
    R_set_altrep_Unserialize_method(serializer_class, restore);
    R_set_altrep_Length_method(serializer_class, length_of);
    R_set_altvec_Dataptr_method(serializer_class, data_of);
}
