/* Settings and scopes as `with` blocks. Ctrl-C can land between any two steps of an `__enter__` or
 * `__exit__` written in Python, and would leave the block in force for good. It can't in C. */
#include "binding.h"

/* ---- Settings ---- */

static PyObject *get_setting(PyObject *Py_UNUSED(module), PyObject *number) {
    long setting = PyLong_AsLong(number);
    thread_state *thread = PyErr_Occurred() ? NULL : thread_current();
    return thread ? PyLong_FromLongLong(tffi_context_get(thread->cx, (int32_t)setting)) : NULL;
}

static PyObject *change_setting(const thread_state *thread, int setting, long long value) {
    if (tffi_context_set(thread->cx, setting, value) != TFFI_OK)
        return PyErr_Format(PyExc_ValueError, "setting %d can't be %lld", setting, value);
    Py_RETURN_NONE;
}

static PyObject *set_setting(PyObject *Py_UNUSED(module), PyObject *args) {
    int setting = 0;
    long long value = 0;
    thread_state *thread = PyArg_ParseTuple(args, "iL", &setting, &value) ? thread_current() : NULL;
    return thread ? change_setting(thread, setting, value) : NULL;
}

static PyObject *leave_scopes(PyObject *Py_UNUSED(module), PyObject *tensor) {
    if (!tensor_check(tensor))
        return PyErr_Format(PyExc_TypeError, "expected a tensor, not %R", Py_TYPE(tensor));
    const thread_state *thread = thread_current();
    const tffi_value value = tensor_value(tensor);
    if (thread)
        tffi_scope_detach(thread->cx, &value);
    return thread ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef block_functions[] = {
    METHOD("leave_scopes", leave_scopes, METH_O, "Takes a tensor out of this thread's scopes."),
    METHOD("get_setting", get_setting, METH_O, "Reads a setting of this thread."),
    METHOD("set_setting", set_setting, METH_VARARGS, "Changes a setting of this thread."),
    {0},
};

/* A block changes one setting, or two together. */
enum { MAX_SETTINGS = 2 };

/* What to restore when a block ends. Threads may share an object, and enter it again. */
typedef struct open_block {
    struct open_block *earlier;
    const thread_state *thread;
    long long previous[MAX_SETTINGS];
} open_block;

typedef struct setting_object {
    PyObject ob_base;
    int count, settings[MAX_SETTINGS];
    long long values[MAX_SETTINGS];
    open_block *latest;
} setting_object;

static PyObject *setting_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    setting_object *self = (setting_object *)type->tp_alloc(type, 0);
    if (self)
        self->count = (int)(PyTuple_GET_SIZE(args) / 2);
    if (self && !PyArg_ParseTuple(args, "iL|iL", &self->settings[0], &self->values[0],
                                  &self->settings[1], &self->values[1]))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *change_settings(const thread_state *thread, const setting_object *self,
                                 const long long *values) {
    PyObject *changed = Py_NewRef(Py_None);
    for (int i = 0; changed && i < self->count; i++)
        Py_SETREF(changed, change_setting(thread, self->settings[i], values[i]));
    return changed;
}

static void pop_block(open_block **link) {
    open_block *dropped = *link;
    *link = dropped->earlier;
    PyMem_Free(dropped);
}

static void setting_dealloc(PyObject *object) {
    setting_object *self = (setting_object *)object;
    while (self->latest)
        pop_block(&self->latest);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *setting_enter(setting_object *self, PyObject *Py_UNUSED(no_arguments)) {
    const thread_state *thread = thread_current();
    open_block *block = thread ? PyMem_Malloc(sizeof *block) : NULL;
    if (!block)
        return PyErr_NoMemory();
    *block = (open_block){.earlier = self->latest, .thread = thread};
    for (int i = 0; i < self->count; i++)
        block->previous[i] = tffi_context_get(thread->cx, self->settings[i]);
    self->latest = block;
    PyObject *changed = change_settings(thread, self, self->values);
    if (!changed)
        pop_block(&self->latest);
    return changed;
}

static PyObject *setting_exit(setting_object *self, PyObject *Py_UNUSED(exception)) {
    const thread_state *thread = thread_current();
    open_block **link = &self->latest;
    while (*link && (*link)->thread != thread)
        link = &(*link)->earlier;
    if (!*link)
        return PyErr_Format(PyExc_RuntimeError, "a mode must end on the thread where it began");
    const open_block ended = **link;
    pop_block(link);
    return change_settings(thread, self, ended.previous);
}

static PyMethodDef setting_methods[] = {
    METHOD("__enter__", setting_enter, METH_NOARGS, NULL),
    METHOD("__exit__", setting_exit, METH_VARARGS, NULL),
    {0},
};

PyTypeObject setting_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "torchffi._C.Setting",
    .tp_doc = "Gives one or two of this thread's settings values for a block.",
    .tp_basicsize = sizeof(setting_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = setting_new,
    .tp_dealloc = setting_dealloc,
    .tp_methods = setting_methods,
};

/* ---- Scopes ---- */

typedef struct scope_object {
    PyObject ob_base;
    const tffi_context *cx; /* where it is open */
    PyObject *kept;         /* a list while it is open, and else null */
} scope_object;

static void scope_dealloc(PyObject *self) {
    Py_XDECREF(((scope_object *)self)->kept);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *scope_enter(scope_object *self, PyObject *Py_UNUSED(no_arguments)) {
    if (self->kept)
        return PyErr_Format(PyExc_RuntimeError, "this scope is open already");
    const thread_state *thread = thread_current();
    self->kept = thread ? PyList_New(0) : NULL;
    if (!self->kept || tffi_scope_open(thread->cx) != TFFI_OK) {
        Py_CLEAR(self->kept);
        return PyErr_NoMemory();
    }
    self->cx = thread->cx;
    return Py_NewRef(self);
}

static PyObject *scope_keep(scope_object *self, PyObject *value) {
    if (!self->kept)
        return PyErr_Format(PyExc_RuntimeError, "this scope isn't open");
    return PyList_Append(self->kept, value) < 0 ? NULL : Py_NewRef(value);
}

/* The scope closes even if what it keeps can't be converted. */
static PyObject *scope_exit(scope_object *self, PyObject *Py_UNUSED(exception)) {
    const thread_state *thread = thread_current();
    if (!thread || !self->kept || thread->cx != self->cx)
        return PyErr_Format(PyExc_RuntimeError, "a scope must end on the thread where it began");
    PyObject *kept = self->kept;
    self->kept = NULL;
    arguments store;
    arguments_open(&store);
    tffi_value kept_values;
    const bool converted = arguments_convert(&store, kept, &kept_values) == 0;
    tffi_scope_close(thread->cx, converted ? &kept_values : NULL);
    arguments_close(&store);
    Py_DECREF(kept);
    return converted ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef scope_methods[] = {
    METHOD("__enter__", scope_enter, METH_NOARGS, NULL),
    METHOD("__exit__", scope_exit, METH_VARARGS, NULL),
    METHOD("keep", scope_keep, METH_O,
           "Passes the tensors and objects anywhere in a value to the enclosing scope."),
    {0},
};

PyTypeObject scope_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "torchffi.scope",
    .tp_doc = "Frees every tensor and object that this thread makes in a block, when it ends.",
    .tp_basicsize = sizeof(scope_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = scope_dealloc,
    .tp_methods = scope_methods,
};
