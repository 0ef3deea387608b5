/* Where a save goes: to a file that is replaced whole, or to bytes. */
#ifndef IO_SINK_H
#define IO_SINK_H

#include <stdio.h>

#include "support.h"

typedef void (*io_writer)(tffi_job *job, FILE *stream, const void *data);

/* Runs `write` on a new file, which takes the place of `path` only once it is whole and on disk.
 * A failure names the path. */
void io_write_file(tffi_job *job, tffi_value path, io_writer write, const void *data);

/* Runs `write` on memory, and gives the job the bytes. */
tffi_value io_write_bytes(tffi_job *job, io_writer write, const void *data);

/* Does nothing once the job has failed. */
void io_write(tffi_job *job, FILE *stream, const void *bytes, int64_t size);

/* The stream as a Function (bytes) -> (), for the bridge to write through. */
tffi_value io_stream_function(tffi_job *job, FILE *stream);

#endif
