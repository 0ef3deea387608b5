/* Shares memory between tensors and Python, through DLPack capsules and buffers. */
#include "binding.h"

/* ---- DLPack. Each table is indexed by whether the capsule is versioned. ---- */

static const char *const capsule_names[] = {"dltensor", "dltensor_versioned"};
static const char *const used_capsule_names[] = {"used_dltensor", "used_dltensor_versioned"};

/* Where DLPack's ABI puts the deleter in DLManagedTensor and in DLManagedTensorVersioned. */
static const size_t deleter_offsets[] = {56, 16};

/* Where it puts the flags in the latter, and the flag for memory that only the consumer has. */
enum { FLAGS_OFFSET = 24, IS_COPIED = 2 };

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
    int versioned = 0, copied = 0;
    if (!PyArg_ParseTuple(args, "O!pp", tensor_type, &tensor, &versioned, &copied))
        return NULL;
    void *managed = NULL;
    tffi_value value = tensor_value(tensor), result;
    int32_t status = tffi_dlpack_export(&value, versioned, &managed, &result);
    if (status != TFFI_OK)
        return results_finish(status, &result, NULL);
    if (versioned && copied)
        *(uint64_t *)((char *)managed + FLAGS_OFFSET) |= IS_COPIED;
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
    thread_state *thread = thread_current();
    if (!thread || !PyArg_ParseTuple(args, "y*ii", &bytes, &dtype, &element_size))
        return NULL;
    tffi_context *cx = thread->cx;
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

/* ---- Lists ---- */

/* Lists may repeat one another many times, so this looks at no more than `budget` items. Converting
 * refuses any more than that. */
static bool holds_only_plain(PyObject *data, int levels, int64_t *budget) {
    if (!PyList_Check(data) && !PyTuple_Check(data))
        return PyFloat_CheckExact(data) || PyLong_Check(data) || PyComplex_CheckExact(data) ||
               tensor_check(data);
    PyObject **items = PySequence_Fast_ITEMS(data);
    if (levels == 0)
        *budget = 0;
    for (Py_ssize_t i = 0; i < Py_SIZE(data) && --*budget > 0; i++)
        if ((i == 0 || items[i] != items[i - 1]) && !holds_only_plain(items[i], levels - 1, budget))
            return false;
    return true;
}

static PyObject *is_plain_data(PyObject *Py_UNUSED(module), PyObject *data) {
    return PyBool_FromLong(holds_only_plain(data, MAX_DEPTH, &(int64_t){MAX_ITEMS}));
}

PyMethodDef array_functions[] = {
    METHOD("is_plain_data", is_plain_data, METH_O,
           "Whether nested lists hold only tensors and Python's own numbers."),
    METHOD("to_capsule", to_capsule, METH_VARARGS, "Shares a tensor as a DLPack capsule."),
    METHOD("from_capsule", from_capsule, METH_O, "Takes over a DLPack capsule."),
    METHOD("from_buffer", from_buffer, METH_VARARGS, "Shares a memoryview, or copies a const one."),
    {0},
};
