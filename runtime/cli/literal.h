/* The values that can be typed on the command line. */
#ifndef LITERAL_H
#define LITERAL_H

#include "torchffi.h"

/* Reads one value, such as `2.5`, `[1,None]` or `float32[[1,2],[3,4]]`. Status, result and
 * ownership are as for the functions of torchffi.h. Only a tensor starts the runtime. */
int32_t literal_parse(const char *text, tffi_value *result);

#endif
