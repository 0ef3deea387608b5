/* torchffi: call any libtorch operator by name, from any language.
 *
 *     tffi_value args[] = {a, b, tffi_named("alpha", tffi_int(2))}, sum;
 *     if (tffi_call_op(NULL, "add", args, 3, &sum) != TFFI_OK)
 *         puts(sum.text);
 *     tffi_release(&sum);
 *
 * Three rules hold for every function here.
 *
 * Ownership. Arguments are borrowed for the call. `result` is overwritten, and is then the
 * caller's to release, whether the call worked or not. It must not be one of the arguments.
 *
 * Failure. The return value is a status. When it isn't TFFI_OK, `result` is a string that names
 * the cause, and there is nothing else to clean up. A null `result` gives TFFI_ERROR_USAGE.
 *
 * Threads. Any thread may call any function, but one thread uses a context at a time.
 *
 * Whatever is not in this header is an op: `torchffi ops 'torchffi::*'` lists the runtime's own.
 */
#ifndef TORCHFFI_H
#define TORCHFFI_H

#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* BEGIN DECLARATIONS: plain C without the preprocessor, for FFIs that read a header. */

enum { TFFI_ABI_VERSION = 1 };

/* ---- Statuses ------------------------------------------------------------------------------ */

enum {
    TFFI_OK = 0,
    TFFI_ERROR_RUNTIME = 1,         /* a kernel failed, and no status below fits */
    TFFI_ERROR_UNKNOWN_OP = 2,      /* no op has this name */
    TFFI_ERROR_TYPE = 3,            /* the arguments fit no overload */
    TFFI_ERROR_VALUE = 4,           /* an argument has the right kind and a wrong value */
    TFFI_ERROR_INDEX = 5,           /* a dimension or index is out of range */
    TFFI_ERROR_NOT_IMPLEMENTED = 6, /* not for this dtype, device or libtorch */
    TFFI_ERROR_LINALG = 7,          /* a matrix is singular, or a method didn't converge */
    TFFI_ERROR_MEMORY = 8,          /* out of memory */
    TFFI_ERROR_STALE_HANDLE = 9,    /* a handle was released, or never existed */
    TFFI_ERROR_USAGE = 10,          /* a null pointer, or another breach of this header */
    TFFI_ERROR_STARTUP = 11,        /* libtorch, the bridge or Declarations.yaml is unusable */
    TFFI_ERROR_PLUGIN = 12,         /* a plugin or extension didn't load */
    TFFI_ERROR_FILE = 13,           /* a file can't be opened, read or written */
    TFFI_ERROR_FORMAT = 14,         /* a file's content is cut, corrupt or unsupported */
    TFFI_ERROR_CALLBACK = 15,       /* a host function failed */
    TFFI_ERROR_LIMIT = 16           /* the input is past a documented limit */
};

/* A status's name, such as "stale_handle", in static memory. Null for a number that isn't one. */
const char *tffi_status_name(int32_t status);

/* ---- Values -------------------------------------------------------------------------------- */

/* The kinds of value, with the fields that each one uses. */
enum {
    TFFI_NONE = 0,
    TFFI_BOOL = 1,           /* integer: 0 or 1 */
    TFFI_INT = 2,            /* integer */
    TFFI_UINT = 3,           /* a: only for numbers above INT64_MAX */
    TFFI_FLOAT = 4,          /* real */
    TFFI_COMPLEX = 5,        /* real, imaginary */
    TFFI_STRING = 6,         /* text, count: UTF-8 bytes. In a result, a NUL follows them. */
    TFFI_BYTES = 7,          /* data, count */
    TFFI_TENSOR = 8,         /* handle */
    TFFI_OBJECT = 9,         /* handle, label: a Generator, an Optimizer, a Function and so on */
    TFFI_LIST = 10,          /* items, count */
    TFFI_DICT = 11,          /* items, count: keys and values alternate, and both are counted */
    TFFI_DTYPE = 12,         /* integer, label */
    TFFI_DEVICE = 13,        /* integer, label: libtorch's type + 256 * (index + 1); 0 is "cpu" */
    TFFI_LAYOUT = 14,        /* integer, label */
    TFFI_MEMORY_FORMAT = 15, /* integer, label */
    TFFI_SLICE = 16,         /* items, count: start, stop and step, each an int or None */
    TFFI_ELLIPSIS = 17
};

enum {
    /* This argument is a method's receiver: it binds to `self`, wherever that stands. */
    TFFI_RECEIVER = 1,
    /* This list is a tuple: an op's several results, a record, or a tuple of TorchScript. */
    TFFI_TUPLE = 2,
    /* This handle is one of the call's arguments, as from an in-place op. Releasing skips it. */
    TFFI_BORROWED = 4,
    /* The runtime allocated this text or these items. Never set it yourself. */
    TFFI_ALLOCATED = 8,
    /* With TFFI_ERROR_MEMORY: the op changed nothing, so collect garbage and call it again. */
    TFFI_RETRY = 16,

    /* Notices, on the outermost result of a call, failed or not. Each names an op to call. */
    TFFI_WARNED = 256,  /* torchffi::warnings has messages for this context */
    TFFI_COLLECT = 512, /* tensors hold much memory: collect garbage, then torchffi::collected */
    TFFI_DRAIN = 1024,  /* torchffi::drain has deleters to run */
    TFFI_NOTICES = 1792
};

/* 32 bytes. All zero is None. */
typedef struct tffi_value {
    uint32_t kind, flags;
    const char *name; /* an argument's keyword, or a field's name in a result; else null */
    union {
        uint64_t a;
        int64_t integer;
        double real;
        uint64_t handle;
        const char *text;
        const void *data;
        struct tffi_value *items;
    };
    union {
        uint64_t b;
        int64_t count;
        double imaginary;
        const char *label; /* "float32", "cuda:0", "Generator". Set in results, never read. */
    };
} tffi_value;
/* A result's names and labels last as long as the process. */

/* Releases all that a value owns, and leaves None. Null, None and stale handles are ignored.
 * To move a handle out of a list, copy the item and set the original's kind to TFFI_NONE. */
void tffi_release(tffi_value *value);

/* Releases handles and leaves zeros, which are ignored as stale handles are. Gives the bytes of
 * main memory behind those of them that hold 1 KB or more and are no views. */
int64_t tffi_release_handles(uint64_t *handles, int64_t count);

typedef struct tffi_context tffi_context;

/* Makes a value that the caller owns: text and items are copied, and handles are duplicated.
 * A duplicate names the same tensor or object, and is released on its own. */
int32_t tffi_value_copy(tffi_context *cx, const tffi_value *value, tffi_value *result);

/* ---- Start-up ------------------------------------------------------------------------------ */

/* A null path means the environment variable beside it, or else what was installed. */
typedef struct tffi_options {
    uint64_t size;            /* sizeof(tffi_options) */
    const char *declarations; /* TORCHFFI_DECLARATIONS: Declarations.yaml */
    const char *libtorch;     /* TORCHFFI_LIBTORCH: the folder that holds libtorch_cpu.so */
    const char *bridge;       /* TORCHFFI_BRIDGE: the bridge built for that libtorch */
} tffi_options;

/* The ABI version of the library in use. */
int32_t tffi_abi_version(void);

/* Starts the runtime. The first call that needs it does the same with null options. A failed
 * start can be tried again. Once one has worked, this does nothing. */
int32_t tffi_start(const tffi_options *options, tffi_value *result);

/* ---- Contexts ------------------------------------------------------------------------------ */

/* A context holds settings, scopes and waiting warnings. A null context has the default settings
 * and no scopes, and keeps its warnings per thread. */
enum {
    TFFI_INDEX_BASE = 0,    /* 0 (default) or 1 */
    TFFI_WHOLE_FLOATS = 1,  /* 1: 2.0 serves as an int, and stays one beside integer tensors */
    TFFI_GRAD = 2,          /* 1 (default): ops are recorded for autograd */
    TFFI_INFERENCE = 3,     /* 1: inference mode, which records nothing whatever TFFI_GRAD says */
    TFFI_AUTOCAST_CPU = 4,  /* a floating dtype, or -1 (default) for off */
    TFFI_AUTOCAST_CUDA = 5, /* the same */
    TFFI_BOXED = 6,         /* 1: use libtorch's boxed calls in place of libffi */
    TFFI_QUEUE_DELETERS = 7 /* 1: deleters given through this context wait for torchffi::drain */
};

/* Null if memory runs out. */
tffi_context *tffi_context_new(void);

/* Closes the context's open scopes and frees it. Null is ignored. */
void tffi_context_free(tffi_context *cx);

/* Fails with TFFI_ERROR_USAGE for a null context, or an unknown setting or value. */
int32_t tffi_context_set(tffi_context *cx, int32_t setting, int64_t value);

/* INT64_MIN for an unknown setting. */
int64_t tffi_context_get(const tffi_context *cx, int32_t setting);

/* For hosts with a global lock. `leave` runs before work that may take long, and `resume` after
 * it, on the same thread, with what `leave` returned. Calls on small tensors run neither. */
int32_t tffi_context_set_lock(tffi_context *cx, void *(*leave)(void), void (*resume)(void *));

/* For hosts with a garbage collector, which sees a small handle and not its tensor. When tensors
 * hold much memory, an op or a copy first runs `collect`, which collects young garbage, or all if
 * `full` is 1, releases the dead handles, and returns. One that ran out of memory and changed
 * nothing is tried once more after it. The context gets no TFFI_COLLECT and no TFFI_RETRY. */
int32_t tffi_context_set_collector(tffi_context *cx, void (*collect)(int32_t full));

/* ---- Scopes -------------------------------------------------------------------------------- */

/* Opens a scope, which gathers every handle then made through this context. Scopes nest.
 * Fails with TFFI_ERROR_USAGE for a null context, or with TFFI_ERROR_MEMORY. */
int32_t tffi_scope_open(tffi_context *cx);

/* Closes the innermost scope and releases its handles. Those anywhere in `keep`, which may be
 * null, pass to the enclosing scope. Fails with TFFI_ERROR_USAGE if no scope is open. */
int32_t tffi_scope_close(tffi_context *cx, const tffi_value *keep);

/* Takes the handles anywhere in `value` out of all of this context's scopes. */
void tffi_scope_detach(tffi_context *cx, const tffi_value *value);

/* ---- Calls --------------------------------------------------------------------------------- */

/* Calls an op: "add", "aten::add", "add.Tensor", "sum.default" or "torchvision::nms". Arguments
 * with a name are keywords. No result gives None, and several give a tuple of named items: clear
 * an item's name before you pass it on. */
int32_t tffi_call_op(tffi_context *cx, const char *name, const tffi_value *args, int64_t count,
                     tffi_value *result);

typedef struct tffi_op tffi_op;

/* Looks a name up once, for a hot loop. The op lasts as long as the process. */
int32_t tffi_op_find(const char *name, const tffi_op **op, tffi_value *result);

/* As tffi_call_op. */
int32_t tffi_op_call(tffi_context *cx, const tffi_op *op, const tffi_value *args, int64_t count,
                     tffi_value *result);

/* The same under index base 0 or 1, whatever the context's is: for a binding's own calls. */
int32_t tffi_op_call_in_base(tffi_context *cx, int32_t base, const tffi_op *op,
                             const tffi_value *args, int64_t count, tffi_value *result);

/* ---- Tensors ------------------------------------------------------------------------------- */

/* The common dtypes, by libtorch's codes. torchffi::dtypes lists all, with names and sizes. */
enum {
    TFFI_UINT8 = 0,
    TFFI_INT8 = 1,
    TFFI_INT16 = 2,
    TFFI_INT32 = 3,
    TFFI_INT64 = 4,
    TFFI_FLOAT16 = 5,
    TFFI_FLOAT32 = 6,
    TFFI_FLOAT64 = 7,
    TFFI_COMPLEX32 = 8,
    TFFI_COMPLEX64 = 9,
    TFFI_COMPLEX128 = 10,
    TFFI_BOOLEAN = 11,
    TFFI_BFLOAT16 = 15,
    TFFI_UINT16 = 27,
    TFFI_UINT32 = 28,
    TFFI_UINT64 = 29
};

enum { TFFI_ROW_MAJOR = 0, TFFI_COLUMN_MAJOR = 1 };

/* Elements in memory: a host's array on the way in, a tensor's description on the way out. */
typedef struct tffi_array {
    uint64_t size;          /* sizeof(tffi_array) */
    void *data;             /* the element at index zero */
    const int64_t *shape;   /* `rank` sizes */
    const int64_t *strides; /* `rank` steps, in elements. Null on the way in means row-major. */
    int32_t rank;
    int32_t dtype;
    int32_t device; /* as in a TFFI_DEVICE value */
    /* The rest is only written, by tffi_tensor_describe. */
    int32_t layout; /* libtorch's code: 0 is strided */
    int64_t element_count;
    int32_t element_size;
    uint8_t requires_grad, contiguous, reserved[2];
} tffi_array;

/* Gives back a host's buffer or callback data. It runs once, on whichever thread drops the last
 * reference, unless the context has TFFI_QUEUE_DELETERS. It never runs if the call fails. */
typedef void (*tffi_deleter)(void *data);

/* Makes a contiguous tensor from a copy of an array, whose strides may be zero or negative.
 * Elements are cast to `dtype`; -1 keeps the array's. */
int32_t tffi_tensor_copy_in(tffi_context *cx, const tffi_array *array, int32_t dtype,
                            tffi_value *result);

/* Makes a tensor on an array's own memory, which must be aligned for its dtype and last until
 * `deleter(owner)`. The deleter may be null. Negative strides fail. */
int32_t tffi_tensor_wrap(tffi_context *cx, const tffi_array *array, tffi_deleter deleter,
                         void *owner, tffi_value *result);

/* Copies a tensor, from any device, into `size` bytes in the given order. Elements are cast to
 * `dtype`; -1 keeps the tensor's. Fails unless `size` is exactly what they take. */
int32_t tffi_tensor_copy_out(tffi_context *cx, const tffi_value *tensor, int32_t dtype,
                             int32_t order, void *buffer, int64_t size, tffi_value *result);

/* Fills `array`, whose `size` the caller sets. Its pointers last until the handle is released or
 * the tensor is resized. `strides` is null unless the layout is strided, and `data` is null unless
 * memory holds the elements as they are: not for sparse, meta or lazily conjugated tensors.
 * For a nested tensor it fails, having filled all but the pointers and `contiguous`. */
int32_t tffi_tensor_describe(const tffi_value *tensor, tffi_array *array, tffi_value *result);

/* Takes over a DLManagedTensorVersioned, or a DLManagedTensor if `versioned` is 0. Memory is
 * shared, unless it is read-only or has negative strides. On failure the caller still owns it. */
int32_t tffi_dlpack_import(tffi_context *cx, void *managed, int32_t versioned, tffi_value *result);

/* Shares a tensor as one of those structs, which the caller frees with its own deleter. Until then
 * the tensor's storage can't grow. Fails for a tensor that requires a gradient, or whose
 * description has no data. */
int32_t tffi_dlpack_export(const tffi_value *tensor, int32_t versioned, void **managed,
                           tffi_value *result);

/* ---- Callbacks and plugins ----------------------------------------------------------------- */

/* A host function. It runs on the thread that called in, and must return rather than unwind. `cx`
 * lasts for this call: it has the caller's settings, the thread's modes of the moment, and no
 * scope. `args` are borrowed. Put the answer in `result` with tffi_value_copy or an op, or put a
 * message there and return a status. */
typedef int32_t (*tffi_callback)(tffi_context *cx, void *data, const tffi_value *args,
                                 int64_t count, tffi_value *result);

/* Makes a Function object, for ops that take hooks, loaders or custom gradients. */
int32_t tffi_function_new(tffi_context *cx, tffi_callback callback, tffi_deleter deleter,
                          void *data, tffi_value *result);

/* Loads a plugin by name, or a plugin or libtorch extension by a path that holds a slash.
 * Loading one twice is harmless, and nothing is ever unloaded. */
int32_t tffi_plugin_load(tffi_context *cx, const char *name, tffi_value *result);

/* END DECLARATIONS. What follows is shorthand for C: each fills a tffi_value that owns nothing. */

static inline tffi_value tffi_tagged(uint32_t kind, int64_t integer) {
    tffi_value value = {kind, 0, NULL, {(uint64_t)integer}, {0}};
    return value;
}

static inline tffi_value tffi_none(void) { return tffi_tagged(TFFI_NONE, 0); }
static inline tffi_value tffi_bool(int truth) { return tffi_tagged(TFFI_BOOL, truth != 0); }
static inline tffi_value tffi_int(int64_t integer) { return tffi_tagged(TFFI_INT, integer); }
static inline tffi_value tffi_dtype(int32_t code) { return tffi_tagged(TFFI_DTYPE, code); }

static inline tffi_value tffi_float(double real) {
    tffi_value value = tffi_tagged(TFFI_FLOAT, 0);
    value.real = real;
    return value;
}

/* A string, bytes, list, dict or slice over the caller's memory. */
static inline tffi_value tffi_span(uint32_t kind, const void *data, int64_t count) {
    tffi_value value = tffi_tagged(kind, 0);
    value.data = data;
    value.count = count;
    return value;
}

static inline tffi_value tffi_string(const char *text) {
    return tffi_span(TFFI_STRING, text, (int64_t)strlen(text));
}

static inline tffi_value tffi_list(const tffi_value *items, int64_t count) {
    return tffi_span(TFFI_LIST, items, count);
}

static inline tffi_value tffi_tuple(const tffi_value *items, int64_t count) {
    tffi_value value = tffi_list(items, count);
    value.flags = TFFI_TUPLE;
    return value;
}

static inline tffi_value tffi_named(const char *name, tffi_value value) {
    value.name = name;
    return value;
}

/* Expands to an array of these values and its length: tffi_list(TFFI_ITEMS(a, b)). */
#define TFFI_ITEMS(...)                                                                            \
    (const tffi_value[]){__VA_ARGS__},                                                             \
        (int64_t)(sizeof((const tffi_value[]){__VA_ARGS__}) / sizeof(tffi_value))

#ifdef __cplusplus
}
#endif
#endif
