/* Moves elements between tensors and Python: DLPack capsules, buffers and nested lists. */
#include "binding.h"

/* ---- DLPack. Each table is indexed by whether the capsule is versioned. ---- */

static const char *const capsule_names[] = {"dltensor", "dltensor_versioned"};
static const char *const used_capsule_names[] = {"used_dltensor", "used_dltensor_versioned"};

/* Where DLPack's ABI puts the deleter in DLManagedTensor and in DLManagedTensorVersioned. */
static const size_t deleter_offsets[] = {56, 16};

static void delete_managed(void *managed, int versioned) {
    tffi_deleter deleter = NULL;
    memcpy((void *)&deleter, (char *)managed + deleter_offsets[versioned], sizeof deleter);
    deleter(managed);
}

/* A consumer renames the capsule that it takes over. */
static void destroy_capsule(PyObject *capsule) {
    for (int versioned = 0; versioned < 2; versioned++)
        if (PyCapsule_IsValid(capsule, capsule_names[versioned]))
            delete_managed(PyCapsule_GetPointer(capsule, capsule_names[versioned]), versioned);
}

static PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor = NULL;
    int versioned = 0;
    if (!PyArg_ParseTuple(args, "O!p", tensor_type, &tensor, &versioned))
        return NULL;
    void *managed = NULL;
    tffi_value value = tensor_value(tensor), result;
    int32_t status = tffi_dlpack_export(&value, versioned, &managed, &result);
    if (status != TFFI_OK)
        return results_finish(status, &result, NULL);
    PyObject *capsule = PyCapsule_New(managed, capsule_names[versioned], destroy_capsule);
    if (!capsule)
        delete_managed(managed, versioned);
    return capsule;
}

static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    int versioned = PyCapsule_IsValid(capsule, capsule_names[1]);
    if (!PyCapsule_IsValid(capsule, capsule_names[versioned]))
        return PyErr_Format(PyExc_TypeError,
                            "expected an array or an unused DLPack capsule, not %R",
                            Py_TYPE(capsule));
    thread_state *thread = thread_current();
    if (!thread)
        return NULL;
    void *managed = PyCapsule_GetPointer(capsule, capsule_names[versioned]);
    tffi_value result;
    PyCapsule_SetName(capsule, used_capsule_names[versioned]);
    int32_t status = tffi_dlpack_import(thread->cx, managed, versioned, &result);
    if (status != TFFI_OK)
        PyCapsule_SetName(capsule, capsule_names[versioned]);
    return results_finish(status, &result, NULL);
}

/* ---- Buffers ---- */

static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer bytes;
    int dtype = 0, element_size = 1;
    if (!thread_current() || !PyArg_ParseTuple(args, "y*ii", &bytes, &dtype, &element_size))
        return NULL;
    tffi_context *cx = thread_current()->cx;
    const int64_t count = bytes.len / element_size;
    const tffi_array array = {
        .size = sizeof array, .data = bytes.buf, .shape = &count, .rank = 1, .dtype = dtype};
    tffi_value result;
    int32_t status = bytes.readonly
                         ? tffi_tensor_copy_in(cx, &array, -1, &result)
                         : tffi_tensor_wrap(cx, &array, thread_drop_reference, bytes.obj, &result);
    if (status == TFFI_OK && !bytes.readonly)
        Py_INCREF(bytes.obj);
    PyBuffer_Release(&bytes);
    return results_finish(status, &result, NULL);
}

/* ---- Nested lists ---- */

typedef struct element_reader {
    const void *elements;
    int64_t position;
    int dtype;
} element_reader;

static PyObject *read_element(element_reader *reader) {
    const double *reals = reader->elements;
    int64_t i = reader->position++;
    switch (reader->dtype) {
    case TFFI_BOOLEAN:
        return PyBool_FromLong(((const uint8_t *)reader->elements)[i]);
    case TFFI_INT64:
        return PyLong_FromLongLong(((const int64_t *)reader->elements)[i]);
    case TFFI_UINT64:
        return PyLong_FromUnsignedLongLong(((const uint64_t *)reader->elements)[i]);
    case TFFI_FLOAT64:
        return PyFloat_FromDouble(reals[i]);
    default:
        return PyComplex_FromDoubles(reals[2 * i], reals[2 * i + 1]);
    }
}

static PyObject *read_list(element_reader *reader, PyObject *shape, Py_ssize_t depth) {
    if (depth == PyTuple_GET_SIZE(shape))
        return read_element(reader);
    if (Py_EnterRecursiveCall(" in tolist()"))
        return NULL;
    PyObject *list = PyList_New(PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, depth)));
    for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
        PyObject *item = read_list(reader, shape, depth + 1);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    Py_LeaveRecursiveCall();
    return list;
}

/* `dtype` is the one of read_element's that holds every value of the tensor's own. */
static PyObject *to_list(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor = NULL;
    int dtype = 0;
    tffi_array array;
    thread_state *thread = thread_current();
    if (!thread || !PyArg_ParseTuple(args, "O!i", tensor_type, &tensor, &dtype) ||
        tensor_describe(tensor, &array) < 0)
        return NULL;
    int64_t size = dtype == TFFI_BOOLEAN ? 1 : dtype == TFFI_COMPLEX128 ? 16 : 8;
    if (__builtin_mul_overflow(size, array.element_count, &size))
        return PyErr_NoMemory();
    PyObject *shape = tensor_shape(&array), *list = NULL;
    void *elements = shape ? PyMem_Malloc((size_t)size) : NULL;
    if (elements) {
        tffi_value value = tensor_value(tensor), result;
        int32_t status = tffi_tensor_copy_out(thread->cx, &value, dtype, TFFI_ROW_MAJOR, elements,
                                              size, &result);
        PyObject *copied = results_finish(status, &result, NULL);
        list = copied ? read_list(&(element_reader){elements, 0, dtype}, shape, 0) : NULL;
        Py_XDECREF(copied);
    } else {
        PyErr_NoMemory();
    }
    PyMem_Free(elements);
    Py_XDECREF(shape);
    return list;
}

PyMethodDef array_functions[] = {
    METHOD("to_capsule", to_capsule, METH_VARARGS, "Shares a tensor as a DLPack capsule."),
    METHOD("from_capsule", from_capsule, METH_O, "Takes over a DLPack capsule."),
    METHOD("from_buffer", from_buffer, METH_VARARGS, "Shares a memoryview, or copies a const one."),
    METHOD("to_list", to_list, METH_VARARGS, "Copies a tensor into nested lists."),
    {0},
};
