/* Where each dtype stands among R's modes, and the promotions that follow from that. */
#include "binding.h"

_Static_assert(LGLSXP < INTSXP && INTSXP < REALSXP && REALSXP < CPLXSXP, "modes compare by type");

SEXPTYPE mode_of(int32_t dtype) {
    switch (dtype) {
    case TFFI_BOOLEAN:
        return LGLSXP;
    case TFFI_INT8:
    case TFFI_INT16:
    case TFFI_INT32:
    case TFFI_INT64:
    case TFFI_UINT8:
    case TFFI_UINT16:
    case TFFI_UINT32:
    case TFFI_UINT64:
        return INTSXP;
    case TFFI_COMPLEX32:
    case TFFI_COMPLEX64:
    case TFFI_COMPLEX128:
        return CPLXSXP;
    default:
        return REALSXP;
    }
}

int32_t mode_at_least(int32_t dtype, SEXPTYPE mode) {
    if (mode_of(dtype) >= mode)
        return dtype;
    if (mode == CPLXSXP)
        return dtype == TFFI_FLOAT32 ? TFFI_COMPLEX64 : TFFI_COMPLEX128;
    return mode == REALSXP ? TFFI_FLOAT64 : TFFI_INT64;
}

SEXP mode_cast(SEXP tensor, int32_t own, int32_t wanted) {
    if (own == wanted)
        return tensor;
    SEXP cast = PROTECT(CALL("to", handle_get(tensor), tffi_named("dtype", tffi_dtype(wanted))));
    if (own == TFFI_UINT64 && wanted == TFFI_INT64 &&
        Rf_asLogical(call_package("any_of", Rf_list2(Rf_mkString("signbit"), cast))))
        call_fail(TFFI_ERROR_VALUE, "integer overflow: this uint64 tensor holds 2^63 or more, so "
                                    "convert it with x$double()");
    UNPROTECT(1);
    return cast;
}
