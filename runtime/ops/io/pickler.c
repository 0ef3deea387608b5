/* Writes a value as a pickle of protocol 2, within what torch.load(weights_only=True) takes. */
#include "pickler.h"

static void put_value(pickler *pickler, tffi_value value);

/* Python keeps only the last of equal keys. */
static void check_keys(tffi_job *job, tffi_value dict) {
    int64_t mark = job->api->mark(job);
    lookup *strings = io_lookup_new(job), *others = io_lookup_new(job);
    for (int64_t i = 0; i < dict.count && !job->status; i += 2) {
        tffi_value key = tffi_named(NULL, dict.items[i]);
        lookup *seen = key.kind == TFFI_STRING ? strings : others;
        if (key.kind == TFFI_INT)
            key = job->api->format(job, "%ld", key.integer);
        if (key.kind == TFFI_TENSOR)
            key = job->api->format(job, "<tensor %#lx>",
                                   TFFI_CALL(job, "autograd::_identity", key).a);
        if (key.kind != TFFI_STRING)
            continue;
        if (lookup_find(seen, key) >= 0)
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "the key %.*s is given twice", IO_TEXT(key));
        lookup_set(job, &seen, key, 0);
    }
    job->api->rewind(job, mark);
}

/* Python can't hash a list, and R has no tuple, so a list in a key is written as a tuple. */
static void put_key(pickler *pickler, tffi_value key) {
    if (key.kind == TFFI_DICT) {
        TFFI_FAIL(pickler->job, TFFI_ERROR_TYPE, "a dict's key can't be a dict");
    } else if (key.kind == TFFI_LIST) {
        pickler_put_code(pickler, OP_MARK);
        for (int64_t i = 0; i < key.count && !pickler->job->status; i++)
            put_key(pickler, key.items[i]);
        pickler_put_code(pickler, OP_TUPLE);
    } else {
        put_value(pickler, key);
    }
}

static void put_container(pickler *pickler, tffi_value value) {
    value = io_names_to_dict(pickler->job, value);
    bool dict = value.kind == TFFI_DICT, tuple = !dict && value.flags & TFFI_TUPLE;
    if (dict && !pickler->stream)
        check_keys(pickler->job, value);
    if (!tuple)
        pickler_put_code(pickler, dict ? OP_EMPTY_DICT : OP_EMPTY_LIST);
    pickler_put_code(pickler, OP_MARK);
    for (int64_t i = 0; i < value.count && !pickler->job->status; i++)
        (dict && i % 2 == 0 ? put_key : put_value)(pickler, value.items[i]);
    pickler_put_code(pickler, tuple ? OP_TUPLE : dict ? OP_SETITEMS : OP_APPENDS);
}

static void put_value(pickler *pickler, tffi_value value) {
    switch (value.kind) {
    case TFFI_NONE:
        pickler_put_code(pickler, OP_NONE);
        break;
    case TFFI_BOOL:
        pickler_put_bool(pickler, value.integer != 0);
        break;
    case TFFI_INT:
    case TFFI_UINT:
    case TFFI_FLOAT:
    case TFFI_COMPLEX:
        pickler_put_number(pickler, value);
        break;
    case TFFI_STRING:
        pickler_put_string(pickler, value);
        break;
    case TFFI_BYTES:
        pickler_put_bytes(pickler, value);
        break;
    case TFFI_TENSOR:
        pickler_put_tensor(pickler, value);
        break;
    case TFFI_LIST:
    case TFFI_DICT:
        put_container(pickler, value);
        break;
    case TFFI_DTYPE:
    case TFFI_DEVICE:
    case TFFI_LAYOUT:
        pickler_put_named(pickler, value);
        break;
    default:
        TFFI_FAIL(pickler->job, TFFI_ERROR_TYPE,
                  "only tensors and plain data can be saved: for an object, save its state_dict");
    }
}

static void put_pickle(tffi_job *job, FILE *stream, const void *data) {
    pickler *pickler = (void *)data;
    pickler->memo = io_lookup_new(job);
    pickler->stream = stream;
    pickler_put_with(pickler, OP_PROTO, 2, 1);
    put_value(pickler, pickler->root);
    pickler_put_code(pickler, OP_STOP);
}

tffi_value pickle_write(tffi_job *job, tffi_value value, io_vector *storages) {
    pickler pickler = {.job = job, .root = value, .record_numbers = io_lookup_new(job)};
    put_pickle(job, NULL, &pickler);
    tffi_value pickled = io_write_bytes(job, put_pickle, &pickler);
    int64_t allowance = io_allowance(pickler_gather_records(&pickler, storages));
    /* A file that would exceed the reader's limits must fail now, while the caller has the value.
     */
    pickle_spend_parts(job, &allowance, pickler.sparse_elements);
    io_source written = io_memory_source(pickled.data, pickled.count);
    int64_t mark = job->api->mark(job);
    pickle_parse(job, &written, 0);
    job->api->rewind(job, mark);
    return pickled;
}
