/* Reads and writes the archives of torch.save and libtorch: zips whose record "data.pkl" holds the
 * value, and whose records "data/KEY" hold the storages. */
#include <stdlib.h>

#include "formats.h"
#include "pickle.h"
#include "zip.h"

/* A record that describes the rest, as a string in the job's memory. None if it is absent. */
static tffi_value read_record(tffi_job *job, zip_archive *archive, const char *name) {
    if (job->status)
        return tffi_none();
    zip_record record = zip_find(job, archive, tffi_string(name));
    const uint8_t *bytes = NULL;
    if (record.size >= 0) {
        /* A pickle may hold arrays of any size. Its parser counts the rest. */
        if (record.deflated || strcmp(name, "data.pkl") != 0)
            io_check_header_size(job, "record", (uint64_t)record.size);
        bytes = zip_bytes(job, archive, &record);
    }
    io_prefix_error(job, name);
    return bytes ? tffi_span(TFFI_STRING, bytes, record.size) : tffi_none();
}

static tffi_value fetch_storage(tffi_job *job, void *archive, const pickle_storage *storage) {
    tffi_value name = job->api->format(job, "data/%.*s", IO_TEXT(storage->key));
    tffi_value tensor = tffi_none();
    zip_record record = zip_find(job, archive, name);
    if (record.size < 0)
        IO_CORRUPT(job, "the record is missing");
    else if (record.size != storage->size)
        IO_CORRUPT(job, "the pickle declares %ld bytes in this record, which holds %ld",
                   storage->size, record.size);
    else
        tensor = zip_tensor(job, archive, &record, storage->dtype);
    io_prefix_error(job, name.text);
    return tensor;
}

tffi_value archive_read(tffi_job *job, const io_source *source) {
    zip_archive archive = zip_open(job, source);
    tffi_value order = read_record(job, &archive, "byteorder");
    if (order.kind != TFFI_NONE && !inspect_is_text(order, "little"))
        return IO_CORRUPT(job, "it was saved on a big-endian machine, which is not supported");
    tffi_value text = read_record(job, &archive, "data.pkl");
    if (text.kind == TFFI_NONE)
        return IO_CORRUPT(job, "this zip has no data.pkl, so torch.save didn't write it (a .pt2 "
                               "package needs aoti::load)");
    io_source pickled = io_memory_source(text.data, text.count);
    return pickle_evaluate(job, pickle_parse(job, &pickled, 0).root, source, fetch_storage,
                           &archive);
}

void archive_check_opening(tffi_job *job, const io_source *source, int64_t newest_version) {
    zip_archive archive = zip_open(job, source);
    read_record(job, &archive, ".data/serialization_id");
    tffi_value text = read_record(job, &archive, ".data/version");
    if (text.kind == TFFI_NONE)
        text = read_record(job, &archive, "version");
    if (text.kind == TFFI_NONE || !archive.has_folder) {
        IO_CORRUPT(job, "this zip has no folder with a version in it, so libtorch didn't write it");
        return;
    }
    int64_t version = strtol(job->api->format(job, "%.*s", IO_TEXT(text)).text, NULL, 10);
    if (version < 1)
        IO_CORRUPT(job, "corrupt: its format's version is not a positive number");
    else if (version > newest_version)
        IO_CORRUPT(job, "its format has version %ld, and this libtorch reads up to %ld", version,
                   newest_version);
}

void archive_check_package(tffi_job *job, const io_source *source, tffi_value model) {
    zip_archive archive = zip_open(job, source);
    const char *folder = job->api->format(job, "aotinductor/%.*s/", IO_TEXT(model)).text;
    if (job->status || zip_has_part(&archive, folder))
        return;
    if (zip_has_part(&archive, "aotinductor/"))
        IO_CORRUPT(job, "this package has no model named \"%.*s\"", IO_TEXT(model));
    else
        IO_CORRUPT(job,
                   "this zip holds no compiled code: aoti_compile_and_package writes that, and "
                   "torch.export.save and torch.save don't");
}

static void add_record(tffi_job *job, io_vector *records, tffi_value name, tffi_value content) {
    IO_APPEND(job, records, name);
    IO_APPEND(job, records, content);
}

void archive_write(tffi_job *job, FILE *stream, const void *saving) {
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
