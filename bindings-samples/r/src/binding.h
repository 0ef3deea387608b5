/* What the files of the R binding share.
 *
 * R reports errors with longjmp, which must never cross the runtime. So arguments are converted
 * before a call, into memory that R reclaims; results are converted after it, under a cleanup; and
 * a jump out of a callback waits until the runtime has returned. */
#ifndef TORCHFFI_R_BINDING_H
#define TORCHFFI_R_BINDING_H

#define R_NO_REMAP
#include <Rinternals.h>
#include <stdbool.h>
#include <torchffi.h>

/* Doubles hold every integer up to this magnitude. */
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* ---- context.c: the settings and scopes of the code that is running ---- */

/* The session's context, or that of the callback in progress. */
extern tffi_context *context;

SEXP context_start(void);
SEXP context_escape_scope(SEXP value);

/* These run the argument `code` of the R function that calls them. They are for .External2, which
 * passes that function's frame, and leaves an invisible value invisible. */
SEXP context_with_setting(SEXP call, SEXP op, SEXP arguments, SEXP frame);
SEXP context_with_scope(SEXP call, SEXP op, SEXP arguments, SEXP frame);

/* ---- handles.c: tensors and objects as R values ---- */

void handles_start(void);

/* Moves a tensor or object into an R value, and leaves None behind. */
SEXP handle_wrap(tffi_value *value);

/* The handle inside `x`, borrowed. None if `x` is neither a tensor nor an object. */
tffi_value handle_peek(SEXP x);

/* As handle_peek, with an error unless there is a handle from this process. */
tffi_value handle_get(SEXP x);

/* Calls `visit` on each tensor and object in `x` and its nested lists. */
void handles_visit(SEXP x, void (*visit)(SEXP wrapper, void *data), void *data);

/* ---- arguments.c: R values as the runtime's ---- */

enum { ARENA_VALUES = 32 };

/* What converted arguments point to. It lasts until the .Call returns. */
typedef struct arena {
    tffi_value values[ARENA_VALUES];
    R_xlen_t used;
    SEXP made; /* the tensors and functions made on the way */
    PROTECT_INDEX made_index;
} arena;

/* Leaves one entry on R's protection stack, for the caller to pop. */
void arena_open(arena *memory);

const char *text_of(SEXP string);
tffi_value argument_from(arena *memory, SEXP x);

/* Converts each item of a list, under its name, to `values`. */
void arguments_from(arena *memory, SEXP list, tffi_value *values);

tffi_value *arena_take(arena *memory, R_xlen_t count);

/* ---- results.c: the runtime's values as R's ---- */

/* Converts and releases a value. Borrowed handles are looked for in `arguments`. */
SEXP result_take(tffi_value *value, SEXP arguments);

/* R has no int64, so a double vector lends its bits. `integers_narrow` gives the narrowest R vector
 * that holds such values exactly, and may reuse `bits`. */
int64_t integer_at(const double *bits, R_xlen_t i);
SEXP integers_narrow(SEXP bits);

/* ---- calls.c: calling ops, and acting on what comes back ---- */

/* Turns the outcome of any runtime function into an R value or an R error. */
SEXP call_finish(int32_t status, tffi_value *result, SEXP arguments);

typedef struct op_call {
    const char *name;
    const tffi_value *values;
    R_xlen_t count;
    bool zero_based; /* whatever the context's index base is */
} op_call;

/* `arguments` is the R list that the call's values came from. */
SEXP call_run(const op_call *call, SEXP arguments);

/* Calls one of the package's R functions with a pairlist of values. */
SEXP call_package(const char *function, SEXP arguments);

/* Signals a torchffi_error whose kind is the name of `status`. */
_Noreturn void call_fail(int32_t status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Goes before whatever may allocate a tensor. */
void call_collect_if_due(void);

/* Collects garbage, and says so, if `result` asks for another try. It is then released. */
bool call_should_retry(tffi_value *result);

/* Each takes an R list of arguments. A method's opens with its receiver. */
SEXP call_function(SEXP name, SEXP arguments);
SEXP call_method(SEXP name, SEXP arguments);
SEXP call_zero_based(SEXP name, SEXP arguments);

/* ---- callbacks.c: R functions as the runtime's ---- */

void callbacks_start(void);
SEXP callback_wrap(SEXP function);

/* If a callback ended in a jump, releases `result` and carries on with that jump. */
void callback_resume(tffi_value *result);

/* ---- arrays.c: copies between R's vectors and tensors ---- */

tffi_array array_describe(SEXP tensor);
SEXP array_to_tensor(SEXP x, SEXP shape, SEXP dtype);
SEXP array_from_tensor(SEXP tensor, SEXP mode);
SEXP array_shape(SEXP tensor);
SEXP array_is_run(SEXP subscript, SEXP extent);
SEXP array_dtype(SEXP tensor);
SEXP array_device(SEXP tensor);
SEXP array_layout(SEXP tensor);
SEXP array_requires_grad(SEXP tensor);

/* ---- operators.c: the common cases of R's operators ---- */

SEXP operator_apply(SEXP name, SEXP left, SEXP right);

#endif
