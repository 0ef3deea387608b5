/* The records of a zip archive, found through its central directory. */
#ifndef IO_ZIP_H
#define IO_ZIP_H

#include "source.h"

typedef struct zip_archive {
    const io_source *source;
    io_source directory;
    lookup *entries;   /* offsets into the directory, by name within the archive's one folder */
    int64_t allowance; /* how many more bytes its records may yield */
    bool has_folder;
} zip_archive;

typedef struct zip_record {
    int64_t size;                /* -1 if there is no such record */
    int64_t offset, packed_size; /* of its data in the file */
    bool deflated;
    uint32_t crc;
} zip_record;

/* Reads the directory into the job's memory. */
zip_archive zip_open(tffi_job *job, const io_source *source);

/* Whether the name of some record has this text in it. */
bool zip_has_part(const zip_archive *archive, const char *text);

/* Looks a record up, and takes its size from the allowance. */
zip_record zip_find(tffi_job *job, zip_archive *archive, tffi_value name);

/* A record's bytes, valid until the job ends. Null on failure. */
const uint8_t *zip_bytes(tffi_job *job, const zip_archive *archive, const zip_record *record);

/* A record as a tensor of one dimension. Its size must be that of whole elements. */
tffi_value zip_tensor(tffi_job *job, const zip_archive *archive, const zip_record *record,
                      int32_t dtype);

#endif
