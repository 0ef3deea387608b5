/* The Tensor type: its allocation, its description and its value as a number. */
#include "binding.h"

#include <structmember.h>

enum { FREE_LIST_SIZE = 128 };

/* libtorch's codes. A device's type is the low byte of its code. */
enum { CPU = 0, CUDA = 1, META = 14, SPARSE_COO = 1 };

PyTypeObject *tensor_type;

static handle_object *free_list[FREE_LIST_SIZE];
static int free_count;

PyObject *tensor_new(tffi_value *value) {
    handle_object *self = free_count ? free_list[--free_count] : PyObject_Malloc(sizeof *self);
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
    if (free_count < FREE_LIST_SIZE)
        free_list[free_count++] = self;
    else
        PyObject_Free(self);
    Py_DECREF(tensor_type);
    tffi_release(&value);
}

/* A type that defines comparison doesn't inherit the hash by identity. */
static Py_hash_t tensor_hash(PyObject *self) { return PyBaseObject_Type.tp_hash(self); }

/* ---- Description ---- */

int tensor_describe(PyObject *tensor, tffi_array *array) {
    tffi_value value = tensor_value(tensor), result;
    *array = (tffi_array){.size = sizeof *array};
    int32_t status = tffi_tensor_describe(&value, array, &result);
    if (status != TFFI_OK)
        results_finish(status, &result, NULL);
    return status == TFFI_OK ? 0 : -1;
}

static PyObject *tuple_of(const int64_t *numbers, int32_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (number)
            PyTuple_SET_ITEM(tuple, i, number);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *tensor_shape(const tffi_array *array) { return tuple_of(array->shape, array->rank); }

#define READER(function, expression)                                                               \
    static PyObject *function(__attribute__((unused)) PyObject *self, const tffi_array *array) {   \
        return (expression);                                                                       \
    }

READER(read_sizes, tensor_shape(array))
READER(read_strides, tuple_of(array->strides, array->rank))
READER(read_rank, PyLong_FromLong(array->rank))
READER(read_count, PyLong_FromLongLong(array->element_count))
READER(read_element_size, PyLong_FromLong(array->element_size))
READER(read_contiguity, PyBool_FromLong(array->contiguous))
READER(read_contiguous, array->contiguous ? Py_NewRef(self) : NULL)

tensor_reader tensor_reader_for(const char *method) {
    static const struct {
        const char *method;
        tensor_reader read;
    } readers[] = {{"size", read_sizes},
                   {"stride", read_strides},
                   {"dim", read_rank},
                   {"numel", read_count},
                   {"torch::numel", read_count},
                   {"is_contiguous", read_contiguity},
                   {"contiguous", read_contiguous},
                   {"element_size", read_element_size}};
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        if (strcmp(method, readers[i].method) == 0)
            return readers[i].read;
    return NULL;
}

/* Describing a nested tensor fails, since it has no shape, but fills in the other fields. */
static int describe_ignoring_shape(PyObject *tensor, tffi_array *array) {
    int status = tensor_describe(tensor, array);
    if (status == 0 || array->element_size == 0)
        return status;
    PyErr_Clear();
    return 0;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    tffi_array array;
    return tensor_describe(self, &array) < 0 ? NULL : tensor_shape(&array);
}

#define GETTER(function, expression)                                                               \
    static PyObject *function(PyObject *self, void *Py_UNUSED(closure)) {                          \
        tffi_array array;                                                                          \
        return describe_ignoring_shape(self, &array) < 0 ? NULL : (expression);                    \
    }

GETTER(get_ndim, PyLong_FromLong(array.rank))
GETTER(get_dtype, results_symbol(TFFI_DTYPE, array.dtype))
GETTER(get_device, results_symbol(TFFI_DEVICE, array.device))
GETTER(get_layout, results_symbol(TFFI_LAYOUT, array.layout))
GETTER(get_itemsize, PyLong_FromLong(array.element_size))
GETTER(get_is_cpu, PyBool_FromLong((uint8_t)array.device == CPU))
GETTER(get_is_cuda, PyBool_FromLong((uint8_t)array.device == CUDA))
GETTER(get_is_meta, PyBool_FromLong((uint8_t)array.device == META))
GETTER(get_is_sparse, PyBool_FromLong(array.layout == SPARSE_COO))
GETTER(get_is_nested, PyBool_FromLong(array.rank > 0 && !array.shape))
GETTER(get_requires_grad, PyBool_FromLong(array.requires_grad))

static PyObject *tensor_address(PyObject *self, PyObject *Py_UNUSED(no_arguments)) {
    tffi_array array;
    return tensor_describe(self, &array) < 0 ? NULL : PyLong_FromVoidPtr(array.data);
}

static Py_ssize_t tensor_length(PyObject *self) {
    tffi_array array;
    if (tensor_describe(self, &array) < 0)
        return -1;
    if (array.rank > 0)
        return array.shape[0];
    PyErr_SetString(PyExc_TypeError, "len() of a 0-d tensor");
    return -1;
}

static int set_requires_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    static call_site site = {.name = "requires_grad_"};
    PyObject *objects[] = {self, value};
    PyObject *result = value ? op_call(&site, objects, 2, NULL)
                             : PyErr_Format(PyExc_TypeError, "requires_grad can't be deleted");
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* ---- Numbers ---- */

static PyObject *convert_item(PyObject *self, PyObject *(*convert)(PyObject *)) {
    static call_site site = {.name = "item"};
    PyObject *item = op_call(&site, &self, 1, NULL);
    PyObject *converted = item ? convert(item) : NULL;
    Py_XDECREF(item);
    return converted;
}

static PyObject *tensor_int(PyObject *self) { return convert_item(self, PyNumber_Long); }

/* `item` is null unless the tensor has exactly one element. */
static PyObject *as_index(PyObject *item) {
    if (item && PyLong_Check(item))
        return PyNumber_Long(item);
    return PyErr_Format(PyExc_TypeError, "only an integer tensor of one element can be an index");
}

static PyObject *tensor_index(PyObject *self) {
    tffi_array array;
    if (tensor_describe(self, &array) < 0)
        return NULL;
    return array.element_count == 1 ? convert_item(self, as_index) : as_index(NULL);
}

/* ---- The type. Python adds the other methods. ---- */

static PyMethodDef tensor_methods[] = {
    METHOD("tolist", lists_from_tensor, METH_NOARGS, "The elements as nested lists of numbers."),
    METHOD("data_ptr", tensor_address, METH_NOARGS,
           "The first element's address, or 0 if memory doesn't hold the elements as they are."),
    {0},
};

static PyGetSetDef tensor_properties[] = {
    {"shape", get_shape, NULL, "The size of each dimension.", NULL},
    {"ndim", get_ndim, NULL, "The number of dimensions.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"device", get_device, NULL, "Where the elements are.", NULL},
    {"layout", get_layout, NULL, "Strided, or a kind of sparse.", NULL},
    {"itemsize", get_itemsize, NULL, "The bytes in one element.", NULL},
    {"is_cpu", get_is_cpu, NULL, "Whether it is in main memory.", NULL},
    {"is_cuda", get_is_cuda, NULL, "Whether it is on a GPU.", NULL},
    {"is_meta", get_is_meta, NULL, "Whether it has a shape and no elements.", NULL},
    {"is_nested", get_is_nested, NULL, "Whether it holds tensors of several shapes.", NULL},
    {"is_sparse", get_is_sparse, NULL, "Whether its layout is sparse_coo.", NULL},
    {"requires_grad", get_requires_grad, set_requires_grad, "Whether autograd tracks it.", NULL},
    {0},
};

static PyMemberDef tensor_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(handle_object, weak_references), READONLY, NULL},
    {0},
};

static const PyType_Slot own_slots[] = {
    SLOT(Py_tp_doc, "A libtorch tensor. Make one with tensor(), from_dlpack() or a factory op."),
    SLOT(Py_tp_dealloc, tensor_dealloc),
    SLOT(Py_tp_hash, tensor_hash),
    SLOT(Py_tp_methods, tensor_methods),
    SLOT(Py_tp_getset, tensor_properties),
    SLOT(Py_tp_members, tensor_members),
    SLOT(Py_mp_length, tensor_length),
    SLOT(Py_nb_int, tensor_int),

    SLOT(Py_nb_index, tensor_index),
};

int tensor_setup(void) {
    enum { OWN_SLOTS = sizeof own_slots / sizeof *own_slots };
    PyType_Slot slots[OWN_SLOTS + OPERATOR_SLOTS + 1] = {0};
    memcpy(slots, own_slots, sizeof own_slots);
    memcpy(slots + OWN_SLOTS, operator_slots, sizeof operator_slots);
    PyType_Spec specification = {
        .name = "torchffi.Tensor",
        .basicsize = sizeof(handle_object),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    tensor_type = (PyTypeObject *)PyType_FromSpec(&specification);
    return tensor_type ? 0 : -1;
}
