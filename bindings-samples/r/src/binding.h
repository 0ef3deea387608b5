/* What the files of the R binding share.
 *
 * R reports errors with longjmp, which must never cross the runtime. So arguments are converted
 * before a call, into memory that R reclaims; results are converted after it, under a cleanup; and
 * a jump out of a callback waits until the runtime has returned. */
#ifndef TORCHFFI_R_BINDING_H
#define TORCHFFI_R_BINDING_H

#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <math.h>
#include <stdbool.h>
#include <torchffi.h>

/* Doubles hold every integer up to this magnitude. */
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

static inline bool is_exact_integer(double number) {
    return fabs(number) <= (double)EXACT_IN_DOUBLE && number == (double)(int64_t)number;
}

/* ---- context.c: the settings and scopes of the code that is running ---- */

/* The session's context, or that of the callback in progress. */
extern tffi_context *context;

/* The namespace that was loaded last. */
extern SEXP package;

SEXP context_start(SEXP namespace);
SEXP context_escape_scope(SEXP value);

/* These call `block`, an R function of no arguments, and give its value. */
SEXP context_with_setting(SEXP setting, SEXP value, SEXP block);
SEXP context_with_scope(SEXP block);

/* ---- forks.c: the random numbers of forked workers ---- */

void forks_start(void);

/* For when the generator has been seeded. */
void forks_reset_count(void);

/* In a new worker, forks_seed must run before any other op. */
extern bool forks_need_seed;
void forks_seed(void);

/* ---- serialization.c: tensors in R's own files and messages ---- */

void serialization_start(DllInfo *library);

/* What a wrapper protects, so that R's serialization stores its tensor. */
SEXP serializer_new(SEXP wrapper);

/* ---- handles.c: tensors and objects as R values ---- */

void handles_start(void);

/* Moves a tensor or object into a new R value, its wrapper, and leaves None behind. */
SEXP handle_wrap(tffi_value *value);

/* The same, into an existing wrapper that has no handle yet. */
void handle_adopt(SEXP wrapper, tffi_value *value);

/* Keeps `value` alive for as long as a wrapper is. handle_kept gives a pairlist of such values. */
void handle_keep(SEXP wrapper, SEXP value);
SEXP handle_kept(SEXP wrapper);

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
    SEXP unchecked;   /* the arguments, until they outgrow `values` and their size is checked */
    SEXP temporaries; /* the tensors and callbacks that the conversion created */
    PROTECT_INDEX temporaries_index;
    bool keeps_names; /* a named vector becomes a dict, and dimnames or a class are an error */
} arena;

/* For converting the dots `source`. Leaves one entry on R's protection stack, for the caller to
 * pop. */
void arena_open(arena *memory, SEXP source);
tffi_value *arena_allocate(arena *memory, R_xlen_t count);

const char *text_of(SEXP string);
const char *text_at(SEXP strings, R_xlen_t i);
tffi_value argument_from(arena *memory, SEXP x);

/* What dict_as_list() keeps for a dict that is empty, or has keys that are not text. Else NULL. */
SEXP dict_keys(SEXP list);

/* ---- sizes.c: the limit on nested lists ---- */

/* Fails if `x` has too many items, at all depths. */
void sizes_check(SEXP x);

/* The same for a call's dots, where the vectors that become lists count too. */
void sizes_check_arguments(SEXP dots);

/* ---- results.c: the runtime's values as R's ---- */

/* Converts and releases a value. Borrowed handles are looked for in the dots `arguments`. */
SEXP result_take(tffi_value *value, SEXP arguments);

/* Converts a value that stays the runtime's. */
SEXP result_copy(const tffi_value *value);

/* The name of a dtype, device or layout. */
SEXP result_label(uint32_t kind, int32_t code);

/* R has no int64, so a double vector stores their bits. `integers_narrow` gives the narrowest R
 * vector that holds such values exactly, and may reuse `bits`. */
int64_t integer_at(const double *bits, R_xlen_t i);
SEXP integers_narrow(SEXP bits);

/* ---- calls.c: calling ops, and acting on what comes back ---- */

/* Turns the outcome of any runtime function into an R value or an R error. */
SEXP call_finish(int32_t status, tffi_value *result, SEXP arguments);

typedef struct op_call {
    const tffi_op *op;
    const tffi_value *values;
    R_xlen_t count;
    bool zero_based;    /* whatever the context's index base is */
    bool keeps_doubles; /* a whole double is not accepted as an int */
} op_call;

const tffi_op *call_find(const char *name);

/* `arguments` is the dots that the call's values came from, or NULL. */
SEXP call_run(const op_call *call, SEXP arguments);

/* Calls an op under index base 0. The caller protects the R values that own the handles. */
SEXP call_values(const char *name, const tffi_value *values, int64_t count);
#define CALL(name, ...) call_values(name, TFFI_ITEMS(__VA_ARGS__))

/* Calls an op that gives a dtype, and gives its code. */
int32_t call_for_dtype(const char *name, const tffi_value *values, int64_t count);
#define CALL_FOR_DTYPE(name, ...) call_for_dtype(name, TFFI_ITEMS(__VA_ARGS__))

/* Calls one of the package's R functions with a pairlist of values. */
SEXP call_package(const char *function, SEXP arguments);

/* Signals a torchffi_error whose kind is the name of `status`. */
_Noreturn void call_fail(int32_t status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- functions.c: ops as R's functions ---- */

/* An external pointer that holds an op's name, and caches the result of looking it up. */
SEXP function_reference(SEXP name);

/* For .External. Before the op's arguments, the first two take a reference, and the third a name
 * and whether to count from 0. A method's first argument is its receiver. */
SEXP function_call(SEXP arguments);
SEXP function_call_method(SEXP arguments);
SEXP function_call_named(SEXP arguments);

/* ---- callbacks.c: R functions as the runtime's ---- */

void callbacks_start(void);
SEXP callback_wrap(SEXP function);

/* The function in such a wrapper lasts as long as the runtime holds it. After this, it lasts only
 * as long as the wrapper `owner`. */
void callback_give(SEXP wrapper, SEXP owner);

/* The context's collector. */
void callback_collect(int32_t full);

/* If a callback ended in a jump, releases `result` and carries on with that jump. */
void callback_resume(tffi_value *result);

/* ---- arrays.c: describing tensors, and copying them out ---- */

tffi_array array_describe(SEXP tensor);
bool array_same_shape(const tffi_array *first, const tffi_array *second);
SEXP array_shape(SEXP tensor);
SEXP array_rank(SEXP tensor);
SEXP array_length(SEXP tensor);
SEXP array_dtype(SEXP tensor);
SEXP array_device(SEXP tensor);
SEXP array_layout(SEXP tensor);
SEXP array_requires_grad(SEXP tensor);

SEXP array_copy_in(const tffi_array *array, int32_t dtype);
SEXP array_on_device_of(SEXP neighbour, SEXP tensor);

/* Whether autograd records what is done with a tensor, in the modes of the moment. */
bool array_is_recorded(const tffi_array *array);
SEXP array_recorded(SEXP tensor);

/* The elements in R's order: as a vector, and as an array unless the tensor has no dimensions.
 * Both refuse a tensor that is recorded. */
SEXP array_elements(SEXP tensor);
SEXP array_from_tensor(SEXP tensor);

/* ---- vectors.c: R's vectors as tensors ---- */

/* The elements of an R vector, which the caller protects. */
typedef struct vector {
    const void *data;
    R_xlen_t count;
    int32_t storage;  /* the dtype of `data` */
    int32_t dtype;    /* that of its tensor, unless another is asked for */
    const char *what; /* how an error names it */
} vector;

/* Fails unless `x` is of a type that a tensor can hold. */
vector vector_open(SEXP x, const char *what);
bool vector_is_whole(const vector *x);
bool vector_is_finite(const vector *x);
double vector_magnitude(const vector *x);
SEXP vector_copy_in(const vector *x, const int64_t *shape, int rank, int32_t dtype);
const int64_t *vector_sizes(SEXP dimensions);

/* For R. `dtype` is a code, or NULL. A `shape` of NULL means that of `x`. */
SEXP vector_dtype(SEXP x, SEXP what);
SEXP vector_to_tensor(SEXP x, SEXP shape, SEXP dtype, SEXP what);

/* ---- modes.c: dtypes among R's modes ---- */

/* The type of R vector for a dtype's values. A greater type holds those of a lesser. */
SEXPTYPE mode_of(int32_t dtype);

/* The dtype itself if it is of the mode, or a higher one; else R's dtype for that mode. */
int32_t mode_at_least(int32_t dtype, SEXPTYPE mode);

/* A tensor whose dtype is `own`, in another. */
SEXP mode_cast(SEXP tensor, int32_t own, int32_t wanted);

/* ---- operands.c: R's promotion and recycling ---- */

/* A tensor or an R vector. The array of a vector has only a shape, a dtype and a count. */
typedef struct operand {
    SEXP value;
    bool is_tensor;
    tffi_array array;
    vector elements; /* of a vector */
} operand;

#define OPERAND_BESIDE "a value beside a tensor"

/* `what` is how an error names `x`. */
operand operand_open(SEXP x, const char *what);

/* The dtype that a tensor of `dtype` needs to take in the values of `x`. */
int32_t operand_holding_dtype(int32_t dtype, const operand *x);

/* Those of an operator's result. The shape borrows from the operands. */
int32_t operands_dtype(const operand *left, const operand *right);
tffi_array operands_shape(SEXP op, const operand *left, const operand *right);

/* A tensor is only cast. A vector is recycled to the shape, or to one that broadcasts to it, on the
 * device of `neighbour`. */
SEXP operand_as_tensor(const operand *x, int32_t dtype, const tffi_array *shape, SEXP neighbour);

/* ---- ranges.c: bounds on values ---- */

typedef struct range {
    double least, beyond;
} range;

/* For an integer dtype, or bool. */
range range_of_dtype(int32_t dtype);

/* True only if `x` holds no NA, NaN or infinity. */
bool range_is_finite(const operand *x);

/* At least the greatest magnitude in `x`, which holds integers. */
double range_magnitude(const operand *x);

/* ---- operators.c: R's operators ---- */

/* `name` is that of the op, such as "add". */
SEXP operator_apply(SEXP name, SEXP left, SEXP right);

/* Promotes a tensor to `mode`, such as "double", and calls an op on it unless `name` is NULL.
 * For "integer", every integer dtype becomes int64, and neg, abs and sum fail on overflow. */
SEXP operator_apply_unary(SEXP name, SEXP tensor, SEXP mode);

/* ---- products.c: `%*%` ---- */

SEXP product_apply(SEXP left, SEXP right);

/* ---- subscripts.c: R's subscripts as positions ---- */

/* What one subscript selects among `extent` places: along a dimension, or in the whole tensor. */
typedef struct subscript {
    int64_t extent;
    R_xlen_t count;
    bool is_contiguous; /* the offsets are first, first + 1, and so on */
    bool is_single;     /* the subscript as written had one element */
    int64_t first;
    SEXP positions; /* from 1, or null if the subscript is empty */
} subscript;

/* The one subscript among the dots of a method's frame, if it is a tensor that masks the whole of
 * `tensor`. Else null. */
SEXP subscripts_mask(SEXP tensor, SEXP frame);

/* Resolves and counts the subscripts in those dots, where none at all is one that is empty. Leaves
 * one entry on R's protection stack. */
subscript *subscripts_open(SEXP tensor, SEXP frame, int *count);

/* Its index tensor, on the CPU. With `drop`, that of one position has no dimensions. */
SEXP subscript_offsets(const subscript *selection, bool drop);

/* A contiguous subscript as a slice, stored in `bounds`, or with `drop` as an int if it has one
 * position. Any other subscript gives a slice of the whole dimension. */
tffi_value subscript_as_slice(const subscript *selection, bool drop, tffi_value bounds[3]);

/* ---- indexing.c and assignment.c: `[` and `[<-` ---- */

/* The same elements with the dimensions reversed, so that R's order becomes PyTorch's. With
 * fewer than two, that is the tensor itself. */
SEXP indexing_reversed(SEXP tensor);

/* The elements as one dimension, in R's order. */
SEXP indexing_flattened(SEXP tensor);

/* The elements in another shape, in R's order. The second takes that as doubles, and always
 * copies. */
SEXP indexing_in_shape(SEXP tensor, const int64_t *shape, int rank);
SEXP indexing_reshaped(SEXP tensor, SEXP dimensions);

/* `frame` is that of a method whose dots are the subscripts. */
SEXP indexing_select(SEXP tensor, SEXP drop, SEXP frame);
SEXP assignment_replace(SEXP tensor, SEXP value, SEXP frame);

#endif
