/* The extension module torchffi._C: its start, and its way back into the package. */
#include "binding.h"

static PyObject *support_module;

PyObject *support_call(const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    if (args && !support_module)
        support_module = PyImport_ImportModule("torchffi._support");
    PyObject *function =
        args && support_module ? PyObject_GetAttrString(support_module, name) : NULL;
    PyObject *result = function ? PyObject_Call(function, args, NULL) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(args);
    return result;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    tffi_options options = {.size = sizeof options};
    Py_ssize_t length = 0;
    if (!PyArg_ParseTuple(args, "z#", &options.libtorch, &length))
        return NULL;
    tffi_value result;
    return results_finish(tffi_start(&options, &result), &result, NULL);
}

static PyMethodDef module_functions[] = {
    METHOD("start", start, METH_VARARGS, "Starts the runtime on the libtorch in a folder."),
    {0},
};

static int add_members(PyObject *module) {
    PyTypeObject *types[] = {tensor_type,  &object_type,  &op_type,
                             &method_type, &setting_type, &scope_type};
    PyMethodDef *tables[] = {op_functions, block_functions, array_functions, callback_functions};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            return -1;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            return -1;
    return 0;
}

PyMODINIT_FUNC PyInit__C(void) {
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT,
        .m_name = "torchffi._C",
        .m_doc = "The C half of torchffi.",
        .m_size = -1,
        .m_methods = module_functions,
    };
    if (tffi_abi_version() != TFFI_ABI_VERSION)
        return PyErr_Format(PyExc_ImportError,
                            "torchffi was built for ABI version %d, but libtorchffi.so has version "
                            "%d: reinstall the package",
                            TFFI_ABI_VERSION, tffi_abi_version());
    PyObject *module = PyModule_Create(&definition);
    if (module && (thread_setup() || tensor_setup() || add_members(module)))
        Py_CLEAR(module);
    return module;
}
