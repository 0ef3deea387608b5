/* Turns Python objects into the runtime's values, without copying them. */
#include "binding.h"

static int convert(arguments *store, PyObject *object, tffi_value *value);

void arguments_close(arguments *store) {
    for (Py_ssize_t i = 0; i < store->held_count; i++)
        Py_DECREF(store->held[i]);
    Py_XDECREF(store->spilled);
}

/* Takes over a new reference until the call ends. Null passes through. */
static PyObject *hold(arguments *store, PyObject *object) {
    if (!object)
        return NULL;
    if (store->held_count < ARGUMENTS_HELD)
        return store->held[store->held_count++] = object;
    if (!store->spilled)
        store->spilled = PyList_New(0);
    bool held = store->spilled && PyList_Append(store->spilled, object) == 0;
    Py_DECREF(object);
    return held ? object : NULL;
}

static tffi_value *allocate(arguments *store, Py_ssize_t count) {
    if (count <= ARGUMENTS_VALUES - store->value_count) {
        store->value_count += count;
        return store->values + store->value_count - count;
    }
    Py_ssize_t size = count * (Py_ssize_t)sizeof(tffi_value);
    PyObject *block = hold(store, PyByteArray_FromStringAndSize(NULL, size));
    return block ? (tffi_value *)PyByteArray_AS_STRING(block) : NULL;
}

tffi_value *arguments_convert(arguments *store, PyObject *const *objects, Py_ssize_t count) {
    tffi_value *values = allocate(store, count);
    for (Py_ssize_t i = 0; values && i < count; i++) {
        if (Py_IS_TYPE(objects[i], tensor_type))
            values[i] = tensor_value(objects[i]);
        else if (convert(store, objects[i], &values[i]) < 0)
            return NULL;
    }
    return values;
}

const char *arguments_name(PyObject *text) {
    Py_ssize_t size = 0;
    const char *name = PyUnicode_AsUTF8AndSize(text, &size);
    if (name && strlen(name) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "the name %R holds a null character", text);
        return NULL;
    }
    return name;
}

static int convert_int(PyObject *object, tffi_value *value) {
    int overflow = 0;
    *value = tffi_int(PyLong_AsLongLongAndOverflow(object, &overflow));
    if (!overflow)
        return 0;
    *value = tffi_tagged(TFFI_UINT, (int64_t)PyLong_AsUnsignedLongLong(object));
    if (!PyErr_Occurred())
        return 0;
    PyErr_SetString(PyExc_OverflowError, "an integer argument doesn't fit in 64 bits");
    return -1;
}

static int convert_string(arguments *store, PyObject *object, tffi_value *value) {
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &size);
    if (!text) { /* a file name that isn't UTF-8 holds its bytes as surrogates */
        PyErr_Clear();
        object = hold(store, PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"));
        if (!object)
            return -1;
        text = PyBytes_AS_STRING(object);
        size = PyBytes_GET_SIZE(object);
    }
    *value = tffi_span(TFFI_STRING, text, size);
    return 0;
}

/* A dtype and its kin are strings with a `_tag`, the pair of their kind and code. */
static int convert_string_subclass(arguments *store, PyObject *object, tffi_value *value) {
    static PyObject *attribute;
    if (!attribute && !(attribute = PyUnicode_InternFromString("_tag")))
        return -1;
    PyObject *tag = hold(store, PyObject_GetAttr(object, attribute));
    unsigned kind = 0;
    long long code = 0;
    if (tag && PyTuple_Check(tag) && PyArg_ParseTuple(tag, "IL", &kind, &code) &&
        kind >= TFFI_DTYPE && kind <= TFFI_MEMORY_FORMAT) {
        *value = tffi_tagged(kind, code);
        return 0;
    }
    PyErr_Clear();
    return convert_string(store, object, value);
}

/* `tuple` is null if making it failed. */
static int convert_items(arguments *store, uint32_t kind, PyObject *tuple, tffi_value *value) {
    if (!tuple || Py_EnterRecursiveCall(" in an argument of an op"))
        return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    *value = tffi_span(kind, arguments_convert(store, &PyTuple_GET_ITEM(tuple, 0), count), count);
    Py_LeaveRecursiveCall();
    return value->items ? 0 : -1;
}

/* A tuple in which keys and values alternate. */
static PyObject *flatten_mapping(PyObject *mapping) {
    PyObject *pairs = PyMapping_Items(mapping);
    PyObject *flat = pairs ? PyTuple_New(2 * PyList_GET_SIZE(pairs)) : NULL;
    for (Py_ssize_t i = 0; flat && i < PyTuple_GET_SIZE(flat); i++) {
        PyObject *item = PySequence_GetItem(PyList_GET_ITEM(pairs, i / 2), i % 2);
        if (item)
            PyTuple_SET_ITEM(flat, i, item);
        else
            Py_CLEAR(flat);
    }
    Py_XDECREF(pairs);
    return flat;
}

/* Bounds past 64 bits are clamped, as in Python's own slicing. */
static int convert_slice(arguments *store, const PySliceObject *slice, tffi_value *value) {
    PyObject *bounds[] = {slice->start, slice->stop, slice->step};
    tffi_value *items = allocate(store, 3);
    if (!items)
        return -1;
    for (int i = 0; i < 3; i++) {
        items[i] =
            Py_IsNone(bounds[i]) ? tffi_none() : tffi_int(PyNumber_AsSsize_t(bounds[i], NULL));
        if (items[i].integer == -1 && PyErr_Occurred())
            return -1;
    }
    *value = tffi_span(TFFI_SLICE, items, 3);
    return 0;
}

/* Arrays, paths, functions and the like become one of the other kinds in Python. */
static int convert_foreign(arguments *store, PyObject *object, tffi_value *value) {
    PyObject *adapted = hold(store, support_call("adapt", "(O)", object));
    if (!adapted || Py_EnterRecursiveCall(" in an argument of an op"))
        return -1;
    int outcome = convert(store, adapted, value);
    Py_LeaveRecursiveCall();
    return outcome;
}

static int convert(arguments *store, PyObject *object, tffi_value *value) {
    if (PyLong_Check(object) && !PyBool_Check(object))
        return convert_int(object, value);
    if (PyList_Check(object))
        return convert_items(store, TFFI_LIST, hold(store, PyList_AsTuple(object)), value);
    if (PyDict_Check(object))
        return convert_items(store, TFFI_DICT, hold(store, flatten_mapping(object)), value);
    if (PyUnicode_CheckExact(object))
        return convert_string(store, object, value);
    if (PyUnicode_Check(object))
        return convert_string_subclass(store, object, value);
    if (PySlice_Check(object))
        return convert_slice(store, (PySliceObject *)object, value);
    if (PyTuple_Check(object)) {
        int outcome = convert_items(store, TFFI_LIST, object, value);
        value->flags = TFFI_TUPLE;
        return outcome;
    }
    if (PyBool_Check(object))
        *value = tffi_bool(Py_IsTrue(object));
    else if (Py_IsNone(object))
        *value = tffi_none();
    else if (PyFloat_Check(object))
        *value = tffi_float(PyFloat_AS_DOUBLE(object));
    else if (Py_IS_TYPE(object, tensor_type))
        *value = tensor_value(object);
    else if (Py_Is(object, Py_Ellipsis))
        *value = tffi_tagged(TFFI_ELLIPSIS, 0);
    else if (PyObject_TypeCheck(object, &object_type))
        *value = tffi_tagged(TFFI_OBJECT, (int64_t)handle_of(object));
    else if (PyBytes_Check(object))
        *value = tffi_span(TFFI_BYTES, PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
    else if (PyComplex_Check(object))
        *value = (tffi_value){.kind = TFFI_COMPLEX,
                              .real = PyComplex_RealAsDouble(object),
                              .imaginary = PyComplex_ImagAsDouble(object)};
    else
        return convert_foreign(store, object, value);
    return 0;
}
