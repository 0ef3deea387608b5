/* The built-in ops. Like plugins, they see only abi/. ops.c lists each file's table of ops. */
#ifndef OPS_H
#define OPS_H

#include "torchffi_plugin.h"

/* The same table as every job has, for the functions that take no job. */
extern const tffi_api *ops_api;

#endif
