/* The runtime's objects, such as generators and optimizers, in Python. */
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
