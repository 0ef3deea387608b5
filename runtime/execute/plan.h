/* How libffi calls one of libtorch's typed entry points, at::_ops::NAME::call. */
#ifndef PLAN_H
#define PLAN_H

#include <ffi.h>

#include "core/job.h"
#include "schema.h"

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
    uint8_t word_count, result_count;
    bool result_in_memory; /* the first word is its address */
    struct {
        uint8_t form, word; /* a result_form, and where it starts in the returned object */
    } results[PLAN_MAX_RESULTS];
    ffi_cif cif;
    ffi_type *types[PLAN_MAX_WORDS];
    plan_parameter parameters[];
} plan;

/* Reads the entry point's types from its mangled name. Null if it has one that we don't know, or
 * the job fails. A plan lasts as long as the process. */
const plan *plan_make(tffi_job *job, const schema *schema, const char *symbol, void *address);

#endif
