/* The context that a custom function's forward and backward share. */
#ifndef AUTOGRAD_CONTEXT_H
#define AUTOGRAD_CONTEXT_H

#include <stdbool.h>

#include "torchffi_plugin.h"

/* Its values are held. Once forward has ended it holds no tensor and no Function of the node, so
 * neither the graph nor a host that keeps the context can form a cycle through it. */
typedef struct autograd_context {
    bool in_forward, materializes;
    tffi_value inputs;  /* for each input: None, or whether that tensor needs a gradient */
    tffi_value outputs; /* for each output: None, or a placeholder for a tensor */
    tffi_value saved;   /* after forward, a spec: see autograd_tree.h */
    tffi_value dirty, non_differentiable; /* as marked, during forward */
    const tffi_value *unpacked;           /* the saved tensors, during backward */
} autograd_context;

extern const tffi_class autograd_context_class;

/* Releases `held`, and holds `value` there instead. */
void autograd_replace(tffi_job *job, tffi_value *held, tffi_value value);

#endif
