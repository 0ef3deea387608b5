/* Turns the runtime's values into Python objects, and its statuses into exceptions. */
#include "binding.h"

enum { RECORD_BUCKETS = 61, SYMBOL_SLOTS = 67 };

static PyObject *convert(tffi_value *value, const sources *from);

/* The named tuple class for one sequence of names. A result's names last as long as the process,
 * so their addresses identify them. */
typedef struct record_class {
    struct record_class *next;
    PyTypeObject *type;
    int64_t count;
    const char *names[];
} record_class;

static bool record_class_matches(const record_class *cached, const tffi_value *record) {
    bool same = cached->count == record->count;
    for (int64_t i = 0; same && i < record->count; i++)
        same = cached->names[i] == record->items[i].name;
    return same;
}

static PyTypeObject *record_type_new(const tffi_value *record) {
    PyObject *names = PyTuple_New(record->count);
    for (int64_t i = 0; names && i < record->count; i++) {
        PyObject *name = Py_BuildValue("s", record->items[i].name);
        if (name)
            PyTuple_SET_ITEM(names, i, name);
        else
            Py_CLEAR(names);
    }
    return (PyTypeObject *)support_call("record_class", "(N)", names);
}

static PyTypeObject *record_type(const tffi_value *record) {
    static record_class *buckets[RECORD_BUCKETS];
    record_class **bucket = &buckets[(uintptr_t)record->items[0].name % RECORD_BUCKETS];
    for (record_class *cached = *bucket; cached; cached = cached->next)
        if (record_class_matches(cached, record))
            return cached->type;

    record_class *entry = PyMem_Malloc(sizeof *entry + (size_t)record->count * sizeof(char *));
    if (!entry)
        return (PyTypeObject *)PyErr_NoMemory();
    entry->type = record_type_new(record);
    if (!entry->type) {
        PyMem_Free(entry);
        return NULL;
    }
    entry->count = record->count;
    for (int64_t i = 0; i < record->count; i++)
        entry->names[i] = record->items[i].name;
    entry->next = *bucket;
    *bucket = entry;
    return entry->type;
}

/* Steals `items`. A tuple caches its hash, so only tuple's constructor can fill a subclass. */
static PyObject *record_new(const tffi_value *record, PyObject *items) {
    PyTypeObject *type = record_type(record);
    PyObject *args = type ? PyTuple_Pack(1, items) : NULL;
    PyObject *instance = args ? PyTuple_Type.tp_new(type, args, NULL) : NULL;
    Py_XDECREF(args);
    Py_DECREF(items);
    return instance;
}

static PyObject *convert_sequence(tffi_value *value, const sources *from) {
    const bool is_list = value->kind == TFFI_LIST && !(value->flags & TFFI_TUPLE);
    PyObject *sequence = is_list ? PyList_New(value->count) : PyTuple_New(value->count);
    for (int64_t i = 0; sequence && i < value->count; i++) {
        PyObject *item = convert(&value->items[i], from);
        if (item)
            PySequence_Fast_ITEMS(sequence)[i] = item;
        else
            Py_CLEAR(sequence);
    }
    const bool is_record = !is_list && value->count > 0 && value->items[0].name;
    return sequence && is_record ? record_new(value, sequence) : sequence;
}

static PyObject *convert_dict(tffi_value *value, const sources *from) {
    PyObject *dict = PyDict_New();
    for (int64_t i = 0; dict && i < value->count; i += 2) {
        PyObject *key = convert(&value->items[i], from);
        PyObject *item = key ? convert(&value->items[i + 1], from) : NULL;
        if (!item || PyDict_SetItem(dict, key, item) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    return dict;
}

static PyObject *convert_slice(tffi_value *value, const sources *from) {
    PyObject *bounds = convert_sequence(value, from);
    PyObject *slice = bounds ? PyObject_CallObject((PyObject *)&PySlice_Type, bounds) : NULL;
    Py_XDECREF(bounds);
    return slice;
}

/* An in-place op gives back the very object that it was given. One that came from inside a list
 * or from an array gets a handle of its own. */
static PyObject *convert_borrowed(const tffi_value *value, const sources *from) {
    for (Py_ssize_t i = 0; from && i < from->count; i++) {
        PyObject *object = from->objects[i];
        if ((tensor_check(object) || PyObject_TypeCheck(object, &object_type)) &&
            handle_of(object) == value->handle)
            return Py_NewRef(object);
    }
    thread_state *thread = thread_current();
    tffi_value copy;
    return thread ? results_finish(tffi_value_copy(thread->cx, value, &copy), &copy, NULL) : NULL;
}

static PyObject *symbol_new(uint32_t kind, int64_t code) {
    tffi_value symbol = tffi_tagged(kind, code), labelled;
    int32_t status = tffi_value_copy(NULL, &symbol, &labelled);
    if (status != TFFI_OK)
        return results_finish(status, &labelled, NULL);
    return support_call("symbol", "(ILs)", kind, (long long)code, labelled.label);
}

/* A direct-mapped cache. Evicting is safe, since the package keeps the one object for each. */
PyObject *results_symbol(uint32_t kind, int64_t code) {
    static struct cached_symbol {
        int64_t code;
        PyObject *symbol;
    } cache[TFFI_MEMORY_FORMAT - TFFI_DTYPE + 1][SYMBOL_SLOTS];
    struct cached_symbol *slot = &cache[kind - TFFI_DTYPE][(uint64_t)code % SYMBOL_SLOTS];
    if (!slot->symbol || slot->code != code) {
        PyObject *symbol = symbol_new(kind, code);
        if (!symbol)
            return NULL;
        slot->code = code;
        Py_XSETREF(slot->symbol, symbol);
    }
    return Py_NewRef(slot->symbol);
}

/* Moves the handles out. The caller still releases the value. */
static PyObject *convert(tffi_value *value, const sources *from) {
    switch (value->kind) {
    case TFFI_TENSOR:
        return value->flags & TFFI_BORROWED ? convert_borrowed(value, from) : tensor_new(value);
    case TFFI_OBJECT:
        return value->flags & TFFI_BORROWED ? convert_borrowed(value, from) : object_new(value);
    case TFFI_NONE:
        Py_RETURN_NONE;
    case TFFI_BOOL:
        return PyBool_FromLong(value->integer);
    case TFFI_INT:
        return PyLong_FromLongLong(value->integer);
    case TFFI_UINT:
        return PyLong_FromUnsignedLongLong(value->a);
    case TFFI_FLOAT:
        return PyFloat_FromDouble(value->real);
    case TFFI_COMPLEX:
        return PyComplex_FromDoubles(value->real, value->imaginary);
    case TFFI_STRING:
        return PyUnicode_DecodeUTF8(value->text, value->count, "surrogateescape");
    case TFFI_BYTES:
        return PyBytes_FromStringAndSize(value->data, value->count);
    case TFFI_LIST:
        return convert_sequence(value, from);
    case TFFI_DICT:
        return convert_dict(value, from);
    case TFFI_SLICE:
        return convert_slice(value, from);
    case TFFI_ELLIPSIS:
        return Py_NewRef(Py_Ellipsis);
    default:
        return results_symbol(value->kind, value->integer);
    }
}

/* Takes over the exception, which is null if making it failed. */
static PyObject *raise_exception(PyObject *error) {
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *results_raise(int32_t status, const char *message, Py_ssize_t length) {
    return raise_exception(
        support_call("error", "(sy#)", tffi_status_name(status), message, length));
}

/* Fails if a warning is raised as an exception. */
static int act_on_notices(uint32_t flags) {
    PyObject *done = support_call("act_on_notices", "(ii)", (flags & TFFI_WARNED) != 0,
                                  (flags & TFFI_COLLECT) != 0);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

__attribute__((noinline)) PyObject *results_finish(int32_t status, tffi_value *result,
                                                   const sources *from) {
    PyObject *object = NULL, *raised = status == TFFI_OK ? NULL : thread_take_raised();
    if (result->flags & TFFI_NOTICES && act_on_notices(result->flags) < 0)
        Py_XDECREF(raised);
    else if (status == TFFI_OK)
        object = convert(result, from);
    else if (raised)
        raise_exception(raised);
    else
        results_raise(status, result->text, result->count);
    tffi_release(result);
    return object;
}
