/* Calls that PyTorch refuses in Python, because libtorch's kernel would corrupt memory on them. */
#ifndef REFUSALS_H
#define REFUSALS_H

#include "call/registry.h"

/* The check that must pass before this overload runs, or null. */
refusal refusals_for(const schema *signature);

#endif
