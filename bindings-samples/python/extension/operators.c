/* A tensor's operators and subscripts, each through the ops that PyTorch uses for it. */
#include "binding.h"

/* An operand as a tensor or one of Python's numbers, or else NotImplemented. */
static PyObject *operand(PyObject *object) {
    const bool is_plain = tensor_check(object) || PyLong_Check(object) || PyFloat_Check(object) ||
                          PyComplex_Check(object);
    return is_plain ? Py_NewRef(object) : support_call("operand", "(O)", object);
}

/* At least one operand is a tensor. */
static PyObject *operate(call_site *site, PyObject *left, PyObject *right) {
    PyObject *operands[] = {left, right};
    PyObject **other = &operands[tensor_check(left)];
    if (!(*other = operand(*other)) || Py_Is(*other, Py_NotImplemented))
        return *other;
    PyObject *result = op_call(site, operands, 2, NULL);
    Py_DECREF(*other);
    return result;
}

#define UNARY(function, op)                                                                        \
    static PyObject *function(PyObject *self) {                                                    \
        static call_site site = {.name = (op)};                                                    \
        return op_call(&site, &self, 1, NULL);                                                     \
    }
#define BINARY(function, op)                                                                       \
    static PyObject *function(PyObject *left, PyObject *right) {                                   \
        static call_site site = {.name = (op)};                                                    \
        return operate(&site, left, right);                                                        \
    }
#define POWER(function, op)                                                                        \
    static PyObject *function(PyObject *base, PyObject *exponent, PyObject *modulus) {             \
        static call_site site = {.name = (op)};                                                    \
        return Py_IsNone(modulus) ? operate(&site, base, exponent) : Py_NewRef(Py_NotImplemented); \
    }

/* The order of operands shows in the last bits, so `2 * a` is `a * 2` here as in PyTorch. */
#define REFLECTED(function, op, reflection)                                                        \
    static PyObject *function(PyObject *left, PyObject *right) {                                   \
        static call_site site = {.name = (op)};                                                    \
        return tensor_check(left) ? operate(&site, left, right) : reflection(right, left);         \
    }

UNARY(reciprocal, "reciprocal")
BINARY(add, "add")
BINARY(subtract_from, "rsub")
BINARY(multiply, "mul")

static PyObject *divide_into(PyObject *tensor, PyObject *dividend) {
    PyObject *inverse = reciprocal(tensor);
    PyObject *quotient = inverse ? multiply(inverse, dividend) : NULL;
    Py_XDECREF(inverse);
    return quotient;
}

/* Each row is a number slot: the macro that defines its function, and that macro's ops. */
#define NUMBER_SLOTS(ROW)                                                                          \
    ROW(REFLECTED, nb_add, "add", add)                                                             \
    ROW(REFLECTED, nb_subtract, "sub", subtract_from)                                              \
    ROW(REFLECTED, nb_multiply, "mul", multiply)                                                   \
    ROW(REFLECTED, nb_true_divide, "div", divide_into)                                             \
    ROW(BINARY, nb_floor_divide, "floor_divide")                                                   \
    ROW(BINARY, nb_remainder, "remainder")                                                         \
    ROW(BINARY, nb_and, "bitwise_and")                                                             \
    ROW(BINARY, nb_or, "bitwise_or")                                                               \
    ROW(BINARY, nb_xor, "bitwise_xor")                                                             \
    ROW(BINARY, nb_lshift, "bitwise_left_shift")                                                   \
    ROW(BINARY, nb_rshift, "bitwise_right_shift")                                                  \
    ROW(BINARY, nb_matrix_multiply, "matmul")                                                      \
    ROW(POWER, nb_power, "pow")                                                                    \
    ROW(BINARY, nb_inplace_add, "add_")                                                            \
    ROW(BINARY, nb_inplace_subtract, "sub_")                                                       \
    ROW(BINARY, nb_inplace_multiply, "mul_")                                                       \
    ROW(BINARY, nb_inplace_true_divide, "div_")                                                    \
    ROW(BINARY, nb_inplace_floor_divide, "floor_divide_")                                          \
    ROW(BINARY, nb_inplace_remainder, "remainder_")                                                \
    ROW(BINARY, nb_inplace_and, "bitwise_and_")                                                    \
    ROW(BINARY, nb_inplace_or, "bitwise_or_")                                                      \
    ROW(BINARY, nb_inplace_xor, "bitwise_xor_")                                                    \
    ROW(BINARY, nb_inplace_lshift, "bitwise_left_shift_")                                          \
    ROW(BINARY, nb_inplace_rshift, "bitwise_right_shift_")                                         \
    ROW(POWER, nb_inplace_power, "pow_")                                                           \
    ROW(UNARY, nb_negative, "neg")                                                                 \
    ROW(UNARY, nb_positive, "positive")                                                            \
    ROW(UNARY, nb_absolute, "abs")                                                                 \
    ROW(UNARY, nb_invert, "bitwise_not")

#define NUMBER_FUNCTION(DEFINE, slot, ...) DEFINE(slot, __VA_ARGS__)
#define NUMBER_SLOT(DEFINE, slot, ...) SLOT(Py_##slot, slot),

NUMBER_SLOTS(NUMBER_FUNCTION)

static PyObject *compare(PyObject *self, PyObject *other, int comparison) {
    static call_site sites[] = {
        [Py_LT] = {.name = "lt"}, [Py_LE] = {.name = "le"}, [Py_EQ] = {.name = "eq"},
        [Py_NE] = {.name = "ne"}, [Py_GT] = {.name = "gt"}, [Py_GE] = {.name = "ge"}};
    return operate(&sites[comparison], self, other);
}

/* As NumPy once did, PyTorch reads a short list that holds more than numbers as a tuple. */
static bool is_read_as_tuple(const tffi_value *key) {
    enum { MAX_SUBSCRIPTS = 31 };
    for (int64_t i = 0; key->kind == TFFI_LIST && key->count <= MAX_SUBSCRIPTS && i < key->count;
         i++)
        if (key->items[i].kind < TFFI_BOOL || key->items[i].kind > TFFI_COMPLEX)
            return true;
    return false;
}

/* The op takes a list of items, so any other key is a list of one. `value` is null for reading. */
static PyObject *subscript(call_site *site, PyObject *self, PyObject *key, PyObject *value) {
    PyObject *objects[] = {self, key, value};
    tffi_value values[3], item;
    values[0] = tensor_value(self);
    arguments store;
    arguments_open(&store);
    PyObject *result = NULL;
    if (arguments_convert(&store, key, &item) == 0 &&
        (!value || arguments_convert(&store, value, &values[2]) == 0)) {
        values[1] = PyTuple_Check(key) || is_read_as_tuple(&item) ? item : tffi_list(&item, 1);
        result = op_run(site, values, value ? 3 : 2, objects);
    }
    arguments_close(&store);
    return result;
}

static bool read_int(PyObject *object, tffi_value *value) {
    int overflow = !PyLong_CheckExact(object);
    *value = overflow ? tffi_none() : tffi_int(PyLong_AsLongLongAndOverflow(object, &overflow));
    return !overflow;
}

static bool read_bound(PyObject *object, tffi_value *value) {
    return read_int(object, value) || Py_IsNone(object);
}

/* A lone int, None, or slice with no step is one op on the first dimension. Null for other keys. */
static PyObject *get_rows(PyObject *self, PyObject *key) {
    static call_site sites[] = {
        {.name = "unsqueeze"}, {.name = "select.int"}, {.name = "slice.Tensor"}};
    const PySliceObject *range = PySlice_Check(key) ? (PySliceObject *)key : NULL;
    tffi_value values[4];
    bool fits = range ? read_bound(range->start, &values[2]) &&
                            read_bound(range->stop, &values[3]) && Py_IsNone(range->step)
                      : read_bound(key, &values[2]);
    const thread_state *thread = fits ? thread_current() : NULL;
    if (!thread)
        return NULL;
    values[0] = tensor_value(self);
    values[1] = tffi_int(tffi_context_get(thread->cx, TFFI_INDEX_BASE));
    const int numbers = range ? 2 : !Py_IsNone(key);
    return op_run(&sites[numbers], values, 2 + numbers, NULL);
}

static PyObject *get_item(PyObject *self, PyObject *key) {
    static call_site site = {.name = "torchffi::index"};
    PyObject *rows = get_rows(self, key);
    if (rows || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_IndexError)))
        return rows;
    PyErr_Clear(); /* the general path gives a message in terms of the subscript */
    return subscript(&site, self, key, NULL);
}

static int set_item(PyObject *self, PyObject *key, PyObject *value) {
    static call_site site = {.name = "torchffi::index_put_"};
    PyObject *result = value ? subscript(&site, self, key, value)
                             : PyErr_Format(PyExc_TypeError, "a tensor's items can't be deleted");
    Py_XDECREF(result);
    return result ? 0 : -1;
}

const PyType_Slot operator_slots[] = {
    SLOT(Py_tp_richcompare, compare), SLOT(Py_mp_subscript, get_item),
    SLOT(Py_mp_ass_subscript, set_item), NUMBER_SLOTS(NUMBER_SLOT)};
