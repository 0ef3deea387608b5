/* Values as the C++ objects that libtorch's typed entry points take. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "execute/instruction.h"

enum { STORAGE_ITEMS = 5 };

/* What one argument needs besides its words: its object if that goes by address, and the items of
 * a short list. */
typedef struct argument_storage {
    alignas(16) uint64_t object[6];
    uint64_t items[STORAGE_ITEMS];
    tffi_deleter destroy; /* for the object, or null */
} argument_storage;

/* An instruction's constant arguments: the words that libffi passes, and what they point to. */
typedef struct constants {
    uint64_t words[PLAN_MAX_WORDS];
    size_t count;
    argument_storage storage[];
} constants;

/* Writes the arguments of one call, and keeps what it learns of them. */
typedef struct writer {
    tffi_job *job;
    uint32_t traits;       /* any that a tensor has */
    int64_t element_count; /* of all the tensors, each counting as 2^31 at most */
    bool needs_boxing;     /* an int is too negative for a plain SymInt */
} writer;

/* Fills the words that libffi passes for an argument. They may point to the storage, to the value's
 * text or tensors, and to the job's memory. */
void arguments_write(writer *writer, const cxx_type *type, const tffi_value *value, uint64_t *words,
                     argument_storage *storage) __attribute__((nonnull));

void arguments_destroy(argument_storage *storage, size_t count);

#endif
