/* The runtime's objects in Python, and Python's functions in the runtime. */
#include "binding.h"

static PyObject *object_of_class(PyTypeObject *type, tffi_value *value) {
    handle_object *self = (handle_object *)type->tp_alloc(type, 0);
    if (self) {
        self->handle = value->handle;
        value->kind = TFFI_NONE;
    }
    return (PyObject *)self;
}

PyObject *object_new(tffi_value *value) {
    PyObject *type = support_call("object_class", "(s)", value->label);
    PyObject *self = type ? object_of_class((PyTypeObject *)type, value) : NULL;
    Py_XDECREF(type);
    return self;
}

/* `Object.__new__(cls, other)` names the same object as `other`, for subclasses' constructors. */
static PyObject *object_construct(PyTypeObject *type, PyObject *args,
                                  PyObject *Py_UNUSED(keywords)) {
    PyObject *other = NULL;
    thread_state *thread = thread_current();
    if (!thread || !PyArg_ParseTuple(args, "O!", &object_type, &other))
        return NULL;
    tffi_value value = tffi_tagged(TFFI_OBJECT, (int64_t)handle_of(other)), copy;
    int32_t status = tffi_value_copy(thread->cx, &value, &copy);
    if (status != TFFI_OK)
        return results_finish(status, &copy, NULL);
    PyObject *self = object_of_class(type, &copy);
    tffi_release(&copy);
    return self;
}

static void object_dealloc(PyObject *self) {
    tffi_value value = tffi_tagged(TFFI_OBJECT, (int64_t)handle_of(self));
    if (((handle_object *)self)->weak_references)
        PyObject_ClearWeakRefs(self);
    Py_TYPE(self)->tp_free(self);
    tffi_release(&value);
}

PyTypeObject object_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "torchffi.Object",
    .tp_doc = "One of the runtime's objects, such as a generator or an optimizer.",
    .tp_basicsize = sizeof(handle_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_weaklistoffset = offsetof(handle_object, weak_references),
    .tp_new = object_construct,
    .tp_dealloc = object_dealloc,
};

/* ---- Callbacks ---- */

typedef struct invocation {
    tffi_context *cx;
    PyObject *function;
    tffi_value args; /* a tuple */
    tffi_value *result;
    int32_t status;
} invocation;

static PyObject *call_function(const invocation *call) {
    tffi_value owned;
    PyObject *args = results_finish(tffi_value_copy(call->cx, &call->args, &owned), &owned, NULL);
    PyObject *answer = args ? PyObject_Call(call->function, args, NULL) : NULL;
    Py_XDECREF(args);
    return answer;
}

/* Clears the current exception, and returns it. */
static PyObject *take_exception(void) {
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

static void invoke(void *data) {
    invocation *call = data;
    thread_state *thread = thread_current();
    if (!thread) {
        PyErr_Clear();
        return;
    }
    tffi_context *outer = thread->cx;
    thread->cx = call->cx;
    arguments store;
    arguments_open(&store);
    PyObject *answer = call_function(call);
    const tffi_value *value = answer ? arguments_convert(&store, &answer, 1) : NULL;
    PyObject *raised = value ? NULL : take_exception();
    if (value)
        call->status = tffi_value_copy(call->cx, value, call->result);
    arguments_close(&store);
    Py_XDECREF(answer);
    thread->cx = outer;
    if (raised)
        Py_XSETREF(thread->raised, raised);
}

static int32_t callback(tffi_context *cx, void *function, const tffi_value *args, int64_t count,
                        tffi_value *result) {
    invocation call = {cx, function, tffi_tuple(args, count), result, TFFI_ERROR_CALLBACK};
    *result = tffi_string("a Python function raised an exception");
    thread_run_with_gil(invoke, &call);
    return call.status;
}

static PyObject *wrap_function(PyObject *Py_UNUSED(module), PyObject *function) {
    thread_state *thread = thread_current();
    if (!thread)
        return NULL;
    tffi_value result;
    int32_t status =
        tffi_function_new(thread->cx, callback, thread_drop_reference, function, &result);
    if (status == TFFI_OK)
        Py_INCREF(function);
    return results_finish(status, &result, NULL);
}

PyMethodDef object_functions[] = {
    METHOD("wrap_function", wrap_function, METH_O, "Makes a Function object from a callable."),
    {0},
};
