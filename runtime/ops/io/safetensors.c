/* Reads and writes safetensors: a header's length in 8 bytes, a JSON header that gives each
 * tensor's dtype, shape and place, and then the elements, row-major and with no gaps. */
#include <stdlib.h>

#include "formats.h"
#include "json.h"

enum { LENGTH_SIZE = 8, WIDEST_ELEMENT = 8 };

static const char metadata_key[] = "__metadata__";

/* A shape in the file counts F4's nibbles, and one in libtorch counts its bytes. */
static int64_t packing(const char *dtype_name) { return strcmp(dtype_name, "F4") == 0 ? 2 : 1; }

/* ---- Reading ------------------------------------------------------------------------------- */

typedef struct entry {
    const char *name;
    int32_t dtype;
    tffi_value shape;
    int64_t begin, end; /* bytes from the end of the header */
    int64_t order;      /* its place in the header */
} entry;

static json_t *read_header(tffi_job *job, const io_source *source, int64_t *data_offset) {
    uint64_t length = 0;
    io_source_read(job, source, 0, LENGTH_SIZE, &length);
    json_t *header = io_read_json(job, source, LENGTH_SIZE, length);
    *data_offset = header ? LENGTH_SIZE + (int64_t)length : 0;
    return header;
}

static tffi_value parse_shape(tffi_job *job, const json_t *shape, int64_t per_element) {
    int64_t rank = (int64_t)json_array_size(shape);
    tffi_value *sizes = job->api->allocate(job, rank + 1, sizeof *sizes);
    if (!sizes)
        return tffi_none();
    for (int64_t i = 0; i < rank; i++) {
        const json_t *size = json_array_get(shape, (size_t)i);
        int64_t divisor = i == rank - 1 ? per_element : 1;
        if (json_is_integer(size) && json_integer_value(size) % divisor == 0)
            sizes[i] = tffi_int(json_integer_value(size) / divisor);
    }
    return tffi_list(sizes, rank);
}

static void parse_entry(tffi_job *job, json_t *json, entry *entry) {
    const char *dtype = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0, end = 0;
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                       "data_offsets", &begin, &end) != 0) {
        IO_CORRUPT(job, "its entry in the header is invalid: %s", error.text);
        return;
    }
    entry->dtype = io_find_dtype(IO_SAFETENSORS_NAME, dtype);
    entry->shape = parse_shape(job, shape, packing(dtype));
    entry->begin = begin;
    entry->end = end;
    int64_t size = entry->dtype < 0 ? -1 : io_byte_count(entry->dtype, entry->shape);
    if (entry->dtype < 0)
        IO_CORRUPT(job, "its dtype %.40s is not supported", dtype);
    else if (!json_is_array(shape) || size < 0 || (!entry->shape.count && packing(dtype) > 1))
        IO_CORRUPT(job, "its shape is invalid");
    else if (begin < 0 || end < begin || end - begin != size)
        IO_CORRUPT(job, "its shape takes %ld bytes, but its offsets are %lld and %lld", size, begin,
                   end);
}

static int compare_offsets(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The format forbids gaps and overlaps, so a file never yields more bytes than it has. */
static void check_offsets(tffi_job *job, const entry *entries, int64_t count, int64_t data_size) {
    int64_t end = 0;
    for (int64_t i = 0; i < count; end = entries[i++].end)
        if (entries[i].begin != end)
            IO_CORRUPT(job, "%.200s overlaps another tensor or leaves a gap", entries[i].name);
    if (end != data_size)
        IO_CORRUPT(job, "%s: its header declares %ld bytes of data, and it holds %ld",
                   end > data_size ? "cut short" : "corrupt", end, data_size);
}

tffi_value safetensors_read(tffi_job *job, const io_source *source) {
    int64_t data_offset = 0, count = 0;
    json_t *header = read_header(job, source, &data_offset), *json = NULL;
    json_object_del(header, metadata_key);
    int64_t capacity = (int64_t)json_object_size(header) + 1;
    entry *entries = job->api->allocate(job, capacity, sizeof *entries);
    tffi_value *pairs = job->api->allocate(job, 2 * capacity, sizeof *pairs);
    if (job->status)
        return tffi_none();

    const char *name = NULL;
    json_object_foreach(header, name, json) {
        entries[count] = (entry){.name = name, .order = count};
        parse_entry(job, json, &entries[count++]);
        io_prefix_error(job, name);
        if (job->status)
            return tffi_none();
    }
    qsort(entries, (size_t)count, sizeof *entries, compare_offsets);
    check_offsets(job, entries, count, source->size - data_offset);
    for (const entry *next = entries; next < entries + count && !job->status; next++) {
        pairs[2 * next->order] = tffi_string(next->name);
        tffi_value tensor =
            io_source_tensor(job, source, data_offset + next->begin, next->dtype, next->shape, 0);
        pairs[2 * next->order + 1] = io_source_relocate(job, source, tensor, tffi_string("cpu"));
    }
    return tffi_span(TFFI_DICT, pairs, 2 * count);
}

tffi_value safetensors_read_metadata(tffi_job *job, const io_source *source) {
    int64_t data_offset = 0;
    json_t *metadata = json_object_get(read_header(job, source, &data_offset), metadata_key);
    if (metadata && !json_is_object(metadata) && !json_is_null(metadata))
        return IO_CORRUPT(job, "its metadata is not an object");
    io_vector pairs = {0};
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach(metadata, name, text) {
        tffi_value key = tffi_string(name), value = IO_JSON_TEXT(text);
        if (!json_is_string(text))
            return IO_CORRUPT(job, "its metadata %.200s is not a string", name);
        IO_APPEND(job, &pairs, key);
        IO_APPEND(job, &pairs, value);
    }
    return tffi_span(TFFI_DICT, pairs.items, pairs.count);
}

/* ---- Writing ------------------------------------------------------------------------------- */

/* Takes `json` over. */
static void add_field(tffi_job *job, json_t *object, tffi_value key, json_t *json) {
    const char *text = key.count ? key.text : "";
    if (!io_is_utf8(key) || memchr(text, 0, (size_t)key.count))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a name must be UTF-8, without NUL characters");
    else if (json_object_getn(object, text, (size_t)key.count))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "the name %.*s is given twice", IO_TEXT(key));
    else if (json_object_setn(object, text, (size_t)key.count, json) != 0)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    json_decref(json);
}

static void add_metadata(tffi_job *job, json_t *header, tffi_value metadata) {
    json_t *fields = json_object();
    for (int64_t i = 0; i < metadata.count; i += 2) {
        tffi_value text = metadata.items[i + 1];
        if (!io_is_utf8(text))
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "metadata must be UTF-8");
        add_field(job, fields, metadata.items[i],
                  json_stringn(text.count ? text.text : "", (size_t)text.count));
    }
    add_field(job, header, tffi_string(metadata_key), fields);
}

/* Describes the tensor of a name and value, and fails for what the format can't hold. */
static tffi_array describe_entry(tffi_job *job, tffi_value name, tffi_value tensor) {
    if (name.kind != TFFI_STRING)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "safetensors takes only strings as names");
    else if (inspect_is_text(name, metadata_key))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "safetensors reserves the name %s", metadata_key);
    else if (tensor.kind != TFFI_TENSOR)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "%.*s is not a tensor: nested values need the pt format",
                  IO_TEXT(name));
    tffi_array array = job->api->describe(job, tensor);
    if (job->status)
        return array;
    const char *dtype = io_dtype_name(IO_SAFETENSORS_NAME, array.dtype);
    if (array.layout != TFFI_STRIDED)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "%.*s is not dense: use the pt format", IO_TEXT(name));
    else if (!dtype)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "%.*s is %s, which safetensors lacks", IO_TEXT(name),
                  ops_api->dtype_info(array.dtype)->name);
    else if (array.rank == 0 && packing(dtype) > 1)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "%.*s is packed, and needs a dimension", IO_TEXT(name));
    return array;
}

static json_t *format_entry(const tffi_array *array, json_int_t begin) {
    const char *dtype = io_dtype_name(IO_SAFETENSORS_NAME, array->dtype);
    json_t *shape = json_array();
    for (int32_t i = 0; i < array->rank; i++) {
        int64_t size = array->shape[i] * (i == array->rank - 1 ? packing(dtype) : 1);
        if (json_array_append_new(shape, json_integer(size)) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    json_int_t end = begin + array->element_count * array->element_size;
    return json_pack("{s:s, s:o, s:[II]}", "dtype", dtype, "shape", shape, "data_offsets", begin,
                     end);
}

/* Spaces pad the header, so that the data starts aligned. */
static void write_header(tffi_job *job, FILE *stream, const json_t *header) {
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    int64_t padded = ((int64_t)length + WIDEST_ELEMENT - 1) / WIDEST_ELEMENT * WIDEST_ELEMENT;
    io_check_header_size(job, "JSON", (uint64_t)padded);
    char *text = job->api->allocate(job, padded + 1, 1);
    if (!text)
        return;
    memset(text, ' ', (size_t)padded);
    if (length == 0 || json_dumpb(header, text, length, JSON_COMPACT) != length)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    io_check_json_limits(job, text, padded);
    io_write(job, stream, &padded, LENGTH_SIZE);
    io_write(job, stream, text, padded);
}

static void write_elements(tffi_job *job, FILE *stream, tffi_value tensor,
                           const tffi_array *array) {
    int64_t size = array->element_count * array->element_size, mark = job->api->mark(job);
    void *elements = array->data;
    if (size && (!elements || !array->contiguous || array->device)) {
        elements = job->api->allocate(job, size, 1);
        job->api->copy_out(job, tensor, -1, TFFI_ROW_MAJOR, elements, size);
    }
    io_write(job, stream, elements, size);
    job->api->rewind(job, mark);
}

/* The header keeps the caller's order. The data goes widest elements first, which aligns every
 * tensor without gaps, so that the file can be mapped. */
static void write_tensors(tffi_job *job, FILE *stream, json_t *header, const tffi_value *pairs,
                          const tffi_array *arrays, int64_t count) {
    int64_t *begins = job->api->allocate(job, count + 1, sizeof *begins), end = 0;
    for (int32_t width = WIDEST_ELEMENT; width && !job->status; width /= 2)
        for (int64_t i = 0; i < count; i++)
            if (arrays[i].element_size == width) {
                int64_t size = 0;
                begins[i] = end;
                if (__builtin_mul_overflow(arrays[i].element_count, width, &size) ||
                    __builtin_add_overflow(end, size, &end))
                    TFFI_FAIL(job, TFFI_ERROR_VALUE, "the tensors are too large for a file");
            }
    for (int64_t i = 0; i < count && !job->status; i++)
        add_field(job, header, pairs[2 * i], format_entry(&arrays[i], begins[i]));
    write_header(job, stream, header);
    for (int32_t width = WIDEST_ELEMENT; width; width /= 2)
        for (int64_t i = 0; i < count && !job->status; i++)
            if (arrays[i].element_size == width)
                write_elements(job, stream, pairs[2 * i + 1], &arrays[i]);
}

void safetensors_write(tffi_job *job, FILE *stream, const void *saving) {
    const io_saving *saved = saving;
    tffi_value tensors = io_names_to_dict(job, saved->value);
    if (tensors.kind != TFFI_DICT && (tensors.kind != TFFI_LIST || tensors.count))
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "safetensors holds a dict of tensors: use the pt format");
    json_t *header = io_own_json(job, json_object());
    if (job->status)
        return;
    if (saved->metadata.kind != TFFI_NONE)
        add_metadata(job, header, saved->metadata);
    int64_t count = tensors.count / 2;
    tffi_array *arrays = job->api->allocate(job, count + 1, sizeof *arrays);
    for (int64_t i = 0; i < count && !job->status; i++)
        arrays[i] = describe_entry(job, tensors.items[2 * i], tensors.items[2 * i + 1]);
    write_tensors(job, stream, header, tensors.items, arrays, count);
}
