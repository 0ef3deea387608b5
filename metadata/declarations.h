/* The reader of Declarations.yaml. */
#ifndef DECLARATIONS_H
#define DECLARATIONS_H

#include <stdio.h>

#include "schema.h"

typedef struct declaration {
    struct declaration *next; /* in the file's order */
    schema schema;
    const char *module; /* PyTorch's submodule, such as "linalg", or "" */
    const char *symbol; /* its entry point's mangled name, once the loader has found it */
    size_t line;        /* where it starts, counted from 0 */
    bool function, method;
} declaration;

/* All zero is empty. arena_free(&memory) frees it, whether reading worked or not. */
typedef struct declarations {
    arena memory;
    declaration *first;
    int64_t count;
    char error[512]; /* "line 12: ..." */
} declarations;

/* Reads a list of entries with the keys schema_string, method_of and python_module, each op once.
 * It ignores the other keys: `arguments` is reordered, folds options together and spells defaults
 * in C++. */
bool declarations_read(FILE *file, declarations *read);

#endif
