/* Pickles, as torch.save and libtorch write them.
 *
 * Reading has two steps, and neither runs anything from the file. `pickle_parse` turns the
 * instructions into a graph that only describes calls. `pickle_evaluate` gives that graph values,
 * using our own stand-ins for the few functions that weight files name. */
#ifndef IO_PICKLE_H
#define IO_PICKLE_H

#include "source.h"

/* The instructions of protocols 2 to 5, by their names in Python's pickletools. */
enum {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINPERSID = 'Q',
    OP_REDUCE = 'R',
    OP_BINSTRING = 'T',
    OP_SHORT_BINSTRING = 'U',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_LONG4 = 0x8b,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_BINUNICODE8 = 0x8d,
    OP_BINBYTES8 = 0x8e,
    OP_EMPTY_SET = 0x8f,
    OP_ADDITEMS = 0x90,
    OP_FROZENSET = 0x91,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
    OP_BYTEARRAY8 = 0x96
};

/* ---- Globals ------------------------------------------------------------------------------- */

/* A Python function or class that a file may name. */
typedef struct pickle_global {
    const char *name; /* "torch._utils._rebuild_tensor_v2" */
    /* A letter for each parameter: Storage, Tensor, dtype, bool, int, float, string, bytes (y),
     * list, a list of parts whose every element libtorch reads (p), dict (m), anything (*), or
     * ignored (_). Those after a bar are None if not given. */
    const char *parameters;
    tffi_value (*build)(tffi_job *job, const tffi_value *args); /* null if it can't be called */
} pickle_global;

enum { PICKLE_MAX_PARAMETERS = 8 };

/* Null for a name that files may not use. */
const pickle_global *pickle_find_global(const char *name);

/* The dtype that a name such as "torch.float32" or "torch.FloatStorage" stands for, or -1. */
int32_t pickle_find_dtype(const char *name);

/* ---- Reading ------------------------------------------------------------------------------- */

typedef enum pickle_kind {
    PICKLE_VALUE,        /* value */
    PICKLE_HUGE_INT,     /* an integer of more than 64 bits */
    PICKLE_LIST,         /* items; a set too */
    PICKLE_TUPLE,        /* items */
    PICKLE_DICT,         /* items: keys and values alternate */
    PICKLE_GLOBAL,       /* global, and its name as value */
    PICKLE_SCRIPT_CLASS, /* a class of TorchScript, with its name as value */
    PICKLE_CALL,         /* callee, operand (a tuple), state, and items to set in the result */
    PICKLE_STORAGE       /* operand: the id of a storage that lies outside the pickle */
} pickle_kind;

typedef struct pickle_node {
    pickle_kind kind;
    enum { PICKLE_WAITING, PICKLE_STARTED, PICKLE_DONE } progress;
    tffi_value value; /* once evaluated, for any kind */
    int64_t cost;     /* once evaluated: what it counts towards IO_MAX_EXPANSION */
    io_vector items;  /* of pointers to nodes */
    const pickle_global *global;
    struct pickle_node *callee, *operand, *state;
} pickle_node;

static inline pickle_node *pickle_item(const io_vector *nodes, int64_t index) {
    return ((pickle_node **)nodes->items)[index];
}

typedef struct pickle {
    pickle_node *root;
    io_vector storages; /* its PICKLE_STORAGE nodes */
    int64_t end;        /* the offset that follows it */
} pickle;

/* Parses the pickle at an offset into the job's memory. */
pickle pickle_parse(tffi_job *job, const io_source *source, int64_t offset);

typedef struct pickle_storage {
    tffi_value key; /* a string */
    int32_t dtype;
    int64_t count, size; /* in elements and in bytes */
} pickle_storage;

/* What a PICKLE_STORAGE node refers to. False on failure. */
bool pickle_identify(tffi_job *job, const pickle_node *node, pickle_storage *storage);

/* Gives a storage as a tensor of one dimension. */
typedef tffi_value (*pickle_fetch)(tffi_job *job, void *data, const pickle_storage *storage);

/* `file_size` counts the storages too, and sets the allowance for sparse and quantized parts. */
tffi_value pickle_evaluate(tffi_job *job, pickle_node *root, int64_t file_size, pickle_fetch fetch,
                           void *data);

/* Takes the elements of such parts from an io_allowance. Any number of tensors may share them. */
static inline void pickle_spend_parts(tffi_job *job, int64_t *allowance, int64_t elements) {
    io_spend(job, allowance, "the elements of its sparse and quantized tensors add up", elements);
}

/* ---- Writing ------------------------------------------------------------------------------- */

/* The bytes of a pickle that torch.load accepts with weights_only=True. `storages` gets a uint8
 * tensor for each of the keys "0", "1" and so on. */
tffi_value pickle_write(tffi_job *job, tffi_value value, io_vector *storages);

#endif
