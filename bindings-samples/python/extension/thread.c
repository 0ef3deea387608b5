/* Gives each thread a context, and passes the GIL back and forth with the runtime. */
#include "binding.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { EXIT_WAIT_MILLISECONDS = 10000 };

static _Thread_local thread_state thread;
static pthread_key_t context_key; /* frees a thread's context when the thread ends */
static atomic_int working_threads;

static void set_working(bool working) {
    atomic_fetch_add(&working_threads, (int)working - (int)thread.working);
    thread.working = working;
}

/* Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, and
 * libtorch's frames abort when that happens to them. This cleanup handler stops the unwinding. */
static void sleep_until_exit(void *Py_UNUSED(data)) {
    for (;;)
        pause();
}

static void *leave(void) {
    set_working(true);
    return PyEval_SaveThread();
}

static void resume(void *saved) {
    set_working(false);
    pthread_cleanup_push(sleep_until_exit, NULL);
    PyEval_RestoreThread(saved);
    pthread_cleanup_pop(0);
}

void thread_run_with_gil(void (*work)(void *), void *data) {
    if (!Py_IsInitialized())
        return;
    const bool was_working = thread.working;
    set_working(false);
    pthread_cleanup_push(sleep_until_exit, NULL);
    PyGILState_STATE state = PyGILState_Ensure();
    work(data);
    PyGILState_Release(state);
    pthread_cleanup_pop(0);
    set_working(was_working);
}

static void drop_reference(void *object) { Py_DECREF(object); }

void thread_drop_reference(void *object) { thread_run_with_gil(drop_reference, object); }

/* libtorch's static destructors must not run under a daemon thread's kernel. */
static void wait_for_working_threads(void) {
    for (int waited = 0; working_threads > 0 && waited < EXIT_WAIT_MILLISECONDS; waited++)
        usleep(1000);
}

static void forget_other_threads(void) { working_threads = thread.working; }

static void free_context(void *cx) {
    thread.cx = NULL;
    tffi_context_free(cx);
}

int thread_setup(void) {
    if (pthread_key_create(&context_key, free_context) ||
        pthread_atfork(NULL, NULL, forget_other_threads) || Py_AtExit(wait_for_working_threads)) {
        PyErr_SetString(PyExc_ImportError, "torchffi can't register its thread and exit handlers");
        return -1;
    }
    return 0;
}

thread_state *thread_current(void) {
    if (thread.cx)
        return &thread;
    tffi_context *cx = tffi_context_new();
    if (!cx || pthread_setspecific(context_key, cx)) {
        tffi_context_free(cx);
        PyErr_NoMemory();
        return NULL;
    }
    tffi_context_set_lock(cx, leave, resume);
    thread.cx = cx;
    return &thread;
}

static PyObject *get_setting(PyObject *Py_UNUSED(module), PyObject *args) {
    int setting = 0;
    if (!PyArg_ParseTuple(args, "i", &setting) || !thread_current())
        return NULL;
    return PyLong_FromLongLong(tffi_context_get(thread.cx, setting));
}

static PyObject *set_setting(PyObject *Py_UNUSED(module), PyObject *args) {
    int setting = 0;
    long long value = 0;
    if (!PyArg_ParseTuple(args, "iL", &setting, &value) || !thread_current())
        return NULL;
    if (tffi_context_set(thread.cx, setting, value) != TFFI_OK)
        return PyErr_Format(PyExc_ValueError, "setting %d can't be %lld", setting, value);
    Py_RETURN_NONE;
}

static PyObject *open_scope(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    if (!thread_current())
        return NULL;
    return tffi_scope_open(thread.cx) == TFFI_OK ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

/* The scope closes even if `keep` can't be converted. */
static PyObject *close_scope(PyObject *Py_UNUSED(module), PyObject *keep) {
    if (!thread_current())
        return NULL;
    arguments store;
    arguments_open(&store);
    const tffi_value *kept = arguments_convert(&store, &keep, 1);
    int32_t status = tffi_scope_close(thread.cx, kept);
    arguments_close(&store);
    if (kept && status != TFFI_OK)
        return PyErr_Format(PyExc_RuntimeError, "this thread has no open scope");
    return kept ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef thread_functions[] = {
    METHOD("get_setting", get_setting, METH_VARARGS, "Reads a setting of this thread."),
    METHOD("set_setting", set_setting, METH_VARARGS, "Changes a setting of this thread."),
    METHOD("open_scope", open_scope, METH_NOARGS, "Opens a scope on this thread."),
    METHOD("close_scope", close_scope, METH_O, "Closes it, sparing the handles in the argument."),
    {0},
};
