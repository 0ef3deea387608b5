/* Reads zip archives, zip64 included, whose records are stored or deflated.
 *
 * libtorch's reader won't serve. It tells neither a record's checksum nor whether it is compressed,
 * which mapping needs, and it inflates some records of any size before a limit can be checked. */
#include "zip.h"

#include <libdeflate.h>

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    ENTRY_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    ZIP64_END_SIGNATURE = 0x06064b50,
    LOCATOR_SIGNATURE = 0x07064b50,
};
enum { STORED = 0, DEFLATED = 8, ENCRYPTED = 1, ZIP64_TAG = 1 };

/* A name and extra fields follow this, and then the record's data. */
typedef struct __attribute__((packed)) local_header {
    uint32_t signature;
    uint8_t repeated_in_the_entry[22];
    uint16_t name_length, extras_length;
} local_header;

/* An item of the directory. A name, extra fields and a comment follow it. */
typedef struct __attribute__((packed)) entry {
    uint32_t signature;
    uint16_t versions[2], flags, method, time, date;
    uint32_t crc, packed_size, size;
    uint16_t name_length, extras_length, comment_length, disk, attributes[3];
    uint32_t header_offset;
} entry;

/* An archive ends with the directory, perhaps a zip64 end and its locator, an end and a comment. */
typedef struct __attribute__((packed)) zip64_end {
    uint32_t signature;
    uint8_t versions_disks_and_counts[36];
    int64_t directory_size, directory_offset;
} zip64_end;

typedef struct __attribute__((packed)) locator {
    uint32_t signature, disk;
    int64_t zip64_end_offset;
    uint32_t disk_count;
} locator;

typedef struct __attribute__((packed)) end {
    uint32_t signature;
    uint16_t disks_and_counts[4];
    uint32_t directory_size, directory_offset;
    uint16_t comment_length;
} end;

#define READ(job, source, offset, into) io_source_read(job, source, offset, sizeof(into), &(into))

/* ---- The directory ------------------------------------------------------------------------- */

/* The offset of the end, which a comment of any length may follow. -1 on failure. */
static int64_t find_end(tffi_job *job, const io_source *source, end *result) {
    const int64_t longest = sizeof *result + UINT16_MAX;
    int64_t size = source->size < longest ? source->size : longest, start = source->size - size;
    const uint8_t *tail = io_source_view(job, source, start, size);
    for (int64_t offset = size - (int64_t)sizeof *result; tail && offset >= 0; offset--) {
        memcpy(result, tail + offset, sizeof *result);
        if (result->signature == END_SIGNATURE)
            return start + offset;
    }
    IO_CORRUPT(job, "cut short or corrupt: its zip archive has no end");
    return -1;
}

static io_source read_directory(tffi_job *job, const io_source *source) {
    end narrow = {0};
    locator pointer = {0};
    int64_t locator_offset = find_end(job, source, &narrow) - (int64_t)sizeof pointer;
    zip64_end wide = {ZIP64_END_SIGNATURE, {0}, narrow.directory_size, narrow.directory_offset};
    if (locator_offset >= 0 && READ(job, source, locator_offset, pointer) &&
        pointer.signature == LOCATOR_SIGNATURE)
        READ(job, source, pointer.zip64_end_offset, wide);
    if (wide.signature != ZIP64_END_SIGNATURE)
        IO_CORRUPT(job, "corrupt: its zip64 end is not where the archive says");
    io_check_header_size(job, "zip directory", (uint64_t)wide.directory_size);
    const uint8_t *bytes = io_source_view(job, source, wide.directory_offset, wide.directory_size);
    return io_memory_source(bytes, bytes ? wide.directory_size : 0);
}

/* As for libtorch, the first record says which folder holds them all. */
zip_archive zip_open(tffi_job *job, const io_source *source) {
    zip_archive archive = {source, read_directory(job, source), io_lookup_new(job),
                           io_allowance(source->size)};
    const io_source *directory = &archive.directory;
    const uint8_t *folder = directory->bytes;
    int64_t folder_length = 0;
    for (int64_t offset = 0, size = 0; offset < directory->size && !job->status; offset += size) {
        entry next = {0};
        if (directory->size - offset >= (int64_t)sizeof next)
            READ(job, directory, offset, next);
        size = (int64_t)sizeof next + next.name_length + next.extras_length + next.comment_length;
        if (next.signature != ENTRY_SIGNATURE || size > directory->size - offset) {
            IO_CORRUPT(job, "its zip directory is corrupt at byte %ld", offset);
            break;
        }
        const uint8_t *name = directory->bytes + offset + sizeof next;
        if (offset == 0) {
            const uint8_t *slash = memchr(name, '/', next.name_length);
            folder = name;
            folder_length = slash ? slash + 1 - name : 0;
        }
        if (next.name_length > folder_length && memcmp(name, folder, (size_t)folder_length) == 0)
            lookup_set(
                job, &archive.entries,
                tffi_span(TFFI_STRING, name + folder_length, next.name_length - folder_length),
                offset);
    }
    archive.has_folder = folder_length > 0;
    return archive;
}

/* ---- Records ------------------------------------------------------------------------------- */

enum { SIZE, PACKED_SIZE, HEADER_OFFSET, FIELD_COUNT };

/* A field that holds UINT32_MAX has its real value, in 8 bytes, in the entry's zip64 extra. */
static void read_zip64_fields(tffi_job *job, io_source extras, int64_t fields[FIELD_COUNT]) {
    struct {
        uint16_t tag, length;
    } extra = {0};
    int64_t offset = 0;
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (fields[i] != UINT32_MAX)
            continue;
        while (extra.tag != ZIP64_TAG && READ(job, &extras, offset += extra.length, extra))
            offset += sizeof extra;
        READ(job, &extras, offset, fields[i]);
        offset += sizeof *fields;
    }
}

bool zip_has_part(const zip_archive *archive, const char *text) {
    return memmem(archive->directory.bytes, (size_t)archive->directory.size, text, strlen(text));
}

zip_record zip_find(tffi_job *job, zip_archive *archive, tffi_value name) {
    const zip_record absent = {.size = -1};
    entry entry = {0};
    local_header header = {0};
    int64_t offset = lookup_find(archive->entries, name);
    if (offset < 0 || !READ(job, &archive->directory, offset, entry))
        return absent;
    int64_t fields[] = {entry.size, entry.packed_size, entry.header_offset};
    const uint8_t *extras = archive->directory.bytes + offset + sizeof entry + entry.name_length;
    read_zip64_fields(job, io_memory_source(extras, entry.extras_length), fields);
    if (!READ(job, archive->source, fields[HEADER_OFFSET], header))
        return absent;

    zip_record record = {.size = fields[SIZE],
                         .offset = fields[HEADER_OFFSET] + (int64_t)sizeof header +
                                   header.name_length + header.extras_length,
                         .packed_size = fields[PACKED_SIZE],
                         .deflated = entry.method == DEFLATED,
                         .crc = entry.crc};
    if (entry.flags & ENCRYPTED || (entry.method != STORED && !record.deflated))
        IO_CORRUPT(job, "it is encrypted, or compressed with something other than deflate");
    else if (header.signature != LOCAL_SIGNATURE || record.size < 0 ||
             (!record.deflated && record.size != record.packed_size))
        IO_CORRUPT(job, "its entry in the zip directory is corrupt");
    if (!io_source_holds(job, archive->source, record.offset, record.packed_size))
        return absent;
    /* Records may overlap, so the bytes read count too, where they are more than the bytes
     * produced. */
    io_spend(job, &archive->allowance, "its records inflate",
             record.size > record.packed_size ? record.size : record.packed_size);
    return job->status ? absent : record;
}

static void inflate(tffi_job *job, const io_source *source, const zip_record *record, void *into) {
    int64_t mark = job->api->mark(job);
    const uint8_t *packed = io_source_view(job, source, record->offset, record->packed_size);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    else if (packed &&
             libdeflate_deflate_decompress(decompressor, packed, (size_t)record->packed_size, into,
                                           (size_t)record->size, NULL))
        IO_CORRUPT(job, "corrupt: the data doesn't inflate to its %ld bytes", record->size);
    libdeflate_free_decompressor(decompressor);
    job->api->rewind(job, mark);
    io_source_verify(job, source, into, record->size, record->crc);
}

const uint8_t *zip_bytes(tffi_job *job, const zip_archive *archive, const zip_record *record) {
    if (!record->deflated) {
        const uint8_t *bytes = io_source_view(job, archive->source, record->offset, record->size);
        io_source_verify(job, archive->source, bytes, record->size, record->crc);
        return job->status ? NULL : bytes;
    }
    uint8_t *bytes = job->api->allocate(job, record->size + 1, 1);
    inflate(job, archive->source, record, bytes);
    return job->status ? NULL : bytes;
}

tffi_value zip_tensor(tffi_job *job, const zip_archive *archive, const zip_record *record,
                      int32_t dtype) {
    tffi_value count = tffi_int(record->size / ops_api->dtype_info(dtype)->size);
    tffi_value shape = tffi_list(&count, 1);
    if (!record->deflated || record->size == 0)
        return io_source_tensor(job, archive->source, record->offset, dtype, shape, record->crc);
    tffi_value tensor = TFFI_CALL(job, "empty", shape, tffi_named("dtype", tffi_dtype(dtype)));
    inflate(job, archive->source, record, job->api->describe(job, tensor).data);
    return io_source_place(job, archive->source, tensor);
}
