/* The plugin ABI: how a C library adds ops to torchffi without linking it or libtorch.
 *
 * A kernel runs on a job, which does its bookkeeping:
 *
 *     static tffi_value softplus(tffi_job *job, const tffi_value *args) {
 *         return TFFI_CALL(job, "log1p", TFFI_CALL(job, "exp", args[0]));
 *     }
 *
 * Ownership. Whatever a function of the table returns belongs to the job, and lasts until the
 * kernel returns. The runtime copies the kernel's answer first. Only `hold` outlives a job.
 *
 * Failure. A job's first failure sticks, and becomes the op's. From then on the table's functions
 * do nothing and return zeros, so check `job->status` only before you read what they returned.
 *
 * Threads. A job stays on one thread. A kernel may run on several at once, each with its own job.
 */
#ifndef TORCHFFI_PLUGIN_H
#define TORCHFFI_PLUGIN_H

#include "torchffi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tffi_api tffi_api;

typedef struct tffi_job {
    const tffi_api *api;
    void *data;     /* as in the op's definition */
    int64_t count;  /* the number of arguments */
    int32_t status; /* TFFI_OK, or the first failure */
} tffi_job;

/* `args` has one unnamed value for each parameter of the schema, in order, with defaults filled
 * in, 0-based, and of the declared kind: a `float` is a TFFI_FLOAT, an `int[2]` a list of ints.
 * The answer must fit the schema, and several results go back as a list. A kernel writes only to
 * its own tensors and to arguments that are marked `Tensor(a!)`. Items and text in the answer must
 * be static or the job's, not on the kernel's stack: see `copy`. */
typedef tffi_value (*tffi_kernel)(tffi_job *job, const tffi_value *args);

enum {
    TFFI_OP_METHOD = 1, /* bindings also offer it as a method of `self` */
    TFFI_OP_QUICK = 2   /* it neither blocks nor works long itself, so hosts keep their lock */
};

/* Besides libtorch's types, a schema may use `Any`, `bytes`, and an object's class by name. */
typedef struct tffi_op_def {
    const char *schema; /* "mine::softplus(Tensor self) -> Tensor"; null ends a table */
    tffi_kernel kernel;
    const char *doc;   /* a sentence or two, for help */
    const char *roles; /* which arguments and results are indices: "" for none, null for unknown */
    void *data;
    uint64_t flags;
} tffi_op_def;

enum {
    TFFI_EXTRAS_OPTIONAL = 1 /* skip the entry if there is no such op, as in an older library */
};

/* What a plugin adds to one overload: its own, or one in libtorch's dispatcher. Any part may be
 * null. Each kernel finds `data` in its job. */
typedef struct tffi_op_extras {
    const char *name;  /* "mine::softplus" or "mine::pool.padded"; null ends a table */
    const char *roles; /* as in tffi_op_def */

    /* `save` gets the op's arguments and then its results, and returns a list of what `backward`
     * needs. Without it, that is the arguments. `backward` gets a gradient for each result and
     * then the saved items. It returns a list with a gradient or None for each argument, which
     * may stop early, or only the first argument's. An op that has a formula already keeps it. */
    tffi_kernel save, backward;

    /* For ops of the dispatcher, whoever calls them. `check` gets the arguments, and fails the job
     * to refuse them. The others run in the op's place while autocast is on for their device.
     * They run with it off, so they cast the arguments and call the op. */
    tffi_kernel check, autocast_cpu, autocast_cuda;

    void *data;
    uint64_t flags;
} tffi_op_extras;

/* A kind of object. The struct must be static: its address is its identity. */
typedef struct tffi_class {
    const char *name;     /* "Optimizer" */
    tffi_deleter destroy; /* runs on any thread, once the last handle is gone */
} tffi_class;

/* ---- Codes --------------------------------------------------------------------------------- */

enum { TFFI_CPU = 0, TFFI_CUDA = 1, TFFI_META = 14 }; /* types of device */
enum { TFFI_STRIDED = 0, TFFI_SPARSE_COO = 1 };       /* layouts */
enum { TFFI_MAX_NESTING = 64 };                       /* of lists and dicts in one value */

static inline int32_t tffi_device_type(int64_t device) { return (int32_t)(device % 256); }

enum {
    TFFI_FAMILY_BOOL,
    TFFI_FAMILY_SIGNED,
    TFFI_FAMILY_UNSIGNED,
    TFFI_FAMILY_FLOATING,
    TFFI_FAMILY_COMPLEX,
    TFFI_FAMILY_QUANTIZED,
    TFFI_FAMILY_OPAQUE /* bits and sub-byte types, which libtorch only stores */
};

typedef struct tffi_dtype_info {
    const char *name;
    const char *alias; /* PyTorch's other name, such as "long", or null */
    int32_t size, family;
} tffi_dtype_info;

/* ---- The table ----------------------------------------------------------------------------- */

struct tffi_api {
    uint64_t size; /* sizeof(tffi_api) in the runtime. Functions are only ever appended. */

    /* Calls an op, or a Function object, under base 0. Results come back without names at the top,
     * so they can be passed on as they are; the items of a tuple keep theirs. */
    tffi_value (*call)(tffi_job *job, const char *name, const tffi_value *args, int64_t count);
    tffi_value (*invoke)(tffi_job *job, tffi_value function, const tffi_value *args, int64_t count);

    /* The job's settings, as in tffi_context_get. They start with the caller's modes. */
    int64_t (*get)(tffi_job *job, int32_t setting);
    void (*set)(tffi_job *job, int32_t setting, int64_t value);

    /* `fail` returns None. `recover` clears a failure and returns its message. */
    tffi_value (*fail)(tffi_job *job, int32_t status, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
    tffi_value (*recover)(tffi_job *job);
    void (*warn)(tffi_job *job, const char *message);

    /* A NUL-terminated string, zeroed memory, and a deep copy, all of them the job's. */
    tffi_value (*format)(tffi_job *job, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    void *(*allocate)(tffi_job *job, int64_t count, int64_t item_size);
    tffi_value (*copy)(tffi_job *job, tffi_value value);

    /* For loops: `rewind` frees all that the job gained since `mark`, even after a failure. */
    int64_t (*mark)(tffi_job *job);
    void (*rewind)(tffi_job *job, int64_t mark);

    /* A deep copy that no job or scope owns, and the way to release it, from any thread. */
    tffi_value (*hold)(tffi_job *job, tffi_value value);
    void (*release)(tffi_value *value);

    /* As the tffi_tensor_ functions. */
    tffi_array (*describe)(tffi_job *job, tffi_value tensor);
    tffi_value (*copy_in)(tffi_job *job, const tffi_array *array, int32_t dtype);
    tffi_value (*wrap)(tffi_job *job, const tffi_array *array, tffi_deleter deleter, void *owner);
    void (*copy_out)(tffi_job *job, tffi_value tensor, int32_t dtype, int32_t order, void *buffer,
                     int64_t size);

    /* `object_new` takes `data` over, and destroys it if the job fails or has failed.
     * `object_get` fails the job for another class. */
    tffi_value (*object_new)(tffi_job *job, const tffi_class *type, void *data);
    void *(*object_get)(tffi_job *job, tffi_value object, const tffi_class *type);

    /* A Function object that runs a kernel. It takes `data` over, as `object_new` does. */
    tffi_value (*function_new)(tffi_job *job, tffi_kernel kernel, tffi_deleter deleter, void *data);

    /* The next three are for a plugin's `start`. Its tables take effect once it has succeeded:
     * all of them or none. What their entries point to must last as long as the process. */
    void (*define)(tffi_job *job, const tffi_op_def *table);
    void (*extend)(tffi_job *job, const tffi_op_extras *table);

    /* Opens a native library, such as one with a TORCH_LIBRARY, at once and for good. */
    void (*open_library)(tffi_job *job, const char *path);

    /* A setting as the op's caller has it, where `get` always gives base 0 and no whole floats. */
    int64_t (*get_callers)(tffi_job *job, int32_t setting);

    /* Takes over memory from malloc, as bytes that reach the caller without a copy. */
    tffi_value (*take_bytes)(tffi_job *job, void *data, int64_t count);

    /* `kind` is TFFI_DTYPE, TFFI_DEVICE, TFFI_LAYOUT or TFFI_MEMORY_FORMAT. The answers are static,
     * and null or -1 for what has none. A device's name leaves out its index. */
    const tffi_dtype_info *(*dtype_info)(int64_t dtype);
    const char *(*code_name)(uint32_t kind, int64_t code);
    int32_t (*code_find)(uint32_t kind, const char *name, size_t length);
};

/* A plugin exports one of these, as `tffi_plugin_entry`. A runtime whose version or table is older
 * refuses it. `start` runs once, unless it fails its job: then the next load tries again. */
typedef struct tffi_plugin {
    int32_t abi_version; /* TFFI_ABI_VERSION */
    uint32_t api_size;   /* sizeof(tffi_api) */
    void (*start)(tffi_job *job);
} tffi_plugin;

extern __attribute__((visibility("default"))) const tffi_plugin tffi_plugin_entry;

/* Makes this library a plugin that starts with the given function. */
#define TFFI_PLUGIN(start)                                                                         \
    const tffi_plugin tffi_plugin_entry = {TFFI_ABI_VERSION, sizeof(tffi_api), start}

/* Calls an op with the arguments that follow its name. */
#define TFFI_CALL(job, name, ...) (job)->api->call(job, name, TFFI_ITEMS(__VA_ARGS__))

/* Fails the job with a status and a printf message, and gives None. */
#define TFFI_FAIL(job, ...) (job)->api->fail(job, __VA_ARGS__)

/* A tuple of these values that a kernel can return. */
#define TFFI_RESULTS(job, ...) (job)->api->copy(job, tffi_tuple(TFFI_ITEMS(__VA_ARGS__)))

#ifdef __cplusplus
}
#endif
#endif
