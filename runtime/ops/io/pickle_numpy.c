/* Turns the records of NumPy's arrays and numbers into tensors and numbers. One that a tensor can't
 * hold, or that isn't laid out as NumPy writes it, stays a record. */
#include "pickle.h"

/* Elements as they lie in the pickle. */
typedef struct elements {
    tffi_value dtype, bytes, shape;
    tffi_value axes; /* for each dimension, the one of `shape` that it is; or None */
    bool fortran;
} elements;

/* An item of a tuple, or None. */
static tffi_value field(tffi_value tuple, int64_t index) {
    return tuple.kind == TFFI_LIST && index < tuple.count ? tuple.items[index] : tffi_none();
}

/* A dtype is dtype("f8", ...), with a state that opens with a version and the byte order. */
static tffi_value code_of(tffi_value dtype) {
    bool is_dtype = inspect_is_text(inspect_find(dtype, RECORDS_CLASS), "numpy.dtype");
    return is_dtype ? field(inspect_find(dtype, "args"), 0) : tffi_none();
}

static bool is_big_endian(tffi_value dtype) {
    return inspect_is_text(field(inspect_find(dtype, "state"), 1), ">");
}

/* Python 2 wrote bytes as strings. */
static bool is_bytes(tffi_value value) {
    return value.kind == TFFI_BYTES || value.kind == TFFI_STRING;
}

static void swap_bytes(uint8_t *bytes, int64_t size, int width) {
    for (uint8_t *number = bytes; number < bytes + size; number += width)
        for (int i = 0; i < width / 2; i++) {
            uint8_t low = number[i];
            number[i] = number[width - 1 - i];
            number[width - 1 - i] = low;
        }
}

/* None if a tensor can't hold them. */
static tffi_value to_tensor(tffi_job *job, elements given) {
    tffi_value code = job->api->copy(job, code_of(given.dtype));
    int32_t type = code.kind == TFFI_STRING ? io_find_dtype(IO_NUMPY_CODE, code.text) : -1;
    if (type < 0 || given.shape.kind != TFFI_LIST || !is_bytes(given.bytes) ||
        io_byte_count(type, given.shape) != given.bytes.count)
        return tffi_none();
    tffi_value tensor =
        TFFI_CALL(job, "empty", given.fortran ? inspect_reversed(job, given.shape) : given.shape,
                  tffi_named("dtype", tffi_dtype(type)));
    tffi_array array = job->api->describe(job, tensor);
    if (array.data && given.bytes.count) {
        memcpy(array.data, given.bytes.data, (size_t)given.bytes.count);
        if (is_big_endian(given.dtype))
            swap_bytes(array.data, given.bytes.count, array.element_size >> (*code.text == 'c'));
    }
    if (given.axes.kind != TFFI_NONE)
        return TFFI_CALL(job, "detach", TFFI_CALL(job, "permute", tensor, given.axes));
    return given.fortran
               ? TFFI_CALL(job, "detach", TFFI_CALL(job, "torchffi::reverse_dims", tensor))
               : tensor;
}

/* The state is (version, shape, dtype, fortran, bytes). */
static tffi_value restore_array(tffi_job *job, tffi_value args, tffi_value state) {
    (void)args;
    return to_tensor(job, (elements){field(state, 2), field(state, 4), field(state, 1),
                                     .fortran = field(state, 3).integer != 0});
}

/* Protocol 5 has (bytes, dtype, shape, order), and after the order "K" the axes. */
static tffi_value restore_buffer(tffi_job *job, tffi_value args, tffi_value state) {
    (void)state;
    return to_tensor(job, (elements){field(args, 1), field(args, 0), field(args, 2), field(args, 4),
                                     inspect_is_text(field(args, 3), "F")});
}

/* From UTF-32, padded with NULs. */
static tffi_value to_string(tffi_job *job, tffi_value dtype, tffi_value bytes) {
    uint8_t *text = job->api->allocate(job, bytes.count + 1, 1);
    int64_t size = 0, padding = 0;
    for (int64_t i = 0; text && i + 4 <= bytes.count; i += 4) {
        uint32_t code = 0;
        memcpy(&code, bytes.text + i, 4);
        size += pickle_put_utf8(text + size, is_big_endian(dtype) ? __builtin_bswap32(code) : code);
        padding = code ? 0 : padding + 1;
    }
    return pickle_check_unicode(job, tffi_span(TFFI_STRING, text, size - padding));
}

/* (dtype, bytes) */
static tffi_value restore_scalar(tffi_job *job, tffi_value args, tffi_value state) {
    (void)state;
    tffi_value dtype = field(args, 0), bytes = field(args, 1), code = code_of(dtype);
    if (code.kind == TFFI_STRING && code.count > 0 && *code.text == 'U' && is_bytes(bytes))
        return to_string(job, dtype, bytes);
    int64_t mark = job->api->mark(job);
    tffi_value tensor = to_tensor(job, (elements){dtype, bytes, .shape = tffi_list(NULL, 0)});
    tffi_value number = tensor.kind == TFFI_NONE ? tensor : TFFI_CALL(job, "item", tensor);
    job->api->rewind(job, mark);
    return number;
}

static const struct {
    const char *name;
    tffi_value (*restore)(tffi_job *job, tffi_value args, tffi_value state);
} functions[] = {
    {"numpy._core.multiarray._reconstruct", restore_array},
    {"numpy._core.multiarray.scalar", restore_scalar},
    {"numpy._core.numeric._frombuffer", restore_buffer},
    /* Before NumPy 2. */
    {"numpy.core.multiarray._reconstruct", restore_array},
    {"numpy.core.multiarray.scalar", restore_scalar},
    {"numpy.core.numeric._frombuffer", restore_buffer},
};

tffi_value pickle_restore_numpy(tffi_job *job, const io_source *source, tffi_value record) {
    tffi_value name = inspect_find(record, RECORDS_CLASS), value = tffi_none();
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!job->status && inspect_is_text(name, functions[i].name))
            value = functions[i].restore(job, inspect_find(record, "args"),
                                         inspect_find(record, "state"));
    if (value.kind == TFFI_TENSOR)
        return io_source_place(job, source, value);
    return value.kind == TFFI_NONE ? record : value;
}
