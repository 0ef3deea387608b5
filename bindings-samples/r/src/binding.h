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

/* ---- guards.c: releasing handles when R collects ---- */

/* Takes over the handle of a tensor or object, and sets the value's kind to None. */
SEXP guard_new(tffi_value *value);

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
    SEXP unchecked; /* the source, until it outgrows `values` and its size is checked */
    SEXP made;      /* the tensors and functions made on the way */
    PROTECT_INDEX made_index;
} arena;

/* For converting `source`. Leaves one entry on R's protection stack, for the caller to pop. */
void arena_open(arena *memory, SEXP source);
tffi_value *arena_take(arena *memory, R_xlen_t count);

const char *text_at(SEXP strings, R_xlen_t i);
tffi_value argument_from(arena *memory, SEXP x);

/* Converts each item of a list, under its name, to `values`. */
void arguments_from(arena *memory, SEXP list, tffi_value *values);

/* What dict_as_list() keeps for a dict that is empty, or has keys that are not text. Else NULL. */
SEXP dict_keys(SEXP list);

/* ---- sizes.c: the limit on nested lists ---- */

/* Fails if `x` has too many items, at all depths. `counts_vectors` adds those of the vectors that
 * become lists when `x` is an argument. */
void sizes_check(SEXP x, bool counts_vectors);

/* ---- results.c: the runtime's values as R's ---- */

/* Converts and releases a value. Borrowed handles are looked for in `arguments`. */
SEXP result_take(tffi_value *value, SEXP arguments);

/* Converts a value that stays the runtime's. */
SEXP result_copy(const tffi_value *value);

/* The name of a dtype, device or layout. */
SEXP result_label(uint32_t kind, int32_t code);

/* R has no int64, so a double vector lends its bits. `integers_narrow` gives the narrowest R vector
 * that holds such values exactly, and may reuse `bits`. */
int64_t integer_at(const double *bits, R_xlen_t i);
SEXP integers_narrow(SEXP bits);

/* ---- calls.c: calling ops, and acting on what comes back ---- */

/* Turns the outcome of any runtime function into an R value or an R error. */
SEXP call_finish(int32_t status, tffi_value *result, SEXP arguments);

/* Calls an op under index base 0. The caller protects the R values that own the handles. */
SEXP call_values(const char *name, const tffi_value *values, int64_t count);
#define CALL(name, ...) call_values(name, TFFI_ITEMS(__VA_ARGS__))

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
bool array_same_shape(const tffi_array *first, const tffi_array *second);
SEXP array_shape(SEXP tensor);
SEXP array_length(SEXP tensor);
SEXP array_dtype(SEXP tensor);
SEXP array_device(SEXP tensor);
SEXP array_layout(SEXP tensor);
SEXP array_requires_grad(SEXP tensor);

SEXP array_copy_in(const tffi_array *array, int32_t dtype);
SEXP array_to_tensor(SEXP x, SEXP shape, SEXP dtype);

/* The elements in R's order: as a vector, and as an array unless the tensor has no dimensions. */
SEXP array_elements(SEXP tensor);
SEXP array_from_tensor(SEXP tensor);

/* ---- modes.c: dtypes among R's modes ---- */

/* The type of R vector for a dtype's values. A greater type holds those of a lesser. */
SEXPTYPE mode_of(int32_t dtype);

/* From R, a dtype is its code, and a mode is "logical", "integer", "double" or "complex". */
SEXP mode_name(SEXP dtype);
SEXP mode_dtype_at_least(SEXP dtype, SEXP mode);
SEXP mode_promote(SEXP tensor, SEXP mode);

/* ---- operators.c: the common cases of R's operators ---- */

SEXP operator_apply(SEXP name, SEXP left, SEXP right);

/* Calls an op on a tensor that it first promotes to `mode`. */
SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode);

/* Whether both are matrices of one floating or complex dtype. */
SEXP operator_are_like_matrices(SEXP left, SEXP right);

/* ---- subscripts.c: R's subscripts as positions ---- */

/* What one subscript selects among `extent` places: along a dimension, or in the whole tensor. */
typedef struct subscript {
    int64_t extent;
    R_xlen_t count;
    bool is_run;    /* they count up in ones from the offset `first`, as any lone position does */
    bool is_single; /* the subscript as written had one element */
    int64_t first;
    SEXP positions; /* from 1 */
} subscript;

/* The value at `place`, from 0, among the dots of a method's frame. Null if it is empty. */
SEXP subscript_given(SEXP frame, int place);

/* Resolves the `count` subscripts in those dots. Leaves one entry on R's protection stack. */
subscript *subscripts_open(SEXP tensor, SEXP frame, int count);

/* Fills in a subscript whose extent is set. False unless `x` holds only positions within it. */
bool subscript_read_positions(SEXP x, subscript *chosen);

int64_t subscript_offset(const subscript *chosen, R_xlen_t i);

/* ---- indexing.c: `[` and `[<-` ---- */

/* The same elements with the dimensions reversed, so that R's order becomes PyTorch's. */
SEXP indexing_reversed(SEXP tensor);

/* Positions from 1 as an index tensor from 0, on the device of `tensor`. */
SEXP indexing_offsets(SEXP tensor, SEXP positions);

/* For .External2, in a method whose dots are the subscripts. Each takes the tensor and their
 * number. The first takes `drop` too, and gives the elements. The second gives their positions. */
SEXP indexing_select(SEXP call, SEXP op, SEXP arguments, SEXP frame);
SEXP indexing_cells(SEXP call, SEXP op, SEXP arguments, SEXP frame);

#endif
