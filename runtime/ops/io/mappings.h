/* Private mappings of whole files, and the tensors that use their memory. */
#ifndef IO_MAPPINGS_H
#define IO_MAPPINGS_H

#include "support.h"

typedef struct io_mapping io_mapping;

/* Maps a file that isn't empty. Null on failure. */
io_mapping *io_mapping_open(tffi_job *job, const char *path, int descriptor, int64_t size);

/* Drops a reference. Each tensor holds one of its own. Null is ignored. */
void io_mapping_release(void *data);

tffi_value io_mapping_tensor(tffi_job *job, io_mapping *mapping, int64_t offset, int32_t dtype,
                             tffi_value shape);

/* Fails the job if a tensor in a value lies on a file that was shortened. Reading it would give the
 * process a SIGBUS. */
void io_mappings_check(tffi_job *job, tffi_value value);

/* Copies the mappings of an open file into memory, so that it can be written in place. */
void io_mappings_detach(tffi_job *job, int descriptor);

#endif
