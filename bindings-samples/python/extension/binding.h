/* What the files of the extension module torchffi._C share. Every function here needs the GIL
 * unless it says otherwise, and fails as CPython's do: null or -1, with an exception set. */
#ifndef BINDING_H
#define BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stddef.h>
#include <torchffi.h>

/* An entry in a method table, and one in a table of type slots. */
#define METHOD(name, function, flags, doc)                                                         \
    { name, (PyCFunction)(void (*)(void))(function), flags, doc }
#define SLOT(slot, pointer)                                                                        \
    { slot, (void *)(pointer) }

/* ---- module.c ---- */

/* Calls a function of torchffi._support, which holds the rare paths. `format` is Py_BuildValue's
 * for a tuple. */
PyObject *support_call(const char *name, const char *format, ...);

/* ---- thread.c ---- */

typedef struct thread_state {
    tffi_context *cx; /* the thread's own, or the child context of a callback in progress */
    PyObject *raised; /* what a callback raised, until the call that ran it fails */
} thread_state;

int thread_setup(void);
thread_state *thread_current(void);

/* What a callback raised, or null, so that it comes back as itself with its traceback. */
PyObject *thread_take_raised(void);

/* Runs `work` with the GIL, from any thread, whether it holds the GIL or not. Does nothing once
 * the interpreter has gone. */
void thread_run_with_gil(void (*work)(void *), void *data);

/* A tffi_deleter for a Python object. */
void thread_drop_reference(void *object);

/* ---- blocks.c ---- */

extern PyTypeObject setting_type, scope_type;
extern PyMethodDef block_functions[];

/* ---- arguments.c ---- */

/* The runtime's limits. They are checked before converting, which could run out of memory. */
enum { MAX_DEPTH = 64, MAX_ITEMS = 1 << 28 };

enum { ARGUMENTS_VALUES = 32, ARGUMENTS_HELD = 16 };

/* The memory that one call's values point into. It lives on the stack, and only a call with many
 * arguments spills to the heap. It holds a snapshot of each list, because another thread could
 * change the list during the op and free an item in use. */
typedef struct arguments {
    Py_ssize_t value_count, held_count;
    int depth;         /* of the container being converted */
    PyObject *spilled; /* a list of further objects to hold, or null */
    PyObject *held[ARGUMENTS_HELD];
    tffi_value values[ARGUMENTS_VALUES];
} arguments;

static inline void arguments_open(arguments *store) {
    store->value_count = store->held_count = store->depth = 0;
    store->spilled = NULL;
}

static inline void arguments_close(arguments *store) {
    for (Py_ssize_t i = 0; i < store->held_count; i++)
        Py_DECREF(store->held[i]);
    Py_XDECREF(store->spilled);
}

/* These make values that borrow from their objects and from `store`. */
int arguments_convert(arguments *store, PyObject *object, tffi_value *value);
tffi_value *arguments_convert_all(arguments *store, PyObject *const *objects, Py_ssize_t count);

/* A str as a C string that lasts as long as it does. */
const char *arguments_name(PyObject *text);

/* ---- results.c ---- */

/* A call's Python arguments. A borrowed result is one of them. */
typedef struct sources {
    PyObject *const *objects;
    Py_ssize_t count;
} sources;

/* Ends a call: converts its result or raises its error, acts on notices, and releases `result`.
 * `from` may be null. */
PyObject *results_finish(int32_t status, tffi_value *result, const sources *from);

/* Raises the error of this status and message. Always null. */
PyObject *results_raise(int32_t status, const char *message, Py_ssize_t length);

/* The one object for a dtype, device, layout or memory format. */
PyObject *results_symbol(uint32_t kind, int64_t code);

/* ---- op.c ---- */

extern PyTypeObject op_type, method_type;
extern PyMethodDef op_functions[];

/* An op, and the flags that one caller uses with it. */
typedef struct call_site {
    const char *name;
    const tffi_op *op;    /* null until the first call, which keeps importing the package quick */
    uint32_t first_flags; /* TFFI_RECEIVER for a method */
    uint32_t list_flags;  /* TFFI_TUPLE to give a tuple where the op gives a list */
} call_site;

/* Calls an op as vectorcall would. */
PyObject *op_call(call_site *site, PyObject *const *objects, Py_ssize_t count, PyObject *keywords);

/* Calls an op with values that have been converted. `objects` is null, or what each came from. */
PyObject *op_run(call_site *site, const tffi_value *values, Py_ssize_t count,
                 PyObject *const *objects);

/* ---- tensor.c and object.c ---- */

/* A Tensor or an Object. It owns its handle. */
typedef struct handle_object {
    PyObject ob_base;
    uint64_t handle;
    PyObject *weak_references;
} handle_object;

static inline uint64_t handle_of(PyObject *object) { return ((handle_object *)object)->handle; }

static inline tffi_value tensor_value(PyObject *tensor) {
    return tffi_tagged(TFFI_TENSOR, (int64_t)handle_of(tensor));
}

extern PyTypeObject *tensor_type;
extern PyTypeObject object_type;

static inline bool tensor_check(PyObject *object) { return Py_IS_TYPE(object, tensor_type); }

/* Makes `tensor_type`. */
int tensor_setup(void);

/* These move the handle out of `value`, unless they fail. */
PyObject *tensor_new(tffi_value *value);
PyObject *object_new(tffi_value *value);

int tensor_describe(PyObject *tensor, tffi_array *array);
PyObject *tensor_shape(const tffi_array *array);

/* A method such as `numel` has a reader, which answers from a strided tensor's description in half
 * the time of the op. Other methods have null. A reader returns null to fall back on the op. */
typedef PyObject *(*tensor_reader)(PyObject *tensor, const tffi_array *array);
tensor_reader tensor_reader_for(const char *method);

/* ---- operators.c, lists.c, arrays.c and callback.c ---- */

enum { OPERATOR_SLOTS = 32 };
extern const PyType_Slot operator_slots[OPERATOR_SLOTS];

PyObject *lists_from_tensor(PyObject *tensor, PyObject *no_arguments);

extern PyMethodDef array_functions[], callback_functions[];

#endif
