/* The context that a custom function's forward and backward share. */
#ifndef AUTOGRAD_CONTEXT_H
#define AUTOGRAD_CONTEXT_H

#include <stdbool.h>

#include "torchffi_plugin.h"

/* Its values are held. Once forward has ended it holds no tensor and no Function of the node, so
 * neither the graph nor a host that keeps the context can form a cycle through it. */
typedef struct autograd_context {
    bool in_forward, materializes;
    tffi_value inputs;          /* for each input: None, or whether that tensor needs a gradient */
    tffi_value outputs;         /* for each output: None, or a hole for a tensor */
    tffi_value saved;           /* after forward, with holes for its tensors */
    tffi_value dirty, constant; /* the marked tensors, during forward */
    const tffi_value *unpacked; /* the saved tensors, during backward */
} autograd_context;

extern const tffi_class autograd_context_class;

/* Holds `value` in the place of what `held` held. */
void autograd_replace(tffi_job *job, tffi_value *held, tffi_value value);

#endif
