/* The built-in ops. They see only abi/, as a plugin does. Each file has a table, which ops.c lists.
 */
#ifndef OPS_H
#define OPS_H

#include "torchffi_plugin.h"

/* The same table as every job has, for the functions that take no job. */
extern const tffi_api *ops_api;

#endif
