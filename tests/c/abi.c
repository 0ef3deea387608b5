/* The ABI's ledger. A change that fails here breaks compiled bindings and plugins: add, don't
 * alter. */
#include <stddef.h>
#include <stdio.h>

#include "support.h"
#include "torchffi_plugin.h"

SUITE(abi);

/* Asserts that these numbers run from `first` in steps of `step`. */
#define IN_STEPS(first, step, ...)                                                                 \
    in_steps(#__VA_ARGS__, first, step, (const size_t[]){__VA_ARGS__},                             \
             sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t))

static void in_steps(const char *names, size_t first, size_t step, const size_t *numbers,
                     size_t count) {
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(numbers[i], first + i * step, "item %zu of %s", i + 1, names);
}

Test(abi, constants_keep_their_numbers) {
    IN_STEPS(1, 0, TFFI_ABI_VERSION, (size_t)tffi_abi_version());
    IN_STEPS(0, 1, TFFI_OK, TFFI_ERROR_RUNTIME, TFFI_ERROR_UNKNOWN_OP, TFFI_ERROR_TYPE,
             TFFI_ERROR_VALUE, TFFI_ERROR_INDEX, TFFI_ERROR_NOT_IMPLEMENTED, TFFI_ERROR_LINALG,
             TFFI_ERROR_MEMORY, TFFI_ERROR_STALE_HANDLE, TFFI_ERROR_USAGE, TFFI_ERROR_STARTUP,
             TFFI_ERROR_PLUGIN, TFFI_ERROR_FILE, TFFI_ERROR_FORMAT, TFFI_ERROR_CALLBACK,
             TFFI_ERROR_LIMIT);
    IN_STEPS(0, 1, TFFI_NONE, TFFI_BOOL, TFFI_INT, TFFI_UINT, TFFI_FLOAT, TFFI_COMPLEX, TFFI_STRING,
             TFFI_BYTES, TFFI_TENSOR, TFFI_OBJECT, TFFI_LIST, TFFI_DICT, TFFI_DTYPE, TFFI_DEVICE,
             TFFI_LAYOUT, TFFI_MEMORY_FORMAT, TFFI_SLICE, TFFI_ELLIPSIS);
    IN_STEPS(16, 0, TFFI_RECEIVER << 4, TFFI_TUPLE << 3, TFFI_BORROWED << 2, TFFI_ALLOCATED << 1,
             TFFI_RETRY);
    IN_STEPS(1024, 0, TFFI_WARNED << 2, TFFI_COLLECT << 1, TFFI_DRAIN, TFFI_NOTICES - 768);
    IN_STEPS(0, 1, TFFI_INDEX_BASE, TFFI_WHOLE_FLOATS, TFFI_GRAD, TFFI_INFERENCE, TFFI_AUTOCAST_CPU,
             TFFI_AUTOCAST_CUDA, TFFI_BOXED, TFFI_QUEUE_DELETERS);
    IN_STEPS(0, 1, TFFI_UINT8, TFFI_INT8, TFFI_INT16, TFFI_INT32, TFFI_INT64, TFFI_FLOAT16,
             TFFI_FLOAT32, TFFI_FLOAT64, TFFI_COMPLEX32, TFFI_COMPLEX64, TFFI_COMPLEX128,
             TFFI_BOOLEAN);
    IN_STEPS(15, 0, TFFI_BFLOAT16);
    IN_STEPS(27, 1, TFFI_UINT16, TFFI_UINT32, TFFI_UINT64);
    IN_STEPS(0, 1, TFFI_ROW_MAJOR, TFFI_COLUMN_MAJOR);
    IN_STEPS(1, 1, TFFI_OP_METHOD, TFFI_OP_QUICK);
    IN_STEPS(0, 1, TFFI_CPU, TFFI_CUDA, TFFI_META - 12);
    IN_STEPS(0, 1, TFFI_STRIDED, TFFI_SPARSE_COO);
    IN_STEPS(0, 1, TFFI_FAMILY_BOOL, TFFI_FAMILY_SIGNED, TFFI_FAMILY_UNSIGNED, TFFI_FAMILY_FLOATING,
             TFFI_FAMILY_COMPLEX, TFFI_FAMILY_QUANTIZED, TFFI_FAMILY_OPAQUE);
    cr_assert_str_eq(tffi_status_name(TFFI_ERROR_STALE_HANDLE), "stale_handle");
    cr_assert(tffi_status_name(TFFI_ERROR_LIMIT) && !tffi_status_name(TFFI_ERROR_LIMIT + 1));
}

Test(abi, the_hosts_structs_keep_their_layout) {
#define AT(field) offsetof(tffi_value, field)
    IN_STEPS(0, 4, AT(kind), AT(flags), AT(name));
    IN_STEPS(16, 0, AT(a), AT(integer), AT(real), AT(handle), AT(text), AT(data), AT(items));
    IN_STEPS(24, 0, AT(b), AT(count), AT(imaginary), AT(label), sizeof(tffi_value) - 8);
#undef AT
#define AT(field) offsetof(tffi_options, field)
    IN_STEPS(0, 8, AT(size), AT(declarations), AT(libtorch), AT(bridge), sizeof(tffi_options));
#undef AT
#define AT(field) offsetof(tffi_array, field)
    IN_STEPS(0, 8, AT(size), AT(data), AT(shape), AT(strides));
    IN_STEPS(32, 4, AT(rank), AT(dtype), AT(device), AT(layout), AT(element_count));
    IN_STEPS(56, 4, AT(element_size), AT(requires_grad), sizeof(tffi_array));
    IN_STEPS(61, 1, AT(contiguous), AT(reserved));
#undef AT
}

Test(abi, the_plugins_structs_keep_their_layout) {
#define AT(field) offsetof(tffi_job, field)
    IN_STEPS(0, 8, AT(api), AT(data), AT(count), AT(status), sizeof(tffi_job));
#undef AT
#define AT(field) offsetof(tffi_op_def, field)
    IN_STEPS(0, 8, AT(schema), AT(kernel), AT(doc), AT(roles), AT(data), AT(flags),
             sizeof(tffi_op_def));
#undef AT
#define AT(field) offsetof(tffi_op_extras, field)
    IN_STEPS(0, 8, AT(name), AT(roles), AT(save), AT(backward), AT(check), AT(autocast_cpu),
             AT(autocast_cuda), AT(data), AT(flags), sizeof(tffi_op_extras));
#undef AT
    IN_STEPS(0, 4, offsetof(tffi_plugin, abi_version), offsetof(tffi_plugin, api_size),
             offsetof(tffi_plugin, start), sizeof(tffi_plugin) - 4);
    IN_STEPS(0, 8, offsetof(tffi_class, name), offsetof(tffi_class, destroy), sizeof(tffi_class));
#define AT(field) offsetof(tffi_dtype_info, field)
    IN_STEPS(0, 8, AT(name), AT(alias), AT(size), AT(family) + 4);
#undef AT
#define AT(field) offsetof(tffi_api, field)
    IN_STEPS(0, 8, AT(size), AT(call), AT(invoke), AT(get), AT(set), AT(fail), AT(recover),
             AT(warn), AT(format), AT(allocate), AT(copy), AT(mark), AT(rewind), AT(hold),
             AT(release), AT(describe), AT(copy_in), AT(wrap), AT(copy_out), AT(object_new),
             AT(object_get), AT(function_new), AT(define), AT(extend), AT(open_library),
             AT(get_callers), AT(take_bytes), AT(dtype_info), AT(code_name), AT(code_find),
             sizeof(tffi_api));
#undef AT
}

Test(abi, the_library_exports_these_functions_and_nothing_else) {
    FILE *symbols =
        popen("LC_ALL=C nm --dynamic --defined-only --format=just-symbols '" BUILD_FOLDER
              "/lib/libtorchffi.so' | tr '\\n' ' '",
              "r");
    char found[2048] = "";
    cr_assert(symbols && fgets(found, sizeof found, symbols) && pclose(symbols) == 0);
    cr_assert_str_eq(
        found, "tffi_abi_version tffi_call_op tffi_context_free tffi_context_get tffi_context_new "
               "tffi_context_set tffi_context_set_collector tffi_context_set_lock "
               "tffi_dlpack_export tffi_dlpack_import "
               "tffi_function_new tffi_op_call tffi_op_call_in_base tffi_op_find tffi_plugin_load "
               "tffi_release "
               "tffi_release_handles tffi_scope_close tffi_scope_detach tffi_scope_open tffi_start "
               "tffi_status_name tffi_tensor_copy_in tffi_tensor_copy_out tffi_tensor_describe "
               "tffi_tensor_wrap tffi_value_copy ");
}
