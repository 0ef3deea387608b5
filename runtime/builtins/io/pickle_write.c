/* Writes a value as a pickle of protocol 2, in the subset that torch.load(weights_only=True) takes.
 *
 * Tensors that share a storage share a record, which holds just the part that they use. That part
 * is known only once all have been seen, so a first pass finds it and a second one writes. */
#include "pickle.h"
#include "sink.h"

enum { WIDEST_ELEMENT = 16 };

/* The bytes from `begin` to `end` of a storage. */
typedef struct record {
    int64_t begin, end;
    int32_t dtype;     /* of its tensors, or -1 if they differ */
    tffi_value holder; /* the tensor that reaches `end` */
} record;

/* A dense tensor, `offset` bytes into the storage of a record. */
typedef struct member {
    tffi_array array;
    int64_t record, offset;
} member;

typedef struct pickler {
    tffi_job *job;
    FILE *stream; /* null in the first pass */
    tffi_value root;
    io_vector records, members;
    lookup *record_numbers; /* by a storage's address and device */
    int64_t next_member;
} pickler;

/* ---- Instructions -------------------------------------------------------------------------- */

static void put(pickler *p, const void *bytes, int64_t size) {
    if (p->stream)
        io_write(p->job, p->stream, bytes, size);
}

/* An instruction, and its operand in `width` little-endian bytes. */
static void put_with(pickler *p, uint8_t instruction, int64_t operand, int width) {
    put(p, &instruction, 1);
    put(p, &operand, width);
}

static void put_code(pickler *p, uint8_t instruction) { put(p, &instruction, 1); }
static void put_bool(pickler *p, bool truth) { put_code(p, truth ? OP_NEWTRUE : OP_NEWFALSE); }

static void put_int(pickler *p, int64_t number) {
    if (number == (int32_t)number) {
        put_with(p, OP_BININT, number, 4);
    } else {
        put_with(p, OP_LONG1, 8, 1);
        put(p, &number, 8);
    }
}

static void put_ints(pickler *p, const int64_t *numbers, int32_t count) {
    put_code(p, OP_MARK);
    for (int32_t i = 0; i < count; i++)
        put_int(p, numbers[i]);
    put_code(p, OP_TUPLE);
}

static void put_float(pickler *p, uint64_t bits) {
    put_with(p, OP_BINFLOAT, (int64_t)__builtin_bswap64(bits), 8);
}

static void put_string(pickler *p, tffi_value string) {
    if (string.count > IO_MAX_HEADER)
        TFFI_FAIL(p->job, TFFI_ERROR_LIMIT, "a string is past the limit of %d bytes",
                  IO_MAX_HEADER);
    else if (!p->stream && !io_is_utf8(string))
        TFFI_FAIL(p->job, TFFI_ERROR_VALUE, "a string is not UTF-8");
    put_with(p, OP_BINUNICODE, string.count, 4);
    put(p, string.text, string.count);
}

static void put_global(pickler *p, const char *module, const char *name) {
    put_code(p, OP_GLOBAL);
    put(p, module, (int64_t)strlen(module));
    put_code(p, '\n');
    put(p, name, (int64_t)strlen(name));
    put_code(p, '\n');
}

/* A call's arguments go between these two. */
static void open_call(pickler *p, const char *module, const char *name) {
    put_global(p, module, name);
    put_code(p, OP_MARK);
}

static void close_call(pickler *p) {
    put_code(p, OP_TUPLE);
    put_code(p, OP_REDUCE);
}

/* ---- Plain data ---------------------------------------------------------------------------- */

/* Protocol 2 has no bytes, and spells them as text of the first 256 code points. */
static void put_bytes(pickler *p, tffi_value value) {
    const uint8_t *bytes = value.data;
    int64_t mark = p->job->api->mark(p->job), size = 0;
    uint8_t *text = p->job->api->allocate(p->job, value.count + 1, 2);
    for (int64_t i = 0; text && i < value.count; i++) {
        if (bytes[i] >= 0x80)
            text[size++] = 0xc0 | bytes[i] >> 6;
        text[size++] = bytes[i] < 0x80 ? bytes[i] : 0x80 | (bytes[i] & 0x3f);
    }
    open_call(p, "_codecs", "encode");
    put_string(p, tffi_span(TFFI_STRING, text, size));
    put_string(p, tffi_string("latin1"));
    close_call(p);
    p->job->api->rewind(p->job, mark);
}

/* A dtype, device or layout. An argument may lack its label, but a copy has it. */
static void put_named(pickler *p, tffi_value value) {
    tffi_job *job = p->job;
    const char *label = job->api->copy(job, value).label;
    if (job->status)
        return;
    if (value.kind == TFFI_DTYPE) {
        put_global(p, "torch", label);
    } else if (value.kind == TFFI_DEVICE) {
        open_call(p, "torch", "device");
        put_string(p, tffi_string(label));
        close_call(p);
    } else {
        open_call(p, "torch.serialization", "_get_layout");
        put_string(p, job->api->format(job, "torch.%s", label));
        close_call(p);
    }
}

/* ---- Tensors ------------------------------------------------------------------------------- */

/* The record for a storage, made if it is the first time. Null on failure. */
static record *find_record(pickler *p, member *added, record fresh) {
    const uintptr_t identity[] = {(uintptr_t)added->array.data - (uintptr_t)added->offset,
                                  (uintptr_t)added->array.device};
    tffi_value key = tffi_span(TFFI_BYTES, identity, sizeof identity);
    added->record = fresh.end ? lookup_find(p->record_numbers, key) : -1;
    if (added->record < 0) {
        added->record = p->records.count;
        if (fresh.end)
            lookup_set(p->job, &p->record_numbers, key, added->record);
        IO_APPEND(p->job, &p->records, fresh);
    }
    return p->job->status ? NULL : (record *)p->records.items + added->record;
}

static void add_member(pickler *p, tffi_value tensor, bool requires_grad) {
    tffi_job *job = p->job;
    member added = {.array = job->api->describe(job, tensor)};
    if (!added.array.data && added.array.element_count) {
        tensor = TFFI_CALL(job, "resolve_neg", TFFI_CALL(job, "resolve_conj", tensor));
        added.array = job->api->describe(job, tensor);
    }
    const tffi_array *array = &added.array;
    record used = {.dtype = array->dtype, .holder = tensor};
    if (array->element_count) {
        added.offset = TFFI_CALL(job, "sym_storage_offset", tensor).integer * array->element_size;
        used.begin = added.offset;
        used.end = used.begin + array->element_size;
        for (int32_t i = 0; i < array->rank; i++)
            used.end += (array->shape[i] - 1) * array->strides[i] * array->element_size;
    }
    record *shared = find_record(p, &added, used);
    if (!shared)
        return;
    if (used.end > shared->end)
        *shared = (record){shared->begin, used.end, shared->dtype, tensor};
    if (used.begin < shared->begin)
        shared->begin = used.begin;
    if (used.dtype != shared->dtype)
        shared->dtype = -1;
    if (shared->dtype < 0)
        shared->begin -= shared->begin % WIDEST_ELEMENT;
    added.array.requires_grad = requires_grad;
    IO_APPEND(job, &p->members, added);
}

/* Newer dtypes have no class of storage: they go as bytes, and the tensor names its dtype. */
static void put_member(pickler *p, const member *next) {
    const tffi_array *array = &next->array;
    const record *shared = (record *)p->records.items + next->record;
    const char *class = shared->dtype < 0 ? NULL : io_spell_dtype(IO_STORAGE_CLASS, shared->dtype);
    open_call(p, "torch._utils", class ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
    put_code(p, OP_MARK);
    put_string(p, tffi_string("storage"));
    put_global(p, class ? "torch" : "torch.storage", class ? class : "UntypedStorage");
    put_string(p, p->job->api->format(p->job, "%ld", next->record));
    put_string(p, tffi_string("cpu"));
    put_int(p, (shared->end - shared->begin) / (class ? array->element_size : 1));
    put_code(p, OP_TUPLE);
    put_code(p, OP_BINPERSID);
    put_int(p, (next->offset - shared->begin) / array->element_size);
    put_ints(p, array->shape, array->rank);
    put_ints(p, array->strides, array->rank);
    put_bool(p, array->requires_grad);
    open_call(p, "collections", "OrderedDict"); /* of hooks */
    close_call(p);
    if (!class)
        put_named(p, tffi_dtype(array->dtype));
    close_call(p);
}

static void put_dense(pickler *p, tffi_value tensor, bool requires_grad) {
    if (!p->stream)
        add_member(p, tensor, requires_grad);
    else if (!p->job->status)
        put_member(p, (member *)p->members.items + p->next_member++);
}

/* Like torch.save, this keeps no requires_grad for a sparse tensor. */
static void put_sparse(pickler *p, tffi_value tensor, const tffi_array *array) {
    static const struct {
        const char *layout, *parts[4];
    } layouts[] = {
        {"sparse_coo", {"_indices", "_values"}},
        {"sparse_csr", {"crow_indices", "col_indices", "values"}},
        {"sparse_bsr", {"crow_indices", "col_indices", "values"}},
        {"sparse_csc", {"ccol_indices", "row_indices", "values"}},
        {"sparse_bsc", {"ccol_indices", "row_indices", "values"}},
    };
    const char *const *part = NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (io_is_code(TFFI_LAYOUT, array->layout, layouts[i].layout))
            part = layouts[i].parts;
    if (!part) {
        TFFI_FAIL(p->job, TFFI_ERROR_TYPE, "only dense and sparse tensors can be saved");
        return;
    }
    open_call(p, "torch._utils", "_rebuild_sparse_tensor");
    put_named(p, tffi_tagged(TFFI_LAYOUT, array->layout));
    put_code(p, OP_MARK);
    for (; *part; part++)
        put_dense(p, TFFI_CALL(p->job, *part, tensor), false);
    put_ints(p, array->shape, array->rank);
    if (io_is_code(TFFI_LAYOUT, array->layout, "sparse_coo"))
        put_bool(p, TFFI_CALL(p->job, "is_coalesced", tensor).integer != 0);
    put_code(p, OP_TUPLE);
    close_call(p);
}

static void put_tensor(pickler *p, tffi_value tensor) {
    tffi_array array = p->job->api->describe(p->job, tensor);
    if (io_is_quantized(array.dtype)) {
        TFFI_FAIL(p->job, TFFI_ERROR_TYPE, "a quantized tensor can't be saved: dequantize it");
    } else if (array.layout != LAYOUT_STRIDED) {
        put_sparse(p, tensor, &array);
    } else if (io_is_code(TFFI_DEVICE, array.device, "meta")) {
        open_call(p, "torch._utils", "_rebuild_meta_tensor_no_storage");
        put_named(p, tffi_dtype(array.dtype));
        put_ints(p, array.shape, array.rank);
        put_ints(p, array.strides, array.rank);
        put_bool(p, array.requires_grad);
        close_call(p);
    } else {
        put_dense(p, tensor, array.requires_grad);
    }
}

/* A record's bytes, as a tensor on their own device. */
static tffi_value record_bytes(tffi_job *job, const record *shared) {
    tffi_value nothing = tffi_list(TFFI_ITEMS(tffi_int(0)));
    tffi_value bytes = TFFI_CALL(job, "new_empty", shared->holder, nothing,
                                 tffi_named("dtype", tffi_dtype(TFFI_UINT8)));
    if (shared->end)
        TFFI_CALL(job, "set_", bytes, TFFI_CALL(job, "torchffi::storage", shared->holder),
                  tffi_int(shared->begin),
                  tffi_list(TFFI_ITEMS(tffi_int(shared->end - shared->begin))));
    return bytes;
}

/* ---- Values -------------------------------------------------------------------------------- */

static void put_value(pickler *p, tffi_value value);

/* Python keeps only the last of equal keys, and refuses those that it can't hash. */
static void check_keys(tffi_job *job, tffi_value dict) {
    int64_t mark = job->api->mark(job);
    lookup *strings = io_lookup_new(job), *numbers = io_lookup_new(job);
    for (int64_t i = 0; i < dict.count && !job->status; i += 2) {
        tffi_value key = dict.items[i];
        if (key.kind == TFFI_DICT || (key.kind == TFFI_LIST && !(key.flags & TFFI_TUPLE)))
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "a dict's key can't be a list or a dict");
        if (key.kind == TFFI_INT)
            key = job->api->format(job, "%ld", key.integer);
        if (key.kind != TFFI_STRING)
            continue;
        lookup *seen = dict.items[i].kind == TFFI_INT ? numbers : strings;
        if (lookup_find(seen, key) >= 0)
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "the key %.*s is given twice", IO_TEXT(key));
        lookup_set(job, &seen, key, 0);
    }
    job->api->rewind(job, mark);
}

static void put_container(pickler *p, tffi_value value) {
    value = io_names_to_dict(p->job, value);
    bool dict = value.kind == TFFI_DICT, tuple = !dict && value.flags & TFFI_TUPLE;
    if (dict && !p->stream)
        check_keys(p->job, value);
    if (!tuple)
        put_code(p, dict ? OP_EMPTY_DICT : OP_EMPTY_LIST);
    put_code(p, OP_MARK);
    for (int64_t i = 0; i < value.count && !p->job->status; i++)
        put_value(p, value.items[i]);
    put_code(p, tuple ? OP_TUPLE : dict ? OP_SETITEMS : OP_APPENDS);
}

static void put_number(pickler *p, tffi_value value) {
    if (value.kind == TFFI_INT) {
        put_int(p, value.integer);
    } else if (value.kind == TFFI_UINT) { /* a ninth byte keeps it positive */
        put_with(p, OP_LONG1, 9, 1);
        put(p, &value.a, 8);
        put_code(p, 0);
    } else if (value.kind == TFFI_FLOAT) {
        put_float(p, value.a);
    } else {
        open_call(p, "builtins", "complex");
        put_float(p, value.a);
        put_float(p, value.b);
        close_call(p);
    }
}

static void put_value(pickler *p, tffi_value value) {
    switch (value.kind) {
    case TFFI_NONE:
        put_code(p, OP_NONE);
        break;
    case TFFI_BOOL:
        put_bool(p, value.integer != 0);
        break;
    case TFFI_INT:
    case TFFI_UINT:
    case TFFI_FLOAT:
    case TFFI_COMPLEX:
        put_number(p, value);
        break;
    case TFFI_STRING:
        put_string(p, value);
        break;
    case TFFI_BYTES:
        put_bytes(p, value);
        break;
    case TFFI_TENSOR:
        put_tensor(p, value);
        break;
    case TFFI_LIST:
    case TFFI_DICT:
        put_container(p, value);
        break;
    case TFFI_DTYPE:
    case TFFI_DEVICE:
    case TFFI_LAYOUT:
        put_named(p, value);
        break;
    default:
        TFFI_FAIL(p->job, TFFI_ERROR_TYPE,
                  "only tensors and plain data can be saved: for an object, save its state_dict");
    }
}

static void put_pickle(tffi_job *job, FILE *stream, const void *data) {
    (void)job;
    pickler *p = (pickler *)data;
    p->stream = stream;
    put_with(p, OP_PROTO, 2, 1);
    put_value(p, p->root);
    put_code(p, OP_STOP);
}

tffi_value pickle_write(tffi_job *job, tffi_value value, io_vector *storages) {
    pickler p = {.job = job, .root = value, .record_numbers = io_lookup_new(job)};
    put_pickle(job, NULL, &p);
    tffi_value pickled = io_write_bytes(job, put_pickle, &p);
    for (int64_t i = 0; i < p.records.count; i++) {
        tffi_value bytes = record_bytes(job, (record *)p.records.items + i);
        IO_APPEND(job, storages, bytes);
    }
    /* What is past the reader's limits must fail now, while the caller still has the value. */
    io_source written = io_memory_source(pickled.data, pickled.count);
    pickle_parse(job, &written, 0);
    return pickled;
}
