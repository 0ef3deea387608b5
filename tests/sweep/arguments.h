/* The calls of the sweep: a plausible one, and that one with something wrong. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include <stdbool.h>
#include <stdio.h>

#include "torchffi.h"

enum { MAX_ARGUMENTS = 65, MAX_ITEMS = 8, PROFILES = 10 };

typedef struct {
    tffi_value args[MAX_ARGUMENTS];
    tffi_value items[MAX_ARGUMENTS][MAX_ITEMS];
    int64_t count;
    bool is_malformed; /* no op may accept it */
} trial;

/* A record's field, without its name. */
tffi_value field(tffi_value record, const char *name);

/* Fills in a call that fits these parameters, with handles made in `cx`. Profiles differ in the
 * tensors' ranks, and some profile gets past the checks of most kernels. */
void arguments_make(tffi_context *cx, tffi_value parameters, int profile, trial *call);

/* How many ways there are to spoil a call of this many arguments. */
int64_t arguments_count_faults(int64_t count);

/* Spoils a call in one of those ways: one argument is replaced, or the count is wrong. */
void arguments_spoil(tffi_context *cx, int64_t fault, trial *call);

void arguments_print(FILE *out, const trial *call);

#endif
