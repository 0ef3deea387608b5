/* Writes tensors into a pickle, as calls on the records that will hold their storages. */
#include "pickler.h"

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
    pickler_open_call(p, "torch._utils", class ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
    pickler_put_code(p, OP_MARK);
    pickler_put_string(p, tffi_string("storage"));
    pickler_put_global(p, class ? "torch" : "torch.storage", class ? class : "UntypedStorage");
    pickler_put_string(p, p->job->api->format(p->job, "%ld", next->record));
    pickler_put_string(p, tffi_string("cpu"));
    pickler_put_int(p, (shared->end - shared->begin) / (class ? array->element_size : 1));
    pickler_put_code(p, OP_TUPLE);
    pickler_put_code(p, OP_BINPERSID);
    pickler_put_int(p, (next->offset - shared->begin) / array->element_size);
    pickler_put_ints(p, array->shape, array->rank);
    pickler_put_ints(p, array->strides, array->rank);
    pickler_put_bool(p, array->requires_grad);
    pickler_open_call(p, "collections", "OrderedDict"); /* of hooks */
    pickler_close_call(p);
    if (!class)
        pickler_put_named(p, tffi_dtype(array->dtype));
    pickler_close_call(p);
}

static void put_dense(pickler *p, tffi_value tensor, bool requires_grad) {
    if (!p->stream)
        add_member(p, tensor, requires_grad);
    else if (!p->job->status)
        put_member(p, (member *)p->members.items + p->next_member++);
}

/* Like torch.save, this keeps no requires_grad for a sparse tensor. */
static void put_sparse(pickler *p, tffi_value tensor, const tffi_array *array) {
    const char *const *part = inspect_sparse_parts(array->layout);
    if (!part) {
        TFFI_FAIL(p->job, TFFI_ERROR_TYPE, "only dense and sparse tensors can be saved");
        return;
    }
    pickler_open_call(p, "torch._utils", "_rebuild_sparse_tensor");
    pickler_put_named(p, tffi_tagged(TFFI_LAYOUT, array->layout));
    pickler_put_code(p, OP_MARK);
    for (; *part; part++) {
        tffi_value dense = TFFI_CALL(p->job, *part, tensor);
        int64_t count = p->stream ? 0 : p->job->api->describe(p->job, dense).element_count;
        if (__builtin_add_overflow(p->sparse_elements, count, &p->sparse_elements))
            p->sparse_elements = INT64_MAX;
        put_dense(p, dense, false);
    }
    pickler_put_ints(p, array->shape, array->rank);
    if (array->layout == TFFI_SPARSE_COO)
        pickler_put_bool(p, TFFI_CALL(p->job, "is_coalesced", tensor).integer != 0);
    pickler_put_code(p, OP_TUPLE);
    pickler_close_call(p);
}

static void put_new_tensor(pickler *p, tffi_value tensor) {
    tffi_array array = p->job->api->describe(p->job, tensor);
    if (io_is_quantized(array.dtype)) {
        TFFI_FAIL(p->job, TFFI_ERROR_TYPE, "a quantized tensor can't be saved: dequantize it");
    } else if (array.layout != TFFI_STRIDED) {
        put_sparse(p, tensor, &array);
    } else if (tffi_device_type(array.device) == TFFI_META) {
        pickler_open_call(p, "torch._utils", "_rebuild_meta_tensor_no_storage");
        pickler_put_named(p, tffi_dtype(array.dtype));
        pickler_put_ints(p, array.shape, array.rank);
        pickler_put_ints(p, array.strides, array.rank);
        pickler_put_bool(p, array.requires_grad);
        pickler_close_call(p);
    } else {
        put_dense(p, tensor, array.requires_grad);
    }
}

/* A tensor that stands in two places is written once, so that it comes back as one leaf. */
void pickler_put_tensor(pickler *p, tffi_value tensor) {
    int64_t identity = TFFI_CALL(p->job, "autograd::_identity", tensor).integer;
    tffi_value key = tffi_span(TFFI_BYTES, &identity, sizeof identity);
    int64_t index = lookup_find(p->memo, key);
    if (index >= 0) {
        pickler_put_with(p, OP_LONG_BINGET, index, 4);
        return;
    }
    put_new_tensor(p, tensor);
    index = lookup_count(p->memo);
    pickler_put_with(p, OP_LONG_BINPUT, index, 4);
    lookup_set(p->job, &p->memo, key, index);
}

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

int64_t pickler_gather_records(pickler *p, io_vector *storages) {
    int64_t size = 0;
    for (int64_t i = 0; i < p->records.count; i++) {
        const record *shared = (record *)p->records.items + i;
        tffi_value bytes = record_bytes(p->job, shared);
        IO_APPEND(p->job, storages, bytes);
        size += shared->end - shared->begin;
    }
    return size;
}
