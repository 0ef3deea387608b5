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

/* The dtype itself if it is of the mode, or a higher one; else R's dtype for that mode. */
static int32_t at_least(int32_t dtype, SEXP name) {
    SEXPTYPE mode = Rf_str2type(CHAR(STRING_ELT(name, 0)));
    if (mode_of(dtype) >= mode)
        return dtype;
    if (mode == CPLXSXP)
        return dtype == TFFI_FLOAT32 ? TFFI_COMPLEX64 : TFFI_COMPLEX128;
    return mode == REALSXP ? TFFI_FLOAT64 : TFFI_INT64;
}

SEXP mode_name(SEXP dtype) { return Rf_mkString(Rf_type2char(mode_of(Rf_asInteger(dtype)))); }

SEXP mode_dtype_at_least(SEXP dtype, SEXP mode) {
    return result_label(TFFI_DTYPE, at_least(Rf_asInteger(dtype), mode));
}

SEXP mode_promote(SEXP tensor, SEXP mode) {
    int32_t own = array_describe(tensor).dtype, wanted = at_least(own, mode);
    if (own == wanted)
        return tensor;
    return CALL("to", handle_get(tensor), tffi_named("dtype", tffi_dtype(wanted)));
}
