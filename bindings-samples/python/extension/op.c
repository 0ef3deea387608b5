/* Calls ops: the Op type, which is a function or a method on vectorcall, and call_op. */
#include "binding.h"

#include <structmember.h>

typedef struct op_object {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    const tffi_op *op; /* null until the first call, which keeps importing the package quick */
    const char *text;  /* the UTF-8 of `name` */
    PyObject *name;
    uint32_t flags; /* TFFI_RECEIVER for a method */
} op_object;

static int find(const tffi_op **op, const char *name) {
    tffi_value result;
    int32_t status = tffi_op_find(name, op, &result);
    if (status != TFFI_OK)
        results_finish(status, &result, NULL);
    return status == TFFI_OK ? 0 : -1;
}

static int name_values(tffi_value *values, PyObject *keywords) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); i++)
        if (!(values[i].name = arguments_name(PyTuple_GET_ITEM(keywords, i))))
            return -1;
    return 0;
}

static PyObject *call_values(const tffi_op *op, const tffi_value *values, const sources *from) {
    thread_state *thread = thread_current();
    if (!thread)
        return NULL;
    tffi_value result;
    int32_t status = tffi_op_call(thread->cx, op, values, from->count, &result);
    if (status == TFFI_OK && result.kind == TFFI_TENSOR && !result.flags && !thread->raised) {
        PyObject *tensor = tensor_new(&result);
        if (!tensor)
            tffi_release(&result);
        return tensor;
    }
    if (status == TFFI_ERROR_MEMORY && result.flags & TFFI_RETRY) {
        tffi_release(&result);
        PyGC_Collect();
        status = tffi_op_call(thread->cx, op, values, from->count, &result);
    }
    return results_finish(status, &result, from);
}

PyObject *op_call(const tffi_op **op, const char *name, uint32_t flags, PyObject *const *objects,
                  Py_ssize_t count, PyObject *keywords) {
    if (!*op && find(op, name) < 0)
        return NULL;
    const sources from = {objects, count + (keywords ? PyTuple_GET_SIZE(keywords) : 0)};
    arguments store;
    arguments_open(&store);
    PyObject *result = NULL;
    tffi_value *values = arguments_convert(&store, objects, from.count);
    if (values && (!keywords || name_values(values + count, keywords) == 0)) {
        if (count > 0)
            values[0].flags |= flags;
        result = call_values(*op, values, &from);
    }
    arguments_close(&store);
    return result;
}

static PyObject *op_vectorcall(PyObject *callable, PyObject *const *objects, size_t count,
                               PyObject *keywords) {
    op_object *self = (op_object *)callable;
    return op_call(&self->op, self->text, self->flags, objects, PyVectorcall_NARGS(count),
                   keywords);
}

static PyObject *op_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *parameters[] = {"name", "check", NULL};
    PyObject *name = NULL;
    int check = 1;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "U|p", parameters, &name, &check))
        return NULL;
    op_object *self = (op_object *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->vectorcall = op_vectorcall;
    self->name = Py_NewRef(name);
    self->text = arguments_name(name);
    self->flags = type == &method_type ? TFFI_RECEIVER : 0;
    if (!self->text || (check && find(&self->op, self->text) < 0))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void op_dealloc(PyObject *self) {
    Py_DECREF(((op_object *)self)->name);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *op_repr(PyObject *self) {
    return PyUnicode_FromFormat("<op %U>", ((op_object *)self)->name);
}

/* `add.Tensor` is one overload of `add`. */
static PyObject *op_getattr(PyObject *self, PyObject *attribute) {
    PyObject *found = PyObject_GenericGetAttr(self, attribute);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return found;
    PyErr_Clear();
    return support_call("find_overload", "(OO)", ((op_object *)self)->name, attribute);
}

static PyObject *op_doc(PyObject *self, void *Py_UNUSED(closure)) {
    return support_call("help_text", "(O)", ((op_object *)self)->name);
}

static PyObject *op_reduce(PyObject *self, PyObject *Py_UNUSED(args)) {
    return Py_BuildValue("O(O)", Py_TYPE(self), ((op_object *)self)->name);
}

/* As with a built-in function, an op that is stored in a class doesn't bind. Having `__get__`
 * makes help() treat it as a routine. */
static PyObject *op_get(PyObject *self, PyObject *receiver, PyObject *Py_UNUSED(type)) {
    return receiver && ((op_object *)self)->flags ? PyMethod_New(self, receiver) : Py_NewRef(self);
}

static PyMemberDef op_members[] = {
    {"__name__", T_OBJECT, offsetof(op_object, name), READONLY, NULL},
    {0},
};
static PyGetSetDef op_properties[] = {{"__doc__", op_doc, NULL, NULL, NULL}, {0}};
static PyMethodDef op_methods[] = {METHOD("__reduce__", op_reduce, METH_NOARGS, NULL), {0}};

PyTypeObject op_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "torchffi._C.Op",
    .tp_basicsize = sizeof(op_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(op_object, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = op_new,
    .tp_dealloc = op_dealloc,
    .tp_repr = op_repr,
    .tp_getattro = op_getattr,
    .tp_descr_get = op_get,
    .tp_members = op_members,
    .tp_getset = op_properties,
    .tp_methods = op_methods,
};

/* Its flag lets the interpreter call `a.view(2, 8)` without making a bound method. */
PyTypeObject method_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "torchffi._C.Method",
    .tp_base = &op_type,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_getset = op_properties,
};

static PyObject *call_op(PyObject *Py_UNUSED(module), PyObject *const *objects, Py_ssize_t count,
                         PyObject *keywords) {
    if (count < 1 || !PyUnicode_Check(objects[0]))
        return PyErr_Format(PyExc_TypeError, "call_op() takes an op's name first");
    const char *name = arguments_name(objects[0]);
    const tffi_op *op = NULL;
    return name ? op_call(&op, name, 0, objects + 1, count - 1, keywords) : NULL;
}

PyMethodDef op_functions[] = {
    METHOD("call_op", call_op, METH_FASTCALL | METH_KEYWORDS,
           "call_op(name, /, *args, **kwargs)\n--\n\n"
           "Calls an op such as 'add', 'add.Tensor' or 'torchvision::nms'."),
    {0},
};
