/* Gives each thread a context, and passes the GIL back and forth with the runtime. */
#include "binding.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local thread_state thread;
static pthread_key_t context_key; /* frees a thread's context when the thread ends */

/* Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, and
 * libtorch's frames abort when that happens to them. This cleanup handler stops the unwinding. */
static void sleep_until_exit(void *Py_UNUSED(data)) {
    for (;;)
        pause();
}

static void *release_gil(void) { return PyEval_SaveThread(); }

static void acquire_gil(void *saved) {
    pthread_cleanup_push(sleep_until_exit, NULL);
    PyEval_RestoreThread(saved);
    pthread_cleanup_pop(0);
}

/* Python stops counting as initialized before the main thread runs the last finalizers. */
static bool can_run_python(void) {
    return Py_IsInitialized() ||
           (syscall(SYS_gettid) == getpid() && PyGILState_GetThisThreadState());
}

void thread_run_with_gil(void (*work)(void *), void *data) {
    if (!can_run_python())
        return;
    pthread_cleanup_push(sleep_until_exit, NULL);
    PyGILState_STATE state = PyGILState_Ensure();
    work(data);
    PyGILState_Release(state);
    pthread_cleanup_pop(0);
}

static void drop_reference(void *object) { Py_DECREF(object); }

void thread_drop_reference(void *object) { thread_run_with_gil(drop_reference, object); }

static void free_context(void *cx) {
    thread.cx = NULL;
    tffi_context_free(cx);
}

int thread_setup(void) {
    if (pthread_key_create(&context_key, free_context) == 0)
        return 0;
    PyErr_SetString(PyExc_ImportError, "the process has no thread-specific key left for torchffi");
    return -1;
}

__attribute__((cold, noinline)) static thread_state *create_context(void) {
    tffi_context *cx = tffi_context_new();
    if (!cx || pthread_setspecific(context_key, cx)) {
        tffi_context_free(cx);
        PyErr_NoMemory();
        return NULL;
    }
    tffi_context_set_lock(cx, release_gil, acquire_gil);
    thread.cx = cx;
    return &thread;
}

thread_state *thread_current(void) { return thread.cx ? &thread : create_context(); }

PyObject *thread_take_raised(void) {
    PyObject *raised = thread.raised;
    thread.raised = NULL;
    return raised;
}
