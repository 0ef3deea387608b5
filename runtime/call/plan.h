/* How to call one typed entry point under the x86-64 System V and Itanium C++ ABIs. */
#ifndef PLAN_H
#define PLAN_H

#include <ffi.h>

#include "call/registry.h"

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

/* An overload that is past these has no plan. They keep a call's share of the stack small. */
enum { PLAN_MAX_PARAMETERS = 32, PLAN_MAX_WORDS = 56, PLAN_MAX_RESULTS = 12 };

typedef struct plan_parameter {
    cxx_type type;
    uint8_t word; /* its first */
} plan_parameter;

/* libffi is given a row of words. Those of one argument lie together. */
typedef struct plan {
    void (*function)(void);
    struct ffi_call_plan *fast; /* null with a libffi that has no plans */
    ffi_cif *cif;
    plan_parameter *parameters;
    uint8_t word_count, result_count;
    bool result_in_memory; /* the first word is its address */
    struct {
        uint8_t form, word; /* a result_form, and where it starts in the returned object */
    } results[PLAN_MAX_RESULTS];
} plan;

/* Null if the entry point has a type that we don't know, or the job fails. The caller holds
 * LOCK_REGISTRY. */
plan *plan_make(tffi_job *job, const schema *signature, const char *symbol);

#endif
