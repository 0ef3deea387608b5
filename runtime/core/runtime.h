/* The state of the process: whether the runtime has started, on what, and its locks. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <limits.h>
#include <stdatomic.h>

#include "bridge/bridge.h"

/* Marks the definition of a function of the ABI. Nothing else is exported. */
#define EXPORT __attribute__((visibility("default")))

/* Keeps what is rare or large out of the one function that the usual call is flattened into. */
#define OUT_OF_LINE __attribute__((noinline))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define BIT(index) (UINT64_C(1) << (index))

/* Runs the next statement with `index` at each bit that is set in a mask. */
#define FOR_EACH_BIT(index, mask)                                                                  \
    for (uint64_t left_ = (mask), index; left_ && ((index) = __builtin_ctzll(left_), true);        \
         left_ &= left_ - 1)

typedef struct runtime_paths {
    char home[PATH_MAX]; /* the folder "torchffi" beside libtorchffi.so */
    char bridge[PATH_MAX], libtorch[PATH_MAX], declarations[PATH_MAX];
} runtime_paths;

/* The loader sets these, and they are fixed once the runtime has started. */
extern bridge_table bridge;
extern runtime_paths paths;
extern void *libtorch_library; /* libtorch_cpu.so, as dlopen gave it */
extern atomic_bool runtime_started;

/* Starts the runtime if need be. False if the job fails. */
bool runtime_ready(tffi_job *job);

/* Every lock of the core, in the order in which they may nest. All are taken around a fork, so
 * that the child finds none held. */
typedef enum lock {
    LOCK_START,
    LOCK_REGISTRY,
    LOCK_NAMES,
    LOCK_HANDLES,
    LOCK_ALLOCATOR,
    LOCK_THREADS,
    LOCK_COUNT
} lock;

void lock_take(lock index);
void lock_give(lock index);

#endif
