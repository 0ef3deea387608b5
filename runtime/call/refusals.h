/* Calls on which libtorch's kernel would corrupt memory, or its gradient be wrong. PyTorch's Python
 * layer never makes them, so they are refused or mended here. */
#ifndef REFUSALS_H
#define REFUSALS_H

#include "call/registry.h"

/* The check that must pass before this overload runs, or null. */
refusal refusals_for(const schema *signature);

#endif
