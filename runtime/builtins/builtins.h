/* How a file of built-in ops joins the runtime. */
#ifndef BUILTINS_H
#define BUILTINS_H

#include "torchffi_plugin.h"

/* Registers a table of tffi_op_def at start-up. The linker gathers the tables in one section. */
#define BUILTIN_OPS(table)                                                                         \
    static const tffi_op_def *const table##_entry __attribute__((section("builtin_ops"), used)) =  \
        (table)

#endif
