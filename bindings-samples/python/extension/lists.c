/* Turns a tensor's elements into nested lists of Python's numbers. */
#include "binding.h"

/* Elements in row-major order. */
typedef struct element_reader {
    const void *elements;
    int64_t position;
    int32_t dtype;
} element_reader;

/* The dtype that read_element knows, and that holds every value of this one. */
static int32_t readable_dtype(int32_t dtype) {
    switch (dtype) {
    case TFFI_BOOLEAN:
    case TFFI_UINT64:
    case TFFI_FLOAT32:
        return dtype;
    case TFFI_UINT8:
    case TFFI_INT8:
    case TFFI_INT16:
    case TFFI_UINT16:
    case TFFI_INT32:
    case TFFI_UINT32:
    case TFFI_INT64:
        return TFFI_INT64;
    case TFFI_COMPLEX32:
    case TFFI_COMPLEX64:
    case TFFI_COMPLEX128:
        return TFFI_COMPLEX128;
    default:
        return TFFI_FLOAT64;
    }
}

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
    case TFFI_FLOAT32:
        return PyFloat_FromDouble(((const float *)reader->elements)[i]);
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

static PyObject *read_copy(PyObject *tensor, int32_t dtype, int64_t count, PyObject *shape) {
    thread_state *thread = thread_current();
    if (!thread)
        return NULL;
    int64_t size = dtype == TFFI_BOOLEAN      ? 1
                   : dtype == TFFI_FLOAT32    ? 4
                   : dtype == TFFI_COMPLEX128 ? 16
                                              : 8;
    void *elements = __builtin_mul_overflow(size, count, &size) ? NULL : PyMem_Malloc((size_t)size);
    if (!elements)
        return PyErr_NoMemory();
    tffi_value value = tensor_value(tensor), result;
    int32_t status =
        tffi_tensor_copy_out(thread->cx, &value, dtype, TFFI_ROW_MAJOR, elements, size, &result);
    PyObject *copied = results_finish(status, &result, NULL);
    PyObject *list = copied ? read_list(&(element_reader){elements, 0, dtype}, shape, 0) : NULL;
    Py_XDECREF(copied);
    PyMem_Free(elements);
    return list;
}

PyObject *lists_from_tensor(PyObject *tensor, PyObject *Py_UNUSED(no_arguments)) {
    tffi_array array;
    PyObject *shape = tensor_describe(tensor, &array) < 0 ? NULL : tensor_shape(&array);
    if (!shape)
        return NULL;
    const int32_t dtype = readable_dtype(array.dtype);
    const bool is_on_cpu = array.device == 0;
    PyObject *list = array.data && is_on_cpu && array.contiguous && array.dtype == dtype
                         ? read_list(&(element_reader){array.data, 0, dtype}, shape, 0)
                         : read_copy(tensor, dtype, array.element_count, shape);
    Py_DECREF(shape);
    return list;
}
