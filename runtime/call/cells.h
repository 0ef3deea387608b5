/* Values as the C++ objects that typed entry points take. */
#ifndef CELLS_H
#define CELLS_H

#include "core/job.h"

enum { CELL_ITEMS = 6 };

/* What one argument needs besides its words: its object if that goes by address, and the items of
 * a short list. */
typedef struct cell {
    alignas(16) uint64_t object[6];
    uint64_t items[CELL_ITEMS];
} cell;

/* Writes the arguments of one call, and keeps what it learns of them. */
typedef struct writer {
    tffi_job *job;
    void **number; /* the tensor that stands for a number: see numbers.h */
    const void *first_tensor;
    uint32_t traits;       /* any that a tensor has */
    int64_t element_count; /* of all the tensors, each counting as 2^31 at most */
    bool needs_boxing;
} writer;

/* Fills the words that libffi passes for an argument. They may point to the cell, to the value's
 * text, and to what the job holds. True if the caller must destroy the cell's object. */
bool cells_write(writer *to, const cxx_type *type, const tffi_value *value, uint64_t *words,
                 cell *room) __attribute__((nonnull));

#endif
