/* What the files that write a pickle share.
 *
 * Tensors that share a storage share a zip record, which holds just the range that they use. That
 * range is known only once all have been seen, so a first pass finds it and a second one writes. */
#ifndef IO_PICKLER_H
#define IO_PICKLER_H

#include "pickle.h"
#include "sink.h"

typedef struct pickler {
    tffi_job *job;
    FILE *stream; /* null in the first pass */
    tffi_value root;
    io_vector records, tensors; /* see pickler_tensors.c */
    lookup *record_numbers;     /* by a storage's address and device */
    lookup *memo;               /* the tensors met in this pass, by identity */
    int64_t next_tensor;
    int64_t sparse_elements; /* in the parts of all sparse tensors */
} pickler;

/* An instruction, alone or with its operand in `width` little-endian bytes. */
void pickler_put_code(pickler *pickler, uint8_t instruction);
void pickler_put_with(pickler *pickler, uint8_t instruction, int64_t operand, int width);

void pickler_put_bool(pickler *pickler, bool truth);
void pickler_put_int(pickler *pickler, int64_t number);
void pickler_put_ints(pickler *pickler, const int64_t *numbers, int32_t count);
void pickler_put_number(pickler *pickler, tffi_value value);
void pickler_put_string(pickler *pickler, tffi_value string);
void pickler_put_bytes(pickler *pickler, tffi_value value);

/* A dtype, device or layout. */
void pickler_put_named(pickler *pickler, tffi_value value);

void pickler_put_global(pickler *pickler, const char *module, const char *name);

/* A call's arguments go between these two. */
void pickler_open_call(pickler *pickler, const char *module, const char *name);
void pickler_close_call(pickler *pickler);

void pickler_put_tensor(pickler *pickler, tffi_value tensor);

/* Appends each record's bytes as a tensor on their own device, and gives their total size. */
int64_t pickler_gather_records(pickler *pickler, io_vector *storages);

#endif
