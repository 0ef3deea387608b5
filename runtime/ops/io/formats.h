/* The formats of weight files: how each one is recognised, read and written. */
#ifndef IO_FORMATS_H
#define IO_FORMATS_H

#include "sink.h"
#include "source.h"

/* What the writers take as their data. `metadata` is a dict of strings, or None. */
typedef struct io_saving {
    tffi_value value, metadata;
} io_saving;

typedef enum io_format { IO_SAFETENSORS, IO_SHARD_INDEX, IO_ZIP, IO_LEGACY, IO_UNKNOWN } io_format;

/* The format, by the first bytes. IO_UNKNOWN comes with a failure that says what was found. */
io_format io_recognise(tffi_job *job, const io_source *source);

/* An io_reader for any format but a shard index. */
tffi_value io_read_weights(tffi_job *job, const io_source *source, const void *unused);

tffi_value safetensors_read(tffi_job *job, const io_source *source);
tffi_value safetensors_read_metadata(tffi_job *job, const io_source *source);
void safetensors_write(tffi_job *job, FILE *stream, const void *saving);

/* Reads all the shards that an index lists, as one dict. */
tffi_value shards_read(tffi_job *job, const io_source *index);

/* The weights in a model's folder, if `origin` is the path of a folder; else `origin` itself. */
tffi_value shards_find_in_folder(tffi_job *job, tffi_value origin);

/* What torch.save writes: a zip since PyTorch 1.6, and a sequence of pickles before. */
tffi_value archive_read(tffi_job *job, const io_source *source);
void archive_write(tffi_job *job, FILE *stream, const void *saving);
tffi_value legacy_read(tffi_job *job, const io_source *source);

/* Refuses the zips that libtorch's reader can't open, because it leaks memory when it fails. */
void archive_check_opening(tffi_job *job, const io_source *source, int64_t newest_version);

/* Refuses a zip without this compiled model, which libtorch would unpack first and leave behind. */
void archive_check_package(tffi_job *job, const io_source *source, tffi_value model);

#endif
