/* Reads and writes the zip archives of torch.save and libtorch, whose record "data.pkl" holds the
 * value and whose records "data/KEY" hold the storages.
 *
 * libtorch's reader finds the records. It verifies no checksums and can't map, so records that
 * are stored as they are, which is how libtorch writes these, are then read here. */
#include <libdeflate.h>

#include "formats.h"
#include "pickle.h"

typedef struct zip_file {
    const io_source *source;
    tffi_value reader;
    int64_t allowance; /* how many more bytes its records may yield */
} zip_file;

typedef struct zip_record {
    tffi_value name;
    int64_t offset, size; /* the size is -1 if there is no such record */
    bool stored;
    uint32_t crc;
} zip_record;

/* libtorch follows a record's data with a descriptor: a signature, the CRC-32, and the size in the
 * file. One that stands right after `size` bytes and gives that size means no compression. */
static void read_descriptor(tffi_job *job, const io_source *source, zip_record *record) {
    enum { SIGNATURE = 0x08074b50 };
    struct {
        uint32_t signature, crc, size;
    } descriptor = {0};
    if (record->size <= source->size - record->offset - (int64_t)sizeof descriptor)
        io_source_read(job, source, record->offset + record->size, sizeof descriptor, &descriptor);
    record->stored = descriptor.signature == SIGNATURE && descriptor.size == (uint32_t)record->size;
    record->crc = record->stored && source->loading.verify ? descriptor.crc : 0;
}

static zip_record find_record(tffi_job *job, zip_file *file, tffi_value name) {
    zip_record record = {.name = name, .size = -1};
    tffi_value place = TFFI_CALL(job, "io::_zip_find", file->reader, name);
    if (place.kind == TFFI_NONE)
        return record;
    if (place.items[1].a > (uint64_t)file->allowance)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "its records inflate past %d times its size",
                  IO_MAX_INFLATION);
    if (!io_source_holds(job, file->source, place.items[0].integer, 0))
        return record;
    record.offset = place.items[0].integer;
    record.size = place.items[1].integer;
    file->allowance -= record.size;
    read_descriptor(job, file->source, &record);
    return record;
}

/* A record that describes the rest, as a string in the job's memory. None if it is absent. */
static tffi_value read_record(tffi_job *job, zip_file *file, const char *name) {
    zip_record record = find_record(job, file, tffi_string(name));
    if (record.size < 0)
        return tffi_none();
    if (record.size > IO_MAX_HEADER)
        return TFFI_FAIL(job, TFFI_ERROR_LIMIT, "its %s is past the limit of %d bytes", name,
                         IO_MAX_HEADER);
    const void *bytes = record.stored
                            ? io_source_view(job, file->source, record.offset, record.size)
                            : job->api
                                  ->describe(job, TFFI_CALL(job, "io::_zip_extract", file->reader,
                                                            record.name, tffi_dtype(TFFI_UINT8)))
                                  .data;
    if (!job->status && record.crc)
        io_check_crc(job, record.crc, libdeflate_crc32(0, bytes, (size_t)record.size));
    io_blame(job, name);
    return job->status ? tffi_none() : tffi_span(TFFI_STRING, bytes, record.size);
}

static tffi_value fetch_storage(tffi_job *job, void *data, const pickle_storage *storage) {
    zip_file *file = data;
    tffi_value name = job->api->format(job, "data/%.*s", IO_TEXT(storage->key)), tensor;
    zip_record record = find_record(job, file, name);
    if (record.size < 0)
        return IO_CORRUPT(job, "its record %s is missing", name.text);
    if (record.size != storage->size)
        return IO_CORRUPT(job, "its pickle declares %ld bytes in %s, which holds %ld",
                          storage->size, name.text, record.size);
    if (record.stored || record.size == 0)
        tensor = io_source_tensor(job, file->source, record.offset, storage->dtype,
                                  tffi_list(TFFI_ITEMS(tffi_int(storage->count))), record.crc);
    else
        tensor = io_source_place(
            job, file->source,
            TFFI_CALL(job, "io::_zip_extract", file->reader, name, tffi_dtype(storage->dtype)));
    io_blame(job, name.text);
    return tensor;
}

tffi_value zip_read(tffi_job *job, const io_source *source) {
    tffi_value read = io_source_function(job, source);
    zip_file file = {source, TFFI_CALL(job, "io::_zip_open", read, tffi_int(source->size)),
                     IO_MAX_INFLATION * source->size + IO_FREE_INFLATION};
    io_blame(job, "its zip archive is cut short, corrupt or not PyTorch's");
    tffi_value order = read_record(job, &file, "byteorder");
    if (order.kind != TFFI_NONE && !inspect_is_text(order, "little"))
        return IO_CORRUPT(job, "it was saved on a big-endian machine, which is not supported");
    tffi_value text = read_record(job, &file, "data.pkl");
    if (text.kind == TFFI_NONE)
        return IO_CORRUPT(job, "its zip archive has no data.pkl (a .pt2 package needs aoti::load)");
    io_source pickled = io_memory_source(text.data, text.count);
    return pickle_evaluate(job, pickle_parse(job, &pickled, 0).root, fetch_storage, &file);
}

static void add_record(tffi_job *job, io_vector *records, tffi_value name, tffi_value content) {
    IO_APPEND(job, records, name);
    IO_APPEND(job, records, content);
}

void zip_write(tffi_job *job, FILE *stream, const void *saving) {
    io_vector storages = {0}, records = {0};
    tffi_value pickled = pickle_write(job, ((const io_saving *)saving)->value, &storages);
    add_record(job, &records, tffi_string("data.pkl"), pickled);
    add_record(job, &records, tffi_string("byteorder"), tffi_string("little"));
    for (int64_t i = 0; i < storages.count; i++)
        add_record(job, &records, job->api->format(job, "data/%ld", i),
                   ((tffi_value *)storages.items)[i]);
    TFFI_CALL(job, "io::_zip_write", io_stream_function(job, stream),
              tffi_span(TFFI_DICT, records.items, records.count));
}
