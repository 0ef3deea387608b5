/* Python's functions as the runtime's Function objects. */
#include "binding.h"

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
    PyObject *raised = NULL;
    tffi_value value;
    if (answer && arguments_convert(&store, answer, &value) == 0)
        call->status = tffi_value_copy(call->cx, &value, call->result);
    else
        raised = take_exception();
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

PyMethodDef callback_functions[] = {
    METHOD("wrap_function", wrap_function, METH_O, "Makes a Function object from a callable."),
    {0},
};
