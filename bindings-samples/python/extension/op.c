/* Calls ops: the Op type, which is a function or a method on vectorcall, and call_op. */
#include "binding.h"

#include <structmember.h>

typedef struct op_object {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    call_site site;
    call_site bare; /* for a function of nn.functional, the op of the same name */
    tensor_reader read;
    vectorcallfunc call; /* for what `read` can't answer */
    PyObject *name;      /* owns the site's name */
    PyObject *overloads; /* a dict of those asked for so far, or null */
} op_object;

__attribute__((cold)) static int find(call_site *site) {
    tffi_value result;
    int32_t status = tffi_op_find(site->name, &site->op, &result);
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

PyObject *op_run(call_site *site, const tffi_value *values, Py_ssize_t count,
                 PyObject *const *objects) {
    thread_state *thread = thread_current();
    if (!thread || (!site->op && find(site) < 0))
        return NULL;
    tffi_value result;
    int32_t status = tffi_op_call(thread->cx, site->op, values, count, &result);
    if (result.kind == TFFI_TENSOR && !result.flags) {
        PyObject *tensor = tensor_new(&result);
        if (!tensor)
            tffi_release(&result);
        return tensor;
    }
    if (status == TFFI_ERROR_MEMORY && result.flags & TFFI_RETRY) {
        tffi_release(&result);
        PyGC_Collect();
        status = tffi_op_call(thread->cx, site->op, values, count, &result);
    }
    if (result.kind == TFFI_LIST)
        result.flags |= site->list_flags;
    return results_finish(status, &result, &(sources){objects, objects ? count : 0});
}

/* Its callees are inlined, since every small op pays for the calls between them. */
__attribute__((flatten)) PyObject *op_call(call_site *site, PyObject *const *objects,
                                           Py_ssize_t count, PyObject *keywords) {
    const Py_ssize_t total = count + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    arguments store;
    arguments_open(&store);
    PyObject *result = NULL;
    tffi_value *values = arguments_convert_all(&store, objects, total);
    if (values && (!keywords || name_values(values + count, keywords) == 0)) {
        if (site->first_flags && count > 0)
            values[0].flags |= site->first_flags;
        result = op_run(site, values, total, objects);
    }
    arguments_close(&store);
    return result;
}

static PyObject *op_vectorcall(PyObject *self, PyObject *const *objects, size_t count,
                               PyObject *keywords) {
    return op_call(&((op_object *)self)->site, objects, PyVectorcall_NARGS(count), keywords);
}

static PyObject *read_or_call(PyObject *self, PyObject *const *objects, size_t count,
                              PyObject *keywords) {
    if (PyVectorcall_NARGS(count) == 1 && !keywords && tensor_check(*objects)) {
        tffi_array array;
        bool is_strided = tensor_describe(*objects, &array) == 0 && array.strides;
        PyObject *answer = is_strided ? ((op_object *)self)->read(*objects, &array) : NULL;
        if (answer)
            return answer;
        PyErr_Clear(); /* the op has an answer for a nested tensor, or else the same error */
    }
    return ((op_object *)self)->call(self, objects, count, keywords);
}

static Py_ssize_t count_all(size_t count, PyObject *keywords) {
    return PyVectorcall_NARGS(count) + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
}

/* The address of a tensor's sizes, which is the same for all handles to that tensor. Null for what
 * isn't a tensor, or has no description. */
static const void *tensor_identity(PyObject *object) {
    if (!tensor_check(object))
        return NULL;
    tffi_value value = tensor_value(object), result;
    tffi_array array = {.size = sizeof array};
    if (tffi_tensor_describe(&value, &array, &result) == TFFI_OK)
        return array.shape;
    tffi_release(&result);
    return NULL;
}

/* As in PyTorch, `x.float() is x` for a float tensor. */
static PyObject *call_keeping_identity(PyObject *self, PyObject *const *objects, size_t count,
                                       PyObject *keywords) {
    PyObject *result = op_vectorcall(self, objects, count, keywords);
    const void *identity = result ? tensor_identity(result) : NULL;
    for (Py_ssize_t i = 0; identity && i < count_all(count, keywords); i++)
        if (tensor_identity(objects[i]) == identity) {
            Py_DECREF(result);
            return Py_NewRef(objects[i]);
        }
    return result;
}

/* Only `inplace=True` or `out=` can make this op give back its argument. */
static PyObject *call_functional(PyObject *self, PyObject *const *objects, size_t count,
                                 PyObject *keywords) {
    const Py_ssize_t positional = PyVectorcall_NARGS(count);
    bool may_write = false;
    for (Py_ssize_t i = 1; i < count_all(count, keywords); i++)
        may_write |= objects[i] == Py_True || (i >= positional && tensor_check(objects[i]));
    return (may_write ? call_keeping_identity : op_vectorcall)(self, objects, count, keywords);
}

static PyObject *call_bare(PyObject *self, PyObject *const *objects, size_t count,
                           PyObject *keywords) {
    return op_call(&((op_object *)self)->bare, objects, PyVectorcall_NARGS(count), keywords);
}

static PyObject *call_bare_if_unary(PyObject *self, PyObject *const *objects, size_t count,
                                    PyObject *keywords) {
    const bool is_unary = PyVectorcall_NARGS(count) == 1 && !keywords;
    return (is_unary ? call_bare : call_functional)(self, objects, count, keywords);
}

static bool is_listed(const char *name, const char *names) {
    const size_t length = strlen(name);
    for (const char *at = names; length > 0 && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* Chooses the call for an op that the package offers. Where a function of nn.functional adds
 * nothing to the bare op, calling that op directly saves a tenth or more of a small call. */
static vectorcallfunc choose_call(op_object *self) {
    static const char prefix[] = "functional::";
    static const char same_as_bare[] =
        " bilinear channel_shuffle conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
        "conv_transpose3d cosine_similarity gelu hardshrink linear one_hot pad pairwise_distance "
        "pdist pixel_shuffle pixel_unshuffle prelu rms_norm scaled_dot_product_attention softplus "
        "softshrink ";
    static const char same_if_unary[] = " celu elu glu hardsigmoid hardswish hardtanh leaky_relu "
                                        "mish relu relu6 selu sigmoid silu tanh ";
    static const char may_return_argument[] =
        " alpha_dropout atleast_1d atleast_2d atleast_3d bfloat16 bool byte cartesian_prod cdouble "
        "cfloat char coalesce conj conj_physical contiguous cpu cuda double dropout dropout1d "
        "dropout2d dropout3d feature_alpha_dropout feature_dropout flatten float half int "
        "local_response_norm long normalize pin_memory positive real resolve_conj resolve_neg "
        "short sum_to_size to to_dense to_sparse to_sparse_bsc to_sparse_bsr to_sparse_csc "
        "to_sparse_csr torch::norm torch::randint torch::tensordot torch::to_sparse_coo "
        "torch::type type_as ";
    const bool is_functional = strncmp(self->site.name, prefix, strlen(prefix)) == 0;
    const char *name = self->site.name + (is_functional ? strlen(prefix) : 0);
    self->bare = (call_site){.name = name};
    return is_listed(name, may_return_argument) ? call_keeping_identity
           : !is_functional                     ? op_vectorcall
           : is_listed(name, same_as_bare)      ? call_bare
           : is_listed(name, same_if_unary)     ? call_bare_if_unary
                                                : call_functional;
}

/* Op(name, offered=False). An op that the package offers under PyTorch's spelling is known to
 * exist, and gives tuples where its schema has a list, as PyTorch's functions do. */
static PyObject *op_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *parameters[] = {"name", "offered", NULL};
    PyObject *name = NULL;
    int offered = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "U|p", parameters, &name, &offered))
        return NULL;
    op_object *self = (op_object *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->name = Py_NewRef(name);
    self->site = (call_site){.name = arguments_name(name),
                             .first_flags = type == &method_type ? TFFI_RECEIVER : 0,
                             .list_flags = offered ? TFFI_TUPLE : 0};
    self->read = offered && self->site.name ? tensor_reader_for(self->site.name) : NULL;
    self->call = offered && self->site.name ? choose_call(self) : op_vectorcall;
    self->vectorcall = self->read ? read_or_call : self->call;
    if (!self->site.name || (!offered && find(&self->site) < 0))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void op_dealloc(PyObject *self) {
    Py_DECREF(((op_object *)self)->name);
    Py_XDECREF(((op_object *)self)->overloads);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *op_repr(PyObject *self) {
    return PyUnicode_FromFormat("<op %U>", ((op_object *)self)->name);
}

/* `add.Tensor` is one overload of `add`. */
static PyObject *op_getattr(PyObject *object, PyObject *attribute) {
    op_object *self = (op_object *)object;
    PyObject *found = self->overloads ? PyDict_GetItem(self->overloads, attribute) : NULL;
    if (found)
        return Py_NewRef(found);
    found = PyObject_GenericGetAttr(object, attribute);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return found;
    PyErr_Clear();
    if (!self->overloads && !(self->overloads = PyDict_New()))
        return NULL;
    found = support_call("find_overload", "(OO)", self->name, attribute);
    if (found && PyDict_SetItem(self->overloads, attribute, found) < 0)
        Py_CLEAR(found);
    return found;
}

static PyObject *op_doc(PyObject *self, void *Py_UNUSED(closure)) {
    return support_call("help_text", "(O)", ((op_object *)self)->name);
}

static PyObject *op_reduce(PyObject *self, PyObject *Py_UNUSED(args)) {
    const op_object *op = (op_object *)self;
    return Py_BuildValue("O(Oi)", Py_TYPE(self), op->name, op->site.list_flags != 0);
}

/* As with a built-in function, an op that is stored in a class doesn't bind. Having `__get__`
 * makes help() treat it as a routine. */
static PyObject *op_get(PyObject *self, PyObject *receiver, PyObject *Py_UNUSED(type)) {
    return receiver && Py_IS_TYPE(self, &method_type) ? PyMethod_New(self, receiver)
                                                      : Py_NewRef(self);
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
    call_site site = {.name = arguments_name(objects[0])};
    return site.name ? op_call(&site, objects + 1, count - 1, keywords) : NULL;
}

PyMethodDef op_functions[] = {
    METHOD("call_op", call_op, METH_FASTCALL | METH_KEYWORDS,
           "call_op(name, /, *args, **kwargs)\n--\n\n"
           "Calls an op such as 'add', 'add.Tensor' or 'torchvision::nms'."),
    {0},
};
