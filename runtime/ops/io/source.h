/* A file or a run of bytes to load from. Every read is checked against its size. */
#ifndef IO_SOURCE_H
#define IO_SOURCE_H

#include "mappings.h"

/* How a source makes its tensors. All zero reads them into the CPU's memory, unverified. */
typedef struct io_loading {
    tffi_value device, map_location;
    bool map, verify;
} io_loading;

typedef struct io_source {
    const char *path;     /* null for bytes */
    const uint8_t *bytes; /* null for a file */
    int64_t size;
    int descriptor;
    io_mapping *mapping;
    io_loading loading;
} io_source;

typedef tffi_value (*io_reader)(tffi_job *job, const io_source *source, const void *data);

/* Opens a path or bytes, runs `read` on it and closes it. A failure names the file. */
tffi_value io_read_source(tffi_job *job, tffi_value origin, io_loading loading, io_reader read,
                          const void *data);

/* A source over memory that outlives it. */
io_source io_memory_source(const void *bytes, int64_t size);

/* Whether the source has these bytes. If not, the job fails. */
bool io_source_holds(tffi_job *job, const io_source *source, int64_t offset, int64_t size);

/* Copies bytes out. False on failure. */
bool io_source_read(tffi_job *job, const io_source *source, int64_t offset, int64_t size,
                    void *into);

/* The bytes, valid until the job ends. Null on failure. */
const uint8_t *io_source_view(tffi_job *job, const io_source *source, int64_t offset, int64_t size);

/* If the source verifies, fails the job unless bytes from it have this CRC-32. Zero, which
 * torch.save writes when told to skip checksums, passes any bytes. */
void io_source_verify(tffi_job *job, const io_source *source, const void *bytes, int64_t size,
                      uint32_t crc);

/* A contiguous tensor of the elements at `offset`, whose CRC-32 was recorded as `crc`. */
tffi_value io_source_tensor(tffi_job *job, const io_source *source, int64_t offset, int32_t dtype,
                            tffi_value shape, uint32_t crc);

/* A CPU tensor on the device that the source loads to. */
tffi_value io_source_place(tffi_job *job, const io_source *source, tffi_value tensor);

/* What the caller's `map_location` makes of a storage that was saved from `device`, a string. */
tffi_value io_source_relocate(tffi_job *job, const io_source *source, tffi_value storage,
                              tffi_value device);

/* The bytes that a tensor of this shape takes. -1 unless the shape holds only sizes, and the
 * answer fits an int64_t. */
int64_t io_byte_count(int32_t dtype, tffi_value shape);

/* The source as a Function (int offset, int size) -> bytes, for the bridge to read through. */
tffi_value io_source_function(tffi_job *job, const io_source *source);

#endif
