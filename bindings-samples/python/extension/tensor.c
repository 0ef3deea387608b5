/* The Tensor type: its life, its operators and its description. Python adds the methods. */
#include "binding.h"

#include <structmember.h>

enum { SPARE_TENSORS = 128 };

PyTypeObject *tensor_type;

static handle_object *spares[SPARE_TENSORS];
static int spare_count;

PyObject *tensor_new(tffi_value *value) {
    handle_object *self = spare_count ? spares[--spare_count] : PyObject_Malloc(sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    self->handle = value->handle;
    self->weak_references = NULL;
    value->kind = TFFI_NONE;
    return PyObject_Init(&self->ob_base, tensor_type);
}

static void tensor_dealloc(PyObject *object) {
    handle_object *self = (handle_object *)object;
    tffi_value value = tensor_value(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    if (spare_count < SPARE_TENSORS)
        spares[spare_count++] = self;
    else
        PyObject_Free(self);
    Py_DECREF(tensor_type);
    tffi_release(&value);
}

/* ---- Operators ---- */

static bool is_operand(PyObject *object) {
    return Py_IS_TYPE(object, tensor_type) || PyLong_Check(object) || PyFloat_Check(object) ||
           PyComplex_Check(object);
}

static PyObject *operate(const tffi_op **op, const char *name, PyObject *left, PyObject *right) {
    PyObject *operands[] = {left, right};
    if (is_operand(left) && is_operand(right))
        return op_call(op, name, 0, operands, 2, NULL);
    return support_call("operate", "(sOO)", name, left, right);
}

/* Each row is a number slot, its in-place twin, and the op behind them. */
#define ARITHMETIC(ROW)                                                                            \
    ROW(nb_add, nb_inplace_add, "add")                                                             \
    ROW(nb_subtract, nb_inplace_subtract, "sub")                                                   \
    ROW(nb_multiply, nb_inplace_multiply, "mul")                                                   \
    ROW(nb_true_divide, nb_inplace_true_divide, "div")                                             \
    ROW(nb_floor_divide, nb_inplace_floor_divide, "floor_divide")                                  \
    ROW(nb_remainder, nb_inplace_remainder, "remainder")                                           \
    ROW(nb_and, nb_inplace_and, "bitwise_and")                                                     \
    ROW(nb_or, nb_inplace_or, "bitwise_or")                                                        \
    ROW(nb_xor, nb_inplace_xor, "bitwise_xor")                                                     \
    ROW(nb_lshift, nb_inplace_lshift, "bitwise_left_shift")                                        \
    ROW(nb_rshift, nb_inplace_rshift, "bitwise_right_shift")

#define UNARY(function, name)                                                                      \
    static PyObject *function(PyObject *self) {                                                    \
        static const tffi_op *op;                                                                  \
        return op_call(&op, name, 0, &self, 1, NULL);                                              \
    }
#define BINARY(function, name)                                                                     \
    static PyObject *function(PyObject *left, PyObject *right) {                                   \
        static const tffi_op *op;                                                                  \
        return operate(&op, name, left, right);                                                    \
    }
#define POWER(function, name)                                                                      \
    static PyObject *function(PyObject *base, PyObject *exponent, PyObject *modulus) {             \
        static const tffi_op *op;                                                                  \
        return Py_IsNone(modulus) ? operate(&op, name, base, exponent)                             \
                                  : Py_NewRef(Py_NotImplemented);                                  \
    }
#define ARITHMETIC_FUNCTIONS(slot, in_place, name) BINARY(slot, name) BINARY(in_place, name "_")
#define ARITHMETIC_SLOTS(slot, in_place, name) SLOT(Py_##slot, slot), SLOT(Py_##in_place, in_place),

ARITHMETIC(ARITHMETIC_FUNCTIONS)
BINARY(nb_matrix_multiply, "matmul")
POWER(nb_power, "pow")
POWER(nb_inplace_power, "pow_")
UNARY(nb_negative, "neg")
UNARY(nb_positive, "positive")
UNARY(nb_absolute, "abs")
UNARY(nb_invert, "bitwise_not")

static PyObject *tensor_compare(PyObject *self, PyObject *other, int comparison) {
    static const char *const names[] = {[Py_LT] = "lt", [Py_LE] = "le", [Py_EQ] = "eq",
                                        [Py_NE] = "ne", [Py_GT] = "gt", [Py_GE] = "ge"};
    static const tffi_op *ops[Py_GE + 1];
    return operate(&ops[comparison], names[comparison], self, other);
}

/* A type that compares loses the hash by identity unless it asks for it. */
static Py_hash_t tensor_hash(PyObject *self) { return PyBaseObject_Type.tp_hash(self); }

/* `value` is null for reading. */
static PyObject *subscript(const tffi_op **op, const char *name, PyObject *self, PyObject *key,
                           PyObject *value) {
    PyObject *items = PyTuple_Check(key) ? Py_NewRef(key) : PyTuple_Pack(1, key);
    if (!items)
        return NULL;
    PyObject *objects[] = {self, items, value};
    PyObject *result = op_call(op, name, 0, objects, value ? 3 : 2, NULL);
    Py_DECREF(items);
    return result;
}

static PyObject *tensor_get_item(PyObject *self, PyObject *key) {
    static const tffi_op *op;
    return subscript(&op, "torchffi::index", self, key, NULL);
}

static int tensor_set_item(PyObject *self, PyObject *key, PyObject *value) {
    static const tffi_op *op;
    PyObject *result = value ? subscript(&op, "torchffi::index_put_", self, key, value)
                             : PyErr_Format(PyExc_TypeError, "a tensor's items can't be deleted");
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* ---- Description ---- */

int tensor_describe(PyObject *tensor, tffi_array *array) {
    tffi_value value = tensor_value(tensor), result;
    *array = (tffi_array){.size = sizeof *array};
    int32_t status = tffi_tensor_describe(&value, array, &result);
    if (status != TFFI_OK)
        results_finish(status, &result, NULL);
    return status == TFFI_OK ? 0 : -1;
}

PyObject *tensor_shape(const tffi_array *array) {
    PyObject *shape = PyTuple_New(array->rank);
    for (int32_t i = 0; shape && i < array->rank; i++) {
        PyObject *size = PyLong_FromLongLong(array->shape[i]);
        if (size)
            PyTuple_SET_ITEM(shape, i, size);
        else
            Py_CLEAR(shape);
    }
    return shape;
}

#define GETTER(function, expression)                                                               \
    static PyObject *function(PyObject *self, void *Py_UNUSED(closure)) {                          \
        tffi_array array;                                                                          \
        return tensor_describe(self, &array) < 0 ? NULL : (expression);                            \
    }

GETTER(get_shape, tensor_shape(&array))
GETTER(get_ndim, PyLong_FromLong(array.rank))
GETTER(get_dtype, results_symbol(TFFI_DTYPE, array.dtype))
GETTER(get_device, results_symbol(TFFI_DEVICE, array.device))
GETTER(get_layout, results_symbol(TFFI_LAYOUT, array.layout))
GETTER(get_itemsize, PyLong_FromLong(array.element_size))
GETTER(get_requires_grad, PyBool_FromLong(array.requires_grad))
GETTER(get_address, PyLong_FromVoidPtr(array.data))

static int set_requires_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    static const tffi_op *op;
    PyObject *objects[] = {self, value};
    PyObject *result = value ? op_call(&op, "requires_grad_", 0, objects, 2, NULL)
                             : PyErr_Format(PyExc_TypeError, "requires_grad can't be deleted");
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static PyGetSetDef tensor_properties[] = {
    {"shape", get_shape, NULL, "The size of each dimension.", NULL},
    {"ndim", get_ndim, NULL, "The number of dimensions.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"device", get_device, NULL, "Where the elements are.", NULL},
    {"layout", get_layout, NULL, "Strided, or a kind of sparse.", NULL},
    {"itemsize", get_itemsize, NULL, "The bytes in one element.", NULL},
    {"requires_grad", get_requires_grad, set_requires_grad, "Whether autograd tracks it.", NULL},
    {"_address", get_address, NULL, "Where the first element is, or 0.", NULL},
    {0},
};

static PyMemberDef tensor_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(handle_object, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot tensor_slots[] = {
    SLOT(Py_tp_doc, "A libtorch tensor. Make one with tensor(), from_dlpack() or a factory op."),
    SLOT(Py_tp_dealloc, tensor_dealloc),
    SLOT(Py_tp_hash, tensor_hash),
    SLOT(Py_tp_richcompare, tensor_compare),
    SLOT(Py_tp_getset, tensor_properties),
    SLOT(Py_tp_members, tensor_members),
    SLOT(Py_mp_subscript, tensor_get_item),
    SLOT(Py_mp_ass_subscript, tensor_set_item),
    SLOT(Py_nb_matrix_multiply, nb_matrix_multiply),
    SLOT(Py_nb_power, nb_power),
    SLOT(Py_nb_inplace_power, nb_inplace_power),
    SLOT(Py_nb_negative, nb_negative),
    SLOT(Py_nb_positive, nb_positive),
    SLOT(Py_nb_absolute, nb_absolute),
    SLOT(Py_nb_invert, nb_invert),
    ARITHMETIC(ARITHMETIC_SLOTS){0},
};

PyType_Spec tensor_spec = {
    .name = "torchffi.Tensor",
    .basicsize = sizeof(handle_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = tensor_slots,
};
