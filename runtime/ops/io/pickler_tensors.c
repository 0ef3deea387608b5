/* Writes tensors into a pickle, as calls that refer to the zip records of their storages. */
#include "pickler.h"

enum { WIDEST_ELEMENT = 16 };

/* The bytes from `begin` to `end` of a storage, which become one zip record. */
typedef struct storage_range {
    int64_t begin, end;
    int32_t dtype;     /* of its tensors, or -1 if they differ */
    tffi_value holder; /* the tensor that reaches `end` */
} storage_range;

/* A dense tensor, `offset` bytes into the storage of a record. */
typedef struct saved_tensor {
    tffi_array array;
    int64_t record, offset;
} saved_tensor;

/* Finds or adds the range of a tensor's storage. Null on failure. */
static storage_range *find_record(pickler *pickler, saved_tensor *added, storage_range fresh) {
    const uintptr_t identity[] = {(uintptr_t)added->array.data - (uintptr_t)added->offset,
                                  (uintptr_t)added->array.device};
    tffi_value key = tffi_span(TFFI_BYTES, identity, sizeof identity);
    added->record = fresh.end ? lookup_find(pickler->record_numbers, key) : -1;
    if (added->record < 0) {
        added->record = pickler->records.count;
        if (fresh.end)
            lookup_set(pickler->job, &pickler->record_numbers, key, added->record);
        IO_APPEND(pickler->job, &pickler->records, fresh);
    }
    return pickler->job->status ? NULL : (storage_range *)pickler->records.items + added->record;
}

static void add_tensor(pickler *pickler, tffi_value tensor, bool requires_grad) {
    tffi_job *job = pickler->job;
    saved_tensor added = {.array = job->api->describe(job, tensor)};
    if (!added.array.data && added.array.element_count) {
        tensor = TFFI_CALL(job, "resolve_neg", TFFI_CALL(job, "resolve_conj", tensor));
        added.array = job->api->describe(job, tensor);
    }
    const tffi_array *array = &added.array;
    storage_range used = {.dtype = array->dtype, .holder = tensor};
    if (array->element_count) {
        added.offset = TFFI_CALL(job, "sym_storage_offset", tensor).integer * array->element_size;
        used.begin = added.offset;
        used.end = used.begin + array->element_size;
        for (int32_t i = 0; i < array->rank; i++)
            used.end += (array->shape[i] - 1) * array->strides[i] * array->element_size;
    }
    storage_range *range = find_record(pickler, &added, used);
    if (!range)
        return;
    if (used.end > range->end)
        *range = (storage_range){range->begin, used.end, range->dtype, tensor};
    if (used.begin < range->begin)
        range->begin = used.begin;
    if (used.dtype != range->dtype)
        range->dtype = -1;
    if (range->dtype < 0)
        range->begin -= range->begin % WIDEST_ELEMENT;
    added.array.requires_grad = requires_grad;
    IO_APPEND(job, &pickler->tensors, added);
}

/* Newer dtypes have no class of storage: they go as bytes, and the tensor names its dtype. */
static void put_saved_tensor(pickler *pickler, const saved_tensor *next) {
    const tffi_array *array = &next->array;
    const storage_range *range = (storage_range *)pickler->records.items + next->record;
    const char *class = range->dtype < 0 ? NULL : io_dtype_name(IO_STORAGE_CLASS, range->dtype);
    pickler_open_call(pickler, "torch._utils", class ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
    pickler_put_code(pickler, OP_MARK);
    pickler_put_string(pickler, tffi_string("storage"));
    pickler_put_global(pickler, class ? "torch" : "torch.storage",
                       class ? class : "UntypedStorage");
    pickler_put_string(pickler, pickler->job->api->format(pickler->job, "%ld", next->record));
    pickler_put_string(pickler, tffi_string("cpu"));
    pickler_put_int(pickler, (range->end - range->begin) / (class ? array->element_size : 1));
    pickler_put_code(pickler, OP_TUPLE);
    pickler_put_code(pickler, OP_BINPERSID);
    pickler_put_int(pickler, (next->offset - range->begin) / array->element_size);
    pickler_put_ints(pickler, array->shape, array->rank);
    pickler_put_ints(pickler, array->strides, array->rank);
    pickler_put_bool(pickler, array->requires_grad);
    pickler_open_call(pickler, "collections", "OrderedDict"); /* of hooks */
    pickler_close_call(pickler);
    if (!class)
        pickler_put_named(pickler, tffi_dtype(array->dtype));
    pickler_close_call(pickler);
}

static void put_dense(pickler *pickler, tffi_value tensor, bool requires_grad) {
    if (!pickler->stream)
        add_tensor(pickler, tensor, requires_grad);
    else if (!pickler->job->status)
        put_saved_tensor(pickler, (saved_tensor *)pickler->tensors.items + pickler->next_tensor++);
}

/* Like torch.save, this keeps no requires_grad for a sparse tensor. */
static void put_sparse(pickler *pickler, tffi_value tensor, const tffi_array *array) {
    const char *const *part = inspect_sparse_parts(array->layout);
    if (!part) {
        TFFI_FAIL(pickler->job, TFFI_ERROR_TYPE, "only dense and sparse tensors can be saved");
        return;
    }
    pickler_open_call(pickler, "torch._utils", "_rebuild_sparse_tensor");
    pickler_put_named(pickler, tffi_tagged(TFFI_LAYOUT, array->layout));
    pickler_put_code(pickler, OP_MARK);
    for (; *part; part++) {
        tffi_value dense = TFFI_CALL(pickler->job, *part, tensor);
        int64_t count =
            pickler->stream ? 0 : pickler->job->api->describe(pickler->job, dense).element_count;
        if (__builtin_add_overflow(pickler->sparse_elements, count, &pickler->sparse_elements))
            pickler->sparse_elements = INT64_MAX;
        put_dense(pickler, dense, false);
    }
    pickler_put_ints(pickler, array->shape, array->rank);
    if (array->layout == TFFI_SPARSE_COO)
        pickler_put_bool(pickler, TFFI_CALL(pickler->job, "is_coalesced", tensor).integer != 0);
    pickler_put_code(pickler, OP_TUPLE);
    pickler_close_call(pickler);
}

static void put_new_tensor(pickler *pickler, tffi_value tensor) {
    tffi_array array = pickler->job->api->describe(pickler->job, tensor);
    if (io_is_quantized(array.dtype)) {
        TFFI_FAIL(pickler->job, TFFI_ERROR_TYPE,
                  "a quantized tensor can't be saved: dequantize it");
    } else if (array.layout != TFFI_STRIDED) {
        put_sparse(pickler, tensor, &array);
    } else if (tffi_device_type(array.device) == TFFI_META) {
        pickler_open_call(pickler, "torch._utils", "_rebuild_meta_tensor_no_storage");
        pickler_put_named(pickler, tffi_dtype(array.dtype));
        pickler_put_ints(pickler, array.shape, array.rank);
        pickler_put_ints(pickler, array.strides, array.rank);
        pickler_put_bool(pickler, array.requires_grad);
        pickler_close_call(pickler);
    } else {
        put_dense(pickler, tensor, array.requires_grad);
    }
}

/* A tensor that stands in two places is written once, so that it comes back as one leaf. */
void pickler_put_tensor(pickler *pickler, tffi_value tensor) {
    int64_t identity = TFFI_CALL(pickler->job, "autograd::_identity", tensor).integer;
    tffi_value key = tffi_span(TFFI_BYTES, &identity, sizeof identity);
    int64_t index = lookup_find(pickler->memo, key);
    if (index >= 0) {
        pickler_put_with(pickler, OP_LONG_BINGET, index, 4);
        return;
    }
    put_new_tensor(pickler, tensor);
    index = lookup_count(pickler->memo);
    pickler_put_with(pickler, OP_LONG_BINPUT, index, 4);
    lookup_set(pickler->job, &pickler->memo, key, index);
}

static tffi_value record_bytes(tffi_job *job, const storage_range *range) {
    tffi_value nothing = tffi_list(TFFI_ITEMS(tffi_int(0)));
    tffi_value bytes = TFFI_CALL(job, "new_empty", range->holder, nothing,
                                 tffi_named("dtype", tffi_dtype(TFFI_UINT8)));
    if (range->end)
        TFFI_CALL(job, "set_", bytes, TFFI_CALL(job, "torchffi::storage", range->holder),
                  tffi_int(range->begin),
                  tffi_list(TFFI_ITEMS(tffi_int(range->end - range->begin))));
    return bytes;
}

int64_t pickler_gather_records(pickler *pickler, io_vector *storages) {
    int64_t size = 0;
    for (int64_t i = 0; i < pickler->records.count; i++) {
        const storage_range *range = (storage_range *)pickler->records.items + i;
        tffi_value bytes = record_bytes(pickler->job, range);
        IO_APPEND(pickler->job, storages, bytes);
        size += range->end - range->begin;
    }
    return size;
}
