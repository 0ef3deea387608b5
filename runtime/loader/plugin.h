/* Loading plugins and extensions. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "torchffi_plugin.h"

/* Three functions of the table, as torchffi_plugin.h describes them. */
void plugin_define(tffi_job *job, const tffi_op_def *table);
void plugin_extend(tffi_job *job, const tffi_op_extras *table);
void plugin_open_library(tffi_job *job, const char *path);

extern const tffi_op_def loading_ops[];

#endif
