/* Turns Python objects into the runtime's values, without copying them. */
#include "binding.h"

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

/* A dtype, device, layout or memory format is a string whose `_tag` holds its kind and code. */
static int convert_string_subclass(arguments *store, PyObject *object, tffi_value *value) {
    static PyObject *attribute;
    if (!attribute && !(attribute = PyUnicode_InternFromString("_tag")))
        return -1;
    PyObject *tag = hold(store, PyObject_GetAttr(object, attribute));
    if (tag && PyTuple_Check(tag) && PyTuple_GET_SIZE(tag) == 2) {
        long kind = PyLong_AsLong(PyTuple_GET_ITEM(tag, 0));
        *value = tffi_tagged((uint32_t)kind, PyLong_AsLongLong(PyTuple_GET_ITEM(tag, 1)));
        if (kind >= TFFI_DTYPE && kind <= TFFI_MEMORY_FORMAT && !PyErr_Occurred())
            return 0;
    }
    PyErr_Clear();
    return convert_string(store, object, value);
}

/* ---- Containers ---- */

static bool is_container(PyObject *object) {
    return PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS |
                                                  Py_TPFLAGS_DICT_SUBCLASS);
}

/* The items at every level of a container, or some number past the limit. A few lists that
 * repeat one another can have more items than would fit in memory. */
static int64_t count_items(PyObject *container, int depth) {
    const bool is_dict = PyDict_Check(container);
    const Py_ssize_t size = is_dict ? PyDict_GET_SIZE(container) : Py_SIZE(container);
    int64_t total = size, inside = 0;
    PyObject *item = NULL, *counted = NULL;
    for (Py_ssize_t i = 0, position = 0; i < size && total <= MAX_ITEMS; i++) {
        if (is_dict)
            PyDict_Next(container, &position, NULL, &item);
        else
            item = PySequence_Fast_GET_ITEM(container, i);
        if (!is_container(item))
            continue;
        if (item != counted)
            inside = depth < MAX_DEPTH ? count_items(item, depth + 1) : MAX_ITEMS;
        counted = item;
        total += inside;
    }
    return total;
}

static int refuse_size(void) {
    static const char message[] = "an argument is nested more than 64 deep, or has more than "
                                  "268435456 items";
    results_raise(TFFI_ERROR_LIMIT, message, sizeof message - 1);
    return -1;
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

/* A container's items as they are now, held until the call ends. */
static PyObject *const *snapshot(arguments *store, PyObject *container, Py_ssize_t *count) {
    PyObject *tuple = container;
    if (!PyTuple_Check(container))
        tuple = hold(store, PyList_Check(container) ? PyList_AsTuple(container)
                                                    : flatten_mapping(container));
    *count = tuple ? PyTuple_GET_SIZE(tuple) : 0;
    return tuple ? &PyTuple_GET_ITEM(tuple, 0) : NULL;
}

static int convert_container(arguments *store, PyObject *container, tffi_value *value) {
    if (store->depth > MAX_DEPTH || (!store->depth && count_items(container, 0) > MAX_ITEMS))
        return refuse_size();
    Py_ssize_t count = 0;
    PyObject *const *objects = snapshot(store, container, &count);
    store->depth++;
    const tffi_value *items = objects ? arguments_convert_all(store, objects, count) : NULL;
    store->depth--;
    *value = tffi_span(PyDict_Check(container) ? TFFI_DICT : TFFI_LIST, items, count);
    value->flags = PyTuple_Check(container) ? TFFI_TUPLE : 0;
    return items ? 0 : -1;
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

/* ---- Any object ---- */

/* Arrays, paths, functions and the like become one of the other kinds in Python. */
static int convert_foreign(arguments *store, PyObject *object, tffi_value *value) {
    PyObject *adapted = hold(store, support_call("adapt", "(O)", object));
    return adapted ? arguments_convert(store, adapted, value) : -1;
}

/* The less common types, kept out of line so that op_call stays small. */
__attribute__((noinline)) static int convert_other(arguments *store, PyObject *object,
                                                   tffi_value *value) {
    if (is_container(object))
        return convert_container(store, object, value);
    if (PySlice_Check(object))
        return convert_slice(store, (PySliceObject *)object, value);
    if (PyUnicode_CheckExact(object))
        return convert_string(store, object, value);
    if (PyUnicode_Check(object))
        return convert_string_subclass(store, object, value);
    if (PyLong_Check(object))
        return convert_int(object, value);
    if (Py_IsNone(object))
        *value = tffi_none();
    else if (Py_Is(object, Py_Ellipsis))
        *value = tffi_tagged(TFFI_ELLIPSIS, 0);
    else if (PyFloat_Check(object))
        *value = tffi_float(PyFloat_AS_DOUBLE(object));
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

int arguments_convert(arguments *store, PyObject *object, tffi_value *value) {
    if (tensor_check(object))
        *value = tensor_value(object);
    else if (PyLong_CheckExact(object))
        return convert_int(object, value);
    else if (PyFloat_CheckExact(object))
        *value = tffi_float(PyFloat_AS_DOUBLE(object));
    else if (PyBool_Check(object))
        *value = tffi_bool(Py_IsTrue(object));
    else
        return convert_other(store, object, value);
    return 0;
}

tffi_value *arguments_convert_all(arguments *store, PyObject *const *objects, Py_ssize_t count) {
    tffi_value *values = allocate(store, count);
    for (Py_ssize_t i = 0; values && i < count; i++)
        if (arguments_convert(store, objects[i], &values[i]) < 0)
            return NULL;
    return values;
}
