/* What `$` gives on a tensor or an object. */
#include "binding.h"

static SEXP grad_of(SEXP tensor) { return CALL("autograd::get_grad", handle_get(tensor)); }
static SEXP grad_fn_of(SEXP tensor) { return CALL("autograd::grad_fn", handle_get(tensor)); }

static const struct {
    const char *name;
    SEXP (*read)(SEXP tensor);
} fields[] = {
    {"shape", array_shape},   {"ndim", array_rank},     {"dtype", array_dtype},
    {"device", array_device}, {"layout", array_layout}, {"requires_grad", array_requires_grad},
    {"grad", grad_of},        {"grad_fn", grad_fn_of},
};

/* Two of the package's environments. A member is a reference to an op, or the place of a field. */
static SEXP tensor_members, members_by_class;

void members_start(void) {
    tensor_members = Rf_eval(Rf_install("tensor_members"), package);
    members_by_class = Rf_eval(Rf_install("members_by_class"), package);
    for (int i = 0; i < (int)(sizeof fields / sizeof *fields); i++) {
        Rf_defineVar(Rf_install(fields[i].name), PROTECT(Rf_ScalarInteger(i)), tensor_members);
        UNPROTECT(1);
    }
}

static SEXP find(SEXP table, SEXP name) {
    if (TYPEOF(table) != ENVSXP || TYPEOF(name) != STRSXP || XLENGTH(name) == 0)
        return R_UnboundValue;
    return Rf_findVarInFrame(table, Rf_installChar(STRING_ELT(name, 0)));
}

SEXP member_of(SEXP x, SEXP name) {
    bool is_object = handle_get(x).kind == TFFI_OBJECT;
    SEXP table =
        is_object ? find(members_by_class, Rf_getAttrib(x, R_ClassSymbol)) : tensor_members;
    SEXP member = find(table, name);
    if (TYPEOF(member) == EXTPTRSXP)
        return function_new(member, x);
    if (TYPEOF(member) == INTSXP)
        return fields[INTEGER(member)[0]].read(x);
    return call_package(is_object ? "other_method" : "refuse_member", Rf_list2(x, name));
}
