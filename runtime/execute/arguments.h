/* Values as the C++ objects that libtorch's typed entry points take. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "execute/instruction.h"

enum { STORAGE_ITEMS = 6 };

/* What one argument needs besides its words: its object if that goes by address, and the items of
 * a short list. */
typedef struct argument_storage {
    alignas(16) uint64_t object[6];
    uint64_t items[STORAGE_ITEMS];
    /* Set only for an object that must be destroyed. Those of one call form a chain. */
    tffi_deleter destroy;
    struct argument_storage *earlier;
} argument_storage;

/* An instruction's constant arguments: the words that libffi passes, and what they point to. */
typedef struct constants {
    uint64_t words[PLAN_MAX_WORDS];
    argument_storage *to_destroy;
    argument_storage storage[];
} constants;

/* Writes the arguments of one call, and keeps what it learns of them. */
typedef struct writer {
    tffi_job *job;
    uint32_t traits;       /* any that a tensor has */
    int64_t element_count; /* of all the tensors, each counting as 2^31 at most */
    bool needs_boxing;     /* an int is too negative for a plain SymInt */
    argument_storage *to_destroy;
} writer;

/* Fills the words that libffi passes for an argument. They may point to the storage, to the value's
 * text or tensors, and to the job's memory. */
void arguments_write(writer *writer, const cxx_type *type, const tffi_value *value, uint64_t *words,
                     argument_storage *storage) __attribute__((nonnull));

void arguments_destroy(argument_storage *storage);

#endif
