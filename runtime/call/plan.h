/* How to call one typed entry point under the x86-64 System V and Itanium C++ ABIs. */
#ifndef PLAN_H
#define PLAN_H

#include <ffi.h>

#include "call/registry.h"

/* Each argument is built in a cell, whose last word points to its first: that word is what is
 * passed for an object that goes by address. A cell after the arguments' points to the result. */
typedef struct cell {
    alignas(16) uint64_t words[7];
    void *address;
} cell;

typedef enum result_form {
    RESULT_ARGUMENT, /* Tensor &: one of the arguments */
    RESULT_TENSOR,
    RESULT_TENSORS, /* std::vector<Tensor> */
    RESULT_INT,
    RESULT_SYMINT,
    RESULT_FLOAT,
    RESULT_BOOL,
    RESULT_DTYPE,
    RESULT_SCALAR,
    RESULT_UNKNOWN
} result_form;

enum { PLAN_MAX_RESULTS = 16, PLAN_MAX_WORDS = 3 * SCHEMA_MAX_PARAMETERS + 6 };

typedef struct plan {
    void (*function)(void);
    ffi_cif cif;
    struct ffi_call_plan *fast; /* null with a libffi that has no plans */
    bool result_in_memory;      /* through a hidden first pointer */
    struct {
        uint8_t form, word; /* a result_form, and where it starts in the returned object */
    } results[PLAN_MAX_RESULTS];
    uint16_t *offsets; /* for each of libffi's arguments, where it lies among the cells */
    uint64_t built;    /* a bit for each type that has a builder */
    cxx_type types[];
} plan;

/* Null if the entry point has a type that we don't know, or the job fails. The caller holds
 * LOCK_REGISTRY. */
plan *plan_make(tffi_job *job, const schema *signature, const char *symbol);

#endif
