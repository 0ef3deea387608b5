/* Our stand-ins for the Python functions and classes that make tensors and plain data. Hooks and
 * Python attributes of tensors are dropped. */
#include "pickle.h"

/* ---- Tensors ------------------------------------------------------------------------------- */

/* The parameters that the functions for dense tensors open with. */
enum { STORAGE, OFFSET, SHAPE, STRIDES };

/* Whether every element of a view lies in the first `capacity` of its storage. */
static bool view_fits(const tffi_value *args, int64_t capacity) {
    int64_t last = args[OFFSET].integer, rank = args[SHAPE].count;
    bool empty = false, overflowed = false;
    if (last < 0 || args[STRIDES].count != rank)
        return false;
    for (int64_t i = 0; i < rank; i++) {
        tffi_value size = args[SHAPE].items[i], stride = args[STRIDES].items[i];
        if (size.kind != TFFI_INT || stride.kind != TFFI_INT || size.integer < 0 ||
            stride.integer < 0)
            return false;
        int64_t reach = 0;
        empty |= size.integer == 0;
        overflowed |= __builtin_mul_overflow(size.integer - 1, stride.integer, &reach) ||
                      __builtin_add_overflow(last, reach, &last);
    }
    return empty || (!overflowed && last < capacity);
}

/* Points a new tensor at its storage. set_ itself would grow a storage that is too small. */
static tffi_value attach(tffi_job *job, tffi_value tensor, const tffi_value *args) {
    tffi_array storage = job->api->describe(job, args[STORAGE]);
    int32_t element_size = job->api->describe(job, tensor).element_size;
    if (job->status)
        return tffi_none();
    int64_t size = storage.element_count * storage.element_size;
    if (!view_fits(args, size / element_size))
        return IO_CORRUPT(job, "a tensor declares more data than its storage of %ld bytes", size);
    TFFI_CALL(job, "set_.source_Tensor_storage_offset", tensor, args[STORAGE], args[OFFSET],
              args[SHAPE], args[STRIDES]);
    return TFFI_CALL(job, "torchffi::_count_share", tensor);
}

static tffi_value device_of(const tffi_array *array) {
    return tffi_named("device", tffi_tagged(TFFI_DEVICE, array->device));
}

/* `dtype` is None for the storage's own. */
static tffi_value view_storage(tffi_job *job, const tffi_value *args, tffi_value dtype) {
    tffi_array storage = job->api->describe(job, args[STORAGE]);
    if (dtype.kind == TFFI_NONE)
        dtype = tffi_dtype(storage.dtype);
    if (io_is_quantized(dtype.integer))
        return IO_CORRUPT(job, "a quantized tensor has no scale");
    tffi_value tensor = TFFI_CALL(job, "empty", tffi_list(TFFI_ITEMS(tffi_int(0))),
                                  tffi_named("dtype", dtype), device_of(&storage));
    return attach(job, tensor, args);
}

static tffi_value with_gradient(tffi_job *job, tffi_value tensor, tffi_value requires_grad) {
    if (requires_grad.integer)
        TFFI_CALL(job, "requires_grad_", tensor);
    return tensor;
}

/* `metadata` is None, or a dict that says whether the tensor is lazily conjugated or negated. */
static tffi_value with_metadata(tffi_job *job, tffi_value tensor, tffi_value metadata) {
    for (int64_t i = 0; metadata.kind == TFFI_DICT && i < metadata.count; i += 2) {
        bool conjugated = inspect_is_text(metadata.items[i], "conj");
        if (!conjugated && !inspect_is_text(metadata.items[i], "neg"))
            return IO_CORRUPT(job, "a tensor has metadata for a device that is not supported");
        if (metadata.items[i + 1].integer)
            tensor = TFFI_CALL(job, "detach",
                               TFFI_CALL(job, conjugated ? "_conj" : "_neg_view", tensor));
    }
    return tensor;
}

/* (storage, offset, shape, strides, requires_grad, hooks, metadata) */
static tffi_value build_tensor(tffi_job *job, const tffi_value *args) {
    tffi_value tensor = view_storage(job, args, tffi_none());
    return with_gradient(job, with_metadata(job, tensor, args[6]), args[4]);
}

/* (storage, offset, shape, strides, requires_grad, hooks, dtype, metadata) */
static tffi_value build_typed_tensor(tffi_job *job, const tffi_value *args) {
    tffi_value tensor = view_storage(job, args, args[6]);
    return with_gradient(job, with_metadata(job, tensor, args[7]), args[4]);
}

/* Each index or scale costs time and memory, so a stride of 0 must not multiply them. */
static bool is_expanded(tffi_job *job, tffi_value tensor) {
    tffi_array array = job->api->describe(job, tensor);
    int64_t span = 1;
    for (int32_t i = 0; array.strides && array.element_count && array.data && i < array.rank; i++)
        span += (array.shape[i] - 1) * array.strides[i];
    return array.element_count > span;
}

/* (storage, offset, shape, strides, (scheme, scale, zero_point, axis if per channel), ...) */
static tffi_value build_quantized_tensor(tffi_job *job, const tffi_value *args) {
    tffi_array storage = job->api->describe(job, args[STORAGE]);
    tffi_value dtype = tffi_named("dtype", tffi_dtype(storage.dtype));
    tffi_value nothing = tffi_list(TFFI_ITEMS(tffi_int(0))), scheme = args[4];
    if (!io_is_quantized(storage.dtype) || scheme.count < 3 || scheme.count > 4)
        return IO_CORRUPT(job, "a quantized tensor has an invalid dtype or scheme");
    const tffi_value *field = scheme.items;
    if (scheme.count == 3)
        return attach(job,
                      TFFI_CALL(job, "_empty_affine_quantized", nothing, dtype, device_of(&storage),
                                tffi_named("scale", field[1]), tffi_named("zero_point", field[2])),
                      args);

    int64_t channels = job->api->describe(job, field[1]).element_count, axis = field[3].integer;
    if (axis < 0 || axis >= args[SHAPE].count || args[SHAPE].items[axis].integer != channels ||
        job->api->describe(job, field[2]).element_count != channels || is_expanded(job, field[1]) ||
        is_expanded(job, field[2]))
        return IO_CORRUPT(job, "a quantized tensor lacks a scale or zero point for each channel");
    return attach(job,
                  TFFI_CALL(job, "_empty_per_channel_affine_quantized", nothing, dtype,
                            device_of(&storage), tffi_named("scales", field[1]),
                            tffi_named("zero_points", field[2]), tffi_named("axis", field[3])),
                  args);
}

/* (dtype, shape, strides, requires_grad) */
static tffi_value build_meta_tensor(tffi_job *job, const tffi_value *args) {
    tffi_value tensor =
        TFFI_CALL(job, "empty_strided", args[1], args[2], tffi_named("dtype", args[0]),
                  tffi_named("device", tffi_string("meta")));
    return with_gradient(job, tensor, args[3]);
}

/* (layout, parts). Kernels trust a sparse tensor's indices, so libtorch checks them first. */
static tffi_value build_sparse_tensor(tffi_job *job, const tffi_value *args) {
    const tffi_value *part = args[1].items;
    bool coordinates = args[0].kind == TFFI_LAYOUT && args[0].integer == TFFI_SPARSE_COO;
    if ((args[1].count != 4 && args[1].count != 4 - coordinates) || is_expanded(job, part[0]) ||
        (!coordinates && is_expanded(job, part[1])))
        return IO_CORRUPT(job, "a sparse tensor's parts are invalid");
    tffi_array values = job->api->describe(job, part[coordinates ? 1 : 2]);
    tffi_value dtype = tffi_named("dtype", tffi_dtype(values.dtype));
    if (coordinates) {
        tffi_value coalesced =
            tffi_named("is_coalesced", args[1].count == 4 ? part[3] : tffi_none());
        TFFI_CALL(job, "_validate_sparse_coo_tensor_args", part[0], part[1], part[2], coalesced);
        return TFFI_CALL(job, "sparse_coo_tensor", part[0], part[1], part[2], dtype,
                         device_of(&values), coalesced);
    }
    TFFI_CALL(job, "_validate_sparse_compressed_tensor_args", part[0], part[1], part[2], part[3],
              args[0]);
    return TFFI_CALL(job, "sparse_compressed_tensor", part[0], part[1], part[2], part[3], dtype,
                     device_of(&values), tffi_named("layout", args[0]));
}

/* (tensor, requires_grad, ...). The tensor may also stand elsewhere, without a gradient. */
static tffi_value build_parameter(tffi_job *job, const tffi_value *args) {
    tffi_value requires_grad = args[1].kind == TFFI_NONE ? tffi_bool(true) : args[1];
    return with_gradient(job, TFFI_CALL(job, "detach", args[0]), requires_grad);
}

/* (tensor, dtype, device, requires_grad), from a device that has no storages, such as XLA. */
static tffi_value build_device_tensor(tffi_job *job, const tffi_value *args) {
    tffi_value cast = TFFI_CALL(job, "to.dtype", args[0], args[1]);
    return with_gradient(job, TFFI_CALL(job, "detach", cast), args[3]);
}

/* ---- Plain data ---------------------------------------------------------------------------- */

static const char *after(const char *prefix, const char *name) {
    return inspect_starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

static tffi_value build_same(tffi_job *job, const tffi_value *args) {
    (void)job;
    return args[0];
}

static tffi_value build_list(tffi_job *job, const tffi_value *args) {
    (void)job;
    return tffi_list(args[0].items, args[0].count);
}

static tffi_value build_bytes(tffi_job *job, const tffi_value *args) {
    (void)job;
    return tffi_span(TFFI_BYTES, args[0].data, args[0].count);
}

/* From nothing, from a dict, or from a list of pairs as Python 2 wrote it. */
static tffi_value build_dict(tffi_job *job, const tffi_value *args) {
    if (args[0].kind == TFFI_DICT)
        return args[0];
    bool valid = args[0].kind == TFFI_NONE || args[0].kind == TFFI_LIST;
    io_vector pairs = {0};
    for (int64_t i = 0; valid && i < args[0].count; i++) {
        tffi_value pair = args[0].items[i];
        valid = pair.kind == TFFI_LIST && pair.count == 2 &&
                IO_APPEND(job, &pairs, pair.items[0]) && IO_APPEND(job, &pairs, pair.items[1]);
    }
    return valid ? tffi_span(TFFI_DICT, pairs.items, pairs.count) : tffi_none();
}

/* Protocol 2 has no bytes, and spells them as text of the first 256 code points. */
static tffi_value build_encoded_bytes(tffi_job *job, const tffi_value *args) {
    const uint8_t *text = args[0].data;
    uint8_t *bytes = job->api->allocate(job, args[0].count + 1, 1);
    int64_t size = 0;
    bool valid = bytes && inspect_is_text(args[1], "latin1");
    for (int64_t i = 0; valid && i < args[0].count; i++) {
        uint8_t byte = text[i];
        valid = byte < 0xc4;
        bytes[size++] = byte < 0x80 ? byte : (uint8_t)(byte << 6 | (text[++i] & 0x3f));
    }
    return valid ? tffi_span(TFFI_BYTES, bytes, size) : tffi_none();
}

static tffi_value build_complex(tffi_job *job, const tffi_value *args) {
    (void)job;
    return (tffi_value){.kind = TFFI_COMPLEX, .real = args[0].real, .imaginary = args[1].real};
}

/* The device or layout whose name follows a prefix. None for one that this runtime lacks. */
static tffi_value find_code(uint32_t kind, const char *prefix, tffi_value text) {
    const char *name = after(prefix, text.text);
    int32_t code = name ? ops_api->code_find(kind, name, strlen(name)) : -1;
    return code < 0 ? tffi_none() : tffi_tagged(kind, code);
}

/* (type, index). The device needn't exist here. */
static tffi_value build_device(tffi_job *job, const tffi_value *args) {
    const char *format = args[1].kind == TFFI_INT ? "%.*s:%ld" : "%.*s";
    return find_code(TFFI_DEVICE, "",
                     job->api->format(job, format, IO_TEXT(args[0]), args[1].integer));
}

static tffi_value build_layout(tffi_job *job, const tffi_value *args) {
    return find_code(TFFI_LAYOUT, "torch.", job->api->format(job, "%.*s", IO_TEXT(args[0])));
}

/* ---- Names --------------------------------------------------------------------------------- */

static const pickle_global globals[] = {
    {"torch._utils._rebuild_tensor_v2", "Sillb_|*", build_tensor},
    {"torch._utils._rebuild_tensor_v3", "Sillb_d|*", build_typed_tensor},
    {"torch._utils._rebuild_tensor", "Sill", build_tensor},
    {"torch._utils._rebuild_qtensor", "Sillp__", build_quantized_tensor},
    {"torch._utils._rebuild_meta_tensor_no_storage", "dllb", build_meta_tensor},
    {"torch._utils._rebuild_sparse_tensor", "*p", build_sparse_tensor},
    {"torch._utils._rebuild_parameter", "Tb_", build_parameter},
    {"torch._utils._rebuild_parameter_with_state", "Tb__", build_parameter},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", "Td_b", build_device_tensor},
    {"torch._utils._rebuild_device_tensor_from_numpy", "Td_b", build_device_tensor},
    {"torch.nn.parameter.Parameter", "T|b", build_parameter},
    {"torch.Size", "l", build_same},
    {"torch.device", "s|i", build_device},
    {"torch.serialization._get_layout", "s", build_layout},
    {"collections.OrderedDict", "|*", build_dict},
    {"collections.Counter", "|m", build_dict},
    {"builtins.set", "|l", build_list},
    {"builtins.frozenset", "|l", build_list},
    {"builtins.bytes", "|y", build_bytes},
    {"builtins.bytearray", "|y", build_bytes},
    {"builtins.complex", "ff", build_complex},
    {"_codecs.encode", "ss", build_encoded_bytes},
    /* libtorch's pickler tags containers with their types. */
    {"torch.jit._pickle.restore_type_tag", "*s", build_same},
    {"torch.jit._pickle.build_intlist", "l", build_same},
    {"torch.jit._pickle.build_doublelist", "l", build_same},
    {"torch.jit._pickle.build_boollist", "l", build_same},
    {"torch.jit._pickle.build_tensorlist", "l", build_same},
};

const pickle_global *pickle_find_global(const char *name) {
    for (size_t i = 0; i < sizeof globals / sizeof *globals; i++)
        if (strcmp(globals[i].name, name) == 0)
            return &globals[i];
    return NULL;
}

int32_t pickle_find_dtype(const char *name) {
    if (strcmp(name, "torch.storage.UntypedStorage") == 0)
        return TFFI_UINT8;
    if (after("torch.cuda.", name))
        return io_find_dtype(IO_STORAGE_CLASS, after("torch.cuda.", name));
    const char *member = after("torch.", name);
    int32_t dtype = member ? io_find_dtype(IO_STORAGE_CLASS, member) : -1;
    return member && dtype < 0 ? ops_api->code_find(TFFI_DTYPE, member, strlen(member)) : dtype;
}
