/* Pickles, as torch.save and libtorch write them.
 *
 * Reading has two steps, and neither runs anything from the file. `pickle_parse` turns the
 * instructions into a graph that only describes calls. `pickle_evaluate` gives that graph values,
 * using our own stand-ins for the functions that make tensors and plain data. Any other object
 * becomes a record: a dict of its class's name and its parts. */
#ifndef IO_PICKLE_H
#define IO_PICKLE_H

#include "records.h"
#include "source.h"

/* The instructions of protocols 0 to 5, by their names in Python's pickletools. */
enum {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_POP = '0',
    OP_POP_MARK = '1',
    OP_DUP = '2',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_FLOAT = 'F',
    OP_BINFLOAT = 'G',
    OP_INT = 'I',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_LONG = 'L',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_PERSID = 'P',
    OP_BINPERSID = 'Q',
    OP_REDUCE = 'R',
    OP_STRING = 'S',
    OP_BINSTRING = 'T',
    OP_SHORT_BINSTRING = 'U',
    OP_UNICODE = 'V',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_DICT = 'd',
    OP_APPENDS = 'e',
    OP_GET = 'g',
    OP_BINGET = 'h',
    OP_INST = 'i',
    OP_LONG_BINGET = 'j',
    OP_LIST = 'l',
    OP_OBJ = 'o',
    OP_PUT = 'p',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_EXT1 = 0x82,
    OP_EXT2 = 0x83,
    OP_EXT4 = 0x84,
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
    OP_NEWOBJ_EX = 0x92,
    OP_STACK_GLOBAL = 0x93,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
    OP_BYTEARRAY8 = 0x96
};

/* ---- Globals ------------------------------------------------------------------------------- */

/* A Python function or class that has a stand-in. */
typedef struct pickle_global {
    const char *name; /* "torch._utils._rebuild_tensor_v2" */
    /* A letter for each parameter: Storage, Tensor, dtype, bool, int, float, string, bytes (y),
     * list, a list of parts whose every element libtorch reads (p), dict (m), anything (*), or
     * ignored (_). Those after a bar are None if not given. */
    const char *parameters;
    tffi_value (*build)(tffi_job *job, const tffi_value *args); /* None leaves it a record */
} pickle_global;

enum { PICKLE_MAX_PARAMETERS = 8, PICKLE_MAX_NAME = 1000 };

/* Null for a name that has no stand-in. */
const pickle_global *pickle_find_global(const char *name);

/* The dtype that a name such as "torch.float32" or "torch.FloatStorage" stands for, or -1. */
int32_t pickle_find_dtype(const char *name);

/* The tensor, number or string that a record of NumPy's stands for, or else the record. */
tffi_value pickle_restore_numpy(tffi_job *job, const io_source *source, tffi_value record);

/* ---- Text. Each of these gives None for what is invalid. ----------------------------------- */

/* "module.member", as Python 3 spells it. */
tffi_value pickle_join_name(tffi_job *job, tffi_value module, tffi_value member);

/* The string if it is UTF-8, and its bytes if it is so but for surrogates. */
tffi_value pickle_check_unicode(tffi_job *job, tffi_value string);

/* Undoes the escapes in a line of protocol 0. The result may not be UTF-8. */
tffi_value pickle_unescape(tffi_job *job, tffi_value line, bool unicode);

/* Decimal digits as a number, or as they are if it takes more than 64 bits. */
tffi_value pickle_read_int(tffi_value text);
tffi_value pickle_read_float(tffi_job *job, tffi_value text);

/* The digits of a number in two's complement: decimal, or after "0x" for a very long one. */
tffi_value pickle_format_int(tffi_job *job, const uint8_t *bytes, int64_t size);

/* Writes a code point in at most 4 bytes, and gives their number. */
int pickle_put_utf8(uint8_t *into, uint32_t code);

/* ---- Reading ------------------------------------------------------------------------------- */

typedef enum pickle_kind {
    PICKLE_VALUE,  /* value */
    PICKLE_LIST,   /* items; a set too */
    PICKLE_TUPLE,  /* items */
    PICKLE_DICT,   /* items: keys and values alternate */
    PICKLE_GLOBAL, /* global, which may be null, and its name as value */
    PICKLE_CALL,   /* call */
    PICKLE_STORAGE /* id: that of a storage that lies outside the pickle */
} pickle_kind;

/* What makes an object: a tuple of arguments, and any of the others. Elements are appended to it
 * as to a list, and items are set in it as in a dict. */
enum { PICKLE_ARGS, PICKLE_KEYWORDS, PICKLE_STATE, PICKLE_ELEMENTS, PICKLE_ITEMS, PICKLE_PARTS };

typedef struct pickle_call {
    struct pickle_node *callee, *parts[PICKLE_PARTS];
    bool is_record; /* once evaluated */
} pickle_call;

typedef struct pickle_node {
    pickle_kind kind;
    enum { PICKLE_WAITING, PICKLE_STARTED, PICKLE_DONE } progress;
    tffi_value value; /* once evaluated, for any kind but a global */
    int64_t cost;     /* once evaluated: what it counts towards IO_MAX_EXPANSION */
    int32_t height;   /* once evaluated: the levels of nesting in its value, or more */
    bool has_tensors; /* once evaluated */
    io_vector items;  /* of pointers to nodes */
    union {
        const pickle_global *global;
        pickle_call *call;
        const struct pickle_node *id;
    };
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
    tffi_value key, device; /* strings */
    int32_t dtype;
    int64_t count, size; /* in elements and in bytes */
} pickle_storage;

/* What a PICKLE_STORAGE node refers to. False on failure. */
bool pickle_identify(tffi_job *job, const pickle_node *node, pickle_storage *storage);

/* Gives a storage as a tensor of one dimension. */
typedef tffi_value (*pickle_fetch)(tffi_job *job, void *data, const pickle_storage *storage);

/* `file` holds the storages too. Its size sets the allowance for sparse and quantized parts. */
tffi_value pickle_evaluate(tffi_job *job, pickle_node *root, const io_source *file,
                           pickle_fetch fetch, void *data);

/* Counts such elements against an io_allowance, once for each tensor that shares them. */
static inline void pickle_spend_parts(tffi_job *job, int64_t *allowance, int64_t elements) {
    io_spend(job, allowance, "the elements of its sparse and quantized tensors add up", elements);
}

/* ---- Writing ------------------------------------------------------------------------------- */

/* The bytes of a pickle that torch.load accepts with weights_only=True. `storages` gets a uint8
 * tensor for each of the keys "0", "1" and so on. */
tffi_value pickle_write(tffi_job *job, tffi_value value, io_vector *storages);

#endif
