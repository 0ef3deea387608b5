/* Registers what a plugin or a native library brings. The caller holds the plugin lock. */
#ifndef PLUGIN_OPS_H
#define PLUGIN_OPS_H

#include <stdbool.h>

#include "torchffi_plugin.h"

typedef struct plugin_list {
    void *items;
    int64_t count;
} plugin_list;

typedef struct plugin_tables {
    plugin_list defs, extras; /* of tffi_op_def, and of tffi_op_extras */
} plugin_tables;

/* Registers all of the tables, or fails the job and registers nothing. */
void plugin_ops_register(tffi_job *job, const plugin_tables *tables);

/* Makes a missing formula an error for each op that the dispatcher has and the registry hasn't.
 * Returns whether there is any. */
bool plugin_ops_guard_new(tffi_job *job);

#endif
