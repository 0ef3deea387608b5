/* An instruction is one overload, ready to execute: how it is called, the arguments that never
 * change, and which ones each execution supplies. Those are its operands. */
#ifndef INSTRUCTION_H
#define INSTRUCTION_H

#include "execute/plan.h"

typedef enum duration { DURATION_SHORT, DURATION_BY_SIZE, DURATION_LONG } duration;

/* What there is to call for an overload. */
typedef struct callee {
    const schema *schema;
    /* A kernel in C, or the bridge's boxed call. */
    tffi_kernel kernel;
    void *data;
    bool throws;   /* so it must run inside the bridge's guard */
    bool is_quick; /* so the host keeps its lock */
    /* The rest is for libffi. The plan is null unless libffi can make the call too. */
    const plan *plan;
    duration duration;
    bridge_skip skip;         /* what may be left out when no operand has autograd metadata */
    uint64_t size_parameters; /* a bit for each whose numbers could be a result's sizes */
} callee;

typedef struct instruction {
    const callee *callee;
    const plan *plan;            /* null to run the callee's kernel */
    uint64_t operands;           /* a bit for each parameter that isn't constant */
    struct constants *constants; /* owned, and null if there are none */
} instruction;

/* A kernel takes tensors as handles, since the plugin ABI does. An instruction with a plan takes
 * and gives them raw, as values of these kinds. */
enum {
    OPERAND_TENSOR = 64, /* `data` is the address of a TensorImpl pointer: an at::Tensor & */
    OPERAND_TENSORS,     /* `data` and `count` are an array of TensorImpl pointers */
    RESULT_OPERAND,      /* from any instruction: the operand that the schema says it writes to */
    RESULT_RAW_TENSOR    /* `data` is a TensorImpl pointer, which holds a reference */
};

/* An instruction whose operands are all the parameters. It owns nothing yet. */
instruction instruction_make(const callee *callee, bool boxed);

/* Writes the values of these parameters once, where libffi allows it, so that they cease to be
 * operands. They hold no tensors, and their text must outlast the instruction. Call it once. */
void instruction_fix(tffi_job *job, instruction *instruction, const tffi_value *values,
                     uint64_t parameters);

void instruction_free(instruction *instruction);

#endif
