/* Printing a dense tensor's elements, for printing.c. */
#ifndef PRINTING_H
#define PRINTING_H

#include <stdbool.h>
#include <stdio.h>

#include "ops/ops.h"

enum { PRINTING_LINE_WIDTH = 80 };

/* Writes a dense tensor's elements in brackets, with later lines starting at column `indent`.
 * Gives false, having written "...", if there are none to read, or too many to show. */
bool printing_write_elements(tffi_job *job, FILE *out, tffi_value tensor, int indent);

#endif
