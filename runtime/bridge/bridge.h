/* The contract between the C runtime and the C++ bridge: one table of functions each way.
 *
 * A tensor crosses as a pointer to its TensorImpl, which is all that an at::Tensor holds.
 */
#ifndef BRIDGE_H
#define BRIDGE_H

#include <stdbool.h>

#include "torchffi_plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The C++ parameter types of libtorch's typed entry points: the name as demangled, the form in
 * which the runtime writes the value (see cxx_form), and the type itself. */
#define STD_STRING_VIEW "std::basic_string_view<char, std::char_traits<char> >"
#define CXX_TYPES(X)                                                                               \
    X("at::Tensor const&", TENSOR, const at::Tensor &)                                             \
    X("at::Tensor&", TENSOR, at::Tensor &)                                                         \
    X("std::optional<at::Tensor> const&", TENSOR, const std::optional<at::Tensor> &)               \
    X("bool", WORD, bool)                                                                          \
    X("long", WORD, int64_t)                                                                       \
    X("c10::ScalarType", WORD, c10::ScalarType)                                                    \
    X("c10::Layout", WORD, c10::Layout)                                                            \
    X("c10::MemoryFormat", WORD, c10::MemoryFormat)                                                \
    X("std::optional<bool>", WORD, std::optional<bool>)                                            \
    X("std::optional<long>", WORD, std::optional<int64_t>)                                         \
    X("std::optional<c10::ScalarType>", WORD, std::optional<c10::ScalarType>)                      \
    X("std::optional<c10::Layout>", WORD, std::optional<c10::Layout>)                              \
    X("std::optional<c10::MemoryFormat>", WORD, std::optional<c10::MemoryFormat>)                  \
    X("signed char", WORD, c10::DeviceIndex)                                                       \
    X("double", REAL, double)                                                                      \
    X("std::optional<double>", REAL, std::optional<double>)                                        \
    X("c10::SymInt", SYMINT, c10::SymInt)                                                          \
    X("std::optional<c10::SymInt>", SYMINT, std::optional<c10::SymInt>)                            \
    X("c10::Device", DEVICE, c10::Device)                                                          \
    X("std::optional<c10::Device>", DEVICE, std::optional<c10::Device>)                            \
    X("std::array<bool, 2ul>", BOOLS, std::array<bool, 2>)                                         \
    X("std::array<bool, 3ul>", BOOLS, std::array<bool, 3>)                                         \
    X("std::array<bool, 4ul>", BOOLS, std::array<bool, 4>)                                         \
    X("c10::ArrayRef<long>", WORDS, c10::ArrayRef<int64_t>)                                        \
    X("c10::OptionalArrayRef<long>", WORDS, c10::OptionalArrayRef<int64_t>)                        \
    X("std::optional<c10::ArrayRef<double> >", WORDS, std::optional<c10::ArrayRef<double>>)        \
    X("c10::ArrayRef<c10::SymInt>", SYMINTS, c10::ArrayRef<c10::SymInt>)                           \
    X("c10::OptionalArrayRef<c10::SymInt>", SYMINTS, c10::OptionalArrayRef<c10::SymInt>)           \
    X("c10::ArrayRef<at::Tensor>", TENSORS, c10::ArrayRef<at::Tensor>)                             \
    X("c10::IListRef<at::Tensor> const&", TENSORS, const c10::IListRef<at::Tensor> &)              \
    X("c10::List<std::optional<at::Tensor> > const&", TENSORS,                                     \
      const c10::List<std::optional<at::Tensor>> &)                                                \
    X("c10::Scalar const&", BUILT, const c10::Scalar &)                                            \
    X("std::optional<c10::Scalar> const&", BUILT, const std::optional<c10::Scalar> &)              \
    X("c10::ArrayRef<c10::Scalar>", BUILT, c10::ArrayRef<c10::Scalar>)                             \
    X("std::optional<at::Generator>", BUILT, std::optional<at::Generator>)                         \
    X(STD_STRING_VIEW, BUILT, std::string_view)                                                    \
    X("std::optional<" STD_STRING_VIEW " >", BUILT, std::optional<std::string_view>)               \
    X("c10::basic_string_view<char>", BUILT, c10::string_view)                                     \
    X("std::optional<c10::basic_string_view<char> >", BUILT, std::optional<c10::string_view>)

typedef enum cxx_form {
    CXX_TENSOR,  /* a TensorImpl pointer */
    CXX_WORD,    /* an integer of up to 8 bytes */
    CXX_REAL,    /* a double, which travels in an SSE register */
    CXX_SYMINT,  /* an int64_t, unless it is very negative */
    CXX_DEVICE,  /* a byte for the type and one for the index */
    CXX_BOOLS,   /* a byte each */
    CXX_WORDS,   /* a pointer to 8-byte numbers, and their count */
    CXX_SYMINTS, /* the same, unless one is very negative */
    CXX_TENSORS, /* a pointer to TensorImpl pointers, and their count */
    CXX_BUILT    /* nothing: `build` does it all */
} cxx_form;

/* What the compiler says of one of CXX_TYPES. */
typedef struct cxx_type {
    const char *name;
    cxx_form form;
    uint32_t size;
    uint32_t payload; /* an optional's value takes this many bytes, and its flag follows */
    bool optional;
    bool by_address; /* a reference, or not trivially copyable */
    /* If set, makes the payload out of the value, or out of the form written there.
     * It has made nothing if the job fails. */
    void (*build)(tffi_job *job, const tffi_value *value, void *place);
    /* If set, the caller must run it on the whole object after the call. */
    tffi_deleter destroy;
} cxx_type;

/* libtorch keeps these per thread. An autocast mode is a dtype, or -1. */
typedef struct bridge_modes {
    bool grad, inference;
    int8_t autocast_cpu, autocast_cuda;
    int32_t cuda_stream; /* from cuda::_stream_code, or 0 to leave the thread's own */
} bridge_modes;

/* The dispatch keys to leave out of a call. */
typedef enum bridge_skip { SKIP_NOTHING, SKIP_AUTOGRAD, SKIP_AUTOGRAD_AND_VIEWS } bridge_skip;

enum {
    TRAIT_AUTOGRAD = 1, /* it has autograd metadata, as a view does too */
    TRAIT_SPECIAL = 2   /* it isn't a plain tensor in main memory */
};

/* The little that every call asks of a tensor. */
typedef struct bridge_traits {
    int64_t element_count;
    uint32_t bits;
    int32_t dtype;
} bridge_traits;

/* Who counts a storage's bytes: see core/memory.h. */
enum { COUNTED_BY_HANDLES, COUNTED_BY_ALLOCATOR, COUNTED_BY_DEVICE };

typedef struct bridge_storage {
    int64_t bytes;
    int32_t device, counter;
} bridge_storage;

typedef struct bridge_operator {
    void *handle[2];    /* its address is the data for `call_boxed` */
    const char *schema; /* lasts as long as the job */
    bool composite;     /* made of other ops, each of which meets autograd by itself */
    bool tracked; /* it has a kernel that records its views or raises its arguments' versions */
    bool meets_autograd; /* it has a formula or our hooks, or is composite */
} bridge_operator;

/* What the runtime adds to an op of the dispatcher. */
typedef struct bridge_hooks {
    const tffi_op_extras *extras; /* never null; it may be replaced, atomically */
    /* Puts a finished call into the graph, and answers as the op's kernel would. `traced` says that
     * autograd saw the ops inside it. */
    tffi_value (*record)(tffi_job *job, const struct bridge_hooks *hooks, tffi_value arguments,
                         tffi_value results, bool traced);
} bridge_hooks;

/* The runtime, as the bridge sees it. A failure goes to the job. */
typedef struct bridge_host {
    /* Where a handle keeps its tensor, until the job ends. */
    void **(*tensor)(tffi_job *job, const tffi_value *value);
    /* A handle that takes over one reference. */
    tffi_value (*adopt)(tffi_job *job, void *tensor);
    /* A dtype, device, layout or memory format with its label. */
    tffi_value (*code)(tffi_job *job, uint32_t kind, int64_t code);
    const tffi_class *(*class_of)(tffi_job *job, const tffi_value *object);
    /* Runs a kernel on a new job under the thread's modes. It answers as tffi_call_op does. */
    int32_t (*run)(tffi_kernel kernel, void *data, tffi_value *result);
    void (*release)(tffi_value *value);
} bridge_host;

/* The bridge, as the runtime sees it. Only the functions marked so throw. */
typedef struct bridge_table {
    const char *version; /* torchffi's */
    const char *libtorch_version;
    int32_t dtype_count;

    /* The bridge's record of the calling thread, which lasts as long as the thread does. */
    void *(*thread_meet)(void);
    /* Runs `body` under these modes. Its exceptions and libtorch's warnings go to the job. */
    void (*guard)(void *thread, tffi_job *job, const bridge_modes *modes, bridge_skip skip,
                  void (*body)(void *), void *data);
    bridge_modes (*thread_modes)(void);
    /* Sets the thread count of the process, or with 0 brings this thread up to date with it. */
    void (*use_threads)(int32_t count);
    void (*use_allocator)(void *(*allocate)(size_t), void (*release)(void *));

    /* Starts CUDA, or throws a clear error if it has no device with this index, which may be -1. */
    void (*require_cuda)(int32_t index);
    /* What tensors take on a device whose storages are COUNTED_BY_DEVICE. */
    int64_t (*device_bytes)(int32_t device);

    /* Autocast's cache of cast weights: whether it may hold any, and emptying it. */
    bool (*has_casts)(void);
    void (*forget_casts)(void);

    const void *undefined_tensor;
    void (*tensor_retain)(void *tensor);
    void (*tensor_release)(void *tensor);
    bridge_traits (*tensor_traits)(const void *tensor);
    /* Whether an op on it would be recorded with gradients on or off, or would carry a tangent. */
    bool (*tensor_is_traced)(void *const *tensor, bool grad);
    /* Whether nothing but this one reference can see the tensor or its memory. */
    bool (*tensor_is_private)(void *tensor);
    /* It has no bytes if `source`, which may be null, shares it. */
    bridge_storage (*tensor_storage)(const void *tensor, const void *source);
    /* Whether a write to it could change a weight that autocast has cast. */
    bool (*tensor_may_be_weight)(void *const *tensor);
    void (*tensor_describe)(tffi_job *job, const void *tensor, tffi_array *array);
    /* These two throw. `tensor_wrap` runs the deleter even then. */
    void *(*tensor_wrap)(const tffi_array *array, tffi_deleter deleter, void *owner);
    tffi_kernel wrap_number;

    /* The types end with a null name, and are all absent where the calling convention isn't the
     * one that runtime/call/plan.c knows. */
    const cxx_type *cxx_types;
    char *(*demangle)(const char *symbol); /* the caller frees it */
    tffi_value (*take_scalar)(void *place);
    tffi_deleter destroy_tensor_vector;

    bool (*operator_find)(tffi_job *job, const char *name, const char *overload_name,
                          bridge_operator *found);
    /* Calls `visit` with the schema of each op that `wanted` accepts. */
    void (*operator_each)(tffi_job *job,
                          bool (*wanted)(const char *name, const char *overload_name),
                          void (*visit)(tffi_job *job, const char *schema));
    tffi_kernel call_boxed; /* throws */
    /* Gives a C op an entry in the dispatcher, unless its schema has types that libtorch lacks. */
    void (*operator_export)(tffi_job *job, const char *schema);
    /* Runs the hooks, which must last, at each call. Do it again after replacing their extras. */
    void (*operator_hook)(tffi_job *job, const char *name, const char *overload_name,
                          const bridge_hooks *hooks);

    /* The bridge's own tables of ops, which throw. Null after the last. */
    const tffi_op_def *(*ops)(int32_t index);
} bridge_table;

/* The bridge's one exported function. */
const bridge_table *tffi_bridge_open(const bridge_host *host);

#ifdef __cplusplus
}
#endif
#endif
