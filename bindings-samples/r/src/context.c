/* The context that R's calls run in: its start, its settings and its scopes. */
#include "binding.h"

tffi_context *context;
SEXP package;

SEXP context_start(SEXP namespace) {
    if (package)
        R_ReleaseObject(package);
    R_PreserveObject(package = namespace);
    if (!context) {
        context = tffi_context_new();
        forks_start();
    }
    if (!context)
        call_fail(TFFI_ERROR_MEMORY, "there is no memory for a context");
    tffi_context_set(context, TFFI_INDEX_BASE, 1);
    tffi_context_set(context, TFFI_WHOLE_FLOATS, 1);
    /* Deleters call R, setting_code is not allowed on another thread or during a collection. */
    tffi_context_set(context, TFFI_QUEUE_DELETERS, 1);
    tffi_context_set_collector(context, callback_collect);
    tffi_value result;
    return call_finish(tffi_start(NULL, &result), &result, R_NilValue);
}

/* Blocks are run from C, since an interrupt can strike in on.exit() code and cut it short. */
static SEXP run_block(void *block) {
    SEXP value = Rf_eval(PROTECT(Rf_lang1(block)), package);
    UNPROTECT(1);
    return value;
}

typedef struct saved_setting {
    int32_t setting;
    int64_t value;
} saved_setting;

static void restore(void *data) {
    const saved_setting *saved = data;
    tffi_context_set(context, saved->setting, saved->value);
}

SEXP context_with_setting(SEXP setting_code, SEXP given, SEXP block) {
    int setting = Rf_asInteger(setting_code), value = Rf_asInteger(given);
    saved_setting saved = {setting, tffi_context_get(context, setting)};
    if (tffi_context_set(context, setting, value) != TFFI_OK)
        call_fail(TFFI_ERROR_VALUE, "the runtime refuses %d for setting %d", value, setting);
    return R_ExecWithCleanup(run_block, block, restore, &saved);
}

static void gather(SEXP wrapper, void *data) {
    tffi_value *list = data;
    if (list->items)
        list->items[list->count] = handle_peek(wrapper);
    list->count++;
}

/* The handles anywhere in `x`, as one flat list: a pass to count them, and one to store them. */
static tffi_value handles_in(SEXP x) {
    sizes_check(x);
    tffi_value list = tffi_list(NULL, 0);
    handles_visit(x, gather, &list);
    list = tffi_list((tffi_value *)R_alloc((size_t)list.count, sizeof(tffi_value)), 0);
    handles_visit(x, gather, &list);
    return list;
}

typedef struct scope_end {
    SEXP value;
    tffi_value kept;
} scope_end;

static SEXP find_kept(void *data) {
    scope_end *end = data;
    if (end->value)
        end->kept = handles_in(end->value);
    return R_NilValue;
}

static void close_scope(void *data) { tffi_scope_close(context, &((scope_end *)data)->kept); }

/* R_UnwindProtect puts the block's value in the token, or that of a return() setting_code leaves
 * it. A jump to the top level puts a null pointer there. The scope closes even if the search fails.
 */
static void end_scope(void *token, Rboolean jumping) {
    (void)jumping;
    scope_end end = {CAR(token), tffi_none()};
    R_ExecWithCleanup(find_kept, &end, close_scope, &end);
}

SEXP context_with_scope(SEXP block) {
    SEXP token = PROTECT(R_MakeUnwindCont());
    if (tffi_scope_open(context) != TFFI_OK)
        call_fail(TFFI_ERROR_MEMORY, "there is no memory for a scope");
    SEXP value = R_UnwindProtect(run_block, block, end_scope, token, token);
    UNPROTECT(1);
    return value;
}

SEXP context_escape_scope(SEXP value) {
    tffi_value handles = handles_in(value);
    tffi_scope_detach(context, &handles);
    return R_NilValue;
}
